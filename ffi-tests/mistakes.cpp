// Makes the mistake that test_mistakes.py names: on every rank, or with a second argument on the last one alone.
// test-on: none
#include "support/whole.h"

void copy(const double *from, double *to) { *to = *from; }
void copy_all(const double **from, double *to) { *to = *from[0]; }
void count(const double *, int *sum) { *sum += 1; }
void keep(double *, double *) {}

int main(int argc, char **argv) {
  op_init(argc, argv, 1);
  const bool spared = argc > 2 && whole::rank() != whole::ranks() - 1;
  const auto is = [&](const char *mistake) { return !spared && strcmp(argv[1], mistake) == 0; };

  op_set nodes = op_decl_set(is("negative-size") ? -3 : 4, "nodes"), edges = op_decl_set(3, "edges");
  int entries[] = {0, 1, 1, 2, 2, 3};
  if (is("entry-too-high")) entries[3] = 9001;
  if (is("entry-negative")) entries[3] = -1;
  if (is("one-based"))
    for (int &entry : entries) entry += 4 * whole::ranks() - 3;
  op_map ends = op_decl_map(edges, is("null-set") ? NULL : nodes, is("map-dim") ? 0 : 2, is("null-table") ? NULL : entries, "ends");
  double values[8] = {};
  op_dat x = op_decl_dat(nodes, 2, is("type-string") ? "float" : "double", values, "x");
  op_dat w = op_decl_dat(edges, 1, "double", values, "w");
  op_dat narrow = op_decl_dat(edges, 1, "float", static_cast<float *>(NULL), "narrow");
  op_partition("PARMETIS", "KWAY", nodes, ends, NULL);
  if (is("late-map")) op_decl_map(edges, nodes, 2, entries, "late");

  op_dat scratch = op_decl_dat_temp(edges, 1, "double", values, "scratch");
  if (is("twin")) op_decl_dat_temp(edges, 1, "double", values, "scratch");
  if (is("freed")) op_free_dat_temp(scratch);
  op_par_loop(copy, "gather", is("loop-set") ? nodes : edges,
              op_arg_dat(is("null-dat") ? NULL : x, is("slot") ? 2 : 1, is("null-map") ? NULL : ends, is("dim") ? 3 : is("short-dim") ? 1 : 2,
                         is("argument-type") ? "float" : "double", is("dat-access") ? OP_MAX : is("no-access") ? 17 : OP_READ),
              op_arg_dat(scratch, -1, OP_ID, 1, "double", OP_WRITE));

  const op_arg to = op_arg_dat(w, -1, OP_ID, 1, "double", OP_WRITE);
  if (is("dat-set")) op_par_loop(copy, "other", nodes, op_arg_dat(x, -1, OP_ID, 2, "double", OP_READ), to);
  if (is("kernel-type")) op_par_loop(copy, "other", edges, op_arg_dat(narrow, -1, OP_ID, 1, "float", OP_READ), to);
  if (is("not-a-vector")) op_par_loop(copy_all, "other", edges, op_arg_dat(x, 0, ends, 2, "double", OP_READ), to);
  if (is("info")) op_par_loop(keep, "other", edges, op_arg_gbl(values, 1, "double", OP_INC), op_arg_info(values + 1, 1, "double", 0));
  if (is("call-from-kernel")) op_par_loop([](double *) { op_diagnostic_output(); }, "other", op_decl_set(1, "one"), op_arg_gbl(values, 1, "double", OP_WORK));
  if (is("range")) op_fetch_data_idx(x, values, 2, 99);
  if (is("path")) op_print_dat_to_txtfile(x, "no/such/folder.txt");

  int sum = 0;
  op_par_loop(count, "count", edges, op_arg_dat(w, -1, OP_ID, 1, "double", OP_READ), op_arg_gbl(&sum, 1, "int", OP_INC));
  CHECK(sum == 3 * whole::ranks());
  op_exit();
  if (is("after-exit")) op_decl_set(1, "late");
}
