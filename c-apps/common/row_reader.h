// Reads a text file of numbers, a row to a line, through a small buffer.
#pragma once

#include <cstdint>
#include <cstdio>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace app {

// Numbers are parted by spaces or tabs, and lines end in LF, CRLF or CR. Blank lines, lines that start
// with '#' and a UTF-8 byte-order mark are skipped. Every mistake throws an Error with the file and line.
class RowReader {
public:
  explicit RowReader(const std::string &path);

  // Moves to the next row, and returns false at the end of the file.
  bool next_row();

  // Checks that the row has `count` fields. `what` completes "expected 2 numbers (...)".
  void expect_fields(int count, const char *what) const;

  // The row's next field, which must be a finite number.
  double real(const char *what);

  // The row's next field, which must be a whole number in [low, high].
  int integer(const char *what, int low, int high);

  // The most rows of `fields` numbers that the file could hold: a bound for memory reserved on a header's word.
  std::int64_t most_rows(int fields) const { return file_bytes_ / (2 * fields) + 1; }

  [[noreturn]] void fail(const std::string &problem) const;

private:
  struct Close {
    void operator()(std::FILE *file) const { std::fclose(file); }
  };

  bool refill();
  bool next_line();
  std::string_view next_field();

  std::string path_;
  std::unique_ptr<std::FILE, Close> file_;
  std::int64_t file_bytes_ = 0; // 0 for a pipe
  std::int64_t line_number_ = 0;
  std::vector<char> buffer_;
  std::string_view unread_; // the part of `buffer_` after the current line
  std::string_view row_;    // the part of the current line that is yet to be parsed
  bool after_cr_ = false;
};

} // namespace app
