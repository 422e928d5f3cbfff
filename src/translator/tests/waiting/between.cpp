// What may and may not stand between two loops.
#include <algorithm>
#include <array>
#include <atomic>
#include <cassert>
#include <cfenv>
#include <ctime>
#include <memory>
#include <string>
#include <vector>

#include "loops.h"

// The statements come after a loop, and before another.
#define AFTER(kernel, ...) { LOOP(kernel); __VA_ARGS__; END; }

struct Level {
  op_dat dat;
  double step = 0.5;
  int count;
  double &alias();
  double half() const { return step / 2; }
  void advance() { count++; }
};
struct Timer {
  ~Timer();
};
struct Timed {
  Timer timer;
};
struct Started {
  double start = clock();
};
struct Base {
  virtual void hook() {}
};
struct Range {
  int *begin();
  int *end();
};
volatile int flag;
std::atomic<int> ready;
thread_local int own;

static double twice(double v) { return 2 * v; }
static void retune() { factor = 2; }
static void deeper(int n) { if (n) retune(); }
static int endless(int n) { return n ? endless(n - 1) : 0; }
static void noisy(double = clock()) {}
static void quiet(double = 1) {}
static void save() { op_timing_output(), unseen(); }
__attribute__((weak)) void replaceable() {}
void (*choose())();
Timer make_timer();
static const Timer &timer_of(const Timer &timer) { return timer; }

void harmless(int n, Level &level, std::vector<Level> &levels, const std::string &mode, std::unique_ptr<Level> &held) {
  AFTER(scale, ) // waits
  AFTER(scale, double v[3] = {1, 2}; for (int i = 0; i < n; i++) v[i] = sqrt(twice(v[0])) + std::max(n, 2)) // waits
  AFTER(scale, unread = factor; n += cells->size * x->dim + x->set->size) // waits
  AFTER(scale, std::swap(x, y); level.dat = levels[n].dat; level.advance(); n = levels.size()) // waits, unless
  AFTER(scale, Level copy = level; copy.step = held->half(); std::array<int, 2> a{}; a[1] = 2) // waits, unless
  AFTER(scale, for (const Level &each : levels) x = each.dat; n = mode == "fast") // waits, unless
  AFTER(scale, for (auto each = levels.rbegin(); each != levels.rend(); ++each) x = each->dat) // waits
  AFTER(scale, switch (n) { case 1: n++; default: break; } do n--; while (n); assert(n == 0); quiet()) // waits
  AFTER(scale, static int calls = 0; calls++; n = sizeof(clock()) + [&] { return calls; }()) // waits
  AFTER(clear, factor = 2) // waits
  AFTER(look_up, double local = unread; local *= 2) // waits, unless
  LOOP(scale); // waits
  if (n % 10 == 0) save();
  END;
}

void calls(Base &base, void (*pointer)(), bool (*compare)(int, int), std::vector<double> &history) {
  AFTER(clear, unseen()) // ends: `unseen`, which is not among the files
  AFTER(clear, printf("here")) // ends: it calls `printf`
  AFTER(clear, op_printf("here")) // ends: it calls `op_printf`
  AFTER(clear, std::cout << 1) // ends: operator<<
  AFTER(clear, clock()) // ends: it calls `clock`
  AFTER(clear, double t; op_timers_core(&t, &t)) // ends: it calls `op_timers_core`
  AFTER(clear, fetestexcept(FE_INVALID)) // ends: it calls `fetestexcept`
  AFTER(clear, if (unread) exit(0)) // ends: it calls `exit`
  AFTER(clear, base.hook()) // ends: chosen at run time
  AFTER(clear, pointer()) // ends: chosen at run time
  AFTER(clear, choose()()) // ends: chosen at run time
  AFTER(clear, replaceable()) // ends: cannot be followed
  AFTER(clear, endless(3)) // ends: cannot be followed
  AFTER(clear, std::max(1, 2, compare)) // ends: `max`
  AFTER(clear, noisy()) // ends: default argument
  AFTER(clear, history.push_back(1)) // ends: push_back
  AFTER(clear, history.at(1)) // ends: vector::at
  AFTER(clear, if (unread) throw 1) // ends: it throws
  AFTER(clear, asm volatile("" ::: "memory")) // ends: cannot be followed
  AFTER(clear, unread > 0 && clock()) // ends: it calls `clock`
  AFTER(clear, int n = unread ? 1 : clock()) // ends: it calls `clock`
  AFTER(clear, int sized[clock()]) // ends: it calls `clock`
  AFTER(clear, typedef int Row[clock()]) // ends: it calls `clock`
  AFTER(clear, auto f = [t = clock()] {}) // ends: it calls `clock`
  AFTER(clear, if (clock(); unread) {}) // ends: it calls `clock`
  AFTER(clear, for (;; clock()) if (unread) break) // ends: it calls `clock`
  AFTER(clear, static double first = clock()) // ends: static variable
}

