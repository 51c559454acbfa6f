#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/deadline.h"
#include "core/inspection.h"
#include "core/lease.h"
#include "core/name.h"
#include "core/queue.h"
#include "core/url.h"

namespace dlock {

/// What a backend is made from.
struct BackendConfig {
  Url url;           // With the password, wherever that came from.
  Millis ttl = 30s;  // The session's lease, as asked.
  std::function<void(std::string_view)> trace = [](std::string_view) {};  // For -v. No secrets.
};

/// A lock as one of its claims sees it, at one instant after the call began. For await_turn(), any
/// instant since the change that ended the sleep will do.
///
/// `queue` has every entry ahead of the claim, and then the claim itself, last. It is empty if the
/// claim is not in the store.
///
/// So that a long queue is cheap to join, entries may be left unread (`key` set, `claim` empty).
/// A claim with a limit needs that many first places, the last entry ahead, and its own place. A
/// shared claim needs the nearest entry that is not shared, with those behind that one marked
/// `unread_but_shared`, and as many first places as places_to_read() says.
struct View {
  Queue queue;

  /// Set, with an empty queue, while a store that has just restarted takes no new claims.
  std::optional<Millis> closed_for;
};

/// A lock as an onlooker sees it.
struct LockState {
  Name name;
  Queue queue;
  std::optional<std::string> last_record;  // The text of the record that was written last.
  bool recovering = false;  // The store has just restarted, and holders may still put claims back.
};

struct ListPage {
  std::vector<LockState> locks;     // In any order. A lock may come again on a later page.
  std::optional<std::string> next;  // The cursor of the next page.
};

/// Whether a session's claims were all still in the store.
struct Standing {
  bool intact = true;
  std::optional<Name> lost;  // One that was not, where the backend can tell which.
};

/// One store, and at most one session in it. A backend stores queues and leases; what they mean
/// is decided above it. It never prints, exits or signals, and one thread uses it.
///
/// Making one checks the URL and nothing else: it opens no socket and starts no thread, so the
/// process can still fork. Destroying one does not block.
///
/// A call returns by its deadline, and blocks only in posix::wait(). It throws NoAnswer when it
/// got no usable answer; the caller may then repeat it, and the backend starts over on a new
/// connection, with another member if there is one. It throws Error when that cannot help.
class Backend {
 public:
  struct Abilities {
    bool queues = true;  // Otherwise waiters are not stored, have no order and cannot be counted.
  };

  virtual ~Backend() = default;

  [[nodiscard]] virtual Abilities abilities() const { return {}; }

  // The session: this process's claims, at most one for each name, which live and die together.

  /// Puts `claim` at the end of the queue, and starts the session if there is none. Repeated, it
  /// finds its earlier write. The view is empty if the store is closed or the session has ended.
  /// A store without queues tries once, and shows a refused claim behind whatever refused it.
  virtual View join(const Name& name, const Claim& claim, Deadline deadline) = 0;

  /// Adds `claim` to the session at the ticket of `outer`, if and only if `outer` is still there.
  /// From then on the place is kept, from other clients too, until both have gone. Safe to repeat.
  virtual bool reenter(const Name& name, const Entry& outer, const Claim& claim,
                       Deadline deadline) = 0;

  /// Reads the session's claim on `name` again.
  virtual View look(const Name& name, Deadline deadline) = 0;

  /// Sleeps until `blockers`, from the last view of `name`, are no longer as they were (an expiry
  /// counts), and then looks. It may wake for less. Empty if the deadline comes first: that is
  /// routine, so the next call with the same blockers should carry on without new requests.
  virtual std::optional<View> await_turn(const Name& name, const Blockers& blockers,
                                         Deadline deadline) = 0;

  /// Sleeps until a claim of the session is no longer as its last view showed it, and names it.
  /// It may wake for less. Empty if the deadline comes first, as with await_turn(). A store that
  /// cannot watch for a loss leaves that to renew().
  virtual std::optional<Name> await_change(Deadline deadline) = 0;

  /// Extends the lease. A loss is final, but the claims that remain are still renewed, since
  /// their job takes time to stop.
  virtual Standing renew(Deadline deadline) = 0;

  /// The last confirmed lease. Empty without a session, and where claims need no renewal.
  [[nodiscard]] virtual std::optional<Lease> lease() const = 0;

  /// Descriptors that keep the session's claims alive for as long as any process has them open.
  [[nodiscard]] virtual std::vector<int> lifelines() const { return {}; }

  /// Removes the session's claims, those whose join got no answer too, and ends the session; the
  /// next join starts a new one. Sends nothing if nothing can have been stored. A claim that this
  /// call or an unanswered one before it may have removed counts as intact.
  virtual Standing leave(Deadline deadline) = 0;

  /// Takes the granted claim on `name` out of the session and gives it a lease of its own, of
  /// `Claim::ttl` from now, with the same ticket. Safe to repeat. False if it has gone.
  virtual bool detach(const Name& name, Deadline deadline) = 0;

  // Anyone's claims, from any host. These need no session.

  /// The whole queue at one instant, with `expires_in` where the store knows it.
  virtual LockState read(const Name& name, Deadline deadline) = 0;

  /// Locks that have claims and whose name starts with `prefix`; others may be among them.
  /// The first page has an empty cursor. A page may be empty, and costs a few round trips.
  virtual ListPage list(std::string_view prefix, std::string_view cursor, Deadline deadline) = 0;

  /// Replaces the stored claim, keeping its ticket and its expiry. False if `entry` has gone or
  /// has been updated since it was read.
  virtual bool update(const Name& name, const Entry& entry, const Claim& claim,
                      Deadline deadline) = 0;

  /// Restarts the lease of a detached claim. False if it has gone: it is never brought back.
  virtual bool extend(const Name& name, const Entry& entry, Deadline deadline) = 0;

  /// Removes that claim and no other, even a foreign one. False if it had gone.
  virtual bool remove(const Name& name, const Entry& entry, Deadline deadline) = 0;

  // Records: short texts that outlast claims, under a lock's name and a key of [A-Za-z0-9:-].

  virtual std::optional<std::string> read_record(const Name& name, std::string_view key,
                                                 Deadline deadline) = 0;

  /// Keeps `text`, a single line, for at least `keep`, and not for ever. Writes only while the
  /// session's claim on `name` is in the store; false otherwise. Safe to repeat.
  virtual bool write_record(const Name& name, std::string_view key, std::string_view text,
                            Millis keep, Deadline deadline) = 0;

  /// Looks for settings that can lose a lock whose lease is `BackendConfig::ttl`.
  virtual Inspection inspect(Deadline deadline) = 0;
};

}  // namespace dlock
