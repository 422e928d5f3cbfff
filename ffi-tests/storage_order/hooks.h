// What -fsanitize=kernel-address calls before each load and store. LOADER is the number of the thread that makes it.
#include <stddef.h>

extern "C" void record_load(long loader, const char *address, size_t bytes);

#define HOOK extern "C" __attribute__((no_sanitize_address, visibility("hidden"))) void
#define HOOKS(bytes)                                                                             \
  HOOK __asan_load##bytes##_noabort(const char *address) { record_load(LOADER, address, bytes); } \
  HOOK __asan_store##bytes##_noabort(char *) {}

HOOKS(1) HOOKS(2) HOOKS(4) HOOKS(8) HOOKS(16)
HOOK __asan_loadN_noabort(const char *address, size_t bytes) { record_load(LOADER, address, bytes); }
HOOK __asan_storeN_noabort(char *, size_t) {}
HOOK __asan_handle_no_return() {}
HOOK __asan_before_dynamic_init(const char *) {}
HOOK __asan_after_dynamic_init() {}
