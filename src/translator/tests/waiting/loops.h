// Loops for the programs of waiting.rs. A comment after one says what comes of its calls.
#pragma once

#include <op_seq.h>

extern op_set cells;
extern op_dat x, y;
extern double factor, unread, *table;
struct Gas {
  double gamma;
};
extern Gas gas;

inline void clear(double *v) { *v = 0; }
inline void scale(double *v) { *v *= factor; }
inline void look_up(double *v) { *v = table[3]; }
inline void expand(double *v) { *v *= gas.gamma; }
inline void add_up(const double *v, double *sum) { *sum += *v; }
inline void tally(int *n) { *n += 1; }
inline void shift(const double *by, double *v) { *v += *by; }
inline void count(const int *stage, double *v) { *v += *stage; }

#define X(access) op_arg_dat(x, -1, OP_ID, 1, "double", access)
#define LOOP(kernel) op_par_loop(kernel, "", cells, X(OP_RW))
#define SUM(variable) op_par_loop(add_up, "", cells, X(OP_READ), op_arg_gbl(variable, 1, "double", OP_INC))
#define SHIFT(variable) op_par_loop(shift, "", cells, op_arg_gbl(variable, 1, "double", OP_READ), X(OP_RW))
// The last loop of a case.
#define END LOOP(clear), unseen()

void unseen();
void unseen(double);
void unseen(double *);
