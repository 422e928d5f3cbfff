// Runs a loop by every kind of plan, as generated code would, and looks for races on the way.
// With the argument "device", the plans are uploaded to the emulated device, whose memory the host can read.
#include "wheel.h"

enum { ARGS = 5 };
static int inds[ARGS] = {0, 0, 1, 1, -1};

// The group of elements that last wrote each node, and the member of that group.
typedef struct {
  int group, groups[NODES], members[NODES];
} Writers;

static void claim(Writers *writers, const op_arg *args, int element, int member) {
  for (int slot = 0; slot < 2; slot++) {
    const int node = args[2].map_data[2 * element + slot];
    EXPECT(writers->groups[node] != writers->group || writers->members[node] == member);
    writers->groups[node] = writers->group;
    writers->members[node] = member;
  }
}

// What an argument points at for an element of a block: through the plan's numbering, if it is staged.
static double *value(const op_plan *plan, const op_arg *args, int arg, int block, int element) {
  const int dat = plan->inds_staged[arg];
  if (dat < 0) return (double *)args[arg].data + args[arg].map_data[2 * element + args[arg].idx];
  const int cell = dat + block * plan->ninds_staged, place = plan->loc_maps[arg][element];
  EXPECT(place < plan->ind_sizes[cell] && ROUND_UP_64(8 * plan->ind_sizes[cell]) <= plan->nshared);
  return (double *)args[arg].data + plan->ind_maps[dat][plan->ind_offs[cell] + place];
}

static void run_element(const op_plan *plan, const op_arg *args, int block, int element) {
  *value(plan, args, 2, block, element) += *value(plan, args, 1, block, element);
  *value(plan, args, 3, block, element) += *value(plan, args, 0, block, element);
}

// Runs one colour of a block's elements, and returns how many those are.
static int run_elements(const op_plan *plan, const op_arg *args, int block, int colour) {
  static Writers writers;
  int count = 0;
  writers.group++;
  for (int at = 0; at < plan->nelems[block]; at++) {
    const int first = plan->offset[block], element = first + (plan->col_reord ? plan->col_reord[first + at] : at);
    const int chosen = plan->thrcol[first + at] == colour;
    if (plan->col_reord)
      EXPECT(chosen == (plan->col_offsets[block][colour] <= at && at < plan->col_offsets[block][colour + 1]));
    if (!chosen) continue;
    claim(&writers, args, element, element);
    run_element(plan, args, block, element);
    count++;
  }
  return count;
}

static int run_blocks(const op_plan *plan, const op_arg *args, const int *blocks, int count) {
  static Writers writers;
  int elements = 0;
  writers.group++;
  for (const int *block = blocks; block < blocks + count; block++) {
    EXPECT(plan->part_size == 0 || plan->nelems[*block] <= plan->part_size);
    for (int at = 0; at < plan->nelems[*block]; at++) claim(&writers, args, plan->offset[*block] + at, *block);
    for (int colour = 0; colour < plan->nthrcol[*block]; colour++) elements += run_elements(plan, args, *block, colour);
  }
  return elements;
}

static const op_plan *run_loop(Wheel wheel, int staging, int part_size) {
  op_dat pull = new_pull(wheel);
  int edges = 0, ran = 0;
  op_arg args[ARGS];
  pull_args(wheel, pull, args);
  args[4] = op_arg_gbl_char((char *)&edges, 1, "int", sizeof edges, OP_INC);
  wheel.height->dirtybit = 1;
  for (int n = wheel.nodes->size; n < op_get_size_local_full(wheel.nodes); n++) ((double *)wheel.height->data)[n] = NAN;

  const int size = op_mpi_halo_exchanges(wheel.edges, ARGS, args);
  const op_plan *plan = op_plan_get_stage("pull", wheel.edges, part_size, ARGS, args, 2, inds, staging);
  const int *blocks = plan->blkmap_d;
  for (int colour = 0; colour < plan->ncolors; colour++) {
    if (colour == plan->ncolors_core) op_mpi_wait_all(ARGS, args);
    EXPECT(plan->nsharedCol[colour] <= plan->nshared);
    if (staging == OP_COLOR2) {
      const int count = run_elements(plan, args, 0, colour);
      EXPECT(count == plan->color2_offsets[colour + 1] - plan->color2_offsets[colour]);
      EXPECT(plan->ncolblk[colour] * OP_block_size >= count);
      ran += count;
    } else {
      ran += run_blocks(plan, args, blocks, plan->ncolblk[colour]);
      blocks += plan->ncolblk[colour];
    }
    if (colour == plan->ncolors_owned - 1) edges = ran;
  }
  op_mpi_wait_all(ARGS, args);
  op_mpi_reduce_int(&args[4], &edges);
  op_mpi_set_dirtybit(ARGS, args);

  EXPECT(ran == size && edges == EDGES && plan->dats[2] == pull && plan->transfer2 >= plan->transfer);
  EXPECT(plan->ninds_staged == (staging == OP_COLOR2 ? 0 : staging == OP_STAGE_INC ? 1 : 2));
  op_plan_check(*plan, plan->ninds_staged, plan->inds_staged);
  expect_pull(pull);
  op_free_dat_temp_char(pull);
  return plan;
}

