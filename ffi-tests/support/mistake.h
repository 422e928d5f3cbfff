// The mistake that test_mistakes.py asks a program to make: `program MISTAKE [alone] [own-loops]`.
#pragma once

#include <algorithm>

#include "whole.h"

namespace mistake {

inline std::vector<std::string> words;

inline bool has(const char *word) { return std::count(words.begin(), words.end(), word) > 0; }

// Whether this rank makes the mistake. With "alone", only the last one does.
inline bool is(const char *name) { return words[0] == name && (!has("alone") || whole::rank() == whole::ranks() - 1); }

} // namespace mistake
