! Loops over a ring, by handles and by arrays, against plain loops over the whole ring.
module api_kernels
  implicit none
  real(8) :: gain

contains

  subroutine spread_flux(weight, left, right, into_left, into_right, total)
    real(8), intent(in) :: weight, left(2), right(2)
    real(8), intent(inout) :: into_left(2), into_right(2), total
    into_left = into_left + gain * weight * right
    into_right = into_right - weight * left
    total = total + weight
  end subroutine

  subroutine extremes(x, label, highest, holder, lowest, tally)
    real(8), intent(in) :: x(2)
    integer, intent(in) :: label
    real(8), intent(inout) :: highest
    integer, intent(inout) :: holder, lowest, tally(2)
    if (x(1) > highest) then
      highest = x(1)
      holder = label
    end if
    lowest = min(lowest, label)
    tally(mod(label, 2) + 1) = tally(mod(label, 2) + 1) + 1
  end subroutine

  subroutine add_if(mode, x, extra, shift, sums)
    integer, intent(in) :: mode
    real(8), intent(inout) :: x(2)
    real(8), intent(in) :: extra(2), shift
    real(8), intent(inout) :: sums
    if (mode == 1) x = x + extra + shift
    sums = sums + x(1)
  end subroutine

  subroutine note_indices(noted, own, far)
    integer, intent(out) :: noted(2)
    integer, intent(in) :: own, far
    noted(1) = own
    noted(2) = far
  end subroutine

end module api_kernels

program api
  use op2_fortran_declarations
  use op2_fortran_reference
  use op2_fortran_rt_support
  use api_kernels
  use checks
  implicit none

  integer, parameter :: n = 101
  integer :: first, last, i
  integer :: all_ends(2, n), all_labels(n)
  real(8) :: all_x(2, n), all_weights(n), all_sums(2, n)
  integer, allocatable :: ends(:, :), labels(:)
  real(8), allocatable :: x(:, :), weights(:), sums(:, :), fetched(:, :)
  type(op_set) :: nodes, edges
  type(op_map) :: ring
  type(op_dat) :: p_x, p_weights, p_sums, p_labels

  call op_init(0)
  call declare()
  call by_handles()
  call by_arrays()
  call reductions()
  call optional_arguments()
  call indices()
  call handles()
  call op_exit()

