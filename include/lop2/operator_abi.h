// Generated from src/ffi/operators/mod.rs by `cargo run -p lop2-headers`. Do not edit.

#ifndef LOP2_OPERATOR_ABI_H
#define LOP2_OPERATOR_ABI_H

#include <stdbool.h>
#include <stddef.h>
#include "../op_lib_core.h"

// The most axes that a region may have: three of space, and one that numbers the panels of a grid.
#define LOP2_MAX_AXES 4

// Pads a row of `lop2_add_ell`.
#define LOP2_NO_COLUMN -1

// Data points, and the ghosts round them.
typedef struct lop2_block_core lop2_block_core;

// y = A x + b, on some elements of a set.
typedef struct lop2_operator_core lop2_operator_core;

// Some points, or a list of elements.
typedef struct lop2_region_core lop2_region_core;

// The row that a callback is writing.
typedef struct lop2_row_core lop2_row_core;

// A region never changes. It lasts until `lop2_region_free`, and needs no `op_init`.
typedef struct lop2_region_core *lop2_region;

// The coordinates from `start` up to, but without, `stop`.
typedef struct lop2_range {
  // The first.
  int start;
  // All are less than this.
  int stop;
  // The distance between two, at least 1.
  int step;
} lop2_range;

// A block lasts until `op_exit`.
typedef struct lop2_block_core *lop2_block;

// An operator lasts until `lop2_operator_free` or `op_exit`.
typedef struct lop2_operator_core *lop2_operator;

// What one application of an operator costs one rank.
typedef struct lop2_costs {
  // The elements that it writes.
  idx_g_t rows;
  // Those of them that have no stored indices.
  idx_g_t matrix_free_rows;
  // The ghosts that it skips, as no stencil reads them.
  idx_g_t pruned_rows;
  // The terms of the rows that it writes.
  idx_g_t terms;
  // The size of the indices and weights that it reads.
  idx_g_t stored_bytes;
  // The messages that it sends, one to each neighbour.
  idx_g_t messages;
  // The floats or doubles in them.
  idx_g_t values_sent;
} lop2_costs;

// The point that a callback is asked about.
typedef struct lop2_point {
  // Its declared number. Like every element's number here, it counts from the base that maps use.
  idx_g_t element;
  // How many coordinates it has. A set that is not a block's has one axis, on which an element lies at its number.
  int ndim;
  // Its coordinates.
  int at[LOP2_MAX_AXES];
} lop2_point;

// A row lasts until its callback returns.
typedef struct lop2_row_core *lop2_row;

// Writes the row of `point`, with the `lop2_row_` calls.
typedef void (*lop2_row_function)(const struct lop2_point *point, lop2_row row, void *context);

// Writes the components of y at `point`, which start as zeros.
typedef void (*lop2_value_function)(const struct lop2_point *point, double time, double *y, void *context);

// How a coordinate outside the data region is brought into it.
typedef int lop2_fold;

// It is left alone.
#define LOP2_NO_FOLD 0

// Periodic: among n points from 0, -1 becomes n - 1.
#define LOP2_WRAP 1

// Symmetric about a face: -1 becomes 0.
#define LOP2_MIRROR 2

// Symmetric about the outermost point: -1 becomes 1.
#define LOP2_REFLECT 3

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// A box, with a range for each of `ndim` axes. Its points are in row-major order: the last axis varies fastest.
lop2_region lop2_region_box(int ndim, const struct lop2_range *ranges);

// Elements of any set, by their declared numbers; repeats are dropped. Ranks may all list the same, or each list some.
lop2_region lop2_region_list(idx_g_t count, const idx_g_t *elements);

// What is in either region. Both are points with the same axes, or both are lists.
lop2_region lop2_region_union(lop2_region a, lop2_region b);

// What is in both.
lop2_region lop2_region_intersection(lop2_region a, lop2_region b);

// What is in `a`, but not in `b`.
lop2_region lop2_region_difference(lop2_region a, lop2_region b);

// The number of points, or of elements that this rank has listed.
idx_g_t lop2_region_size(lop2_region region);

// Whether a region has the point with these `ndim` coordinates. In a list, the one coordinate is an element's number.
bool lop2_region_contains(lop2_region region, int ndim, const int *point);

// Frees a region; NULL is ignored. Blocks and pieces keep what they need of it.
void lop2_region_free(lop2_region region);

// Collective. Declares a block, whose ghosts are the points of `full` that are not in `data`. The library cuts it into a
// box for each rank; if `like` is not NULL, where it has cut that block.
//
// Points are numbered in row-major order, however many ranks there are. As for any set, a rank declares and fetches the
// `set->size` rows from `op_get_global_set_offset` on.
lop2_block lop2_decl_block(lop2_region data,
                           lop2_region full,
                           lop2_block like,
                           const char *name);

// The set of all of a block's points, for dats that have ghosts.
op_set lop2_block_points(lop2_block block);

// The set of a block's data points, for loops.
op_set lop2_block_interior(lop2_block block);

// The map from each data point to itself among all points. Loops may write through it, and it needs no halo.
op_map lop2_block_centre(lop2_block block);

// The declared number, among all of a block's points, of the one with these `ndim` coordinates.
idx_g_t lop2_block_element(lop2_block block, int ndim, const int *point);

// Collective. Declares a map from the data points of `from` to the points of `to` at `count` offsets of `ndim`
// coordinates each. With `access` OP_READ loops may only read through it, and its halo is thinner.
op_map lop2_decl_stencil(lop2_block from,
                         lop2_block to,
                         int count,
                         int ndim,
                         const int *offsets,
                         op_access access,
                         const char *name);

// Collective. Declares an "int" dat of coordinates on `set`, which is one of the block's two.
op_dat lop2_decl_coordinates(lop2_block block, op_set set, const char *name);

