! Runs each kernel in a loop, where it is converted, and directly, as the Fortran compiler made it.
! test_fortran_translator.py forbids falling back.
#define COMPARE(kernel) call op_par_loop_3(kernel, rows, reals, integers, results); call compare(kernel, 'kernel')
program main
  use op2_fortran_declarations
  use op2_fortran_reference
  use checks
  use kinds
  use physics, only: set_physics
  use kernels
  implicit none

  integer, parameter :: total = 301
  external :: legacy
  real(wp), allocatable :: x(:, :), y(:, :)
  integer, allocatable :: k(:, :)
  type(op_set) :: rows
  type(op_dat) :: x_dat, k_dat, y_dat
  type(op_arg) :: reals, integers, results
  integer :: first, last, row, i, round
  real(wp) :: offsets(2)
  logical :: is_late

  call op_init(0)
  call my_block(total, first, last)
  allocate(x(6, first:last), k(2, first:last), y(outputs, first:last))
  do row = first, last
    x(:, row) = [(1.99_wp * sin(row * (i + 0.37_wp)**2), i = 1, 6)]
    k(:, row) = [mod(row, 15), mod(row / 15, 15)] - 7
  end do
  y = 0
  call op_decl_set(last - first + 1, rows, 'rows')
  call op_decl_dat(rows, 6, 'real(8)', x, x_dat, 'x')
  call op_decl_dat(rows, 2, 'integer(4)', k, k_dat, 'k')
  call op_decl_dat(rows, outputs, 'real(8)', y, y_dat, 'y')

  ! The second round finds the program's variables changed.
  do round = 1, 2
    call set_physics(round)
    call set_legacy(round)
    offsets = [1.5_wp, -2.5_wp] * round
    is_late = round > 1
    reals = op_arg_dat(x_dat, -1, OP_ID, 6, 'real(8)', OP_READ)
    integers = op_arg_dat(k_dat, -1, OP_ID, 2, 'integer(4)', OP_READ)
    results = op_arg_dat(y_dat, -1, OP_ID, outputs, 'real(8)', OP_RW)
    COMPARE(integer_rules)
    COMPARE(real_rules)
    COMPARE(mathematics)
    COMPARE(bits)
    COMPARE(loops)
    COMPARE(choices)
    COMPARE(arrays)
    COMPARE(reductions)
    COMPARE(calls)
    COMPARE(constants)
    COMPARE(spelling)
    COMPARE(legacy)
    COMPARE(contained)
  end do
  call op_exit()

contains

  subroutine contained(x, k, y)
    real(wp), intent(in) :: x(6)
    integer, intent(in) :: k(2)
    real(wp), intent(inout) :: y(outputs)
    y(1:2) = x(1:2) + offsets * k + round
    if (is_late) y(3) = total
  end subroutine

  subroutine clear(y)
    real(wp), intent(out) :: y(outputs)
    y = 0
  end subroutine

  subroutine compare(kernel, name)
    external :: kernel
    character(len=*), intent(in) :: name
    real(wp) :: expected(outputs)
    character(len=200) :: message
    call op_fetch_data(y_dat, y)
    do row = first, last
      expected = 0
      call kernel(x(:, row), k(:, row), expected)
      i = findloc(close_to(y(:, row), expected), .false., 1)
      if (i > 0) write(message, *) name, ': row', row, 'result', i, 'is', y(i, row), 'not', expected(i)
      call check(i == 0, message)
    end do
    if (round > 0) call op_par_loop_1(clear, rows, op_arg_dat(y_dat, -1, OP_ID, outputs, 'real(8)', OP_WRITE))
  end subroutine
end program
