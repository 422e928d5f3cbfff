// The library's threads behave as the program's own would: `threads PART [openmp]`. test_threads.py runs the parts.
#include <cfenv>
#include <csignal>
#include <dirent.h>
#include <dlfcn.h>
#include <fstream>
#include <sys/wait.h>
#include <unistd.h>
#ifdef __x86_64__
#include <xmmintrin.h>
#endif

#include "support/whole.h"

using namespace whole;

namespace {

constexpr int SIZE = 6000, LAST = SIZE - 1;

struct Line {
  Set points{SIZE, "points"};
  std::vector<double> numbers = count_up();
  op_dat x = op_decl_dat(points.handle, 1, "double", numbers.data() + points.first, "x");
  op_dat y = op_decl_dat(points.handle, 1, "double", numbers.data() + points.first, "y");

  static std::vector<double> count_up() {
    std::vector<double> numbers(SIZE);
    for (int at = 0; at < SIZE; ++at) numbers[at] = at;
    return numbers;
  }

  std::vector<double> results() const {
    std::vector<double> values(SIZE);
    op_fetch_data_idx(y, values.data(), 0, LAST);
    return values;
  }
};

#define LOOP(kernel, line) \
  op_par_loop(kernel, #kernel, line.points.handle, op_arg_dat(line.x, -1, OP_ID, 1, "double", OP_READ), op_arg_dat(line.y, -1, OP_ID, 1, "double", OP_RW))

void add(const double *x, double *y) { *y += *x; }
void halve(const double *x, double *y) { *y = *x / 2; }
void thirds(const double *x, double *y) { *y = *x / 3; }
void tiny(const double *x, double *y) { *y = (*x + 1) * 1e-300 * 1e-15; }
// Only the last thread has the element that divides by zero.
void pole(const double *x, double *y) { *y = 1 / (LAST - *x); }
void total(const double *x, double *sum) { *sum += *x / 3; }

// The first thread, which is the program's, has no such element.
template <int Megabytes> __attribute__((noinline)) double use_stack(double value) {
  constexpr int COUNT = Megabytes << 17;
  volatile double work[COUNT];
  for (int at = COUNT - 1; at >= 0; at -= 256) work[at] = value;
  return work[COUNT - 1];
}
template <int Megabytes> void deep(const double *x, double *y) { *y = *x == LAST ? use_stack<Megabytes>(7) : 0; }

template <int Megabytes> void stack(Line &line) {
  LOOP(deep<Megabytes>, line);
  CHECK(line.results()[LAST] == 7);
}

// The status of a child that does `work`, and then exits without a word to the library.
template <class Work> int in_a_child(Work work) {
  fflush(nullptr);
  const pid_t child = fork();
  if (child == 0) {
    alarm(120);
    work();
    exit(0);
  }
  int status = -1;
  CHECK(waitpid(child, &status, 0) == child);
  return status;
}

void forks(Line &line, bool may_run_loops) {
  int loops = 0;
  const auto loop = [&] {
    LOOP(add, line);
    ++loops;
    CHECK(line.results()[LAST] == LAST * (loops + 1));
  };
  // The first round has compilers at work and no workers, and the second the opposite.
  for (int round = 0; round < 2; ++round) {
    CHECK(in_a_child([] {}) == 0);
    CHECK(in_a_child(op_exit) == 0);
    const int status = in_a_child([&] {
      loop();
      CHECK(in_a_child(loop) == 0);
      op_exit();
    });
    CHECK(may_run_loops ? status == 0 : WIFEXITED(status) && WEXITSTATUS(status) == 1);
    loop();
  }
}

void signals(Line &line) {
  LOOP(add, line);
  int others = 0;
  DIR *threads = opendir("/proc/self/task");
  while (const dirent *thread = readdir(threads)) {
    if (atoi(thread->d_name) == 0) continue;
    std::ifstream status(std::string("/proc/self/task/") + thread->d_name + "/status");
    std::string word;
    while (status >> word && word != "SigBlk:") {}
    unsigned long long blocked = 0;
    if (!(status >> std::hex >> blocked)) continue;
    const bool is_ours = atoi(thread->d_name) == getpid();
    for (int signal : {SIGINT, SIGTERM, SIGHUP, SIGUSR1, SIGALRM, SIGCHLD, SIGRTMIN}) CHECK((blocked >> (signal - 1) & 1) == !is_ours);
    others += !is_ours;
  }
  closedir(threads);
  CHECK(others > 0);

  // A program that takes its signals in turn would die if a worker took this one.
  sigset_t wanted;
  sigemptyset(&wanted), sigaddset(&wanted, SIGTERM), sigprocmask(SIG_BLOCK, &wanted, nullptr);
  kill(getpid(), SIGTERM);
  LOOP(add, line);
  CHECK(sigwaitinfo(&wanted, nullptr) == SIGTERM);
}

void modes(Line &line) {
  LOOP(thirds, line);
  const std::vector<double> nearest = line.results();
  std::vector<double> rounded[2];
  for (int up : {0, 1}) {
    fesetround(up ? FE_UPWARD : FE_DOWNWARD);
    LOOP(thirds, line);
    rounded[up] = line.results();
    CHECK(fegetround() == (up ? FE_UPWARD : FE_DOWNWARD));
  }
  fesetround(FE_TONEAREST);
  for (int at = 0; at < SIZE; ++at) CHECK(rounded[1][at] == (at % 3 ? nextafter(rounded[0][at], INFINITY) : nearest[at]));
  LOOP(thirds, line);
  CHECK(line.results() == nearest);
#ifdef __x86_64__
  for (bool flushes : {true, false}) {
    _MM_SET_FLUSH_ZERO_MODE(flushes ? _MM_FLUSH_ZERO_ON : _MM_FLUSH_ZERO_OFF);
    LOOP(tiny, line);
    for (double value : line.results()) CHECK((value == 0) == flushes);
  }
#endif
}

// The same bits on any number of threads, which test_threads.py compares.
void sum_rounded_up(Line &line) {
  double sum = 0;
  fesetround(FE_UPWARD);
  op_par_loop(total, "total", line.points.handle, op_arg_dat(line.x, -1, OP_ID, 1, "double", OP_READ), op_arg_gbl(&sum, 1, "double", OP_INC));
  op_printf("%a\n", sum);
}

void flags(Line &line) {
  for (int round = 0; round < 2; ++round) {
    feclearexcept(FE_ALL_EXCEPT);
    LOOP(halve, line);
    CHECK(!fetestexcept(FE_DIVBYZERO | FE_INVALID | FE_OVERFLOW));
    LOOP(pole, line);
    CHECK(fetestexcept(FE_DIVBYZERO | FE_INVALID | FE_OVERFLOW) == FE_DIVBYZERO);
  }
}

// The library's own arithmetic never traps, and a kernel's does.
void traps(Line &line) {
  LOOP(pole, line);
  if (feenableexcept(FE_DIVBYZERO | FE_INVALID | FE_OVERFLOW) < 0) puts("this processor has no traps"), exit(77);
  signal(SIGFPE, [](int) { _exit(write(1, "trapped\n", 8) == 8 ? 0 : 1); });
  LOOP(halve, line);
  CHECK(line.results()[LAST] == LAST / 2.0);
  op_timing_output();
  puts("no trap so far"), fflush(stdout);
  LOOP(pole, line);
}

// How often the library's workers have left a CPU. It stays the same only while they sleep.
long switches_of_workers() {
  long switches = 0;
  DIR *threads = opendir("/proc/self/task");
  while (const dirent *thread = readdir(threads)) {
    std::ifstream status(std::string("/proc/self/task/") + thread->d_name + "/status");
    std::string word, name;
    if (!(status >> word >> name) || name.rfind("lop2-", 0) != 0) continue;
    for (long count; status >> word;) {
      if (word == "State:" && status >> word && word != "S") switches += rand();
      if (word.find("ctxt_switches") != std::string::npos && status >> count) switches += count;
    }
  }
  closedir(threads);
  return switches;
}

void (*openmp_region)(void (*)(void *), void *, unsigned, unsigned);

// Only the last thread has work, so the first waits as it would for a rival.
void uneven(const double *x, double *y) {
  for (int step = 0; *x == LAST && step < 300000; ++step) *y = sqrt(*y + step);
  *y = *x;
}

// Takes turns at regions and loops, until the loops run on the regions' threads.
void share_with_openmp(Line &line) {
  void *runtime = dlopen("libgomp.so.1", RTLD_NOW | RTLD_GLOBAL);
  cpu_set_t cpus;
  sched_getaffinity(0, sizeof cpus, &cpus);
  if (!runtime || CPU_COUNT(&cpus) < 2) puts("it needs libgomp and two CPUs"), exit(77);
  openmp_region = reinterpret_cast<decltype(openmp_region)>(dlsym(runtime, "GOMP_parallel"));
  for (int turn = 0, unchanged = 0; unchanged < 20; ++turn) {
    CHECK(turn < 2000);
    const long before = switches_of_workers();
    openmp_region([](void *) {}, nullptr, 0, 0);
    LOOP(uneven, line);
    unchanged = switches_of_workers() == before ? unchanged + 1 : 0;
  }
  CHECK(line.results() == line.numbers);
}

// A loop leaves those threads their own floating-point mode and flags.
void spare_openmp(Line &line) {
  openmp_region([](void *) { feclearexcept(FE_ALL_EXCEPT); }, nullptr, 0, 0);
  fesetround(FE_UPWARD);
  LOOP(pole, line);
  fesetround(FE_TONEAREST);
  feclearexcept(FE_ALL_EXCEPT);
  openmp_region([](void *) { CHECK(fegetround() == FE_TONEAREST && !fetestexcept(FE_DIVBYZERO)); }, nullptr, 0, 0);
}

} // namespace

int main(int argc, char **argv) {
  const std::string part = argv[1];
  op_init(argc, argv, 0);
  Line line;
  if (argc > 2) share_with_openmp(line);
  if (part == "spare") spare_openmp(line);
  if (part == "stack") stack<96>(line);
  if (part == "usual-stack") stack<48>(line);
  if (part == "fork" || part == "fork-without-loops") forks(line, part == "fork");
  if (part == "signals") signals(line);
  if (part == "modes") modes(line);
  if (part == "sum") sum_rounded_up(line);
  if (part == "flags") flags(line);
  if (part == "traps") traps(line);
  op_exit();
}
