// What main.cpp shares with unread.cpp.
#pragma once

#include "shared.h"

// Both files have a copy, and the linker keeps one.
inline __attribute__((noinline)) void add_two() {
  LOOP(add_one);
  LOOP(add_one);
}

void add_three();
// Of a file that the translator does not read.
void call_from_outside();
