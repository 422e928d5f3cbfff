// Lets the library find the length of a table that a kernel reads through a plain pointer, so that a GPU can have a copy.
//
// Only translated code that has such a kernel includes this. It then stands in front of the process's allocator, whichever
// that is, and reports each block if a GPU may be used. operator new comes here too, through malloc.
#ifndef LOP2_HEAP_H
#define LOP2_HEAP_H

#include "loop_abi.h"

// A sanitizer must be the first to see each call.
#if defined __SANITIZE_ADDRESS__ || defined __SANITIZE_THREAD__
#define LOP2_SANITIZED
#elif defined __has_feature
#if __has_feature(address_sanitizer) || __has_feature(thread_sanitizer) || __has_feature(memory_sanitizer)
#define LOP2_SANITIZED
#endif
#endif

#ifndef LOP2_SANITIZED

namespace lop2 {
namespace heap {

struct functions {
  void *(*allocate)(size_t), *(*allocate_zeros)(size_t, size_t), *(*resize)(void *, size_t);
  void *(*allocate_aligned)(size_t, size_t), *(*allocate_on_boundary)(size_t, size_t);
  int (*store_aligned)(void **, size_t, size_t);
  void (*release)(void *);
  bool reports;
};

char *from_environment(const char *name) noexcept __asm__("getenv");

template <class Function> static void find_next(Function *&function, const char *name) {
  void *const rtld_next = reinterpret_cast<void *>(-1L);
  function = reinterpret_cast<Function *>(lop2_dlsym()(rtld_next, name));
}

// The first call comes before the process has threads. dlsym may itself call calloc or free, and can do without.
static const functions &next() {
  static functions found;
  static volatile bool has_searched;
  if (!has_searched) {
    has_searched = true;
    found.reports = LOP2_FOR_GPU || from_environment("LOP2_TARGET");
    find_next(found.release, "free");
    find_next(found.allocate, "malloc");
    find_next(found.allocate_zeros, "calloc");
    find_next(found.resize, "realloc");
    find_next(found.allocate_aligned, "aligned_alloc");
    find_next(found.allocate_on_boundary, "memalign");
    find_next(found.store_aligned, "posix_memalign");
  }
  return found;
}

static void *reported(void *block, size_t bytes) {
  if (next().reports) lop2_remember_block(block, bytes);
  return block;
}

static size_t forgotten(void *block) { return next().reports ? lop2_forget_block(block) : 0; }

// The names are given to the assembler alone, as the program may have macros for them. Several files may define them.
#define LOP2_DEFINE(symbol, declaration) \
  __attribute__((weak, used, visibility("default"))) declaration noexcept __asm__(symbol); \
  declaration noexcept

LOP2_DEFINE("malloc", void *allocate(size_t bytes)) {
  return next().allocate ? reported(next().allocate(bytes), bytes) : nullptr;
}

LOP2_DEFINE("calloc", void *allocate_zeros(size_t count, size_t bytes)) {
  return next().allocate_zeros ? reported(next().allocate_zeros(count, bytes), count * bytes) : nullptr;
}

LOP2_DEFINE("aligned_alloc", void *allocate_aligned(size_t alignment, size_t bytes)) {
  return reported(next().allocate_aligned(alignment, bytes), bytes);
}

LOP2_DEFINE("memalign", void *allocate_on_boundary(size_t alignment, size_t bytes)) {
  return reported(next().allocate_on_boundary(alignment, bytes), bytes);
}

LOP2_DEFINE("posix_memalign", int store_aligned(void **block, size_t alignment, size_t bytes)) {
  const int error = next().store_aligned(block, alignment, bytes);
  if (!error) reported(*block, bytes);
  return error;
}

// A block is forgotten first: once it is free, another thread may be given its address.
LOP2_DEFINE("realloc", void *resize(void *block, size_t bytes)) {
  const size_t old_bytes = forgotten(block);
  void *const resized = next().resize(block, bytes);
  if (!resized && bytes && old_bytes) lop2_remember_block(block, old_bytes);
  return reported(resized, bytes);
}

LOP2_DEFINE("free", void release(void *block)) {
  forgotten(block);
  if (next().release) next().release(block);
}

#undef LOP2_DEFINE

} // namespace heap
} // namespace lop2

#endif
#endif