// Collective. Declares an operator that writes float or double dats of `dim` components on `set`. It changes only the
// elements that its pieces cover. Its input 0 is y itself, as it was before.
lop2_operator lop2_decl_operator(op_set set, int dim, const char *name);

// Collective. Gives an operator one more dat to read, and returns the number of that input: 1, then 2, and so on.
int lop2_operator_input(lop2_operator op, op_set set, int dim);

// Collective. Names a stencil that will read y. Each ghost that it reads must then have a piece, and ghosts that no
// named stencil reads are neither computed nor sent.
void lop2_operator_serves(lop2_operator op, op_map stencil);

// Collective. The one operator that does what `count` others do in turn, which all have the same y and inputs. It
// prunes nothing until it is told what it serves.
lop2_operator lop2_multiply_out(int count, const lop2_operator *steps, const char *name);

// Collective. Does now what the first application would: resolves the pieces, prunes, and plans the exchange.
struct lop2_costs lop2_operator_build(lop2_operator op);

// Collective. Sets y = A x + b. `inputs` has the dats for inputs 1 to `ninputs`, and `time` goes to the functions of
// `lop2_add_values_in_time`.
void lop2_apply(lop2_operator op, op_dat y, int ninputs, const op_dat *inputs, double time);

// Frees an operator. After `op_exit`, or given NULL, it does nothing.
void lop2_operator_free(lop2_operator op);

// y(p) = 0.
//
// All `lop2_add_` calls are collective. Where pieces overlap, they add up. Most read one of the operator's inputs, x,
// and return the piece's number, for the `lop2_piece_` calls.
void lop2_add_zero(lop2_operator op, lop2_region region);

// y(p) = x(p).
int lop2_add_copy(lop2_operator op, int input, lop2_region region);

// y(p) = x(p), with LOP2_WRAP on every axis.
int lop2_add_periodic(lop2_operator op, int input, lop2_region region);

// y(p) = x(p), with LOP2_MIRROR on every axis.
int lop2_add_symmetric(lop2_operator op, int input, lop2_region region);

// y(p) = x(q). `map` has a row for each coordinate of q: a factor for each coordinate of p, and then a shift.
int lop2_add_mapped(lop2_operator op, int input, lop2_region region, int rows, int columns, const int *map);

// y(p) = the sum of weights[k] x(p + offsets[k]), for `count` offsets of `ndim` coordinates each.
int lop2_add_weights(lop2_operator op,
                     int input,
                     lop2_region region,
                     int count,
                     int ndim,
                     const int *offsets,
                     int nweights,
                     const double *weights);

// y(element k of the region) = x(elements[k]), for each of its `count` elements.
int lop2_add_copy_from(lop2_operator op, int input, lop2_region region, idx_g_t count, const idx_g_t *elements);

// The rows that `write` gives. It is called before this returns, for the points that this rank owns or has listed.
int lop2_add_rows(lop2_operator op, int input, lop2_region region, lop2_row_function write, void *context);

// Row k of the region has the `columns` and `weights` from starts[k] up to starts[k + 1], counted from starts[0]. A
// column is an element's declared number. All ranks pass every row of a box, and each passes those of its own list.
int lop2_add_csr(lop2_operator op,
                 int input,
                 lop2_region region,
                 idx_g_t rows,
                 const idx_g_t *starts,
                 idx_g_t entries,
                 const idx_g_t *columns,
                 const double *weights);

// The same for rows of `length` entries each, one row after another. The column LOP2_NO_COLUMN pads a shorter one.
int lop2_add_ell(lop2_operator op,
                 int input,
                 lop2_region region,
                 int length,
                 idx_g_t entries,
                 const idx_g_t *columns,
                 const double *weights);

// y(p) = what `write` gives at time 0. It is called before this returns, for the points that this rank owns or has
// listed.
int lop2_add_values(lop2_operator op, lop2_region region, lop2_value_function write, void *context);

// The same, but `write` is called in every application, with its time. `context` must last as long as the operator.
int lop2_add_values_in_time(lop2_operator op, lop2_region region, lop2_value_function write, void *context);

// Says that each point p and its image under `map`, which is as for `lop2_add_mapped`, lie at one place. Every point of
// a place gets the mean of them all, so three panels that meet at a corner need only their edges named.
void lop2_add_average(lop2_operator op, lop2_region region, int rows, int columns, const int *map);

// The same, where element k of the region lies at the place of partners[k].
void lop2_add_average_with(lop2_operator op, lop2_region region, idx_g_t count, const idx_g_t *partners);

// Multiplies a piece by a factor. Like the other `lop2_piece_` calls, it must be made on all ranks.
void lop2_piece_scale(lop2_operator op, int piece, double factor);

// Multiplies each of a piece's rows by a matrix of `count` values, which turns or selects components. It has a row for
// each component of y, and in that a value for each of x.
void lop2_piece_mix(lop2_operator op, int piece, int count, const double *matrix);

// Says how a copy, a periodic, symmetric or mapped piece, or weights fold one axis, from 0, of the points that they read.
void lop2_piece_fold(lop2_operator op,
                     int piece,
                     int axis,
                     lop2_fold how);

// Adds to a row `weight` times x at the point with these `ndim` coordinates, on whichever rank that is.
void lop2_row_add(lop2_row row, int ndim, const int *point, double weight);

// The same for an element of any set, by its declared number.
void lop2_row_add_element(lop2_row row, idx_g_t element, double weight);

// The sum of the row's terms that follow is multiplied by this matrix, rather than by that of `lop2_piece_mix`.
void lop2_row_mix(lop2_row row, int count, const double *matrix);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* LOP2_OPERATOR_ABI_H */
