// Loops that wait, in a program that tells in ways which only its build or its run shows. argv[1] names one.
#include <thread>

#include "outside.h"

op_set cells;
op_dat x;
static double lent[CELLS];
static double factor;

static void scale(double *value) { *value *= factor; }
static void add_up(const double *value, double *sum) { *sum += *value; }
static void look_up(const double *table, const int *place, double *value) { *value += table[*place]; }
static void refuse(double *) { throw 1; }
#define SUM(variable) \
  op_par_loop(add_up, "add_up", cells, op_arg_dat(x, -1, OP_ID, 1, "double", OP_READ), \
              op_arg_gbl(&variable, 1, "double", OP_INC))

static double first_value() {
  double values[CELLS];
  op_fetch_data(x, values);
  return values[0];
}

void add_three() {
  LOOP(add_one);
  LOOP(add_one);
  LOOP(add_one);
}

static double step() {
  double sum = 0;
  LOOP(add_one);
  SUM(sum);
  return sum;
}

static void results() {
  LOOP(clear);
  step();
  EXPECT(step() == 2 * CELLS);
}

static void constants() {
  factor = 2;
  LOOP(clear);
  LOOP(add_one);
  LOOP(scale);
  LOOP(add_one);
  factor = 3;
  LOOP(scale);
  EXPECT(first_value() == 9);
}

// The kernel's reach into the table is not known, so the library cannot copy that.
static void tables() {
  double table[2] = {1, 10};
  int place = 0;
#define LOOK_UP \
  op_par_loop(look_up, "look_up", cells, op_arg_gbl(table, 1, "double", OP_READ), op_arg_gbl(&place, 1, "int", OP_READ), \
              op_arg_dat(x, -1, OP_ID, 1, "double", OP_RW))
  LOOP(clear);
  LOOK_UP;
  table[0] = 100;
  LOOK_UP;
  place = 1;
  LOOK_UP;
  LOOP(add_one);
  EXPECT(first_value() == 112);
}

static void saved_pointer() {
  LOOP(clear);
  const double *saved = reinterpret_cast<double *>(x->data);
  LOOP(add_one);
  const double seen = saved[0];
  LOOP(add_one);
  EXPECT(first_value() == 2 && seen == 1);
}

// Under OP_NO_REALLOC.
static void lent_array() {
  LOOP(clear);
  LOOP(add_one);
  const double seen = lent[0];
  LOOP(add_one);
  EXPECT(first_value() == 2 && seen == 1);
}

static void other_macros() {
  double seen = 1;
  LOOP(clear);
  LOOP(add_one);
#ifdef PEEK
  seen = *reinterpret_cast<double *>(x->data);
#endif
  LOOP(add_one);
  EXPECT(first_value() == 2 && seen == 1);
}

static void exception() {
  try {
    LOOP(clear);
    LOOP(refuse);
    LOOP(add_one);
  } catch (int) {
    add_three();
  }
  EXPECT(first_value() == 3);
}

static void threads() {
  LOOP(clear);
  std::thread(add_three).join();
  LOOP(add_one);
  EXPECT(first_value() == 4);
}

static void unread_caller() {
  LOOP(clear);
  add_three();
  add_two();
  EXPECT(first_value() == 5);
  call_from_outside();
}

int main(int argc, char **argv) {
  op_init(argc, argv, 0);
  cells = op_decl_set(CELLS, "cells");
  x = op_decl_dat(cells, 1, "double", lent, "x");
#define CASE(name) \
  for (int repeat = 0; repeat < 3 && !strcmp(argv[1], #name); repeat++) name()
  CASE(results);
  CASE(constants);
  CASE(tables);
  CASE(saved_pointer);
  CASE(lent_array);
  CASE(other_macros);
  CASE(exception);
  CASE(threads);
  CASE(unread_caller);
  op_exit();
}
