! All the ways in which a program could tell the order of its rows, on a mesh that is worth renumbering.
module order_kernels
  implicit none
  integer(8) :: history = 0
contains
  subroutine gather(edge, left, right, left_sum, right_sum)
    integer, intent(in) :: edge, left, right
    real(8) :: left_sum, right_sum
    left_sum = left_sum + mod(edge, 7) + mod(right, 5)
    right_sum = right_sum + mod(left, 3)
  end subroutine

  ! Many cells have the largest value.
  subroutine peak(cell, value, largest, place)
    integer, intent(in) :: cell
    real(8) :: value, largest
    integer :: place
    if (mod(cell, 5003) == 0) print '(a, i6, f6.1)', 'odd cell', cell, value
    if (value <= largest) return
    largest = value
    place = cell
  end subroutine

  subroutine remember(value)
    real(8) :: value
    history = mod(31 * history + nint(value), 1000003_8)
  end subroutine

  subroutine rotate(value, weight)
    real(8) :: value, weight
    value = aimag(cmplx(weight, value, 8) * (2, 1))
  end subroutine
end module

subroutine shuffled_mesh(has_hdf5)
  use op2_fortran_declarations
  use op2_fortran_hdf5_declarations
  use op2_fortran_reference
  use op2_fortran_rt_support
  use checks
  use order_kernels
  implicit none
  logical, intent(in) :: has_hdf5
  integer, parameter :: count = 30011
  integer, allocatable :: ends(:, :), numbers(:)
  real(8), allocatable :: values(:)
  real(8) :: largest, some(5)
  type(op_set) :: edges, cells
  type(op_map) :: edge_cells, late_map
  type(op_dat) :: sums, late_dat, from_file
  integer :: first, last, i, place

  call my_block(count, first, last)
  numbers = [(i, i = first, last)]
  ends = reshape([(scattered(mod(i * 101, count)), scattered(mod(i * 101, count) + 1), i = first, last)], [2, size(numbers)])
  values = 0d0 * numbers
  call op_decl_set(size(numbers), edges, 'edges')
  call op_decl_set(size(numbers), cells, 'cells')
  call op_decl_map(edges, cells, 2, ends, edge_cells, 'edge_cells')
  call op_decl_dat(cells, 1, 'real(8)', values, sums, 'sums')
  if (op_mpi_size() > 1) call op_partition('PARMETIS', 'KWAY', cells, edge_cells, sums)
  do i = 1, 4
    call gather_through(edge_cells)
  end do
  largest = 0
  call op_par_loop_4(peak, cells, op_arg_idx(-1, OP_ID), op_arg_dat(sums, -1, OP_ID, 1, 'real(8)', OP_READ), &
                     op_arg_gbl(largest, 1, 'real(8)', OP_MAX), op_arg_info(place, 1, 'integer(4)', 3))
  call op_par_loop_1(remember, cells, op_arg_dat(sums, -1, OP_ID, 1, 'real(8)', OP_READ))
  call op_fetch_data_idx(sums, some, 20000, 20004)
  print *, largest, place, history, some
  call show('fetched', sums)

  values = mod(numbers, 11)
  call op_decl_dat(cells, 1, 'real(8)', values, late_dat, 'late')
  call op_par_loop_2(rotate, cells, op_arg_dat(sums, -1, OP_ID, 1, 'real(8)', OP_RW), &
                     op_arg_dat(late_dat, -1, OP_ID, 1, 'real(8)', OP_READ))
  call show('late dat', sums)
  if (op_mpi_size() == 1) then
    call op_decl_map(edges, cells, 2, ends(2:1:-1, :), late_map, 'late_map')
    call gather_through(late_map)
    call show('late map', sums)
  end if
  if (has_hdf5) then
    call op_fetch_data_hdf5_file(sums, 'saved.h5')
    call op_decl_dat_hdf5(edges, 1, from_file, 'real(8)', 'saved.h5', 'sums')
    call show('from a file', from_file)
  end if

contains

  integer function scattered(position)
    integer, intent(in) :: position
    scattered = mod(position * 7919, count) + 1
  end function

  subroutine gather_through(map)
    type(op_map) :: map
    call op_par_loop_5(gather, edges, op_arg_idx(-1, OP_ID), op_arg_idx(1, map), op_arg_idx(2, map), &
                       op_arg_dat(sums, 1, map, 1, 'real(8)', OP_INC), op_arg_dat(sums, 2, map, 1, 'real(8)', OP_INC))
  end subroutine

  subroutine show(what, dat)
    character(len=*), intent(in) :: what
    type(op_dat) :: dat
    call op_fetch_data(dat, values)
    print *, what, sum(values * numbers)
  end subroutine
end subroutine
