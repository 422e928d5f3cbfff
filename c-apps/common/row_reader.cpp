#include "row_reader.h"

#include <algorithm>
#include <cerrno>
#include <charconv>
#include <cmath>
#include <cstring>

#include <sys/stat.h>

#include "ranks.h"

namespace app {
namespace {

constexpr std::size_t buffer_bytes = 1 << 18;

bool is_blank(char c) { return c == ' ' || c == '\t'; }

bool starts_with(std::string_view text, std::string_view start) { return text.substr(0, start.size()) == start; }

void skip_blanks(std::string_view &text) {
  while (!text.empty() && is_blank(text.front()))
    text.remove_prefix(1);
}

// Short and printable, as the file may not be text.
std::string quoted(std::string_view text) {
  constexpr std::size_t longest = 60;
  std::string shown(text.substr(0, longest));
  std::replace_if(shown.begin(), shown.end(), [](char c) { return c != '\t' && (c < ' ' || c > '~'); }, '?');
  return '"' + shown + (text.size() > longest ? "...\"" : "\"");
}

template <class T> bool parse(std::string_view text, T &value) {
  if (text.size() > 1 && text[0] == '+' && text[1] != '-')
    text.remove_prefix(1);
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  return error == std::errc{} && end == text.data() + text.size();
}

// Fortran writes the exponent of a double with D.
bool parse_fortran(std::string_view text, double &value) {
  std::string spelled(text);
  std::replace_if(spelled.begin(), spelled.end(), [](char c) { return c == 'D' || c == 'd'; }, 'e');
  return parse(spelled, value);
}

} // namespace

RowReader::RowReader(const std::string &path) : path_(path), buffer_(buffer_bytes), unread_(buffer_.data(), 0) {
  struct stat status;
  if (stat(path.c_str(), &status) == 0 && !S_ISDIR(status.st_mode)) {
    if (S_ISREG(status.st_mode))
      file_bytes_ = status.st_size;
    else if (rank_count() > 1)
      throw Error("cannot read " + path + ": several ranks need a regular file");
  }
  file_.reset(std::fopen(path.c_str(), "rb"));
  if (!file_)
    throw Error("cannot read " + path + ": " + std::strerror(errno));
  refill();
  if (starts_with(unread_, "\xEF\xBB\xBF"))
    unread_.remove_prefix(3);
  if (starts_with(unread_, "\xFF\xFE") || starts_with(unread_, "\xFE\xFF"))
    fail("the file is UTF-16; save it as ASCII or UTF-8");
  if (starts_with(unread_, "\x1F\x8B"))
    fail("the file is compressed; gunzip it first");
}

// Reads more after what is unread, and returns false if there is no more.
bool RowReader::refill() {
  const std::size_t kept = unread_.size();
  if (kept == buffer_.size()) {
    ++line_number_;
    fail("the line is longer than " + std::to_string(buffer_bytes) + " bytes; each row needs a line of its own");
  }
  std::memmove(buffer_.data(), unread_.data(), kept);
  const std::size_t added = std::fread(buffer_.data() + kept, 1, buffer_.size() - kept, file_.get());
  if (std::ferror(file_.get()))
    throw Error("cannot read " + path_ + ": " + std::strerror(errno));
  unread_ = {buffer_.data(), kept + added};
  return added > 0;
}

bool RowReader::next_line() {
  if (unread_.empty())
    refill();
  if (after_cr_ && starts_with(unread_, "\n"))
    unread_.remove_prefix(1);
  std::size_t length = 0;
  do {
    while (length < unread_.size() && unread_[length] != '\n' && unread_[length] != '\r')
      ++length;
  } while (length == unread_.size() && refill());
  if (unread_.empty())
    return false;
  row_ = unread_.substr(0, length);
  after_cr_ = length < unread_.size() && unread_[length] == '\r';
  unread_.remove_prefix(std::min(length + 1, unread_.size()));
  ++line_number_;
  return true;
}

bool RowReader::next_row() {
  while (next_line()) {
    skip_blanks(row_);
    if (!row_.empty() && row_.front() != '#')
      return true;
  }
  return false;
}

void RowReader::expect_fields(int count, const char *what) const {
  int found = 0;
  bool in_field = false;
  for (const char c : row_) {
    found += !in_field && !is_blank(c);
    in_field = !is_blank(c);
  }
  if (found != count)
    fail("expected " + std::to_string(count) + " numbers (" + what + "), but found " + quoted(row_));
}

std::string_view RowReader::next_field() {
  std::size_t length = 0;
  while (length < row_.size() && !is_blank(row_[length]))
    ++length;
  const std::string_view field = row_.substr(0, length);
  row_.remove_prefix(length);
  skip_blanks(row_);
  return field;
}

double RowReader::real(const char *what) {
  const std::string_view field = next_field();
  double value = 0;
  if (!(parse(field, value) || parse_fortran(field, value)) || !std::isfinite(value))
    fail(std::string(what) + " " + quoted(field) + " is not a finite number such as -1.25 or 3e-2");
  return value;
}

int RowReader::integer(const char *what, int low, int high) {
  const std::string_view field = next_field();
  std::int64_t value = 0;
  if (!parse(field, value)) {
    // MATLAB and numpy save whole numbers as reals.
    double real = 0;
    if (!parse(field, real) || real != std::floor(real))
      fail(std::string(what) + " " + quoted(field) + " is not a whole number");
    value = static_cast<std::int64_t>(std::clamp(real, low - 1.0, high + 1.0));
  }
  if (value < low || value > high)
    fail(std::string(what) + " " + std::string(field) + " is out of range: it must be from " + std::to_string(low) +
         " to " + std::to_string(high));
  return static_cast<int>(value);
}

void RowReader::fail(const std::string &problem) const {
  throw Error(path_ + (line_number_ > 0 ? ":" + std::to_string(line_number_) : "") + ": " + problem);
}

} // namespace app
