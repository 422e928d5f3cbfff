"""The headers and symbols that OP2 programs compile and link against."""

from pathlib import Path

import pytest

from harness import CONFIG, HAS_MPI, TESTS, case, needs_checkout, run
from harness.compilers import CC, CXX, INCLUDE, LIB

C_HEADERS = "op_lib_core op_lib_c op_rt_support op_openmp_rt_support op_hdf5 op_profile op_util lop2 lop2/support_abi"
MPI_HEADERS = "op_lib_mpi op_mpi_core"
CXX_HEADERS = "op_lib_cpp op_seq"
STRICT = ["-Wall", "-Wextra", "-Werror", "-pedantic", "-fsyntax-only", "-DOMPI_SKIP_MPICXX", "-DMPICH_SKIP_MPICXX"]

# The exported functions and variables, by the one header that a program needs for them.
DECLARED = {
    "op_lib_core": """
        OP_cache_line_size OP_diags OP_hybrid_gpu OP_maps_base_index OP_mpi_test_frequency deviceSync op_arg_check
        op_calloc op_check_fallback_mode op_check_whitelist op_diagnostic_output op_disable_mpi_reductions
        op_download_dat op_free op_get_global_set_offset op_get_size op_is_root op_malloc op_mpi_barrier
        op_mpi_halo_exchanges op_mpi_halo_exchanges_cuda op_mpi_halo_exchanges_grouped op_mpi_perf_comms
        op_mpi_perf_time op_mpi_reduce_bool op_mpi_reduce_combined op_mpi_reduce_double op_mpi_reduce_float
        op_mpi_reduce_int op_mpi_set_dirtybit op_mpi_set_dirtybit_cuda op_mpi_test_all op_mpi_test_all_grouped
        op_mpi_wait_all op_mpi_wait_all_cuda op_mpi_wait_all_grouped op_partition op_print op_printf op_realloc
        op_size_of_set op_timers_core op_timing_output_2_file op_timing_realloc op_timing_realloc_manytime
        op_timings_to_csv op_upload_dat""",
    "op_lib_c": """
        OP_auto_soa OP_block_size OP_dat_index OP_dat_list OP_gpu_direct OP_kern_max OP_kernels OP_map_index
        OP_map_list OP_part_size OP_plan_index OP_plan_time OP_set_index OP_set_list op_arg_dat op_arg_gbl_char
        op_arg_idx op_arg_info_char op_decl_const_char op_decl_dat_char op_decl_dat_overlay op_decl_dat_overlay_ptr
        op_decl_dat_temp_char op_decl_map op_decl_map_long op_decl_set op_exit op_fetch_data_char
        op_fetch_data_idx_char op_free_dat_temp_char op_init op_init_soa op_opt_arg_dat op_opt_arg_gbl_char
        op_plan_get op_print_dat_to_binfile op_print_dat_to_txtfile op_rank op_timers op_timing_output op_upload_all""",
    "op_rt_support": "getSetSizeFromOpArg op_plan_check op_plan_get op_plan_get_stage op_plan_get_stage_upload",
    "op_openmp_rt_support": "op_plan_get op_plan_get_stage op_plan_get_stage_upload",
    "op_profile": """
        op_profile_end op_profile_enter op_profile_enter_kernel op_profile_exit op_profile_next op_profile_output
        op_profile_output_json op_profile_start""",
    "lop2": """
        lop2_checkpoint_exists lop2_checkpoint_load lop2_checkpoint_load_keyed lop2_checkpoint_save
        lop2_checkpoint_save_keyed""",
    "op_util": "compute_local_size",
    "lop2/support_abi": """
        op_barrier op_get_dat op_get_data_ptr op_get_data_ptr2 op_get_g_index op_get_map_ptr op_get_size_local
        op_get_size_local_core op_get_size_local_exec op_get_size_local_full op_mpi_free_data
        op_mpi_get_test_frequency op_mpi_rank op_mpi_size op_put_dat""",
    "op_lib_mpi": """
        OP_MPI_GLOBAL OP_MPI_WORLD OP_export_exec_list OP_export_nonexec_list OP_import_exec_list
        OP_import_nonexec_list op_exchange_halo op_exchange_halo_cuda op_halo_create op_mpi_get_data op_mpi_init
        op_mpi_init_soa op_wait_all op_wait_all_cuda""",
}

