! Sections, expressions and stored arguments as globals, and optional arguments that are switched off.
module global_kernels
  implicit none
  real(8), parameter :: signs(2) = [1, -1]
  real(8) :: half = 0.5d0
contains
  subroutine add_up(weights, total)
    real(8) :: weights(4), total(4)
    total = total + weights
  end subroutine

  subroutine add_both(a, b, total)
    real(8) :: a(4), b(4), total(4)
    total = total + a + 100 * b
  end subroutine

  subroutine find_least(x, least, payload)
    real(8) :: x, least, payload(2)
    if (x < least) then
      least = x
      payload = [x, -x]
    end if
  end subroutine

  subroutine add_given(x, weight, total)
    real(8), optional :: x, weight
    real(8) :: total
    total = total + given_or(x, 1000d0) * sixtieths(weight) / 60
    if (.not. present(x)) total = total + 1
  end subroutine

  ! This makes more calls of `scaled` than are inlined.
  real(8) function sixtieths(weight)
    real(8), optional :: weight
    sixtieths = twelfths(weight) + twelfths(weight) + twelfths(weight) + twelfths(weight) + twelfths(weight)
  end function

  real(8) function twelfths(weight)
    real(8), optional :: weight
    twelfths = 3 * (scaled(weight, signs) + scaled(weight, signs) + scaled(weight, signs) + scaled(weight, signs))
  end function

  real(8) function scaled(weight, ends)
    real(8), optional :: weight
    real(8) :: ends(:)
    scaled = half * (ends(1) - ends(2)) * given_or(weight, 2d0)
  end function

  real(8) function given_or(given, usual)
    real(8), optional :: given
    real(8) :: usual
    given_or = usual
    if (present(given)) given_or = given
  end function

  function ramp(first, count)
    integer, intent(in) :: first, count
    real(8), allocatable :: ramp(:)
    integer :: i
    ramp = [(first + i, i=0, count - 1)]
  end function
end module

