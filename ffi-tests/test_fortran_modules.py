"""The Fortran modules have every name that programs and upstream's generated code use, and C's layouts."""

import re
from pathlib import Path

from harness import BUILD, needs_fortran, run
from harness.compilers import CC, FC, INCLUDE, LIB

pytestmark = needs_fortran


def specifics(stem, *choices):
    """Each name that is `stem` and then one word of each choice."""
    names = [stem]
    for choice in choices:
        names = [f"{name}_{word}" for name in names for word in (choice.split() if " " in choice else choice)]
    return " ".join(names)


NUMBERS = "integer_4 real_4 real_8"
LOOPS = [f"op_par_loop_{count}" for count in range(1, 44)]
PUBLIC = {
    "op2_fortran_declarations": f"""
        OP_GBL OP_ID OP_INC OP_MAX OP_MIN OP_READ OP_RW OP_WORK OP_WRITE op_arg op_dat op_dat_core op_map op_map_core
        op_set op_set_core op_arg_dat op_arg_dat_python_check op_arg_gbl op_arg_idx op_arg_info op_check_fallback_mode
        op_check_whitelist op_decl_const op_decl_dat op_decl_dat_temp op_decl_map op_decl_map_long op_decl_null_map
        op_decl_set op_diagnostic_output op_exit op_fetch_data op_fetch_data_idx op_force_part op_free_dat_temp
        op_get_global_set_offset op_get_set op_get_size op_init op_init_base op_init_base_soa op_init_soa op_memalloc
        op_mpi_get_data op_mpi_init op_mpi_init_base_soa op_mpi_init_soa op_mpi_probe_halo_index op_opt_arg_dat
        op_opt_arg_gbl op_print op_print_dat_to_binfile op_print_dat_to_txtfile op_register_set op_reset_data_ptr
        op_timers op_timers_core op_timers_core_f op_timers_f op_timing_output set_maps_base_c
        {specifics("op_profile", "end enter enter_kernel exit next output output_json start")}
        {specifics("op_profile", "enter enter_kernel next output_json start", "c")}
        {specifics("op_arg", "dat dat_ptr gbl gbl_ptr idx idx_ptr info", "c")}
        {specifics("op_check", "fallback_mode whitelist", "c")}
        {specifics("op_check_fortran_type", "bool double float int", "c")}
        {specifics("op_decl", "dat dat_temp_char map map_long set", "c")}
        {specifics("op", "exit fetch_data fetch_data_idx force_part free_dat_temp get_global_set_offset", "c")}
        {specifics("op", "get_set get_size init_soa mpi_get_data mpi_init_soa mpi_probe_halo_index opt_arg_dat", "c")}
        {specifics("op", "print print_dat_to_binfile print_dat_to_txtfile register_set reset_data_ptr set_args", "c")}
        {specifics("op", "arg_dat opt_arg_dat", "python python_op_id")}
        {specifics("op", "arg_dat opt_arg_dat", NUMBERS, "12345", "12")}
        {specifics("op", "arg_gbl opt_arg_gbl arg_info", f"{NUMBERS} logical", "01234")}
        {specifics("op_arg_idx", "ptr ptr_m2 struct")}
        {specifics("op_decl_const", f"{NUMBERS} integer_8", "012")} op_decl_const_logical_0 op_decl_const_string_0
        {specifics("op_decl_dat", NUMBERS, "123")} {specifics("op", "fetch_data fetch_data_idx", NUMBERS)}
        {specifics("op_reset_data_ptr", "i4 r4 r8")} {specifics("op_reset_data_ptr", "i4 r4 r8", "23")}""",
    "op2_fortran_reference": " ".join(f"{loop} {loop}_f" for loop in LOOPS),
    "op2_fortran_rt_support": f"""
        op_plan FortranPlanCaller FortranPlanCaller_c getBlockLimit getHybridGPU getMapDimFromOpArg getSetSizeFromOpArg
        op_is_root op_partition op_partition_c op_renumber op_renumber_c prepareDeviceGbls prepareScratch
        processDeviceGbls reductionSize round32f setGblIncAtomic setKernelTime
        {specifics("op_mpi", "get_test_frequency halo_exchanges set_dirtybit set_dirtybit_cuda test_all wait_all")}
        {specifics("op_mpi", "halo_exchanges wait_all", "cuda grouped")} op_mpi_test_all_grouped
        {specifics("op_mpi_reduce", "bool double float int")}""",
    "op2_fortran_hdf5_declarations": f"""
        {specifics("op_decl", "dat map set", "hdf5 hdf5_c")} op_decl_set_hdf5_nosetsize op_decl_set_hdf5_setsize
        op_dump_to_hdf5 op_dump_to_hdf5_c op_fetch_data_hdf5_file op_fetch_data_hdf5_file_c""",
    "cudaconfigurationparams": "OP_Warpsize getBlockSize getPartitionSize",
}
# Where Fortran's name for a field is not C's.
C_FIELDS = {"op_dat_core": {"dat": "data", "dat_d": "data_d"}, "op_plan": {"in_maps": "maps", "maps": "loc_maps"}}
# Each kind, and an expression of that kind that differs from one `i` to the next.
KINDS = {
    "integer(4)": "i",
    "integer(8)": "i + 2_8**40",
    "real(4)": "i + 0.5",
    "real(8)": "i + 0.1d0",
    "logical": "mod(i, 3) == 0",
}