void objects(Range range) {
  AFTER(clear, Timer timer) // ends: Timer
  AFTER(clear, Timed timed{}) // ends: Timed
  AFTER(clear, Started started) // ends: Started
  AFTER(clear, std::vector<int> list(3)) // ends: vector
  AFTER(clear, delete table) // ends: frees memory
  AFTER(clear, for (int n : range) unread = n) // ends: a range
  {
    Timer timer;
    LOOP(clear); // ends: it destroys `timer`
  }
  {
    const Timer &timer = make_timer();
    LOOP(clear); // ends: Timer
  }
  while (unread) {
    Timer timer;
    LOOP(clear); // ends: it destroys `timer`
    if (factor) break;
    LOOP(clear), unseen();
  }
  timer_of(make_timer()), LOOP(clear); // ends: Timer
  END;
}

void other_threads(int *shared) {
  AFTER(clear, flag = 1) // ends: volatile
  AFTER(clear, while (!flag) {}) // ends: volatile
  AFTER(clear, ready = 1) // ends: it calls
  AFTER(clear, __atomic_load_n(shared, __ATOMIC_ACQUIRE)) // ends: cannot be followed
  AFTER(clear, __sync_synchronize()) // ends: it calls
  AFTER(clear, own++) // ends: `own`
  LOOP(clear); // ends: a directive
#pragma omp barrier
  LOOP(clear), unseen();
  LOOP(clear); // ends: a directive
#ifdef __INTEL_COMPILER
  unseen();
#endif
  END;
  LOOP(clear); // ends: a directive
#ifdef USE_MPI
  if (*shared)
#endif
    LOOP(clear); // ends: cannot be followed
#ifdef USE_MPI
  unseen();
#endif
  LOOP(clear); // waits
  END;
}

void handles(op_map map, op_arg arg, double *saved, Level *rows) {
  AFTER(clear, unread = ((double *)x->data)[0]) // ends: `data`
  AFTER(clear, std::swap(x->data, y->data)) // ends: `data`
  AFTER(clear, map->map[0] = 1) // ends: `map`
  AFTER(clear, unread = *arg.data) // ends: `data`
  AFTER(clear, cells->size = 5) // ends: changes a handle
  AFTER(clear, *x = *y) // ends: whole handle
  AFTER(clear, unread = OP_diags) // ends: `OP_diags`
  AFTER(clear, unread = saved[2]) // waits, unless
  AFTER(clear, unread = rows[2].step) // waits, unless
}

double far_field[4];
static void reset(double *v) { *v = far_field[0]; }
Gas bound_gas;
auto &[bound] = bound_gas;
static void by_binding(double *v) { *v = bound; }
template <double &variable> void assign() { variable = 2; }

void constants(Level &level, double *pointer, double &reference, Gas &some_gas, double row[]) {
  AFTER(scale, factor = 2) // ends: it changes `factor`
  AFTER(scale, factor++) // ends: it changes `factor`
  AFTER(scale, (unread, factor) *= 2) // ends: through a pointer
  AFTER(scale, (unread ? factor : unread) = 2) // ends: through a pointer
  AFTER(scale, deeper(1)) // ends: it changes `factor`
  AFTER(scale, std::swap(factor, unread)) // ends: it changes `factor`
  AFTER(scale, *pointer = 2) // ends: through a pointer
  AFTER(scale, reference = 2) // ends: through a pointer
  AFTER(scale, row[1] = 2) // ends: through a pointer
  AFTER(scale, auto same = row; same[1] = 2) // ends: through a pointer
  AFTER(scale, some_gas.gamma = 2) // waits, unless
  AFTER(expand, some_gas.gamma = 2) // ends: which a kernel may read
  AFTER(expand, some_gas = Gas{2}) // ends: which a kernel may read
  AFTER(expand, gas.gamma = 2) // ends: it changes `gas`
  AFTER(reset, ((Gas *)far_field)->gamma = 2) // ends: which a kernel may read
  AFTER(reset, std::swap(level.dat, x)) // waits, unless
  AFTER(scale, assign<factor>()) // ends: it changes `factor`
  AFTER(by_binding, bound = 2) // ends: through a pointer
  AFTER(by_binding, bound_gas.gamma = 2) // ends: it changes `bound_gas`
  AFTER(look_up, unread = 2) // ends: it changes `unread`
  AFTER(look_up, table = pointer) // ends: it changes `table`

  LOOP(scale); // waits
  LOOP(clear); // ends: it changes `factor`
  factor = 3;
  END;
}

void tables_on_the_stack() {
  {
    double values[4] = {};
    table = values;
    LOOP(look_up); // ends: it changes `values`
    values[3] = 1;
    LOOP(look_up); // ends: it changes `values`
  }
  END;
}

void captures(void (*kernel)(double *)) {
  double by_value = 1, by_reference = 1;
  op_par_loop([=](double *v) { *v = by_value; }, "", cells, X(OP_RW)); // waits, unless
  by_value = 2;
  op_par_loop([&](double *v) { *v = by_reference; }, "", cells, X(OP_RW)); // ends: it changes `by_reference`
  by_reference = 2;
  END;
}

static void scale_by(const double &by) {
  op_par_loop([&](double *v) { *v *= by; }, "", cells, X(OP_RW)); // ends: a temporary
}
void temporaries() {
  scale_by(2 * unread);
  END;
}

static void remember(double *v) { unread = *v; }
void side_effects() {
  AFTER(remember, ) // ends: side effects
}
