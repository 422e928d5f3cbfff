// Takes the steps of one of upstream's templates, with arguments that it gets wrong, or right:
// `upstream_faults TEMPLATE ARGUMENTS`. The emulated GPU's memory is the host's, so this stands in for its kernels too.
// test_upstream_faults.py runs it.
#include "wheel.h"
#include <op_profile.h>
#include <op_rt_support.h>

static const char *template, *arguments;
static int is(const char *name) { return !strcmp(template, name); }
static int has(const char *name) { return !strcmp(arguments, name); }

__attribute__((constructor(102))) static void announce(void) {
  if (getenv("LOP2_DEVICE")) lop2_announce(LOP2_USES_CUDA);
}

int main(int argc, char **argv) {
  template = argv[1], arguments = argv[2];
  op_init(argc, argv, 0);
  const Wheel wheel = declare_wheel();
  int to_itself[NODES][2];
  for (int n = 0; n < my_block(NODES).count; n++) to_itself[n][0] = to_itself[n][1] = my_block(NODES).first + n;
  op_map itself = op_decl_map(wheel.nodes, wheel.nodes, 2, to_itself[0], "itself");
  op_partition("", "", NULL, NULL, NULL);
  // As op_decl_const2 does.
  if (is("v1.1.0-cuda")) lop2_check_const("to_itself", 1, to_itself);

  double values[65] = {0}, most = 0;
  int where = 0, dats[] = {0, -1, -1, -1};
  const int updates = has("update") || has("update-unshared"), is_sum = has("sum") || has("long-sum");
  const op_set set = has("update-unshared") || has("second-slot") ? wheel.nodes : wheel.edges;
  const op_access access = is_sum ? OP_INC : has("scratch") ? OP_WORK : has("unchanged") ? OP_RW : OP_MIN;
  op_arg args[] = {
      op_arg_dat(wheel.height, has("second-slot"), set == wheel.nodes ? itself : wheel.ends, 1, "double",
                 updates || has("unchanged") ? OP_RW : OP_INC),
      op_arg_gbl_char((char *)values, has("long-sum") ? 65 : is_sum ? 64 : 1, "double", sizeof(double), access),
      op_arg_gbl_char((char *)&where, 1, "int", sizeof where, OP_READ),
      op_arg_gbl_char((char *)&most, 1, "double", sizeof most, has("two-extremes") ? OP_MAX : OP_READ)};
  if (has("info") || has("two-extremes")) args[2].argtype = OP_ARG_INFO, args[2].acc = 1;

  const int on_gpu = strstr(template, "cuda") != NULL;
  if (!is("c_cuda") && !is("fortran-openmp") && !is("own")) op_timing_realloc(0), OP_kernels[0].name = "step";
  if (is("openmp") || is("cuda") || is("cuda-color2")) op_profile_enter_kernel("step", "", "Indirect");
  if (is("fortran-openmp")) op_profile_enter_kernel("step", "openmp", "Indirect");
  if (is("c_cuda")) op_profile_enter_kernel("step", "c_CUDA", "Indirect");
  op_mpi_halo_exchanges_grouped(set, 4, args, on_gpu ? 2 : 1);
  if (is("cuda-color2")) op_plan_get_stage("step", set, 0, 4, args, 1, dats, OP_COLOR2);
  if (strstr(template, "openmp")) {
    const op_plan *plan = op_plan_get_stage_upload("step", set, 0, 4, args, 1, dats, OP_STAGE_ALL, 0);
    int longest = 0;
    for (int block = 0; block < plan->nblocks; block++) longest = MAX(longest, plan->nelems[block]);
    op_printf("blocks are %s\n", longest > 8 ? "long" : "scalar");
  }
  op_mpi_wait_all(4, args);
  if (updates) ((double *)(on_gpu ? args[0].data_d : args[0].data))[0] += 1;
  if (has("scratch")) values[0] = 1;
  (on_gpu ? op_mpi_set_dirtybit_cuda : op_mpi_set_dirtybit)(4, args);
  op_exit();
  return 0;
}
