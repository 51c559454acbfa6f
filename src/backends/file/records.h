#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "backends/file/directory.h"
#include "core/time.h"

/// A lock's records are the lines of one file, oldest first: KEY EXPIRY TEXT.
namespace dlock::file::records {

/// Throws a `denied` Error if the file is another user's, who could have written anything there.
std::optional<std::string> read(const Directory& directory, const Name& name, std::string_view key);

/// For display, whoever wrote it.
std::optional<std::string> last(const Directory& directory, const Name& name);

/// The caller has the lock's queue file, which keeps other writers out.
void write(const Directory& directory, const Name& name, std::string_view key,
           std::string_view text, Millis keep);

}  // namespace dlock::file::records
