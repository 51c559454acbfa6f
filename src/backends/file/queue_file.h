#pragma once

#include <forward_list>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "backends/file/directory.h"
#include "backends/file/queue_format.h"
#include "core/deadline.h"
#include "core/queue.h"

namespace dlock::file {

/// Whether a process still has the claim `serial` locked, other than through `descriptor`.
bool is_kept_alive(int descriptor, Token serial);

/// A lock's queue, read under a kernel lock that lasts as long as this object. Changes take
/// effect with commit(), and wake their listeners when the object goes.
class QueueFile {
 public:
  static constexpr std::string_view suffix = ".dlock";

  enum class Access { read, write, create };

  /// Without `create`, a file that is missing is an empty queue.
  QueueFile(const Directory& directory, const Name& name, Access access, Deadline deadline);
  QueueFile(const QueueFile&) = delete;
  QueueFile& operator=(const QueueFile&) = delete;

  /// A file that cannot be parsed has no rows. It blocks the lock and is never written to.
  [[nodiscard]] bool damaged() const { return damaged_; }
  [[nodiscard]] ino_t inode() const { return file_.status.st_ino; }

  /// Null if there is no such live claim.
  [[nodiscard]] const Row* find(Token serial) const;

  /// The live claims, up to and with `last` if that is given. Dead ones met on the way are erased.
  Queue entries(std::optional<Token> last = std::nullopt);

  /// The same up to a live claim, but only the first and the last two are tested and read. The
  /// kernel searches a list for each test, so testing them all would make a long queue crawl.
  Queue outline(Token last);

  /// Adds a claim at the end, or at `ticket`. It lives while the result of lifeline() is open.
  Token add(const Claim& claim, std::optional<Token> ticket = std::nullopt);

  void set_claim(Token serial, const Claim& claim);
  void set_expiry(Token serial, Expiry expiry);
  void erase(Token serial);

  /// Removes the file if it is damaged, and says whether it was.
  bool erase_damage();

  /// Writes the changes, or removes the file of a lock that has no claims left.
  void commit();

  /// Ends the access, and hands over the descriptor that keeps an added claim alive.
  posix::Fd lifeline() &&;

 private:
  [[nodiscard]] int descriptor() const { return file_.descriptor.get(); }
  [[nodiscard]] bool is_alive(const Row& row) const;
  void lock(Deadline deadline);
  bool load();
  Row& row(Token serial);
  void erase_dead_at_front();
  void ring_removal(Token serial);

  const Directory& directory_;
  std::string name_;
  Access access_;
  std::vector<posix::Fd> pulled_bells_;  // Before `file_`, so that they ring after it is unlocked.
  OpenFile file_;
  Header header_;
  std::forward_list<std::string> texts_;  // What the rows refer to.
  std::vector<Row> rows_;
  std::vector<Token> erased_;
  std::optional<Token> added_;
  bool damaged_ = false;
  bool changed_ = false;
};

/// How a damaged file shows in a queue.
Entry damage_entry();

/// The serial number of an entry of QueueFile::entries(). Empty for damage_entry().
std::optional<Token> serial_of(const Entry& entry);

}  // namespace dlock::file
