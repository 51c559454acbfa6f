#include "backends/zookeeper/layout.h"

#include <fmt/core.h>

#include <algorithm>

#include "core/error.h"
#include "core/text.h"

namespace dlock::zookeeper {
namespace {

constexpr std::size_t sequence_digits = 10;
constexpr std::string_view detached_tag = "-lease";
constexpr std::string_view shared_tag = "-shared";

/// What other clients look for before the sequence. No one spelling suits both.
std::string_view marker_for(const std::string& style) {
  if (style == "curator") {
    return "-lock-";
  }
  if (style == "kazoo") {
    return "__lock__";
  }
  throw usage_error(fmt::format("the backend URL has the unknown style {}", quote(style)),
                    "use style=curator or style=kazoo");
}

bool is_sound_prefix(std::string_view prefix) {
  if (!prefix.starts_with('/') || !is_printable(prefix)) {
    return false;
  }
  const auto parts = split(prefix.substr(1), '/');
  return std::none_of(parts.begin(), parts.end() - 1, [](std::string_view part) {
    return part.empty() || part == "." || part == "..";
  });
}

std::string_view sequence_text(std::string_view key) {
  return key.substr(key.size() - std::min(key.size(), sequence_digits));
}

/// Small enough for sums of two, whatever a node holds.
std::optional<Millis> parse_millis(std::string_view text) {
  const auto count = parse_integer<std::int64_t>(text).value_or(-1);
  return count >= 0 && count <= Token::max ? std::optional(Millis(count)) : std::nullopt;
}

}  // namespace

std::optional<Sequence> sequence_of(std::string_view key) {
  const auto digits = sequence_text(key);
  const auto number = parse_integer<std::uint64_t>(digits);
  if (!number || digits.size() != sequence_digits) {
    return std::nullopt;
  }
  // A counter that has just wrapped gives -2147483648, which is read as beyond the limit.
  return static_cast<Sequence>(*number);
}

bool belongs_to(std::string_view key, const ClaimId& id) {
  return key.starts_with(id.text());
}

bool is_detached(std::string_view key) {
  return key.find(detached_tag) != std::string_view::npos;
}

bool shows_shared(std::string_view key) {
  const auto id = key.substr(0, key.find(shared_tag));
  return id != key && ClaimId::parse(id);
}

std::string child_path(std::string_view parent, std::string_view child) {
  return fmt::format("{}/{}", parent, child);
}

Layout::Layout(const Url& url)
    : prefix_(url.path_prefix()), marker_(marker_for(url.option("style").value_or("curator"))) {
  if (!is_sound_prefix(prefix_)) {
    throw usage_error("the prefix in the backend URL is not a ZooKeeper path",
                      "start it with a slash, and leave out empty parts, '.' and '..'");
  }
}

std::string Layout::root() const {
  return prefix_.substr(0, std::max<std::size_t>(prefix_.rfind('/'), 1));
}

std::string Layout::claim(const Name& name, std::string_view key) const {
  return child_path(lock(name), key);
}

bool Layout::stays_when_idle(const Name& name) const {
  // There is no end of made-up names, and no other client asks for one.
  return marker_ == marker_for("kazoo") && !name.is_made_up();
}

std::optional<Name> Layout::lock_name(std::string_view child) const {
  const auto stem = std::string_view(prefix_).substr(prefix_.rfind('/') + 1);
  return child.starts_with(stem) ? Name::from_encoded(child.substr(stem.size())) : std::nullopt;
}

std::string Layout::key_stem(const ClaimId& id, Mode mode) const {
  return fmt::format("{}{}{}", id.text(), mode == Mode::shared ? shared_tag : "", marker_);
}

std::string Layout::nested_key(const ClaimId& id, Mode mode, std::string_view other) const {
  return key_stem(id, mode).append(sequence_text(other));
}

std::string Layout::detached_key(const ClaimId& id, std::string_view other) const {
  return fmt::format("{}{}{}{}", id.text(), detached_tag, marker_, sequence_text(other));
}

std::string Layout::records(const Name& name) const {
  return child_path(records(), name.encoded());
}

std::string StoredClaim::encode() const {
  return until ? fmt::format("{}\n{}", claim.encode(), until->time_since_epoch().count())
               : claim.encode();
}

std::optional<StoredClaim> StoredClaim::decode(std::string_view data) {
  const auto line_end = data.find('\n');
  auto claim = Claim::decode(data.substr(0, line_end));
  if (!claim) {
    return std::nullopt;
  }
  if (line_end == std::string_view::npos) {
    return StoredClaim{std::move(*claim)};
  }
  const auto until = parse_millis(data.substr(line_end + 1));
  return until ? std::optional(StoredClaim{std::move(*claim), ServerTime(*until)}) : std::nullopt;
}

std::string StoredRecord::encode() const {
  return fmt::format("{} {}", keep.count(), text);
}

std::optional<StoredRecord> StoredRecord::decode(std::string_view data) {
  const auto space = data.find(' ');
  const auto keep = parse_millis(data.substr(0, space));
  if (!keep || space == std::string_view::npos) {
    return std::nullopt;
  }
  return StoredRecord{*keep, std::string(data.substr(space + 1))};
}

}  // namespace dlock::zookeeper
