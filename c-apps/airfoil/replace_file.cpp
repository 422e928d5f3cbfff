#include "replace_file.h"

#include <cerrno>
#include <csignal>
#include <cstring>
#include <filesystem>

#include <unistd.h>

#include "../common/ranks.h"

namespace {

namespace fs = std::filesystem;

// Returns errno, or 0.
int write_to(const fs::path &path, const char *mode, const std::function<void(std::FILE *)> &write) {
  std::FILE *file = std::fopen(path.c_str(), mode);
  if (!file)
    return errno;
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  write(file);
  const bool written = std::fflush(file) == 0 && !std::ferror(file) && (fsync(fileno(file)) == 0 || errno == EINVAL);
  int error = written ? 0 : errno;
  if (std::fclose(file) != 0 && written)
    error = errno;
  std::signal(SIGXFSZ, handler);
  return error;
}

int write_through_temporary(const fs::path &target, const std::function<void(std::FILE *)> &write) {
  std::error_code ignored;
  const fs::file_status old = fs::status(target, ignored);
  if (fs::exists(old) && access(target.c_str(), W_OK) != 0)
    return errno;
  // One name for every attempt, so that killed ones leave at most one temporary file.
  const fs::path temporary = target.parent_path() / ("." + target.filename().string() + ".lop2-tmp");
  fs::remove(temporary, ignored);
  int error = write_to(temporary, "wx", write);
  if (fs::exists(old))
    fs::permissions(temporary, old.permissions(), ignored);
  if (!error && std::rename(temporary.c_str(), target.c_str()) != 0)
    error = errno;
  fs::remove(temporary, ignored);
  return error;
}

} // namespace

void replace_file(const std::string &path, const std::function<void(std::FILE *)> &write) {
  std::error_code ignored;
  const bool is_descriptor = path.rfind("/dev/std", 0) == 0 || path.rfind("/dev/fd/", 0) == 0;
  const bool is_stream = is_descriptor || (fs::exists(path, ignored) && !fs::is_regular_file(path, ignored));
  const fs::path resolved = fs::weakly_canonical(path, ignored);
  const fs::path target = resolved.empty() ? fs::path(path) : resolved;
  if (const int error = is_stream ? write_to(path, "a", write) : write_through_temporary(target, write))
    throw app::Error("cannot write " + path + ": " + std::strerror(error));
}
