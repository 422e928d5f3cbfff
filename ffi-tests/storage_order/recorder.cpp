#include "recorder.h"

#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <cstring>

#define LOADER gettid()
#include "hooks.h"

static std::atomic<bool> is_awaited[ROWS * DIM];

void record(const char *loop) {
  for (auto &flag : is_awaited) flag = true;
  printf("loop %s\n", loop);
}

void record_load(long loader, const char *address, size_t bytes) {
  for (const char *at = address; at + sizeof(double) <= address + bytes; at += sizeof(double)) {
    double value;
    memcpy(&value, at, sizeof value);
    if (!(value >= FIRST_VALUE && value < FIRST_VALUE + ROWS * DIM)) continue;
    const int index = int(value - FIRST_VALUE);
    if (is_awaited[index].exchange(false)) printf("%ld %zu %d %d\n", loader, size_t(at), index / DIM, index % DIM);
  }
}
