#include "backends/file/inspect.h"

#include <fmt/core.h>
#include <linux/magic.h>
#include <sys/vfs.h>

#include <algorithm>
#include <array>

#include "backends/file/directory.h"
#include "core/text.h"
#include "posix/failure.h"

namespace dlock::file {
namespace {

using Level = Inspection::Finding::Level;

constexpr std::array<long, 7> remote_file_systems{
    NFS_SUPER_MAGIC, CIFS_SUPER_MAGIC, SMB2_SUPER_MAGIC, CEPH_SUPER_MAGIC,
    AFS_FS_MAGIC,    V9FS_MAGIC,       FUSE_SUPER_MAGIC};

void check_file_system(const Directory& directory, const std::string& path, Inspection& report) {
  struct statfs system {};
  posix::checked(::fstatfs(directory.descriptor(), &system), "examine the lock directory");
  if (std::ranges::find(remote_file_systems, system.f_type) != remote_file_systems.end()) {
    report.findings.push_back(
        {Level::risk, "remote-directory",
         "the directory is on a network or FUSE file system, which can drop a lock unnoticed",
         "use a local directory, or Redis, etcd or ZooKeeper for several hosts"});
  } else if (system.f_type == OVERLAYFS_SUPER_MAGIC) {
    report.findings.push_back(
        {Level::risk, "container-directory",
         "the directory is in a container's own layer, so other containers do not see its locks",
         fmt::format("mount one volume at {} in each of them", quote(path))});
  }
  if (path.starts_with("/tmp/") || path.starts_with("/var/tmp/")) {
    report.findings.push_back(
        {Level::note, "temporary-directory",
         "a service with PrivateTmp=yes sees another directory under this path",
         fmt::format("prefer {} or a directory under /var/lib", shared_directory)});
  }
}

void check_permissions(const Directory& directory, const std::string& path, Inspection& report) {
  const auto& status = directory.status();
  const bool open_to_all = (status.st_mode & S_IWOTH) != 0;
  if (open_to_all && (status.st_mode & S_ISVTX) == 0) {
    report.findings.push_back({Level::risk, "directory-mode",
                               "any user can remove another's lock from the directory",
                               fmt::format("chmod +t {}", quote(path))});
  } else if (open_to_all && status.st_uid != 0 && status.st_uid != ::geteuid()) {
    report.findings.push_back(
        {Level::risk, "directory-owner",
         fmt::format("the directory belongs to uid {}, who can remove your locks", status.st_uid),
         fmt::format("chown root: {}", quote(path))});
  } else if (!open_to_all && path == shared_directory) {
    report.findings.push_back({Level::risk, "directory-mode",
                               "the default directory is not open to every user",
                               fmt::format("chmod 1777 {}", path)});
  }
}

}  // namespace

Inspection inspect_directory(const std::string& path) {
  const auto directory = Directory::find_or_make(path);
  Inspection report{.lock_class = Inspection::LockClass::one_host,
                    .members = {{path, "directory"}}};
  check_file_system(directory, path, report);
  check_permissions(directory, path, report);
  return report;
}

}  // namespace dlock::file
