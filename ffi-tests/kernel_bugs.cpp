// Edge 77 of a ring has the bug that the argument names. With no argument, kernels do odd things that are no bugs.
#include <algorithm>
#include <cmath>
#include <cstdlib>

#include <sys/mman.h>

#include "support/whole.h"

using whole::Dat;

#define BUGS(DO)                                                                                                        \
  DO(none) DO(write_read) DO(write_same) DO(write_global) DO(write_vector) DO(write_alias) DO(read_write) DO(test_write) \
  DO(copy_write) DO(index_by_write) DO(read_struct) DO(assign_inc) DO(scale_inc) DO(limit_inc) DO(test_inc) DO(copy_inc)  \
  DO(assign_count) DO(assign_sum) DO(read_past) DO(read_before) DO(write_past) DO(write_before) DO(global_past)          \
  DO(assign_min) DO(reverse_max) DO(add_max) DO(make_nan) DO(make_infinity) DO(sum_nan) DO(use_inactive) DO(last_wins)   \
  DO(halve_and_add) DO(read_neighbour) DO(give_up) DO(never_return)
#define AS_NUMBER(name) name,
#define AS_TEXT(name) #name,
enum Bug { BUGS(AS_NUMBER) };

constexpr int size = 120, culprit = 77;
int bug = none;
int two = 2; // so that the compiler cannot see that an index is out of range

struct Mixed {
  char tag;
  double weight;
};

void flux(const int *id, const double *x, const double **ends, double *out, int *label, Mixed *mixed, double *sum_at_node,
          int *count, const double *gain, double *total, double *least, int *most, const double *spare) {
  const int fault = *id == culprit ? bug : none;
  const double flow = *gain * (ends[1][0] - ends[0][1]) + x[0];
  switch (fault) {
  case write_read: const_cast<double *>(x)[1] += 1; break;
  case write_same: const_cast<double *>(x)[0] = *id; break;
  case write_global: *const_cast<double *>(gain) = 0; break;
  case write_vector: const_cast<double *>(ends[1])[0] = 0; break;
  case index_by_write: *total += x[*label / 19]; break;
  case copy_write: *total += out[1]; break;
  case assign_inc: sum_at_node[1] = flow; break;
  case scale_inc: sum_at_node[0] *= 0.999; break;
  case limit_inc: sum_at_node[0] = std::max(sum_at_node[0], -1.0); break;
  case test_inc: sum_at_node[0] += sum_at_node[0] > 0 ? 1 : 2; break;
  case assign_count: *count = 1; break;
  case assign_sum: *total = flow; break;
  case read_past: *total += x[two]; break;
  case read_before: *total += ends[0][1 - two]; break;
  case write_past: out[two] = 1; break;
  case write_before: sum_at_node[-two] += 1; break;
  case global_past: *total += gain[two - 1]; break;
  case assign_min: *least = flow; break;
  case reverse_max: *most = std::min(*most, 1000); break;
  case add_max: *most += 1; break;
  case sum_nan: *total += std::sqrt(-1 - x[1]); break;
  case use_inactive: *total += *spare; break;
  case never_return: while (*static_cast<volatile double *>(out) > 1e20) {} break;
  }
  out[0] = fault == read_write ? out[0] + flow : fault == copy_inc ? sum_at_node[1] : flow;
  if (fault != test_write || out[1] < 100) out[1] = fault == make_nan ? std::log(-1 - x[1]) : 2 * out[0];
  if (fault == make_infinity) out[1] = 1 / (x[0] - culprit);
  *label = *id % 2;
  mixed->weight = fault == read_struct ? mixed->weight + 1 : flow;
  sum_at_node[0] += flow;
  sum_at_node[1] -= flow;
  *count += 1;
  *total += flow;
  *least = std::min(*least, flow);
  if (*id > *most) *most = *id;
}

// Edges 76 and 77 are a pair.
void mark_pair(const int *id, double *mark, double *level) {
  *mark = bug == last_wins && *id == culprit ? -1 : *id / 2;
  *level = (bug == halve_and_add && *id == culprit ? 0.5 : 1) * *level + 0.1 * *id + 0.3;
}

void smooth(const int *id, const double *next, double *own) {
  own[0] = bug == read_neighbour && *id == culprit ? next[0] + 1 : next[1] + 1;
}

void in_place(const int *id, const double *from, double *to) {
  if (bug == write_alias && *id == culprit) const_cast<double *>(from)[1] = 3;
  to[0] = from[0] + 1;
}

void insist(const int *id) {
  if (bug == give_up && *id == culprit) {
    fprintf(stderr, "the kernel gives up\n");
    exit(3);
  }
}

// Terms that cancel, and are far larger than the sum.
void cancel(const double *x, double *sum, float *single, double *updated) {
  for (const double term : {1e17 * (x[0] + 1), 0.1, -1e17 * (x[0] + 1)}) *sum += term, *single += float(term);
  *updated += x[0] + 0.1;
  *updated -= x[0];
}

void pass_on_limits(const double *limit, double *copy, double *least, bool *any) {
  copy[0] = 0 * copy[0] + *limit;
  *least = std::fmin(*least, *limit);
  *any = *any || *limit > 3;
}

int calls = 0, *journal;

void draw(double *drawn) {
  *drawn = rand() % 2;
  calls += 1;
  puts("drawn");
}

void append(const int *id, double *drawn) { *drawn = journal[calls++] = *id; }

