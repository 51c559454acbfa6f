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

  /// The live claims. Dead ones are erased.
  Queue entries();

  /// The View of a live claim, which tests and reads no more than it must. The kernel searches a
  /// list for each test, so testing them all would make a long queue crawl.
  Queue view(Token serial, int limit);

  /// Adds a claim at the end, or at `ticket`. It lives while the result of lifeline() is open.
  Token add(const Claim& claim, std::optional<Token> ticket = std::nullopt);

  void set_claim(Token serial, const Claim& claim);
  void set_expiry(Token serial, Expiry expiry);
  void erase(Token serial);

  /// Removes the file if it is damaged, and says whether it was.
  bool erase_damage();

  /// Writes the changes, or removes the file of a lock that has no claims left. Nothing may be
  /// changed after it.
  void commit();

  /// Ends the access, and hands over the descriptor that keeps an added claim alive.
  posix::Fd lifeline() &&;

 private:
  [[nodiscard]] int descriptor() const { return file_.descriptor.get(); }
  [[nodiscard]] bool is_alive(const Row& row) const;
  void lock(Deadline deadline);
  bool load();
  Row& row(Token serial);
  [[nodiscard]] Entry entry_of(const Row& row) const;
  std::optional<Entry> nearest_obstacle(Token serial, bool shares);
  Queue read_through(Token last, Front front, const std::optional<Entry>& obstacle = {});
  void erase_dead_at_front();
  void write_rows();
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
  std::optional<Claim> added_claim_;  // Spares decoding it.
  bool damaged_ = false;
  bool changed_ = false;  // Other than by `cut_`.
  std::size_t cut_ = 0;   // How many bytes of rows have been erased from the front.
};

/// How a damaged file shows in a queue.
Entry damage_entry();

/// The serial number of an entry of QueueFile::entries(). Empty for damage_entry().
std::optional<Token> serial_of(const Entry& entry);

}  // namespace dlock::file