static op_plan *plan_for(Wheel wheel, op_arg *args) { return op_plan_get("pull", wheel.edges, 0, 4, args, 2, inds); }

static void test_what_the_cache_tells_apart(Wheel wheel, op_map twin) {
  op_dat pull = new_pull(wheel);
  op_arg args[4];
  pull_args(wheel, pull, args);
  const op_plan *plan = plan_for(wheel, args);
  EXPECT(plan_for(wheel, args) == plan && plan->count == 2 && !strcmp(plan->name, "pull"));
  EXPECT(plan->nindirect[1] >= wheel.nodes->size && plan->offset_d == plan->offset && plan->nelems_d == plan->nelems);

  for (int slot = 0; slot < 2; slot++) args[2 + slot] = op_opt_arg_dat(0, NULL, slot, NULL, 1, "double", OP_INC);
  const op_plan *inactive = plan_for(wheel, args);
  EXPECT(!inactive->optflags[2] && inactive->ninds_staged == 2 && !inactive->nindirect[1] && inactive->nthrcol[0] == 1);
  EXPECT(getSetSizeFromOpArg(&args[2]) == 0 && getSetSizeFromOpArg(&args[0]) == op_get_size_local_full(wheel.nodes));

  for (int slot = 0; slot < 2; slot++) args[2 + slot] = op_arg_dat(pull, slot, twin, 1, "double", OP_INC);
  EXPECT(plan_for(wheel, args)->maps[2] == twin);

  op_free_dat_temp_char(pull);
  op_dat wide = op_decl_dat_temp_char(wheel.nodes, 9, "double", sizeof(double), "pull");
  for (int slot = 0; slot < 2; slot++) args[2 + slot] = op_arg_dat(wide, slot, wheel.ends, 9, "double", OP_INC);
  EXPECT(plan_for(wheel, args)->transfer > plan->transfer);
  op_free_dat_temp_char(wide);
}

static void test_an_empty_set(Wheel wheel, op_map from_nothing) {
  op_arg arg = op_arg_dat(wheel.height, 0, from_nothing, 1, "double", OP_RW);
  for (int staging = OP_STAGE_INC; staging <= OP_COLOR2; staging++) {
    const op_plan *plan = op_plan_get_stage("nothing", from_nothing->from, 0, 1, &arg, 1, inds, staging);
    EXPECT(plan->ncolors == 0 && (staging != OP_COLOR2 || plan->color2_offsets[0] == 0));
    op_plan_check(*plan, 0, NULL);
  }
}

static void corrupt(Wheel wheel, const char *table) {
  op_arg args[4];
  pull_args(wheel, new_pull(wheel), args);
  op_plan *plan = plan_for(wheel, args);
  if (!strcmp(table, "thrcol")) plan->thrcol[1] = plan->thrcol[0];
  if (!strcmp(table, "loc_map")) plan->loc_maps[3][5]++;
  if (!strcmp(table, "nblocks")) plan->nblocks = 1 << 30;
  op_plan_check(*plan, plan->ninds_staged, plan->inds_staged);
}

int main(int argc, char **argv) {
  const int on_device = argc > 1 && !strcmp(argv[1], "device");
  if (on_device) lop2_announce(LOP2_USES_CUDA);
  op_init(argc, argv, 1);
  const Wheel wheel = declare_wheel();
  static int zeros[EDGES][2];
  op_map twin = op_decl_map(wheel.edges, wheel.nodes, 2, zeros[0], "ends");
  op_map from_nothing = op_decl_map(op_decl_set(0, "nothing"), wheel.nodes, 1, NULL, "from nothing");
  if (argc > 2) corrupt(wheel, argv[2]);

  const op_plan *plans[OP_COLOR2 + 1];
  for (int staging = OP_STAGE_INC; staging <= OP_COLOR2; staging++) {
    plans[staging] = run_loop(wheel, staging, 0);
    for (int part_size = 1; part_size < 2000; part_size *= 6) run_loop(wheel, staging, part_size);
  }
  for (int staging = OP_STAGE_INC; staging <= OP_COLOR2; staging++)
    EXPECT(run_loop(wheel, staging, 0) == plans[staging] && plans[staging]->count == 2);
  const int block_colours = run_loop(wheel, OP_STAGE_ALL, 1)->ncolors;
  EXPECT(!op_is_root() || (block_colours > 200 && plans[OP_COLOR2]->ncolors > 200));
  test_what_the_cache_tells_apart(wheel, twin);
  test_an_empty_set(wheel, from_nothing);

  op_arg arg = op_arg_dat(wheel.height, 0, wheel.ends, 1, "double", OP_READ);
  const op_plan *host = op_plan_get_stage_upload("read", wheel.edges, 0, 1, &arg, 1, inds, OP_STAGE_ALL, 0);
  EXPECT((op_plan_get("read", wheel.edges, 0, 1, &arg, 1, inds) != host) == on_device);

  // Plans for the old numbering would give wrong answers in the new one.
  op_partition("RANDOM", "", wheel.nodes, NULL, NULL);
  run_loop(wheel, OP_STAGE_ALL, 0);
  op_exit();
  return 0;
}
