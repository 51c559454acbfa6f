#include "backends/file/backend.h"

#include <algorithm>
#include <map>

#include "backends/file/bell.h"
#include "backends/file/inspect.h"
#include "backends/file/queue_file.h"
#include "backends/file/records.h"
#include "posix/clock.h"
#include "posix/wait.h"

namespace dlock::file {
namespace {

using Access = QueueFile::Access;

// No bell rings when files are deleted, or when dlock and its guard die together.
constexpr auto check_interval = 500ms;

struct OwnClaim {
  std::optional<Token> serial;  // Empty while a damaged file keeps it from being stored.
  Claim claim;
  posix::Fd lifeline;
  std::int64_t seen_version = 0;
  posix::Fd bell;
};

/// What a waiter is asleep on.
struct Vigil {
  std::vector<std::string> keys;
  posix::Fd bell;
  Instant first_expiry = never;
};

std::vector<std::string> keys_of(const Blockers& blockers) {
  std::vector<std::string> keys;
  keys.reserve(blockers.entries.size());
  for (const auto& entry : blockers.entries) {
    keys.push_back(entry.key);
  }
  return keys;
}

const Row* find(const QueueFile& file, const Entry& entry) {
  const auto serial = serial_of(entry);
  return serial ? file.find(*serial) : nullptr;
}

bool unchanged(const QueueFile& file, const Blockers& blockers) {
  return std::ranges::all_of(blockers.entries, [&](const Entry& entry) {
    const Row* row = find(file, entry);
    return row != nullptr && (!blockers.or_updated || row->version == entry.version);
  });
}

Vigil start_vigil(const Directory& directory, const QueueFile& file, const Blockers& blockers) {
  const auto first = *serial_of(blockers.entries.front());
  const auto bell = blockers.entries.size() > 1 ? Bell::on_any_removal(file.inode())
                    : blockers.or_updated       ? Bell::on_change(first)
                                                : Bell::on_removal(first);
  Vigil vigil{keys_of(blockers), bell.listen(directory)};
  for (const auto& entry : blockers.entries) {
    if (const Row* row = find(file, entry); row != nullptr && row->expiry) {
      vigil.first_expiry =
          std::min(vigil.first_expiry, posix::now() + row->expiry->remaining() + 2ms);
    }
  }
  return vigil;
}

class FileBackend final : public Backend {
 public:
  explicit FileBackend(std::string path) : path_(std::move(path)) {}

  View join(const Name& name, const Claim& claim, Deadline deadline) override {
    if (claims_.contains(name)) {
      return look(name, deadline);
    }
    const auto directory = Directory::find_or_make(path_);
    QueueFile file(directory, name, Access::create, deadline);
    if (file.damaged()) {
      return view(file, claims_[name] = {.claim = claim});
    }
    OwnClaim own{file.add(claim), claim};
    auto joined = view(file, own);
    own.lifeline = std::move(file).lifeline();
    claims_[name] = std::move(own);
    return joined;
  }

  bool reenter(const Name& name, const Entry& outer, const Claim& claim,
               Deadline deadline) override {
    return claims_.contains(name) || change(name, outer, deadline, [&](QueueFile& file, auto&) {
             const auto serial = file.add(claim, outer.ticket);
             file.commit();
             claims_[name] = {serial, claim, std::move(file).lifeline()};
             return true;
           });
  }

  View look(const Name& name, Deadline deadline) override {
    const auto own = claims_.find(name);
    if (own == claims_.end()) {
      return {};
    }
    return with_file(name, Access::write, deadline,
                     [&](auto&, QueueFile& file) { return view(file, own->second); });
  }

  std::optional<View> await_turn(const Name& name, const Blockers& blockers,
                                 Deadline deadline) override {
    auto& own = claims_.at(name);
    while (!sleep_through(own, blockers, deadline)) {
      vigil_.reset();
      auto changed = with_file(name, Access::write, deadline, [&](auto& directory, auto& file) {
        if (file.damaged() && !own.serial) {
          vigil_ = {keys_of(blockers), {}, posix::now() + check_interval};
        } else if (own.serial && file.find(*own.serial) && unchanged(file, blockers)) {
          vigil_ = start_vigil(directory, file, blockers);
        }
        return vigil_ ? View{} : view(file, own);
      });
      if (!vigil_) {
        return changed;
      }
    }
    return std::nullopt;
  }

