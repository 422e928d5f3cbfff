// Command-line flags, as `--name value` or `--name=value`.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace app {

struct Flag {
  const char *name;
  const char *value_name; // null for a flag that takes no value
  const char *help;
  std::function<void(const std::string &value)> set; // throws Error if the value is wrong
};

// Applies the arguments, and skips OP2's own. Answers --help, and stops on a mistake. Collective.
void parse_flags(int argc, char **argv, const char *summary, const std::vector<Flag> &flags);

// The value of `text`, which must be a whole number of 1 or more.
int positive_int(std::string_view text);

// The same, from `least` to `most`.
int int_between(std::string_view text, int least, int most);

// Stops, before any work is spent, if the root could not write `path`. Leaves the file as it is. Collective.
void require_writable(const std::string &path);

bool same_file(const std::string &a, const std::string &b);

} // namespace app