def module_sources():
    return "".join(path.read_text() for path in sorted(BUILD.glob("share/lop2/fortran/*.f90")))


def run_fortran(source, *more_flags):
    """Links as a user does."""
    Path("main.f90").write_text(source)
    run(*FC, "main.f90", "-ffree-line-length-none", INCLUDE, f"-L{LIB}", "-lop2_for_seq", *more_flags).expect()
    return run("./a.out").expect()


def test_every_name_is_public():
    uses = [f"use {module}, only: {name}\n" for module, listed in PUBLIC.items() for name in listed.split()]
    run_fortran(f"{''.join(uses)}end\n")


def test_the_library_has_every_c_function():
    """An interface to a function that the library lacks would fail only when a program linked it."""
    source = re.sub(r"&\n", "", module_sources())
    bound = re.findall(r"(?:function|subroutine) (\w+)\(.*\) +bind\(c(?:, name='(\w+)')?\)", source)
    labels = {label or name.lower() for name, label in bound}
    assert {*LOOPS, "FortranPlanCaller", "op_arg_dat_ptr"} <= labels, "the interfaces were not all found"
    assert labels <= set(run("nm", "-D", "--defined-only", LIB / "liblop2.so").stdout.split())


def test_c_programs_need_no_libgfortran():
    assert "gfortran" not in run("readelf", "-d", LIB / "liblop2.so").expect("libc.so").stdout


def test_layouts_agree_with_c():
    """Both languages print each field's offset and size, and each structure's size."""
    types = dict(re.findall(r"type, bind\(c\) :: (\w+)\n(.*?)end type", module_sources(), re.DOTALL))
    # These are private to their module, and the checkpoint tests use each of their fields.
    del types["c_scalar"], types["c_keyed_dat"]
    expected = "op_set_core op_map_core op_dat_core op_arg op_plan lop2_range lop2_point lop2_costs"
    assert types.keys() == set(expected.split())
    fortran = []
    c = []
    for name, body in types.items():
        fortran.append(f"block\ntype({name}) :: s\nprint '(a, 1x, i0)', '{name}', c_sizeof(s)")
        c.append(f'{{ {name} s; printf("{name} %zu\\n", sizeof s);')
        for field in re.findall(r"(?:::|,) (\w+)", body):
            in_c = C_FIELDS.get(name, {}).get(field, field)
            fortran.append(f"print '(a, 2(1x, i0))', '{field}', loc(s%{field}) - loc(s), c_sizeof(s%{field})")
            c.append(f'printf("{field} %zu %zu\\n", offsetof({name}, {in_c}), sizeof s.{in_c});')
        fortran.append("end block")
        c.append("}")
    uses = ["use op2_fortran_declarations", "use op2_fortran_rt_support", "use lop2_operators"]
    in_fortran = run_fortran("\n".join([*uses, *fortran, "end"]))
    Path("main.c").write_text("\n".join(["#include <op_lib_c.h>", "#include <lop2.h>", "int main(void) {", *c, "}"]))
    run(*CC, INCLUDE, "main.c", "-o", "in_c").expect()
    assert in_fortran.stdout == run("./in_c").expect().stdout