contains

  subroutine declare()
    do i = 1, n
      all_ends(:, i) = [mod(7 * i, n) + 1, mod(7 * i + 3, n) + 1]
      all_labels(i) = 1000 + i
      all_x(:, i) = [sin(real(i, 8)), real(i, 8)]
      all_weights(i) = 1d0 / i
    end do
    all_sums = 0
    call my_block(n, first, last)
    ends = all_ends(:, first:last)
    labels = all_labels(first:last)
    x = all_x(:, first:last)
    weights = all_weights(first:last)
    sums = all_sums(:, first:last)
    allocate(fetched(2, first:last))

    call op_decl_set(last - first + 1, nodes, 'nodes')
    call op_decl_set(last - first + 1, edges)
    call op_decl_map(edges, nodes, 2, ends, ring, 'ring')
    call op_decl_dat(nodes, 2, 'real(8)', x, p_x, 'x')
    call op_decl_dat(nodes, 2, 'REAL*8', sums, p_sums, 'sums')
    call op_decl_dat(nodes, 1, 'integer(4)', labels, p_labels, 'labels')
    call op_decl_dat(edges, 1, 'r8', weights, p_weights)
    gain = 1.5d0
    call op_decl_const(gain, 1, 'real(8)')
    call op_partition('PARMETIS', 'KWAY', edges, ring, p_x)
  end subroutine

  subroutine check_flux(total, what)
    real(8), intent(in) :: total
    character(len=*), intent(in) :: what
    do i = 1, n
      all_sums(:, all_ends(1, i)) = all_sums(:, all_ends(1, i)) + gain * all_weights(i) * all_x(:, all_ends(2, i))
      all_sums(:, all_ends(2, i)) = all_sums(:, all_ends(2, i)) - all_weights(i) * all_x(:, all_ends(1, i))
    end do
    call op_fetch_data(p_sums, fetched)
    call check(all(close_to(fetched, all_sums(:, first:last))), 'increments '//what)
    call check(close_to(total, sum(all_weights)), 'the sum '//what)
  end subroutine

  subroutine by_handles()
    real(8) :: total, part(2, 3)
    total = 0
    call op_par_loop_6(spread_flux, edges, op_arg_dat(p_weights, -1, OP_ID, 1, 'real(8)', OP_READ), &
                       op_arg_dat(p_x, 1, ring, 2, 'real(8)', OP_READ), op_arg_dat(p_x, 2, ring, 2, 'real(8)', OP_READ), &
                       op_arg_dat(p_sums, 1, ring, 2, 'real(8)', OP_INC), op_arg_dat(p_sums, 2, ring, 2, 'real(8)', OP_INC), &
                       op_arg_gbl(total, 1, 'real(8)', OP_INC))
    call check_flux(total, 'by handles')
    call op_fetch_data_idx(p_sums, part, n - 2, n)
    call check(all(close_to(part, all_sums(:, n - 2:))), 'a range counts from 1')
  end subroutine

  subroutine by_arrays()
    real(8) :: total
    total = 0
    gain = -0.25d0
    call op_par_loop_6(spread_flux, edges, op_arg_dat(weights, -1, OP_ID, 1, 'real(8)', OP_READ), &
                       op_arg_dat(x, 1, ends, 2, 'real(8)', OP_READ), op_arg_dat(x, 2, ends, 2, 'real(8)', OP_READ), &
                       op_arg_dat(sums, 1, ends, 2, 'real(8)', OP_INC), op_arg_dat(sums, 2, ends, 2, 'real(8)', OP_INC), &
                       op_arg_gbl(total, 1, 'real(8)', OP_INC))
    call check_flux(total, 'by arrays')
  end subroutine

  subroutine reductions()
    real(8) :: highest
    integer :: holder, lowest, tally(2)
    highest = -huge(highest)
    holder = 0
    lowest = huge(lowest)
    tally = 0
    call op_par_loop_6(extremes, nodes, op_arg_dat(p_x, -1, OP_ID, 2, 'real(8)', OP_READ), &
                       op_arg_dat(p_labels, -1, OP_ID, 1, 'integer(4)', OP_READ), &
                       op_arg_gbl(highest, 1, 'real(8)', OP_MAX), op_arg_info(holder, 1, 'integer(4)', 3), &
                       op_arg_gbl(lowest, 1, 'integer(4)', OP_MIN), op_arg_gbl(tally, 2, 'integer(4)', OP_INC))
    call check(highest == maxval(all_x(1, :)), 'the maximum')
    call check(holder == all_labels(maxloc(all_x(1, :), 1)), 'its info')
    call check(lowest == 1001 .and. all(tally == [50, 51]), 'integer reductions')
  end subroutine

  ! The inactive call has a dat that was never declared.
  subroutine optional_arguments()
    type(op_dat) :: extra
    real(8) :: shift, total
    integer :: mode
    shift = 2
    do mode = 0, 1
      if (mode == 1) extra = p_sums
      if (mode == 1) all_x = all_x + all_sums + shift
      total = 0
      call op_par_loop_5(add_if, nodes, op_arg_gbl(mode, 1, 'integer(4)', OP_READ), &
                         op_arg_dat(p_x, -1, OP_ID, 2, 'real(8)', OP_RW), &
                         op_opt_arg_dat(mode == 1, extra, -1, OP_ID, 2, 'real(8)', OP_READ), &
                         op_opt_arg_gbl(mode == 1, shift, 1, 'real(8)', OP_READ), op_arg_gbl(total, 1, 'real(8)', OP_INC))
      call op_fetch_data(p_x, fetched)
      call check(all(close_to(fetched, all_x(:, first:last))), 'optional arguments')
      call check(abs(total - sum(all_x(1, :))) < 1d-9, 'a sum beside optional arguments')
    end do
  end subroutine

  ! Indices are local, so they are compared with the map that the handle shows.
  subroutine indices()
    type(op_dat) :: noted
    integer, pointer :: values(:, :), entries(:, :)
    call op_decl_dat_temp(edges, 2, 'integer(4)', noted, 'noted')
    call op_par_loop_3(note_indices, edges, op_arg_dat(noted, -1, OP_ID, 2, 'integer(4)', OP_WRITE), &
                       op_arg_idx(-1, OP_ID), op_arg_idx(2, ring))
    call op_get_dat(noted)
    call c_f_pointer(noted%dataPtr%dat, values, [2, edges%setPtr%size])
    call c_f_pointer(ring%mapPtr%map, entries, [2, edges%setPtr%size])
    call check(all(values(1, :) == [(i, i=1, edges%setPtr%size)]), 'direct indices count from 1')
    call check(all(values(2, :) == entries(2, :) + 1), 'indirect indices count from 1')
    call check(op_free_dat_temp(noted) == 1, 'a temporary dat is freed')
    call check(op_free_dat_temp(noted) == -1, 'only once')
  end subroutine

  subroutine handles()
    type(op_set) :: found
    type(op_dat) :: copy
    real(8), pointer :: values(:, :)
    integer :: rank, owner, there
    call check(op_get_size(nodes) == n .and. op_get_size_local(nodes) == nodes%setPtr%size, 'sizes')
    call check(ring%mapPtr%dim == 2 .and. p_x%dataPtr%size == 16, 'fields')
    call op_register_set(7, edges)
    found = op_get_set(7)
    call check(associated(found%setPtr, edges%setPtr), 'a registered set')
    found = op_get_set(8)
    call check(.not. associated(found%setPtr), 'a number without a set')
    copy = op_mpi_get_data(p_x%dataCptr)
    call c_f_pointer(copy%dataPtr%dat, values, shape(fetched))
    call check(all(close_to(values, all_x(:, first:last))), 'op_mpi_get_data')
    call op_mpi_free_data(copy)
    call op_mpi_rank(rank)
    do i = nodes%setPtr%size + 1, op_get_size_local_full(nodes)
      call op_mpi_probe_halo_index(nodes, i, owner, there)
      call check(owner /= rank + 1 .and. owner >= 1 .and. owner <= op_mpi_size() .and. there >= 1, 'halo owners')
    end do
  end subroutine

end program api
