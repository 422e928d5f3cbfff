// Preloaded, this makes the file system misbehave for the files of the working folder.
//
// FAULT=term, kill or full, with FAULT_AT=N: the Nth call that changes a file brings that signal, or a disk that takes
//   half of that write and then no more, not even in place. With FAULT_RANK, only that rank of Open MPI's meets it.
// NO_LOCKS: flock fails.
// STALE_NAMES: on ranks other than 0, a name stands for the first file that it has stood for, as on an NFS client.
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static int number_in(const char *variable) { return getenv(variable) ? atoi(getenv(variable)) : 0; }
static int rank(void) { return number_in("OMPI_COMM_WORLD_RANK"); }
static bool is_fault(const char *kind) { return getenv("FAULT") && strcmp(getenv("FAULT"), kind) == 0; }

static bool is_in_folder(int descriptor) {
  char link[32], name[PATH_MAX] = {0}, folder[PATH_MAX];
  snprintf(link, sizeof link, "/proc/self/fd/%d", descriptor);
  return readlink(link, name, sizeof name - 1) > 0 && getcwd(folder, sizeof folder) &&
         strncmp(name, folder, strlen(folder)) == 0;
}

// A program has other threads than the one that writes, and any of them may be given a signal.
static void *idle(void *nothing) {
  for (;;) pause();
  return nothing;
}

__attribute__((constructor)) static void start_a_thread(void) {
  pthread_t thread;
  if (is_fault("term")) pthread_create(&thread, NULL, idle, NULL);
}

typedef enum { HAS_SPACE, FILLING, FULL } Disk;

// Counts a call that changes a file.
static Disk count_call(void) {
  static int calls = 0;
  if (!getenv("FAULT") || rank() != number_in("FAULT_RANK") || ++calls < number_in("FAULT_AT")) return HAS_SPACE;
  if (calls > number_in("FAULT_AT")) return is_fault("full") ? FULL : HAS_SPACE;
  fputs("the fault has come\n", stderr);
  if (is_fault("full")) return FILLING;
  kill(getpid(), is_fault("term") ? SIGTERM : SIGKILL);
  usleep(2000);
  return HAS_SPACE;
}

static Disk count_call_on(int descriptor) { return getenv("FAULT") && is_in_folder(descriptor) ? count_call() : HAS_SPACE; }

static int no_space(void) { return errno = ENOSPC, -1; }

static ssize_t write_by(long call, int descriptor, const void *bytes, size_t count, off_t offset) {
  const Disk disk = count_call_on(descriptor);
  if (disk == FILLING) count /= 2;
  return disk == FULL || (disk == FILLING && count == 0) ? no_space() : syscall(call, descriptor, bytes, count, offset);
}

ssize_t write(int file, const void *bytes, size_t count) { return write_by(SYS_write, file, bytes, count, 0); }

ssize_t pwrite64(int file, const void *bytes, size_t count, off64_t offset) {
  return write_by(SYS_pwrite64, file, bytes, count, offset);
}

int fsync(int file) { return count_call_on(file) == HAS_SPACE ? syscall(SYS_fsync, file) : no_space(); }

// These two need no space.
int ftruncate64(int file, off64_t length) { return count_call_on(file), syscall(SYS_ftruncate, file, length); }

int rename(const char *from, const char *to) {
  if (strstr(from, ".lop2-")) count_call();
  return renameat(AT_FDCWD, from, AT_FDCWD, to);
}

int flock(int file, int operation) {
  return getenv("NO_LOCKS") ? (errno = ENOLCK, -1) : syscall(SYS_flock, file, operation);
}

// A path to the file that `name` first stood for.
static const char *remembered(const char *name) {
  enum { MOST = 64 };
  static struct {
    char *name, path[32];
  } known[MOST];
  if (!getenv("STALE_NAMES") || rank() == 0 || (!strstr(name, ".h5") && !strstr(name, ".lop2-"))) return name;
  for (int at = 0; at < MOST; at++) {
    if (!known[at].name) {
      const int held = syscall(SYS_openat, AT_FDCWD, name, O_PATH, 0);
      if (held < 0) break;
      known[at].name = strdup(name);
      snprintf(known[at].path, sizeof known[at].path, "/proc/self/fd/%d", held);
    }
    if (strcmp(known[at].name, name) == 0) return known[at].path;
  }
  return name;
}

int open64(const char *name, int flags, ...) {
  va_list rest;
  va_start(rest, flags);
  const int mode = flags & (O_CREAT | O_TMPFILE) ? va_arg(rest, int) : 0;
  va_end(rest);
  return syscall(SYS_openat, AT_FDCWD, remembered(name), flags, mode);
}

int open(const char *name, int flags, ...) __attribute__((alias("open64")));
