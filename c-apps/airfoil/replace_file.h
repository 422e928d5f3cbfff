// Writing a file so that a kill or a full disk leaves the previous one whole.
#pragma once

#include <cstdio>
#include <functional>
#include <string>

// Has `write` fill a temporary file, which then replaces `path` or what that links to. A device or a pipe is written
// in place. Throws app::Error.
void replace_file(const std::string &path, const std::function<void(std::FILE *)> &write);