  std::optional<Name> await_change(Deadline deadline) override {
    while (true) {
      std::vector<pollfd> bells;
      for (auto& [name, own] : claims_) {
        if (!listen_for_change(name, own, deadline)) {
          return name;
        }
        bells.push_back({own.bell.get(), POLLIN, 0});
      }
      if (!posix::wait(bells, deadline.capped(posix::now() + check_interval)) &&
          posix::passed(deadline)) {
        return std::nullopt;
      }
    }
  }

  Standing renew(Deadline deadline) override {
    for (const auto& [name, own] : claims_) {
      if (own.serial && look(name, deadline).queue.empty()) {
        return {false, name};
      }
    }
    return {};
  }

  [[nodiscard]] std::optional<Lease> lease() const override { return std::nullopt; }

  [[nodiscard]] std::vector<int> lifelines() const override {
    std::vector<int> descriptors;
    for (const auto& [name, own] : claims_) {
      if (own.lifeline) {
        descriptors.push_back(own.lifeline.get());
      }
    }
    return descriptors;
  }

  Standing leave(Deadline deadline) override {
    vigil_.reset();
    for (; !claims_.empty(); claims_.erase(claims_.begin())) {
      const auto& [name, own] = *claims_.begin();
      if (own.serial && !remove(name, entry_of(own), deadline)) {
        leaving_ = {false, name};
      }
    }
    return std::exchange(leaving_, {});
  }

  bool detach(const Name& name, Deadline deadline) override {
    const auto own = claims_.find(name);
    if (own == claims_.end()) {
      return true;
    }
    const bool detached = extend(name, entry_of(own->second), deadline);
    if (detached) {
      claims_.erase(own);
    }
    return detached;
  }

  LockState read(const Name& name, Deadline deadline) override {
    const auto directory = Directory::find(path_);
    return directory ? read_in(*directory, name, deadline) : LockState{name};
  }

  ListPage list(std::string_view prefix, std::string_view /*cursor*/, Deadline deadline) override {
    ListPage page;
    const auto directory = Directory::find(path_);
    for (const auto& file : directory ? directory->files() : std::vector<std::string>{}) {
      const auto name = name_of_file(file, QueueFile::suffix);
      try {
        if (name && name->text().starts_with(prefix)) {
          page.locks.push_back(read_in(*directory, *name, deadline));
        }
      } catch (const Error& error) {
        // What one user has put there must not hide everyone else's locks.
        if (error.kind != Error::Kind::denied) {
          throw;
        }
        page.locks.push_back({*name, {damage_entry()}});
      }
    }
    return page;
  }

  bool update(const Name& name, const Entry& entry, const Claim& claim,
              Deadline deadline) override {
    return change(name, entry, deadline, [&](QueueFile& file, const Row& row) {
      const bool current = row.version == entry.version;
      if (current) {
        file.set_claim(row.serial, claim);
      }
      return current;
    });
  }

  bool extend(const Name& name, const Entry& entry, Deadline deadline) override {
    return change(name, entry, deadline, [&](QueueFile& file, const Row& row) {
      file.set_expiry(row.serial, Expiry::after(entry.claim->ttl));
      return true;
    });
  }

  bool remove(const Name& name, const Entry& entry, Deadline deadline) override {
    if (!serial_of(entry)) {
      return with_file(name, Access::write, deadline,
                       [](auto&, QueueFile& file) { return file.erase_damage(); });
    }
    return change(name, entry, deadline, [](QueueFile& file, const Row& row) {
      file.erase(row.serial);
      return true;
    });
  }

  std::optional<std::string> read_record(const Name& name, std::string_view key,
                                         Deadline /*deadline*/) override {
    const auto directory = Directory::find(path_);
    return directory ? records::read(*directory, name, key) : std::nullopt;
  }

  bool write_record(const Name& name, std::string_view key, std::string_view text, Millis keep,
                    Deadline deadline) override {
    const auto own = claims_.find(name);
    return own != claims_.end() &&
           with_file(name, Access::write, deadline, [&](auto& directory, QueueFile& file) {
             const bool held = find(file, entry_of(own->second)) != nullptr;
             if (held) {
               records::write(directory, name, key, text, keep);
             }
             return held;
           });
  }

