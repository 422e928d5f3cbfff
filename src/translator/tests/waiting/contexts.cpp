// The ways in which a loop's call can be reached.
#include <ctime>
#include <functional>

#include "loops.h"

void exported() {
  LOOP(clear); // ends: any code may call
}

void also_exported() {
  LOOP(clear); // waits; ends: any code may call
}
void after_a_loop_of_its_own() {
  LOOP(clear); // waits
  also_exported();
  END;
}

static void own() {
  LOOP(clear); // waits
}
void calls_own() {
  own();
  END;
}

static void pointed_at() {
  LOOP(clear); // ends: any code may call
}
void (*pointer)() = pointed_at;
void calls_pointed_at() {
  pointed_at();
  END;
}

static void two_callers() {
  LOOP(clear); // ends: `unseen`
}
void one_caller() { two_callers(), END; }
void another_caller() { two_callers(), unseen(); }

static void from_an_initialiser() {
  LOOP(clear); // ends: any code may call
}
int early = (from_an_initialiser(), 0);
void calls_it_too() { from_an_initialiser(), END; }

static void cycle(int level) {
  LOOP(clear); // waits
  if (level) cycle(level - 1);
  LOOP(scale); // waits
}
void recursion() { cycle(3), END; }

void on_one_line() {
  LOOP(clear), LOOP(clear), unseen(); // waits; ends: `unseen`
}

static int looping() {
  LOOP(clear); // ends: it calls `clock`
  return 1;
}

void in_any_order() { unread = clock() + looping(), END; }

void callbacks(std::function<void()> &later) {
  later = [] {
    LOOP(clear); // waits
    LOOP(scale); // ends: any code may call
  };
}

void counted(int n) {
  for (int k = 0; k < 2; k++) LOOP(clear); // waits; ends: `unseen`
  unseen();
  for (int k = 3; k >= 1; --k) op_par_loop(count, "", cells, op_arg_gbl(&k, 1, "int", OP_READ), X(OP_RW)); // waits; ends: `unseen`
  unseen();
  const double weights[] = {1, 2, 3};
  for (double weight : weights) SHIFT(&weight); // waits; ends: `unseen`
  unseen();
  for (double weight : {0.5, 1.0}) SHIFT(&weight); // waits, unless; ends: `unseen`
  unseen();
  for (int k = 0; k < n; k++) LOOP(clear); // ends: `unseen`
  unseen();
  for (int k = 0; k < 3; k++) {
    LOOP(clear); // ends: `unseen`
    k += n;
  }
  unseen();
  for (int k = 0; k < 3; k++) {
    LOOP(clear); // ends: `unseen`
    if (n) break;
  }
  unseen();
  for (int k = 0, *same = &k; k < 3; k++) LOOP(clear); // ends: `unseen`
  unseen();
#pragma omp parallel for
  for (int k = 0; k < 3; k++) LOOP(clear); // ends: cannot be followed
}

struct Quiet {
  static void after() {}
};
template <class Hook> struct Solver {
  void step() {
    LOOP(clear); // waits
    Hook::after();
    END;
  }
};
void instance(Solver<Quiet> &solver) { solver.step(); }

// libclang does not lead to the instances that a virtual method makes.
template <class Hook> void hidden() {
  LOOP(clear); // ends: cannot be followed
  Hook::after();
  END;
}
template <class Hook> struct Derived {
  virtual void run() { hidden<Hook>(); }
};
void instances() { hidden<Quiet>(); }