program globals
  use op2_fortran_declarations
  use op2_fortran_reference
  use checks
  use global_kernels
  implicit none
  type point
    real(8) :: x
    integer :: tag
  end type
  integer, parameter :: rows = 30
  real(8), parameter :: counting(4) = [1, 2, 3, 4]
  type(op_set) :: cells
  type(op_dat) :: x
  type(op_arg) :: stored, pair(2)
  type(op_arg), allocatable :: one, list(:)
  type(point) :: points(4)
  real(8) :: history(5, 4), cube(3, 3, 3), expected(3, 3, 3), total(4), least, weight
  real(8), allocatable, target :: heap(:)
  integer :: first, last, i, n

  call op_init(0)
  call my_block(rows, first, last)
  call op_decl_set(last - first + 1, cells, 'cells')
  call op_decl_dat(cells, 1, 'real(8)', ramp(first, last - first + 1), x, 'x')
  n = 4 + command_argument_count()

  history = 0
  history(1, :) = counting
  call op_par_loop_2(add_up, cells, op_arg_gbl(history(1, 4:1:-1), 4, 'real(8)', OP_READ), &
                     op_arg_gbl(history(3, :), 4, 'real(8)', OP_INC))
  call check(all(history(3, :) == rows * counting(4:1:-1)) .and. sum(history) == 10 * (rows + 1), 'rows of a matrix')

  cube = 0
  expected = 0
  expected(1:2, 2, 1:3:2) = rows * reshape(counting, [2, 2])
  call op_par_loop_2(add_up, cells, op_arg_gbl(counting, 4, 'real(8)', OP_READ), &
                     op_arg_gbl(cube(1:2, 2:2, 1:3:2), 4, 'real(8)', OP_INC))
  call check(all(cube == expected), 'a section of rank 3')

  points = point(0, 7)
  call op_par_loop_2(add_up, cells, op_arg_gbl(counting, 4, 'real(8)', OP_READ), &
                     op_arg_gbl(points%x, 4, 'real(8)', OP_INC))
  call check(all(points%x == rows * counting .and. points%tag == 7), 'a component of an array')

  least = huge(least)
  call op_par_loop_3(find_least, cells, op_arg_dat(x, -1, OP_ID, 1, 'real(8)', OP_READ), &
                     op_arg_gbl(least, 1, 'real(8)', OP_MIN), op_arg_info(history(5, 1:3:2), 2, 'real(8)', 2))
  call check(all(history(5, :) == [1, 0, -1, 0]), 'a section as an info')

  ! The second temporary is likely to get the first one's address.
  do i = 1, 2
    total = 0
    call op_par_loop_3(add_both, cells, op_arg_gbl(i * counting(:n), 4, 'real(8)', OP_READ), &
                       op_arg_gbl(ramp(i, n), 4, 'real(8)', OP_READ), op_arg_gbl(total, 4, 'real(8)', OP_INC))
    call check(all(total == rows * (i * counting + 100 * ramp(i, 4))), 'an expression and the result of a function')
  end do

  allocate(heap(8), source=0d0)
  do i = 1, 2
    stored = op_arg_gbl(heap(::i), 4, 'real(8)', OP_READ)
    heap(:4 * i:i) = i * counting
    total = 0
    call op_par_loop_2(add_up, cells, stored, op_arg_gbl(total, 4, 'real(8)', OP_INC))
    call check(all(total == rows * i * counting), 'a stored argument follows its variable')
  end do
  pair = [op_arg_gbl(heap, 4, 'real(8)', OP_READ), op_arg_gbl(points%x, 4, 'real(8)', OP_INC)]
  list = [op_arg_gbl(heap(5:), 4, 'real(8)', OP_READ)]
  one = op_arg_gbl(total, 4, 'real(8)', OP_INC)
  heap = [3 * counting, 5 * counting]
  points%x = 0
  total = 0
  call op_par_loop_2(add_up, cells, pair(1), pair(2))
  call op_par_loop_2(add_up, cells, list(1), one)
  call check(all(points%x == rows * 3 * counting .and. total == rows * 5 * counting), 'arguments in arrays, and allocated')
  call after_a_change(op_arg_gbl(heap, 4, 'real(8)', OP_READ))

  total = 0
  call op_par_loop_2(add_up, cells, op_arg_gbl((heap([(i, i=n, 1, -1)])), 4, 'real(8)', OP_READ), one)
  call check(all(total == rows * heap(4:1:-1)), 'a vector subscript')
  call of_assumed_size(total)

  weight = 3
  do i = 0, 3
    total = 0
    call op_par_loop_3(add_given, cells, op_opt_arg_dat(btest(i, 0), x, -1, OP_ID, 1, 'real(8)', OP_READ), &
                       op_opt_arg_gbl(btest(i, 1), weight, 1, 'real(8)', OP_READ), &
                       op_arg_gbl(total(1), 1, 'real(8)', OP_INC))
    weight = merge(3, 2, btest(i, 1))
    call check(total(1) == merge(weight * rows * (rows + 1) / 2, rows * (1000 * weight + 1), btest(i, 0)), 'present')
    weight = 3
  end do
  call op_exit()

contains

  subroutine after_a_change(weights)
    type(op_arg) :: weights
    heap(:4) = 7 * counting
    total = 0
    call op_par_loop_2(add_up, cells, weights, one)
    call check(all(total == rows * 7 * counting), 'an argument that is passed on follows its variable')
  end subroutine

  subroutine of_assumed_size(sums)
    real(8) :: sums(*)
    sums(:4) = 0
    call op_par_loop_2(add_up, cells, op_arg_gbl(counting, 4, 'real(8)', OP_READ), &
                       op_arg_gbl(sums, 4, 'real(8)', OP_INC))
    call check(all(sums(:4) == rows * counting), 'an array of assumed size')
  end subroutine
end program
