! Makes the mistake that its argument names.
! test-on: none
program mistakes
  use op2_fortran_declarations
  use op2_fortran_reference
  use op2_fortran_rt_support
  implicit none

  character(len=32) :: mistake
  integer :: ends(2, 3) = reshape([1, 2, 2, 3, 3, 1], [2, 3]), other(2, 3) = 1
  real(4) :: single(3) = 1, gain = 2
  real(8) :: x(3) = 1, unknown(3) = 0
  type(op_set) :: nodes
  type(op_map) :: map
  type(op_dat) :: p_x, p_single, never_declared
  type(op_arg) :: arg

  call get_command_argument(1, mistake)
  call op_init_base(0, merge(2, 1, mistake == 'base'))
  if (mistake == 'zero-entry' .and. op_is_root() == 1) ends(2, 3) = 0
  call op_decl_set(3, nodes, 'nodes')
  call op_decl_map(nodes, nodes, 2, ends, map, 'ends')
  call op_decl_dat(nodes, 1, 'real(8)', x, p_x, 'x')
  call op_decl_dat(nodes, 1, merge('real(8)', 'real(4)', mistake == 'declared-kind'), single, p_single, 'single')

  arg = op_arg_dat(p_x, -1, OP_ID, 1, 'real(8)', OP_RW)
  select case (mistake)
  case ('argument-kind')
    arg = op_arg_dat(p_single, -1, OP_ID, 1, 'real(8)', OP_RW)
  case ('array-kind')
    arg = op_arg_dat(single, -1, OP_ID, 1, 'real(8)', OP_RW)
  case ('global-kind')
    arg = op_arg_gbl(gain, 1, 'real(8)', OP_READ)
  case ('fetched-kind')
    call op_fetch_data(p_x, single)
  case ('temporary-kind')
    call op_decl_dat_temp(nodes, 1, 'real(wp)', p_x, 'scratch')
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
  case ('undeclared')
    arg = op_arg_dat(never_declared, -1, OP_ID, 1, 'real(8)', OP_RW)
  case ('undeclared-fetch')
    call op_fetch_data(never_declared, x)
  end select
  call op_par_loop_1(double, nodes, arg)
  call op_exit()

contains

  subroutine double(value)
    real(8), intent(inout) :: value
    value = 2 * value
  end subroutine

end program mistakes
