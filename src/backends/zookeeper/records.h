#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "backends/zookeeper/tree.h"

// A record is a persistent child of Layout::records(name), which itself holds a copy of the latest.
namespace dlock::zookeeper {

/// The text of a record whose node was asked for, unless it is missing or past its time.
std::optional<std::string> record_text(Tree& tree, const Request& node);

/// Writes only if the node at `claim_path` exists; false otherwise.
bool store_record(Tree& tree, const Name& name, std::string_view key, const StoredRecord& record,
                  const std::string& claim_path);

/// Removes those records of these locks that are past their time.
void remove_old_records(Tree& tree, std::span<const Name> names);

}  // namespace dlock::zookeeper
