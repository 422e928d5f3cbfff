! Kernels that cannot be converted give the right answer all the same, between kernels that are.
module fallback_kernels
  implicit none
  integer :: calls = 0
contains
  subroutine spell(x, digits)
    real(8), intent(in) :: x
    integer, intent(inout) :: digits
    character(len=12) :: text
    write(text, '(i0)') nint(x)
    digits = digits + len_trim(text)
  end subroutine

  subroutine tally(x)
    real(8), intent(inout) :: x
    calls = calls + 1
    x = x + 1
  end subroutine

  subroutine triple(x)
    real(8), intent(inout) :: x
    x = 3 * x
  end subroutine

  ! Its call passes both as OP_READ.
  subroutine halve(x, count)
    real(8) :: x
    integer :: count
    if (x < 0) read(*, *)
    x = x / 2
    count = count + 1
  end subroutine
end module

program fallback
  use op2_fortran_declarations
  use op2_fortran_reference
  use checks
  use fallback_kernels
  implicit none
  integer, parameter :: total = 5000
  real(8), allocatable :: x(:)
  type(op_set) :: rows
  type(op_dat) :: x_dat
  integer :: first, last, i, digits

  call op_init(0)
  call my_block(total, first, last)
  allocate(x(first:last))
  x(:) = [(i, i = first, last)]
  call op_decl_set(size(x), rows, 'rows')
  call op_decl_dat(rows, 1, 'real(8)', x, x_dat, 'x')
  do i = 1, 2
    call op_par_loop_1(triple, rows, op_arg_dat(x_dat, -1, OP_ID, 1, 'real(8)', OP_RW))
    call op_par_loop_1(tally, rows, op_arg_dat(x_dat, -1, OP_ID, 1, 'real(8)', OP_RW))
    digits = 0
    call op_par_loop_2(spell, rows, op_arg_dat(x_dat, -1, OP_ID, 1, 'real(8)', OP_READ), &
                       op_arg_gbl(digits, 1, 'integer(4)', OP_INC))
  end do
  call op_fetch_data(x_dat, x)
  call check(all(nint(x) == [(9 * i + 4, i = first, last)]), 'the values')
  call check(digits == sum([(floor(log10(9d0 * i + 4)) + 1, i = 1, total)]), 'the digits')
  call check(calls == 2 * size(x), 'the count of calls')

  digits = 0
  call op_par_loop_2(halve, rows, op_arg_dat(x_dat, -1, OP_ID, 1, 'real(8)', OP_READ), &
                     op_arg_gbl(digits, 1, 'integer(4)', OP_READ))
  call op_par_loop_1(triple, rows, op_arg_dat(x_dat, -1, OP_ID, 1, 'real(8)', OP_RW))
  call op_fetch_data(x_dat, x)
  call check(digits == total .and. all(x == [(1.5d0 * (9 * i + 4), i = first, last)]), 'what a kernel does counts')
  call op_exit()
end program
