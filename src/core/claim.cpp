#include "core/claim.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>

#include "core/text.h"

namespace dlock {
namespace {

using Json = nlohmann::json;

constexpr int format_version = 1;
constexpr std::size_t visit_digits = 8;
constexpr std::size_t max_stored_bytes = std::size_t{64} << 10;
constexpr std::int64_t year_10000 = 253'402'300'800;

// In the order of their enums.
constexpr std::array<std::string_view, 3> mode_names{"exclusive", "shared", "semaphore"};
constexpr std::array<std::string_view, 3> role_names{"run", "keeper", "lease"};
constexpr std::array<std::string_view, 2> mark_names{"broken", "released"};

/// Reads the fields of a stored object, and remembers whether any was unsound.
class Fields {
 public:
  explicit Fields(const Json& object) : object_(object), sound_(object.is_object()) {}

  [[nodiscard]] bool sound() const { return sound_; }

  template <typename Value>
  Value required(std::optional<Value> value) {
    sound_ = sound_ && value.has_value();
    return std::move(value).value_or(Value{});
  }

  std::optional<std::string> text(const char* key) {
    const auto* value = find(key, &Json::is_string);
    return value == nullptr ? std::nullopt : std::optional(value->get<std::string>());
  }

  template <typename Integer>
  std::optional<Integer> number(const char* key, Integer least,
                                Integer most = std::numeric_limits<Integer>::max()) {
    const auto* value = find(key, &Json::is_number_integer);
    if (value == nullptr) {
      return std::nullopt;
    }
    const auto number = value->get<std::int64_t>();
    sound_ = sound_ && number >= least && number <= most;
    return static_cast<Integer>(number);
  }

  bool flag(const char* key) {
    const auto* value = find(key, &Json::is_boolean);
    return value != nullptr && value->get<bool>();
  }

  template <typename Enum, std::size_t Size>
  std::optional<Enum> choice(const char* key, const std::array<std::string_view, Size>& names) {
    const auto word = text(key);
    if (!word) {
      return std::nullopt;
    }
    const auto* found = std::ranges::find(names, *word);
    sound_ = sound_ && found != names.end();
    return static_cast<Enum>(found - names.begin());
  }

 private:
  const Json* find(const char* key, bool (Json::*has_type)() const noexcept) {
    const auto found = object_.find(key);
    if (found == object_.end()) {
      return nullptr;
    }
    sound_ = sound_ && (*found.*has_type)();
    return sound_ ? &*found : nullptr;
  }

  const Json& object_;
  bool sound_;
};

template <typename Value>
void put(Json& object, const char* key, const std::optional<Value>& value) {
  if (value) {
    object[key] = *value;
  }
}

}  // namespace

std::optional<Token> Token::parse(std::string_view text) {
  const auto value = parse_integer<std::int64_t>(text).value_or(0);
  return value >= 1 && value <= max ? std::optional(Token{value}) : std::nullopt;
}

ClaimId ClaimId::first(std::string_view origin) {
  ClaimId id;
  id.text_ = std::string(origin) + std::string(visit_digits, '0');
  return id;
}

std::optional<ClaimId> ClaimId::parse(std::string_view text) {
  if (text.size() != origin_digits + visit_digits ||
      text.find_first_not_of("0123456789abcdef") != std::string_view::npos) {
    return std::nullopt;
  }
  ClaimId id;
  id.text_ = text;
  return id;
}

ClaimId ClaimId::next() const {
  const auto visit = parse_integer<std::uint32_t>(text_.substr(origin_digits), 16).value_or(0);
  ClaimId id;
  id.text_ = fmt::format("{}{:08x}", text_.substr(0, origin_digits), visit + 1);
  return id;
}

bool ClaimId::same_origin(const ClaimId& other) const {
  return text_.compare(0, origin_digits, other.text_, 0, origin_digits) == 0;
}

std::string_view mode_name(Mode mode) {
  return mode_names.at(static_cast<std::size_t>(mode));
}

std::string Claim::encode() const {
  Json object;
  object["v"] = format_version;
  object["id"] = id.text();
  object["mode"] = mode_name(mode);
  object["role"] = role_names.at(static_cast<std::size_t>(role));
  object["ttl_ms"] = ttl.count();
  object["user"] = user;
  object["host"] = host;
  object["since"] = since.time_since_epoch().count();
  if (mode == Mode::semaphore) {
    object["limit"] = limit;
  }
  if (depth != 0) {
    object["depth"] = depth;
  }
  if (stands_at) {
    object["stands_at"] = stands_at->value;
  }
  if (signals_on_loss) {
    object["signals_on_loss"] = true;
  }
  if (mark) {
    object["mark"] = mark_names.at(static_cast<std::size_t>(mark->kind));
    object["marked_by"] = mark->by;
  }
  put(object, "owner", owner);
  put(object, "note", note);
  put(object, "link", link);
  put(object, "program", program);
  put(object, "pid", pid);
  put(object, "slot", slot);
  return object.dump(-1, ' ', false, Json::error_handler_t::replace);
}

bool Claim::is_shared(std::string_view stored) {
  // No user's text can hold this, since its quotes are escaped.
  return stored.find(R"("mode":"shared")") != std::string_view::npos;
}

std::optional<Claim> Claim::decode(std::string_view stored) {
  if (stored.size() > max_stored_bytes) {
    return std::nullopt;
  }
  const auto object = Json::parse(stored, nullptr, false);
  Fields fields(object);
  fields.required(fields.number("v", format_version, format_version));

  Claim claim;
  claim.id = fields.required(ClaimId::parse(fields.text("id").value_or("")));
  claim.mode = fields.required(fields.choice<Mode>("mode", mode_names));
  claim.limit = claim.mode == Mode::semaphore ? fields.required(fields.number("limit", 1))
                : claim.mode == Mode::shared  ? no_limit
                                              : 1;
  claim.role = fields.required(fields.choice<Role>("role", role_names));
  claim.ttl = Millis(fields.required(fields.number("ttl_ms", 0)));
  claim.depth = fields.number("depth", 0, 1'000'000).value_or(0);
  if (const auto ticket = fields.number<std::int64_t>("stands_at", 1, Token::max)) {
    claim.stands_at = Token{*ticket};
  }
  claim.signals_on_loss = fields.flag("signals_on_loss");
  claim.owner = fields.text("owner");
  claim.note = fields.text("note");
  claim.link = fields.text("link");
  claim.program = fields.text("program");
  claim.user = fields.required(fields.text("user"));
  claim.host = fields.required(fields.text("host"));
  claim.pid = fields.number("pid", 0);
  claim.since = WallTime(
      std::chrono::seconds(fields.required(fields.number<std::int64_t>("since", 0, year_10000))));
  claim.slot = fields.number("slot", 0);
  if (const auto kind = fields.choice<Mark::Kind>("mark", mark_names)) {
    claim.mark = Mark{*kind, fields.required(fields.text("marked_by"))};
  }
  return fields.sound() ? std::optional(std::move(claim)) : std::nullopt;
}

}  // namespace dlock
