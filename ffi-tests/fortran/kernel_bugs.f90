! Edge 77 of a ring, counting from 0, has the bug that the argument names.
module buggy_kernels
  implicit none
  character(len=16), parameter :: bugs(9) = [character(len=16) :: 'write_read', 'read_write', 'assign_inc', &
    'read_past', 'assign_min', 'make_nan', 'make_infinity', 'last_wins', 'assign_flag']
  integer :: bug, three = 3

contains

  subroutine flux(id, x, out, sums, least, mark, seen)
    integer, intent(in) :: id
    real(8) :: x(2), out(2), sums(2), least, mark
    logical :: seen
    integer :: fault
    fault = merge(bug, 0, id == 77)
    if (fault == 1) x(2) = 0
    if (fault /= 2) out(1) = 0
    out(1) = out(1) + x(1)
    out(2) = 2 * out(1)
    sums = sums + x
    if (fault == 3) sums(2) = x(2)
    if (fault == 4) out(2) = x(three)
    least = min(least, x(1))
    if (fault == 5) least = x(1)
    if (fault == 6) out(2) = sqrt(-x(1))
    if (fault == 7) out(2) = 1 / (x(1) - x(2))
    mark = merge(-1, id / 2, fault == 8)
    if (fault == 9) seen = .false.
    seen = seen .or. id == 5
  end subroutine

end module buggy_kernels

program kernel_bugs
  use op2_fortran_declarations
  use op2_fortran_reference
  use op2_fortran_rt_support
  use buggy_kernels
  use checks
  implicit none

  integer, parameter :: total = 120
  character(len=16) :: name
  integer :: first, last, edge
  integer, allocatable :: ids(:), pairs(:)
  real(8), allocatable :: rows(:)
  real(8) :: least = huge(1d0)
  logical :: seen = .false.
  type(op_set) :: nodes, edges
  type(op_map) :: pair
  type(op_dat) :: id, x, out, sums, mark

  call get_command_argument(1, name)
  bug = findloc(bugs, name, 1)
  call op_init(0)
  call my_block(total, first, last)
  allocate(ids(first:last), pairs(first:last), rows(2 * (last - first + 1)))
  ids(:) = [(edge - 1, edge = first, last)]
  pairs(:) = ids / 2 + 1
  rows(:) = [(real(edge, 8), real(edge, 8), edge = first, last)]
  call op_decl_set(size(ids), nodes, 'nodes')
  call op_decl_set(size(ids), edges, 'edges')
  call op_decl_map(edges, nodes, 1, pairs, pair, 'pair')
  call op_decl_dat(edges, 1, 'integer(4)', ids, id, 'id')
  call op_decl_dat(edges, 2, 'real(8)', rows, x, 'x')
  call op_decl_dat(edges, 2, 'real(8)', rows, out, 'out')
  call op_decl_dat(nodes, 2, 'real(8)', rows, sums, 'sums')
  call op_decl_dat(nodes, 1, 'real(8)', rows, mark, 'mark')
  call op_partition('RANDOM', '', edges, pair, x)

  call op_par_loop_7(flux, edges, op_arg_dat(id, -1, OP_ID, 1, 'integer(4)', OP_READ), &
    op_arg_dat(x, -1, OP_ID, 2, 'real(8)', OP_READ), op_arg_dat(out, -1, OP_ID, 2, 'real(8)', OP_WRITE), &
    op_arg_dat(sums, 1, pair, 2, 'real(8)', OP_INC), op_arg_gbl(least, 1, 'real(8)', OP_MIN), &
    op_arg_dat(mark, 1, pair, 1, 'real(8)', OP_WRITE), op_arg_gbl(seen, 1, 'logical', OP_INC))
  call check(least == 1 .and. seen, 'the reductions')
  call op_exit()
end program kernel_bugs