  Inspection inspect(Deadline /*deadline*/) override { return inspect_directory(path_); }

 private:
  /// Every call opens the path afresh, so files that were removed or replaced show as a loss.
  template <typename Action>
  auto with_file(const Name& name, Access access, Deadline deadline, Action action)
      -> std::invoke_result_t<Action, const Directory&, QueueFile&> {
    const auto directory = Directory::find(path_);
    if (!directory) {
      return {};
    }
    QueueFile file(*directory, name, access, deadline);
    return action(*directory, file);
  }

  /// Commits what `action` does with the row of `entry`. False if there is none.
  template <typename Action>
  bool change(const Name& name, const Entry& entry, Deadline deadline, Action action) {
    return with_file(name, Access::write, deadline, [&](auto&, QueueFile& file) {
      const Row* row = find(file, entry);
      const bool done = row != nullptr && action(file, *row);
      file.commit();
      return done;
    });
  }

  static Entry entry_of(const OwnClaim& own) {
    return {.key = own.serial ? std::to_string(own.serial->value) : "", .claim = own.claim};
  }

  static View view(QueueFile& file, OwnClaim& own) {
    if (!own.serial) {
      return file.damaged() ? View{{damage_entry(), entry_of(own)}} : View{};
    }
    if (file.find(*own.serial) == nullptr) {
      return {};
    }
    View seen{file.view(*own.serial, own.claim.limit)};
    file.commit();
    own.seen_version = seen.queue.back().version;
    return seen;
  }

  static LockState read_in(const Directory& directory, const Name& name, Deadline deadline) {
    auto queue = QueueFile(directory, name, Access::read, deadline).entries();
    return {name, std::move(queue), records::last(directory, name)};
  }

  /// True if the deadline came with no reason to read the queue again.
  bool sleep_through(const OwnClaim& own, const Blockers& blockers, Deadline deadline) {
    if (!vigil_ || vigil_->keys != keys_of(blockers)) {
      return false;
    }
    while (!posix::passed(deadline)) {
      const auto check_at = std::min(vigil_->first_expiry, last_check_ + check_interval);
      if (posix::wait_readable(vigil_->bell.get(), deadline.capped(check_at))) {
        return false;
      }
      if (posix::now() >= check_at) {
        last_check_ = posix::now();
        if (last_check_ >= vigil_->first_expiry || !seem_alive(own, blockers)) {
          return false;
        }
      }
    }
    return true;
  }

  /// Without reading the file, which a long queue would do all the time.
  [[nodiscard]] bool seem_alive(const OwnClaim& own, const Blockers& blockers) const {
    struct stat status {};
    return vigil_->bell && ::fstat(own.lifeline.get(), &status) == 0 && status.st_nlink != 0 &&
           std::ranges::all_of(blockers.entries, [&](const Entry& entry) {
             return entry.expires_in || is_kept_alive(own.lifeline.get(), *serial_of(entry));
           });
  }

  /// False if the claim has changed already.
  bool listen_for_change(const Name& name, OwnClaim& own, Deadline deadline) {
    return with_file(name, Access::read, deadline, [&](auto& directory, QueueFile& file) {
      const Row* row = find(file, entry_of(own));
      const bool same = row != nullptr && row->version == own.seen_version;
      own.bell = same ? Bell::on_change(row->serial).listen(directory) : posix::Fd();
      return same;
    });
  }

  std::string path_;
  std::map<Name, OwnClaim> claims_;
  std::optional<Vigil> vigil_;
  Instant last_check_{};
  Standing leaving_;  // Kept across a leave() that has to be repeated.
};

}  // namespace

std::unique_ptr<Backend> open_backend(const BackendConfig& config) {
  const auto& url = config.url;
  if (!url.hosts.empty() || !url.user.empty() || url.path.empty()) {
    throw usage_error("a file URL needs an absolute path, after three slashes",
                      "write it like file:///var/lib/locks or \"file://$PWD/locks\"");
  }
  url.allow_options({});
  return std::make_unique<FileBackend>(url.path);
}

}  // namespace dlock::file
