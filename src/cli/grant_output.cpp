#include "cli/grant_output.h"

#include <fmt/core.h>

#include "cli/console.h"
#include "cli/json.h"
#include "cli/request.h"
#include "cli/values.h"
#include "core/text.h"

namespace dlock {

Format chosen_format(const Arguments& arguments, const Name& name, Format otherwise) {
  if (!arguments.format) {
    return arguments.json ? Format::json : otherwise;
  }
  const auto word = lower_case(trim(*arguments.format));
  refuse_together(arguments.json && word != "json", "--json", "another --format", "keep one");
  if (word == "token" || word == "json") {
    return word == "json" ? Format::json : Format::token;
  }
  if (word != "env") {
    throw usage_error(fmt::format("--format: {} is not a format", quote(*arguments.format)),
                      "use token, env or json");
  }
  if (percent_encode(name.text(), "/") != name.text()) {
    throw usage_error(fmt::format("--format env cannot print the name {}", quote(name.text())),
                      "it would need quoting; use only letters, digits and . _ : / -");
  }
  return Format::env;
}

void print_grant(Format format, const Store& store, const Grant& grant, bool wants_slot) {
  std::string text;
  if (format == Format::token) {
    text = fmt::format("{}\n", grant.entry.ticket.value);
  } else if (format == Format::json) {
    text = json::holder(grant.name, grant.entry, store.url().display());
  } else if (format == Format::env) {
    for (const auto& [name, value] : job_variables(store, {grant}, wants_slot)) {
      // An environment file cannot unset what an earlier lock has put there, only empty it.
      if (value || posix::environment(name.c_str())) {
        text += fmt::format("{}={}\n", name, value.value_or(""));
      }
    }
  }
  Console::print(text);
}

}  // namespace dlock
