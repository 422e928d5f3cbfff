! A loop written as upstream's translator writes them, and the calls that only such loops and old programs make.
program own_loops
  use op2_fortran_declarations
  use op2_fortran_rt_support
  use checks
  implicit none

  integer, parameter :: n = 30
  integer :: first, last, i
  integer, allocatable :: next(:)
  real(8), allocatable :: x(:), sums(:)
  type(op_set) :: cells
  type(op_map) :: ring
  type(op_dat) :: p_x, p_sums

  call op_init(0)
  call my_block(n, first, last)
  next = [(mod(i, n) + 1, i=first, last)]
  x = [(real(i, 8), i=first, last)]
  sums = 0 * x
  call op_decl_set(size(x), cells, 'cells')
  call op_decl_map(cells, cells, 1, next, ring, 'ring')
  call op_decl_dat(cells, 1, 'real(8)', x, p_x, 'x')
  call op_decl_dat_temp(cells, 1, 'real(8)', sums, p_sums, 'sums')
  call op_force_part(next)
  call op_partition2('', '', cells, next, x)
  call op_renumber_ptr(next)

  call pass_along()
  call inactive_arguments()
  call new_keys()
  call op_exit()

contains

  subroutine pass_along()
    type(op_arg) :: args(3)
    real(8), pointer :: from(:), to(:)
    integer, pointer :: entries(:, :)
    real(8), target :: total
    real(8) :: everything(n)
    integer :: count

    total = 0
    args(1) = op_arg_dat(x, -1, OP_ID, 1, 'real(8)', OP_READ)
    args(2) = op_arg_dat(p_sums, 1, next, 1, 'real(8)', OP_INC)
    args(3) = op_arg_gbl(total, 1, 'real(8)', OP_INC)
    count = op_mpi_halo_exchanges(cells%setCptr, 3, args)
    call op_mpi_wait_all(3, args)
    call c_f_pointer(args(1)%data, from, [getSetSizeFromOpArg(args(1))])
    call c_f_pointer(args(2)%data, to, [getSetSizeFromOpArg(args(2))])
    call c_f_pointer(args(2)%map_data, entries, [getMapDimFromOpArg(args(2)), count])
    do i = 1, count
      to(entries(1, i) + 1) = to(entries(1, i) + 1) + from(i)
      if (i <= cells%setPtr%size) total = total + from(i)
    end do
    call op_mpi_reduce_double(args(3), args(3)%data)
    call op_mpi_set_dirtybit(3, args)
    call setKernelTime(0, 'pass_along'//c_null_char, 0.25d0, 0.0, 0.0, 7)

    call op_fetch_data_idx(p_sums, everything, 1, n)
    call check(all(everything == cshift([(real(i, 8), i=1, n)], -1)), 'each cell has the value before it')
    call check(total == n * (n + 1) / 2, 'the sum')
    call check(reductionSize(args, 3) == 8 .and. getHybridGPU() == 0 .and. round32f(33) == 64, 'sizes for a GPU')

    print '(a)', 'before the table'
    call op_timing_output()
    print '(a)', 'after the table'
  end subroutine

  subroutine inactive_arguments()
    type(op_dat) :: never_declared
    type(op_arg) :: arg
    arg = op_opt_arg_dat(.false., never_declared, 1, ring, 4, 'real(8)', OP_READ)
    call check(arg%opt == 0 .and. getSetSizeFromOpArg(arg) == 0, 'an inactive argument has no rows')
    call check(getMapDimFromOpArg(arg) == 1 .and. c_associated(arg%map_data), 'but it has its map')
  end subroutine

  subroutine new_keys()
    real(8), pointer :: rows(:)
    integer, pointer :: entries(:)
    type(op_arg) :: arg
    call c_f_pointer(transfer(op_reset_data_ptr(x, 2), c_null_ptr), rows, [cells%setPtr%size])
    call c_f_pointer(transfer(op_reset_map_ptr(next), c_null_ptr), entries, [cells%setPtr%size])
    arg = op_arg_dat(rows, 1, entries, 1, 'real(8)', OP_READ)
    call check(c_associated(arg%dat, p_x%dataCptr) .and. c_associated(arg%map, ring%mapCptr), 'live arrays as names')
    call check(op_get_data_ptr(op_reset_data_ptr(rows, 1)) == op_get_data_ptr(p_x), 'an index as a name')
  end subroutine

end program own_loops