# A program may use what upstream's headers happen to bring, and define what they leave out.
OLD_PROGRAM = """
extern "C" {
#include <op_lib_c.h>
}
#include <op_seq.h>
#include <op_profile.h>
static int compute_local_size(long size) { return MAX(MIN(size, 1), 0) + sqrt(strlen("")) + abs(op2_stride); }
static float get_mpi_type, part, xmalloc, op_barrier, binary_search, indices;
int main() {
  std::vector<std::string> names{std::to_string(std::numeric_limits<uint>::max() + ll() + ull())};
  std::sort(names.begin(), names.end());
  std::cout << names[0] << std::chrono::seconds(1).count() << std::abs(1.5) << blank_args[blank_args_size - 1];
  op_dat_entry *entry;
  TAILQ_FOREACH(entry, &OP_dat_list, entries) printf("%s", entry->dat->name);
  return compute_local_size(get_mpi_type + part + xmalloc + op_barrier + binary_search + indices);
}
"""

# Upstream's sequential library lacks these, so programs bring their own.
OWN_HELPERS = """
#include <op_lib_c.h>
int compute_local_size(int size, int ranks, int rank) { return size - ranks - rank; }
int op_mpi_size(void) { return 7; }
int main(int argc, char **argv) {
  op_init(argc, argv, 0);
  op_exit();
  return compute_local_size(op_mpi_size(), 3, 4);
}
"""

pytestmark = needs_checkout


def compiler(standard):
    is_cxx = "++" in standard
    plain = CXX if is_cxx else CC
    command = [CONFIG["MPICXX" if is_cxx else "MPICC"], "-DUSE_MPI"] if HAS_MPI else plain
    return [*command, f"-std={standard}", INCLUDE]


def write(name, text):
    path = Path(name.replace("/", "_"))
    path.write_text(text)
    return path


@pytest.mark.parametrize(
    "standard", ["c99", "c11", "c++11", case("c++14", long=True), case("c++17", long=True), "c++20"]
)
def test_headers_compile(standard):
    """As C, each header comes first once. C++ takes longer, so there they come together."""
    is_cxx = "++" in standard
    names = f"{CXX_HEADERS if is_cxx else ''} {C_HEADERS} {MPI_HEADERS if HAS_MPI else ''}".split()
    lines = {name: f"#include <{name}.h>\n" for name in names}
    layouts = "" if standard == "c99" else (TESTS / "layouts.c").read_text()
    if is_cxx:
        files = [write("all.cpp", "".join(lines.values()) + layouts), write("old.cpp", OLD_PROGRAM)]
    else:
        files = [write(f"{name}.c", line + layouts) for name, line in lines.items()]
    run(*compiler(standard), *STRICT, *files).expect()


def test_each_declared_symbol_links():
    files = [write("main.c", "int main(void) { return 0; }\n")]
    for number, (header, names) in enumerate(DECLARED.items()):
        if HAS_MPI or header not in MPI_HEADERS:
            addresses = ", ".join(f"(void *)&{name}" for name in names.split())
            files.append(write(f"{header}.c", f"#include <{header}.h>\nvoid *all{number}[] = {{{addresses}}};\n"))
    for library in ("-llop2", "-lop2_seq"):
        run(*compiler("c11"), *files, f"-L{LIB}", library).expect()


def test_a_program_may_bring_its_own_helpers():
    run(*compiler("c11"), write("own.c", OWN_HELPERS), f"-L{LIB}", "-lop2_seq").expect()
    run("./a.out").expect()


def test_no_mangled_name_is_exported():
    listing = run("nm", "-D", "--defined-only", LIB / "liblop2.so").expect("op_init").stdout
    assert not [name for name in listing.split() if name.startswith(("_Z", "_R"))]
