! What upstream's Fortran layer gets wrong. Maps count from 0 here, and from 1 in api.F90.
module upstream_bugs_kernels
  implicit none

contains

  subroutine note_index(noted, far)
    integer, intent(out) :: noted
    integer, intent(in) :: far
    noted = far
  end subroutine

  subroutine judge(label, wanted, seen, every)
    integer, intent(in) :: label
    logical, intent(in) :: wanted(3)
    logical, intent(inout) :: seen(3), every(2)
    seen(2) = seen(2) .or. (wanted(2) .and. mod(label, 2) == 0)
    seen(3) = seen(3) .or. (wanted(3) .and. label == 40)
    every(1) = every(1) .and. label > 0
    every(2) = every(2) .and. label /= 40
  end subroutine

end module upstream_bugs_kernels

program upstream_bugs
  use op2_fortran_declarations
  use op2_fortran_reference
  use op2_fortran_rt_support
  use upstream_bugs_kernels
  use checks
  implicit none

  integer, parameter :: n = 40
  integer :: first, last, i
  integer, allocatable :: apart(:), together(:), labels(:)
  real(8), allocatable :: pairs(:, :)
  type(op_set) :: cells, no_set
  type(op_map) :: to_each, to_first, no_map
  type(op_dat) :: p_labels, p_pairs, noted, no_dat

  call op_init_base(0, 0)
  call my_block(n, first, last)
  allocate(labels, source=[(i, i=first, last)])
  apart = labels - 1
  together = 0 * labels
  allocate(pairs(2, first:last), source=1d0)
  call op_decl_set(last - first + 1, cells, 'cells')
  call op_decl_map(cells, cells, 1, apart, to_each, 'to_each')
  call op_decl_map(cells, cells, 1, together, to_first, 'to_first')
  call op_decl_dat(cells, 1, 'integer(4)', labels, p_labels, 'labels')
  call op_decl_dat(cells, 2, 'real(8):soa', pairs, p_pairs, 'pairs')
  call op_decl_dat_temp(cells, 1, 'integer(4)', noted, 'noted')
  call op_partition('', '', no_set, no_map, no_dat)

  call soa_is_kept()
  call indices_ignore_the_base()
  call later_fields_are_in_place()
  call logicals_have_four_bytes()
  call file_names_end()
  call plans_tell_maps_apart()
  call op_exit()

contains

  subroutine soa_is_kept()
    character, pointer :: letters(:)
    call c_f_pointer(p_pairs%dataPtr%type, letters, [11])
    call check(transfer(letters, repeat(' ', 11)) == 'double:soa'//c_null_char, 'the type string keeps :soa')
  end subroutine

  ! By the map's array, which upstream cannot find under MPI.
  subroutine indices_ignore_the_base()
    integer :: fetched(first:last)
    call op_par_loop_2(note_index, cells, op_arg_dat(noted, -1, OP_ID, 1, 'integer(4)', OP_WRITE), op_arg_idx(1, apart))
    call op_fetch_data(noted, fetched)
    call check(minval(fetched) == 1 .and. maxval(fetched) == size(fetched), 'an indirect index counts from 1')
  end subroutine

  subroutine later_fields_are_in_place()
    call check(noted%dataPtr%dirtybit == 1 .and. noted%dataPtr%user_managed == 0, 'a written dat is dirty')
  end subroutine

  subroutine logicals_have_four_bytes()
    logical :: wanted(3), seen(3), every(2)
    type(op_arg) :: arg
    wanted = [.false., .true., .true.]
    seen = .false.
    every = .true.
    arg = op_arg_gbl(wanted, 3, 'logical', OP_READ)
    call check(arg%size == 12, 'the size of three logicals')
    call op_par_loop_4(judge, cells, op_arg_dat(p_labels, -1, OP_ID, 1, 'integer(4)', OP_READ), &
                       op_arg_gbl(wanted, 3, 'logical', OP_READ), op_arg_gbl(seen, 3, 'logical', OP_MAX), &
                       op_arg_gbl(every, 2, 'logical', OP_MIN))
    call check(all(seen .eqv. wanted) .and. all(every .eqv. [.true., .false.]), 'reductions of logicals')
  end subroutine

  subroutine file_names_end()
    character(len=32) :: names
    logical :: written(2)
    names = 'a.txtb.bin'
    call op_print_dat_to_txtfile(p_labels, names(:5))
    call op_print_dat_to_binfile(p_labels, names(6:))
    inquire(file='a.txt', exist=written(1))
    inquire(file='b.bin', exist=written(2))
    call check(all(written), 'dumps have the names that were given')
  end subroutine

  ! One loop, with a map whose blocks never meet and with one whose blocks all do.
  subroutine plans_tell_maps_apart()
    integer :: few, many
    few = colours(to_each)
    many = colours(to_first)
    if (op_is_root() == 1) call check(few <= 3 .and. many >= n / 2, 'each map has its own plan')
  end subroutine

  integer function colours(map)
    type(op_map), intent(in) :: map
    type(op_arg) :: args(1)
    type(op_plan), pointer :: plan
    integer :: inds(1)
    inds = 0
    args(1) = op_arg_dat(p_pairs, 1, map, 2, 'real(8)', OP_INC)
    plan => FortranPlanCaller('scatter'//c_null_char, cells%setCptr, 2, 1, args, 1, inds, 2)
    colours = plan%ncolors
  end function

end program upstream_bugs
