// Generated from src/ffi/plans/mod.rs by `cargo run -p lop2-headers`. Do not edit.

#ifndef LOP2_PLAN_ABI_H
#define LOP2_PLAN_ABI_H

#include <stdbool.h>
#include <stddef.h>
#include "../op_lib_core.h"

// How a loop may run in parallel. It covers L elements: the owned ones, and the exec halo if the loop writes through a
// map. Blocks of one colour, and a block's elements of one colour, update different rows. An upload moves the tables
// marked GPU there. A table without entries is NULL.
typedef struct op_plan {
  // The loop's name.
  const char *name;
  // The set that it runs over.
  op_set set;
  // Its arguments.
  int nargs;
  // Its indirect dats.
  int ninds;
  // Those of them that are staged.
  int ninds_staged;
  // The block length that was asked for.
  int part_size;
  // Each argument's map.
  op_map *maps;
  // Each argument's dat, in the latest call.
  op_dat *dats;
  // Each argument's slot.
  int *idxs;
  // Whether each argument is active.
  int *optflags;
  // Each argument's access mode.
  op_access *accs;
  // Each argument's staged dat, or -1.
  int *inds_staged;
  // GPU. The number of element colours in each block.
  int *nthrcol;
  // GPU. Each element's colour; where there is a `col_reord`, in its order.
  int *thrcol;
  // GPU. Under `OP_STAGE_PERMUTE` and `OP_COLOR2`, each block's elements by colour, counted from its start.
  int *col_reord;
  // For each block, where each colour starts in its part of `col_reord`, and where the last ends.
  int **col_offsets;
  // Under `OP_COLOR2`, which has one block, `col_offsets[0]`.
  int *color2_offsets;
  // GPU. Each block's first element.
  int *offset;
  // The same.
  int *offset_d;
  // GPU. For each staged dat, room for L rows an argument. It holds each block's distinct rows, in ascending order.
  int *ind_map;
  // Each staged dat's part of `ind_map`.
  int **ind_maps;
  // GPU. For each block and then each staged dat, where its rows start in the dat's part.
  int *ind_offs;
  // GPU. For each block and then each staged dat, the number of rows.
  int *ind_sizes;
  // For each indirect dat, the rows that all blocks stage.
  int *nindirect;
  // GPU. For each staged argument, each element's place among its block's rows.
  short *loc_map;
  // Each argument's part of `loc_map`, or NULL.
  short **loc_maps;
  // The number of blocks.
  int nblocks;
  // GPU. Each block's length.
  int *nelems;
  // The same.
  int *nelems_d;
  // The colours that may run before the halo is there; 0 if there is none to wait for.
  int ncolors_core;
  // In a loop that reduces, the colours that count; else 0.
  int ncolors_owned;
  // The number of colours: of blocks, or under `OP_COLOR2` of elements.
  int ncolors;
  // The blocks of each colour. Under `OP_COLOR2` with a reduction, enough thread blocks to run the colour.
  int *ncolblk;
  // GPU. The blocks, by colour.
  int *blkmap;
  // The same.
  int *blkmap_d;
  // The most bytes that a block of each colour stages.
  int *nsharedCol;
  // The most bytes that any block stages.
  int nshared;
  // The bytes that the loop moves.
  float transfer;
  // Those bytes in whole cache lines.
  float transfer2;
  // How often the plan has been asked for.
  int count;
} op_plan;

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// The number of plans that are kept.
extern int OP_plan_index;

// The seconds spent on making plans.
extern double OP_plan_time;

// The plan of the loop `name`, which is made once and stays where it is until the mesh is renumbered or `op_exit`.
// `inds` numbers the arguments' `ninds` indirect dats, with -1 for other arguments. Vector arguments come expanded.
// A block has at most `part_size` elements; 0 has that chosen. Unless `upload` is 0, the tables go to the GPU, if there
// is one. Above diagnostics level 0, a new plan is checked.
struct op_plan *op_plan_get_stage_upload(const char *name,
                                         op_set set,
                                         int part_size,
                                         int nargs,
                                         op_arg *args,
                                         int ninds,
                                         int *inds,
                                         int staging,
                                         int upload);

// `op_plan_get_stage_upload`, with the upload.
struct op_plan *op_plan_get_stage(const char *name,
                                  op_set set,
                                  int part_size,
                                  int nargs,
                                  op_arg *args,
                                  int ninds,
                                  int *inds,
                                  int staging);

// `op_plan_get_stage`, with `OP_STAGE_ALL`.
struct op_plan *op_plan_get(const char *name, op_set set, int part_size, int nargs, op_arg *args, int ninds, int *inds);

// Checks a copy of a plan, on the host or the GPU, against the mesh, and stops at a fault. The plan knows its staged
// dats, so the other parameters are ignored.
void op_plan_check(struct op_plan plan, int _ninds, int *_inds);

// The rows of an argument's dat, halos included; 0 if it is inactive or has no dat.
int getSetSizeFromOpArg(op_arg *arg);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* LOP2_PLAN_ABI_H */
