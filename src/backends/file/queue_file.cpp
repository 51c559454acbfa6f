#include "backends/file/queue_file.h"

#include <fcntl.h>
#include <fmt/core.h>

#include <algorithm>
#include <span>
#include <utility>

#include "backends/file/bell.h"
#include "backends/file/token_floor.h"
#include "posix/clock.h"
#include "posix/failure.h"
#include "posix/file.h"
#include "posix/wait.h"

namespace dlock::file {
namespace {

constexpr off_t access_byte = 0;
constexpr std::size_t max_rows_bytes = std::size_t{64} << 20;

struct flock byte_at(off_t offset, int type) {
  return {.l_type = static_cast<short>(type), .l_whence = SEEK_SET, .l_start = offset, .l_len = 1};
}

/// Locks belong to the open file, not the process, so the guard can share one.
bool try_lock(int descriptor, off_t offset, int type) {
  auto range = byte_at(offset, type);
  const bool locked = ::fcntl(descriptor, F_OFD_SETLK, &range) == 0;
  if (!locked && errno != EAGAIN && errno != EACCES) {
    throw posix::failure("lock a file in the lock directory");
  }
  return locked;
}

/// Short if the file is.
std::optional<std::string> read_at(int descriptor, std::size_t offset, std::size_t length) {
  std::string bytes(length, '\0');
  const auto got = ::pread(descriptor, bytes.data(), length, static_cast<off_t>(offset));
  if (got < 0) {
    return std::nullopt;
  }
  bytes.resize(static_cast<std::size_t>(got));
  return bytes;
}

bool has_expired(const Row& row) {
  return row.expiry && row.expiry->remaining() < 0ms;
}

bool written_before_boot(const struct stat& status) {
  const auto uptime = std::chrono::ceil<std::chrono::seconds>(posix::now().time_since_epoch());
  return WallTime(std::chrono::seconds(status.st_mtime)) < posix::wall_now() - uptime;
}

}  // namespace

bool is_kept_alive(int descriptor, Token serial) {
  // Asking as a reader meets only write locks, which a user who may not write cannot fake.
  auto range = byte_at(serial.value, F_RDLCK);
  posix::checked(::fcntl(descriptor, F_OFD_GETLK, &range), "test a lock in the lock directory");
  return range.l_type != F_UNLCK;
}

QueueFile::QueueFile(const Directory& directory, const Name& name, Access access, Deadline deadline)
    : directory_(directory), name_(file_name(name, suffix)), access_(access) {
  // Whoever had the file before us may have removed it.
  do {
    auto opened = access == Access::create
                      ? directory.open_or_make(name_, directory.mode_for_sharing())
                      : directory.open(name_, access == Access::read ? O_RDONLY : O_RDWR);
    if (!opened) {
      file_ = {};
      return;
    }
    file_ = std::move(*opened);
    lock(deadline);
  } while (!directory.still_has(name_, file_));
  if (!load() && file_.status.st_nlink > 1) {
    throw directory.not_plain(name_);
  }
}

void QueueFile::lock(Deadline deadline) {
  // The kernel's own wait has no deadline, and a process can be stopped while it has the file.
  BootClock::duration pause = 20us;
  while (!try_lock(descriptor(), access_byte, access_ == Access::read ? F_RDLCK : F_WRLCK)) {
    if (posix::passed(deadline)) {
      throw NoAnswer(fmt::format("another process keeps {} to itself", directory_.shown(name_)));
    }
    posix::sleep_until(deadline.capped(posix::now() + pause));
    pause = std::min<BootClock::duration>(pause * 2, 20ms);
  }
}

/// False if the file is empty, or not a queue.
bool QueueFile::load() {
  if (file_.status.st_size == 0) {
    return false;
  }
  const auto read = [&](std::size_t offset, std::size_t length) {
    auto bytes = read_at(descriptor(), offset, length);
    if (!bytes) {
      throw directory_.failure("read", name_);
    }
    return std::move(*bytes);
  };
  const auto header = Header::parse(read(0, Header::size));
  if (header && header->length <= max_rows_bytes) {
    const auto& text = texts_.emplace_front(read(header->offset, header->length));
    if (auto rows = parse_rows(text); rows && text.size() == header->length) {
      header_ = *header;
      rows_ = std::move(*rows);
      return true;
    }
  }
  // A power cut can tear a file, and then its holder is gone too.
  damaged_ = !written_before_boot(file_.status);
  return false;
}

bool QueueFile::is_alive(const Row& row) const {
  return row.expiry ? !has_expired(row)
                    : row.serial == added_ || is_kept_alive(descriptor(), row.serial);
}

const Row* QueueFile::find(Token serial) const {
  const auto found = std::ranges::find(rows_, serial, &Row::serial);
  return found != rows_.end() && is_alive(*found) ? &*found : nullptr;
}

Row& QueueFile::row(Token serial) {
  changed_ = true;
  return *std::ranges::find(rows_, serial, &Row::serial);
}

Entry QueueFile::entry_of(const Row& row) const {
  return {std::to_string(row.serial.value), row.ticket, row.version,
          row.serial == added_ ? added_claim_ : Claim::decode(row.claim),
          row.expiry ? std::optional(row.expiry->remaining()) : std::nullopt};
}

Queue QueueFile::entries() {
  if (damaged_) {
    return {damage_entry()};
  }
  return rows_.empty() ? Queue{} : read_through(rows_.back().serial, Front(Claim::no_limit));
}

Queue QueueFile::view(Token serial, int limit) {
  const auto obstacle = nearest_obstacle(serial, limit == Claim::no_limit);
  // The first place is always read, so that dead readers do not pile up there.
  const int places = obstacle ? places_to_read(limit, obstacle->limit()) : 1;
  return read_through(serial, Front(places), obstacle);
}

/// The nearest live claim ahead, other than those that it may share with.
std::optional<Entry> QueueFile::nearest_obstacle(Token serial, bool shares) {
  for (auto index = std::ranges::find(rows_, serial, &Row::serial) - rows_.begin(); index > 0;) {
    const Row& row = rows_.begin()[--index];
    if (shares && Claim::is_shared(row.claim)) {
      continue;
    }
    if (is_alive(row)) {
      return entry_of(row);
    }
    erase(row.serial);
  }
  return std::nullopt;
}

/// Reads the front, and the place of `last`. Behind `obstacle` the other rows are shared.
Queue QueueFile::read_through(Token last, Front front, const std::optional<Entry>& obstacle) {
  const auto end = std::ranges::find(rows_, last, &Row::serial) + 1;
  Queue queue;
  std::vector<Token> dead;
  bool past_obstacle = !obstacle;
  for (const Row& row : std::span(rows_.begin(), end)) {
    if (!past_obstacle && row.serial == serial_of(*obstacle)) {
      past_obstacle = true;
      front.admit(row.ticket);
      queue.push_back(*obstacle);
    } else if (!front.has_room_for(row.ticket) && row.ticket != std::prev(end)->ticket &&
               !has_expired(row)) {
      queue.push_back({.key = std::to_string(row.serial.value),
                       .ticket = row.ticket,
                       .unread_but_shared = past_obstacle});
    } else if (is_alive(row)) {
      front.admit(row.ticket);
      queue.push_back(entry_of(row));
    } else {
      dead.push_back(row.serial);
    }
  }
  for (const auto serial : dead) {
    erase(serial);
  }
  return queue;
}

void QueueFile::erase_dead_at_front() {
  while (!rows_.empty() && !is_alive(rows_.front())) {
    erase(rows_.front().serial);
  }
}

Token QueueFile::add(const Claim& claim, std::optional<Token> ticket) {
  const auto serial = draw_token(directory_, header_.last);
  if (!try_lock(descriptor(), serial.value, F_WRLCK)) {
    throw NoAnswer(fmt::format("another program has locked {}", directory_.shown(name_)));
  }
  Row added{serial, ticket.value_or(serial), 0, std::nullopt, texts_.emplace_front(claim.encode())};
  rows_.insert(std::ranges::upper_bound(rows_, added.ticket, {}, &Row::ticket), added);
  added_ = header_.last = serial;
  added_claim_ = claim;
  changed_ = true;
  return serial;
}

void QueueFile::set_claim(Token serial, const Claim& claim) {
  auto& changed = row(serial);
  changed.claim = texts_.emplace_front(claim.encode());
  ++changed.version;
  pulled_bells_.push_back(Bell::on_change(serial).pull(directory_));
}

void QueueFile::set_expiry(Token serial, Expiry expiry) {
  row(serial).expiry = std::move(expiry);
}

void QueueFile::erase(Token serial) {
  const auto found = std::ranges::find(rows_, serial, &Row::serial);
  if (!changed_ && found == rows_.begin()) {
    // The claim is the rest of its line.
    cut_ = static_cast<std::size_t>(found->claim.end() - texts_.front().data()) + 1;
  } else {
    changed_ = true;
  }
  rows_.erase(found);
  erased_.push_back(serial);
}

bool QueueFile::erase_damage() {
  if (damaged_ && !directory_.remove(name_)) {
    throw directory_.failure("remove", name_);
  }
  return damaged_;
}

void QueueFile::ring_removal(Token serial) {
  for (const auto& bell : {Bell::on_removal(serial), Bell::on_change(serial)}) {
    if (auto pulled = bell.pull_and_take_down(directory_)) {
      pulled_bells_.push_back(std::move(pulled));
    }
  }
}

void QueueFile::commit() {
  if ((!changed_ && erased_.empty()) || access_ == Access::read) {
    return;
  }
  erase_dead_at_front();
  if (const auto any = Bell::on_any_removal(inode()); !erased_.empty()) {
    pulled_bells_.push_back(rows_.empty() ? any.pull_and_take_down(directory_)
                                          : any.pull(directory_));
  }
  for (const auto serial : std::exchange(erased_, {})) {
    ring_removal(serial);
  }
  if (!rows_.empty() || !directory_.remove(name_)) {
    write_rows();
  }
  changed_ = false;
}

void QueueFile::write_rows() {
  const auto write = [&](std::string_view bytes, std::size_t offset) {
    if (!posix::write_all(descriptor(), bytes, static_cast<off_t>(offset))) {
      throw directory_.failure("write", name_);
    }
  };
  // A hand-off only shortens the front, which need not cost a copy of a long queue.
  Header next{header_.offset + cut_, header_.length - std::min(cut_, header_.length), header_.last};
  if (changed_) {
    if (file_.status.st_size == 0) {
      write(Header{}.text(), 0);
    }
    const auto text = format_rows(rows_);
    const bool fits_before = Header::size + text.size() <= header_.offset;
    next = {fits_before ? Header::size : header_.offset + header_.length, text.size(),
            header_.last};
    write(text, next.offset);
  }
  write(next.text(), 0);
}

posix::Fd QueueFile::lifeline() && {
  try_lock(descriptor(), access_byte, F_UNLCK);
  return std::move(file_.descriptor);
}

Entry damage_entry() {
  return {.key = "damaged"};
}

std::optional<Token> serial_of(const Entry& entry) {
  return Token::parse(entry.key);
}

}  // namespace dlock::file
