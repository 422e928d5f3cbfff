! Each case changes what a kernel reads.
#include "loops.h"
module constants
  use base
  implicit none
  real(8), pointer :: view(:)
  type :: level
    real(8), allocatable :: weights(:)
  end type
  type(level) :: levels(2)
contains
  subroutine all_constants()
    call copied()
    call in_pieces()
    call in_place()
    call behind_pointer()
    call reallocated()
    call of_host(2)
    call of_host(3)
    call other_dim()
    call long_input(3)
    call error_path()
    call unconverted()
    call made_apart()
    call show('constants', 0d0)
  end subroutine

  ! The library runs the first loop before it renews the kernel's copy.
  subroutine copied()
    STEP ! waits
    gain = 5
    call op_decl_const(gain, 1, 'real(8)')
    STEP ! waits
    gain = 1
    STEP
    call show('copied', 0d0)
  end subroutine

  subroutine by_level(u)
    real(8) :: u
    u = mod(u * levels(1)%weights(1) + levels(2)%weights(2), 101d0)
  end subroutine

  subroutine in_pieces()
    integer :: i, j
    do i = 2, 4
      levels(1)%weights = [(i + j, j = 1, 2 + 100 * (i / 4))]
      levels(2)%weights = [i, i]
      call op_par_loop_1(by_level, cells, U(OP_RW)) ! waits
    end do
    STEP
    call show('pieces', 0d0)
  end subroutine

  subroutine in_place()
    WEIGH ! waits
    STEP ! ends: it changes `table`
    table(1) = table(1) + 1
    STEP
    call show('in place', 0d0)
  end subroutine

  subroutine by_view(u)
    real(8) :: u
    u = mod(u + view(1), 101d0)
  end subroutine

  subroutine behind_pointer()
    view => table
    WEIGH ! ends: behind a pointer
    view(1) = view(1) + 1
    call op_par_loop_1(by_view, cells, U(OP_RW)) ! ends: it changes `table`
    table(1) = table(1) + 1
    STEP
    call show('behind pointer', 0d0)
  end subroutine

  subroutine reallocated()
    WEIGH ! ends: it changes `table`
    deallocate (table)
    table = [4, 5, 6, 7]
    WEIGH
    call show('reallocated', 0d0)
  end subroutine

  subroutine of_host(n)
    integer :: n
    real(8) :: weights(n)
    weights = n
    call op_par_loop_1(by_host, cells, U(OP_RW)) ! waits
    STEP ! ends: it changes `weights`
  contains
    subroutine by_host(u)
      real(8) :: u
      u = mod(u + weights(n), 101d0)
    end subroutine
  end subroutine

  subroutine add_last(u, row, n)
    integer :: n
    real(8) :: u, row(n), work(n)
    work = row
    u = mod(u + work(n), 101d0)
  end subroutine

  subroutine add_rows(dat, dim)
    type(op_dat) :: dat
    integer :: dim
    call op_par_loop_3(add_last, cells, U(OP_RW), op_arg_dat(dat, -1, OP_ID, dim, 'real(8)', OP_READ), & ! waits
                       op_arg_gbl(dim, 1, 'integer(4)', OP_READ))
  end subroutine

  subroutine other_dim()
    call add_rows(pairs, 2)
    call add_rows(triples, 3)
    STEP
    call show('dim', 0d0)
  end subroutine

  subroutine pick(u, list, n)
    integer :: n
    real(8) :: u, list(*)
    u = mod(u + list(n), 101d0)
  end subroutine

  subroutine pick_from(list, n)
    integer :: n
    real(8) :: list(n)
    call op_par_loop_3(pick, cells, U(OP_RW), op_arg_gbl(list, n, 'real(8)', OP_READ), & ! waits
                       op_arg_gbl(n, 1, 'integer(4)', OP_READ))
    STEP ! waits
  end subroutine

  ! The library cannot copy an input of unknown extent, and so waits only where that stays as it is.
  subroutine long_input(n)
    integer :: n
    real(8) :: list(n), grid(2, n)
    list = 4
    grid = 5
    call op_par_loop_3(pick, cells, U(OP_RW), op_arg_gbl(list, n, 'real(8)', OP_READ), & ! waits
                       op_arg_gbl(n, 1, 'integer(4)', OP_READ))
    list = 6
    call pick_from(grid(1, :), n)
    call pick_from(list + 1, n)
    STEP
    call show('long input', 0d0)
  end subroutine

  subroutine warn(u)
    real(8) :: u
    if (u == 7) print *, 'got a seven after', shared
  end subroutine

  subroutine error_path()
    shared = 0
    SUM(shared) ! ends: `warn` has an error path
    call op_par_loop_1(warn, cells, U(OP_READ)) ! ends: `warn` has an error path
    shared = 0
    STEP
    call show('error path', 0d0)
  end subroutine

  subroutine turn(u)
    real(8) :: u
    u = mod(real(cmplx(u, 1, 8) * cmplx(1, -shared, 8)), 101d0)
  end subroutine

  subroutine unconverted()
    shared = 0
    SUM(shared) ! ends: `turn` runs as Fortran
    call op_par_loop_1(turn, cells, U(OP_RW)) ! ends: `turn` runs as Fortran
    shared = 0
    STEP
    call show('unconverted', 0d0)
  end subroutine

  subroutine made_apart()
    real(8) :: x(2)
    type(op_arg) :: by
    by = op_arg_gbl(x, 2, 'real(8)', OP_READ)
    x = 0
    SUMS(x) ! ends: made outside
    call op_par_loop_2(shift, cells, U(OP_RW), by) ! ends: made outside
    x = 0
    STEP
    call show('made apart', 0d0)
  end subroutine
end module