struct Ring {
  whole::Set nodes{size, "nodes"}, edges{size, "edges"};
  whole::Map ends{edges, nodes, 2, "ends", [](int edge, int slot) { return (edge + slot) % size; }};
  whole::Map pair{edges, nodes, 1, "pair", [](int edge, int) { return edge / 2; }};
  whole::Map next{edges, edges, 1, "next", [](int edge, int) { return (edge + 1) % size; }};
  Dat<double> at_node{nodes, 2, "double", "at_node"}, out{edges, 2, "double", "out"}, sums{nodes, 2, "double", "sums"};
  Dat<double> mark{nodes, 1, "double", "mark"}, level{nodes, 1, "double", "level"}, drawn{edges, 1, "double", "drawn"};
  Dat<float> single{nodes, 1, "float", "single"};
  Dat<int> label{edges, 1, "int", "label"}, count{nodes, 1, "int", "count"};
  op_dat id = declare<int>(1, "int", "id", [](int edge) { return edge; });
  op_dat x = declare<double>(2, "double", "x", [](int edge) { return edge; });
  op_dat limit = declare<double>(1, "double", "limit", [](int edge) { return edge % 3 ? edge : HUGE_VAL; });
  op_dat mixed = op_decl_dat_char(edges.handle, 1, "Mixed", sizeof(Mixed), NULL, "mixed");

  template <class T, class Value> op_dat declare(int dim, const char *type, const char *name, Value value) {
    std::vector<T> values;
    for (int edge = edges.first; edge < edges.first + edges.count; ++edge) values.insert(values.end(), dim, value(edge));
    return op_decl_dat(edges.handle, dim, type, values.data(), name);
  }
};

#define DIRECT(dat, dim, type, access) op_arg_dat(dat, -1, OP_ID, dim, type, access)
#define ID DIRECT(r.id, 1, "int", OP_READ)

void loops_with_bugs(Ring &r) {
  double gain = 2, total = 0, least = HUGE_VAL;
  int most = 0;
  op_par_loop(flux, "flux", r.edges.handle, ID, DIRECT(r.x, 2, "double", OP_READ),
              op_arg_dat(r.at_node.handle, -2, r.ends.handle, 2, "double", OP_READ), DIRECT(r.out.handle, 2, "double", OP_WRITE),
              DIRECT(r.label.handle, 1, "int", OP_WRITE), DIRECT(r.mixed, 1, "Mixed", OP_WRITE),
              op_arg_dat(r.sums.handle, 0, r.ends.handle, 2, "double", OP_INC),
              op_arg_dat(r.count.handle, 1, r.ends.handle, 1, "int", OP_INC), op_arg_gbl(&gain, 1, "double", OP_READ),
              op_arg_gbl(&total, 1, "double", OP_INC), op_arg_gbl(&least, 1, "double", OP_MIN), op_arg_gbl(&most, 1, "int", OP_MAX),
              op_opt_arg_dat(0, r.x, -1, OP_ID, 2, "double", OP_READ));
  CHECK(most == size - 1);
  op_par_loop(mark_pair, "mark_pair", r.edges.handle, ID, op_arg_dat(r.mark.handle, 0, r.pair.handle, 1, "double", OP_WRITE),
              op_arg_dat(r.level.handle, 0, r.pair.handle, 1, "double", OP_RW));
  op_par_loop(smooth, "smooth", r.edges.handle, ID, op_arg_dat(r.x, 0, r.next.handle, 2, "double", OP_READ),
              DIRECT(r.x, 2, "double", OP_WRITE));
  op_par_loop(in_place, "in_place", r.edges.handle, ID, DIRECT(r.x, 2, "double", OP_READ), DIRECT(r.x, 2, "double", OP_WRITE));
  op_par_loop(insist, "insist", r.edges.handle, ID);
}

void odd_arithmetic(Ring &r) {
  op_par_loop(cancel, "cancel", r.edges.handle, DIRECT(r.x, 2, "double", OP_READ),
              op_arg_dat(r.mark.handle, 0, r.pair.handle, 1, "double", OP_INC),
              op_arg_dat(r.single.handle, 0, r.pair.handle, 1, "float", OP_INC),
              op_arg_dat(r.level.handle, 0, r.pair.handle, 1, "double", OP_RW));
  double least = HUGE_VAL;
  bool any = false;
  op_par_loop(pass_on_limits, "pass_on_limits", r.edges.handle, DIRECT(r.limit, 1, "double", OP_READ),
              DIRECT(r.out.handle, 2, "double", OP_WRITE), op_arg_gbl(&least, 1, "double", OP_MIN), op_arg_gbl(&any, 1, "bool", OP_INC));
  CHECK(least == 1 && any);
}

// The program sees each element's effects once.
void side_effects(Ring &r) {
  const int owned = r.edges.handle->size;
  srand(1);
  op_par_loop(draw, "draw", r.edges.handle, DIRECT(r.drawn.handle, 1, "double", OP_WRITE));
  const int following = rand();
  srand(1);
  for (int edge = 0; edge < owned; ++edge) rand();
  CHECK(calls == owned && following == rand());

  // The array holds only one call for each element.
  calls = 0;
  constexpr size_t page = 1 << 16;
  char *pages = static_cast<char *>(mmap(NULL, 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  CHECK(mprotect(pages, page, PROT_READ | PROT_WRITE) == 0);
  journal = reinterpret_cast<int *>(pages + page) - owned;
  op_par_loop(append, "append", r.edges.handle, ID, DIRECT(r.drawn.handle, 1, "double", OP_WRITE));
  CHECK(calls == owned);
}

int main(int argc, char **argv) {
  const std::vector<std::string> names = {BUGS(AS_TEXT)};
  if (argc > 1) bug = int(std::find(names.begin(), names.end(), argv[1]) - names.begin());
  op_init(argc, argv, 1);
  CHECK(bug < int(names.size()));
  Ring r;
  op_partition("RANDOM", NULL, r.nodes.handle, NULL, NULL);
  loops_with_bugs(r);
  if (argc == 1) odd_arithmetic(r), side_effects(r);
  op_exit();
}
