! Runs a kernel that it is given, and compares the result with plain calls. It is compiled before any of the kernels.
module runner
  use op2_fortran_declarations
  use op2_fortran_reference
  use checks
  implicit none
  integer, parameter :: total = 700
  real(8), allocatable :: x(:, :), y(:, :)
  type(op_set) :: rows
  type(op_dat) :: x_dat, y_dat
contains
  subroutine declare()
    integer :: first, last, i, j
    call my_block(total, first, last)
    x = reshape([((2 + sin(1d0 * i * j), j = 1, 4), i = first, last)], [4, last - first + 1])
    y = reshape([((cos(1d0 * i + j), j = 1, 6), i = first, last)], [6, last - first + 1])
    call op_decl_set(size(x, 2), rows, 'rows')
    call op_decl_dat(rows, 4, 'real(8)', x, x_dat, 'x')
    call op_decl_dat(rows, 6, 'real(8)', y, y_dat, 'y')
  end subroutine

  subroutine agree(what, kernel)
    character(len=*), intent(in) :: what
    external :: kernel
    real(8) :: expected(6, size(y, 2))
    expected = y
    call op_par_loop_2(kernel, rows, op_arg_dat(x_dat, -1, OP_ID, 4, 'real(8)', OP_READ), &
                       op_arg_dat(y_dat, -1, OP_ID, 6, 'real(8)', OP_RW))
    call compare(what, kernel, expected)
  end subroutine

  subroutine compare(what, kernel, expected)
    character(len=*), intent(in) :: what
    external :: kernel
    real(8) :: expected(:, :)
    integer :: i
    do i = 1, size(y, 2)
      call kernel(x(:, i), expected(:, i))
    end do
    call expect(what, expected)
  end subroutine

  subroutine expect(what, expected)
    character(len=*), intent(in) :: what
    real(8), intent(in) :: expected(:, :)
    call op_fetch_data(y_dat, y)
    call check(all(close_to(y, expected)), what)
  end subroutine

  ! Nothing is known of this call.
  subroutine run_three(kernel, a, b, c)
    external :: kernel
    type(op_arg) :: a, b, c
    call op_par_loop_3(kernel, rows, a, b, c)
  end subroutine
end module
