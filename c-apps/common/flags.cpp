#include "flags.h"

#include <algorithm>
#include <cerrno>
#include <charconv>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include <sys/stat.h>
#include <unistd.h>

#include "ranks.h"

namespace app {
namespace {

bool is_op2_argument(const std::string &word) {
  if (word.rfind("OP_NO_REALLOC", 0) == 0)
    throw Error("OP_NO_REALLOC cannot be used: this program frees its arrays once they are declared");
  return word.rfind("OP_", 0) == 0 || word == "-gpudirect";
}

void print_help(const char *program, const char *summary, const std::vector<Flag> &flags) {
  std::printf("%s\n\nusage: %s [flags] [OP_SETTING=value ...]\n", summary, program);
  for (const Flag &flag : flags) {
    const std::string usage = std::string(flag.name) + " " + (flag.value_name ? flag.value_name : "");
    std::printf("  %-20s%s\n", usage.c_str(), flag.help);
  }
}

// Applies the flag at argv[at], and returns how many arguments it took.
int apply_flag(int argc, char **argv, int at, const std::vector<Flag> &flags) {
  const std::string word = argv[at];
  const std::size_t equals = word.find('=');
  const std::string name = word.substr(0, equals);
  const auto flag = std::find_if(flags.begin(), flags.end(), [&](const Flag &f) { return name == f.name; });
  if (flag == flags.end())
    throw Error("unknown argument \"" + word + "\"; --help lists the flags");

  const bool joined = equals != std::string::npos;
  const bool follows = flag->value_name && !joined && at + 1 < argc && std::strncmp(argv[at + 1], "--", 2) != 0;
  const std::string value = joined ? word.substr(equals + 1) : follows ? argv[at + 1] : "";
  if (joined && !flag->value_name)
    throw Error(name + " takes no value");
  if (flag->value_name && value.empty())
    throw Error(name + " needs a value: " + name + " " + flag->value_name);
  try {
    flag->set(value);
  } catch (const Error &error) {
    throw Error(name + ": " + error.what());
  }
  return follows ? 2 : 1;
}

// The errno that writing `path` would give, or 0. Opens nothing, as `path` may be a pipe.
int write_error(const std::string &path) {
  struct stat status;
  if (stat(path.c_str(), &status) == 0) {
    if (S_ISDIR(status.st_mode))
      return EISDIR;
    return access(path.c_str(), W_OK) == 0 ? 0 : errno;
  }
  if (errno != ENOENT)
    return errno;
  // A trial file would outlast a kill, and pass for a damaged result.
  const std::string folder = path.substr(0, path.rfind('/') + 1) + ".";
  return access(folder.c_str(), W_OK | X_OK) == 0 ? 0 : errno;
}

} // namespace

void parse_flags(int argc, char **argv, const char *summary, const std::vector<Flag> &flags) {
  const auto asks_for_help = [](std::string_view word) { return word == "--help" || word == "-h"; };
  if (std::any_of(argv + 1, argv + argc, asks_for_help)) {
    if (is_root())
      print_help(argv[0], summary, flags);
    stop(EXIT_SUCCESS);
  }
  together([&] {
    for (int at = 1; at < argc;)
      at += is_op2_argument(argv[at]) ? 1 : apply_flag(argc, argv, at, flags);
  });
}

int positive_int(std::string_view text) { return int_between(text, 1, INT_MAX); }

int int_between(std::string_view text, int least, int most) {
  int value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc{} || end != text.data() + text.size() || value < least || value > most)
    throw Error("\"" + std::string(text) + "\" is not a whole number from " + std::to_string(least) + " to " +
                std::to_string(most));
  return value;
}

void require_writable(const std::string &path) {
  together([&] {
    if (const int error = is_root() ? write_error(path) : 0)
      throw Error("cannot write " + path + ": " + std::strerror(error));
  });
}

bool same_file(const std::string &a, const std::string &b) {
  struct stat first, second;
  return stat(a.c_str(), &first) == 0 && stat(b.c_str(), &second) == 0 && first.st_dev == second.st_dev &&
         first.st_ino == second.st_ino;
}

} // namespace app