def array_case(kind, value, rank):
    """Copies a dat through a map of each rank, and a global into an info, and fetches what arrived."""
    shape = f"({', '.join(['2'] * rank)})"
    dim = 2 ** (rank - 1)
    size = 2**rank
    differs = ".neqv." if kind == "logical" else "/="
    return f"""block
        {kind}, save :: from{shape}, to{shape}, fetched{shape}, given{shape}, echoed{shape}
        type(op_dat) :: p_from, p_to
        integer :: best
        from = reshape([({value}, i=1, {size})], shape(from)); given = from; best = 0
        bytes = storage_size(from) / 8 * [{dim}, {size}]
        call op_decl_dat(pair, {dim}, '{kind}', from, p_from)
        call op_decl_dat(pair, {dim}, '{kind}', to, p_to)
        call op_decl_const(given, {size})
        do i = 1, 2
          if (i == 1) through = op_arg_dat(from, 1, flat, {dim}, '{kind}', OP_READ)
          if (i == 2) through = op_opt_arg_dat(.true., from, 1, table, {dim}, '{kind}', OP_READ)
          call op_par_loop_6(copy, pair, op_arg_gbl(bytes, 2, 'i4', OP_READ), &
            through, op_arg_dat(to, -1, OP_ID, {dim}, '{kind}', OP_WRITE), op_arg_gbl(best, 1, 'i4', OP_MAX), &
            op_opt_arg_gbl(.true., given, {size}, '{kind}', OP_READ), op_arg_info(echoed, {size}, '{kind}', 4))
          call op_fetch_data(p_to, fetched)
          if (any(fetched {differs} cshift(from, 2 - i, {rank}))) error stop 'dats of {kind}, rank {rank}'
        end do
        if (any(echoed {differs} given)) error stop 'globals of {kind}, rank {rank}'
      end block"""


def test_every_kind_and_rank():
    blocks = "\n".join(array_case(kind, value, rank) for kind, value in KINDS.items() for rank in range(1, 6))
    source = f"""use op2_fortran_reference
      type(op_set) :: pair
      type(op_map) :: swap, same
      type(op_arg) :: through
      integer :: flat(2) = [2, 1], table(1, 2) = reshape([1, 2], [1, 2]), bytes(2), i
      call op_init(0)
      call op_decl_set(2, pair)
      call op_decl_map(pair, pair, 1, flat, swap)
      call op_decl_map(pair, pair, 1, table, same)
      {blocks}
      call op_exit()
    contains
      subroutine copy(bytes, from, to, best, given, echoed)
        integer :: bytes(2), best
        integer(1) :: from(bytes(1)), to(bytes(1)), given(bytes(2)), echoed(bytes(2))
        to = from; best = best + 1; echoed = given
      end subroutine
    end"""
    run_fortran(source)


def test_every_count_of_arguments():
    """Argument k of each loop is k, so one that is missing or out of place shows."""
    kernels = []
    calls = []
    for count in [*range(1, 44), 64]:
        dummies = ", ".join(f"a{k}" for k in range(1, count + 1))
        check = f"if (any([{dummies}] /= numbers(:{count}))) error stop {count}"
        kernels.append(f"subroutine k{count}({dummies})\ninteger :: {dummies}\n{check}\ncalls = calls + 1\nend\n")
        listed = ", ".join(f"args({k})" for k in range(1, count + 1))
        by_list = f"call lop2_par_loop(c_null_ptr, k{count}, one, args)\n"
        calls.append(by_list if count > 43 else f"call op_par_loop_{count}(k{count}, one, {listed})\n")
    source = f"""module kernels
      integer :: numbers(64), calls = 0
    contains
      {"".join(kernels)}
    end module
    use kernels
    use op2_fortran_reference
    type(op_set) :: one
    type(op_arg) :: args(64)
    call op_init(0)
    call op_decl_set(1, one)
    do k = 1, 64
      numbers(k) = k
      args(k) = op_arg_gbl(numbers(k), 1, 'i4', OP_READ)
    end do
    {"".join(calls)}
    print '(i0, a)', calls, ' calls'
    end"""
    run_fortran(source).expect("44 calls")


def test_arguments_allocate_nothing():
    """A small mesh is bound by what each call costs, so a dat's argument allocates nothing once its type is known."""
    source = """module counting
      use iso_c_binding
      integer, volatile :: allocations = 0
    contains
      type(c_ptr) function counted(bytes) bind(c, name='__wrap_malloc')
        integer(c_size_t), value :: bytes
        interface
          type(c_ptr) function malloc(bytes) bind(c, name='__real_malloc')
            import
            integer(c_size_t), value :: bytes
          end function
        end interface
        allocations = allocations + 1
        counted = malloc(bytes)
      end function
    end module
    use counting
    use op2_fortran_declarations
    type(op_set) :: one
    type(op_map) :: same
    type(op_dat) :: x
    type(op_arg) :: arg
    call op_init(0)
    call op_decl_set(1, one)
    call op_decl_map(one, one, 1, [1], same)
    call op_decl_dat(one, 1, 'real(8)', [1d0], x)
    if (allocations == 0) error stop 'nothing is counted'
    do i = 1, 2
      allocations = 0
      arg = op_arg_dat(x, -1, OP_ID, 1, 'real(8)', OP_READ)
      arg = op_arg_dat(x, 1, same, 1, 'real(8)   ', OP_READ)
    end do
    i = allocations
    print '(a, i0, a)', 'made ', i, ' allocations'
    end"""
    run_fortran(source, "-Wl,--wrap=malloc").expect("made 0 allocations")
