// Makes the mistake with a block or an operator that test_operator_mistakes.py names.
#include <cmath>

#include "support/mistake.h"

#include <lop2/operators.h>

using lop2::Region;
using mistake::is;

inline void add_to(double *value) { *value += 1; }

static op_dat zeros(op_set set, int dim, const char *name) { return op_decl_dat_temp_char(set, dim, "double", 8, name); }

static void misuse_regions() {
  if (is("zero-step")) Region({{0, 4}, {0, 6, 0}});
  if (is("five-axes")) Region({0, 0, 0, 0, 0});
  if (is("mixed-axes")) Region({{0, 4}, {0, 6}}) | Region(std::vector<lop2::Range>{{0, 4}});
  if (is("list-and-box")) Region({{0, 4}, {0, 6}}) - Region::list(std::vector<int>{1});
}

static void add_pieces(const lop2::Block &grid, const lop2::Operator &fill, op_set nodes) {
  const Region left{{0, 4}, -1}, right{{0, 4}, 6}, below{-1, {0, 6}}, above{4, {is("undefined-ghost") ? 1 : 0, 6}};
  const lop2::Input from_nodes = fill.input(nodes, 2);
  from_nodes.csr(left, std::vector<int>{0, 1, is("falling-starts") ? 0 : 2, 3, is("short-matrix") ? 9 : 4},
                 std::vector<int>{0, 1, is("negative-column") ? -2 : 2, is("csr-column") ? 10 : 9},
                 {1, 2, 3, is("nan-weight") ? NAN : 4});
  if (is("row-count")) from_nodes.csr(left, std::vector<int>{0, 1}, std::vector<int>{0}, {1});
  from_nodes.ell(right, 1, std::vector<int>{0, 1, 2, is("ell-column") ? 77 : 3}, {1, 2, 3, 4});
  fill.rows(below, [](lop2::Point p, lop2::Row row) {
    row.add({0, p[1] == 5 && is("row-point") ? 40 : p[1]}, 1);
    if (p[1] == 5 && is("row-column")) row.add_element(48, 1);
  });
  const lop2::Piece top = fill.weights(above, {{is("offset-outside") ? 1 : -1, 0}}, {1});
  if (is("region-outside")) fill.zero({{0, 4}, 7});
  if (is("listed-outside")) fill.zero(Region::list(std::vector<int>{3, 48}));
  if (is("map-outside")) fill.mapped(left, {{0, 1, 9}, {1, 0, 0}});
  if (is("map-shape")) fill.mapped(left, {{0, 1}, {1, 0}});
  if (is("weight-count")) fill.weights(left, {{0, 1}, {0, 2}}, {1});
  if (is("other-factor")) top.scale(2);
  if (is("mix-size")) top.mix({1, 2, 3});
  if (is("fold-axis")) top.fold(2, LOP2_WRAP);
  if (is("partner-outside")) fill.average_with(Region::list(std::vector<int>{9}), std::vector<int>{48});
  fill.serves(grid.stencil({{0, -1}, {0, 1}, {-1, 0}, {is("stencil-outside") ? 2 : 1, 0}}, "cross"));
}

int main(int argc, char **argv) {
  op_init(argc, argv, 0);
  mistake::words.assign(argv + 1, argv + argc);
  misuse_regions();
  const whole::Set nodes(10, "nodes");
  const lop2::Block grid({{0, is("data-outside") ? 6 : 4}, {0, 6}}, {{-1, 5}, {-1, is("other-block") ? 8 : 7}}, "grid");
  const op_dat u = zeros(grid.points(), 2, "u"), x = zeros(nodes.handle, 2, "x"), thin = zeros(grid.points(), 1, "thin");
  const op_dat counts = op_decl_dat_temp_char(grid.points(), 2, "int", 4, "counts");
  const lop2::Operator fill(grid.points(), 2, "fill");
  add_pieces(grid, fill, nodes.handle);

  if (is("missing-input")) fill.apply(u);
  fill.apply(is("y-set") ? x : is("y-dim") ? thin : is("y-type") ? counts : u, {is("input-set") ? u : x});
  if (is("write-through-stencil"))
    op_par_loop(add_to, "add_to", grid.interior(), op_arg_dat(thin, 0, grid.stencil({{1, 0}}, "up"), 1, "double", OP_INC));
  if (is("product-reads-y")) {
    const lop2::Operator shift(grid.points(), 1, "shift");
    shift.input(grid.points(), 1).weights(grid.data(), {{0, 1}}, {1});
    lop2::Operator::multiplied_out({shift, shift}, "twice").apply(thin, {thin});
  }
  if (is("freed-operator")) {
    lop2_operator_free(fill.handle());
    fill.apply(u, {x});
  }
  op_printf("no mistake\n");
  op_exit();
}
