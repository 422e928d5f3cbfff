! Makes the mistake that its argument names.
program mistakes
  use op2_fortran_declarations
  use op2_fortran_reference
  use op2_fortran_rt_support
  implicit none

  character(len=32) :: mistake
  integer :: ends(2, 3) = reshape([1, 2, 2, 3, 3, 1], [2, 3]), other(2, 3) = 1, unknown_table(6) = 1
  real(4) :: single(3) = 1, gain = 2
  real(8) :: x(3) = 1, unknown(3) = 0, grid(2, 3) = 0, corner(2, 2)
  type(op_set) :: nodes, no_set
  type(op_map) :: map
  type(op_dat) :: p_x, p_single, p_grid, scratch, never_declared
  type(op_arg) :: arg, args(1)
  integer :: grid_dim = 2, outcome

  call get_command_argument(1, mistake)
  call op_init_base(0, merge(2, 1, mistake == 'base'))
  if (mistake == 'zero-entry' .and. op_is_root() == 1) ends(2, 3) = 0
  if (mistake == 'zero-based') ends = ends - 1
  if (mistake == 'short-array') grid_dim = 3
  if (mistake == 'rank-dim' .and. op_is_root() == 1) grid_dim = 1
  call op_decl_set(merge(-3, 3, mistake == 'negative-size'), nodes, 'nodes')
  call op_decl_map(nodes, nodes, 2, ends, map, 'ends')
  if (mistake == 'undeclared-set') call op_decl_dat(no_set, 1, 'real(8)', x, p_x, 'x')
  call op_decl_dat(nodes, merge(0, 1, mistake == 'dat-dim'), 'real(8)', x, p_x, 'x')
  call op_decl_dat(nodes, 1, merge('real(8)', 'real(4)', mistake == 'declared-kind'), single, p_single, 'single')
  call op_decl_dat(nodes, grid_dim, 'real(8)', grid, p_grid, 'grid')
  call op_decl_const(gain, merge(0, 1, mistake == 'const-dim'), 'gain')
  call op_decl_dat_temp(nodes, 1, merge('real(wp)', 'real(8) ', mistake == 'temporary-kind'), scratch, 'scratch')
  outcome = op_free_dat_temp(scratch)

  arg = op_arg_dat(p_x, -1, OP_ID, 1, 'real(8)', OP_RW)
  select case (mistake)
  case ('argument-kind')
    arg = op_arg_dat(p_single, -1, OP_ID, 1, 'real(8)', OP_RW)
  case ('narrow-kind')
    arg = op_arg_dat(p_x, -1, OP_ID, 1, 'real(4)', OP_RW)
  case ('array-kind')
    arg = op_arg_dat(single, -1, OP_ID, 1, 'real(8)', OP_RW)
  case ('global-kind')
    arg = op_arg_gbl(gain, 1, 'real(8)', OP_READ)
  case ('global-dim')
    arg = op_arg_gbl(unknown, -1, 'real(8)', OP_READ)
  case ('index-zero')
    arg = op_arg_dat(p_x, 0, map, 1, 'real(8)', OP_RW)
  case ('index-high')
    arg = op_arg_idx(3, map)
  case ('dim')
    arg = op_arg_dat(p_x, 1, map, 2, 'real(8)', OP_RW)
  case ('unknown-dat')
    arg = op_arg_dat(unknown, -1, OP_ID, 1, 'real(8)', OP_RW)
  case ('unknown-map')
    arg = op_arg_dat(x, 1, other, 1, 'real(8)', OP_RW)
  case ('unknown-table')
    arg = op_arg_dat(p_x, 1, unknown_table, 1, 'real(8)', OP_RW)
  case ('undeclared')
    arg = op_arg_dat(never_declared, -1, OP_ID, 1, 'real(8)', OP_RW)
  case ('freed')
    arg = op_arg_dat(scratch, -1, OP_ID, 1, 'real(8)', OP_RW)
  case ('named-loop')
    call op_par_loop_1(double, nodes, op_arg_dat(p_x, 3, map, 1, 'real(8)', OP_RW))
  case ('own-loop')
    args(1) = op_arg_dat(p_x, 0, map, 1, 'real(8)', OP_RW)
    call op_profile_enter_kernel('own', 'seq', 'Indirect')
    outcome = op_mpi_halo_exchanges(nodes%setCptr, 1, args)
  case ('undeclared-fetch')
    call op_fetch_data(never_declared, x)
  case ('fetched-kind')
    call op_fetch_data(p_x, single)
  case ('short-fetch')
    call op_fetch_data(p_grid, corner)
  case ('range')
    call op_fetch_data_idx(p_x, x, 0, 2)
  case ('path')
    call op_print_dat_to_txtfile(p_x, 'no/such/folder/file')
  end select
  call op_par_loop_1(double, nodes, arg)
  call op_exit()

contains

  subroutine double(value)
    real(8), intent(inout) :: value
    value = 2 * value
  end subroutine

end program mistakes
