! Procedures that kernels call.
module helpers
  use kinds
  use physics, only: pair
  implicit none

  interface twice
    module procedure twice_real, twice_integer, twice_array
  end interface
  interface operator(.cross.)
    module procedure cross
  end interface

contains

  pure function twice_real(x) result(y)
    real(wp), intent(in) :: x
    real(wp) :: y
    y = 2 * x
  end function

  pure integer function twice_integer(k)
    integer, intent(in) :: k
    twice_integer = 2 * k + 1
  end function

  pure function twice_array(x) result(y)
    real(wp), intent(in) :: x(:)
    real(wp) :: y(size(x))
    y = 2 * x(size(x):1:-1)
  end function

  pure function cross(a, b)
    real(wp), intent(in) :: a(3), b(3)
    real(wp) :: cross(3)
    cross = cshift(a, 1) * cshift(b, 2) - cshift(a, -1) * cshift(b, 1)
  end function

  elemental real(wp) function limited(x, bound)
    real(wp), intent(in) :: x
    real(wp), intent(in), optional :: bound
    limited = x
    if (.not. present(bound)) then
      limited = -x
    else if (abs(x) > bound) then
      limited = sign(bound, x)
      return
    end if
    limited = limited + 1
  end function

  elemental subroutine swap(a, b)
    real(wp), intent(inout) :: a, b
    real(wp) :: kept
    kept = a; a = b; b = kept
  end subroutine

  ! Its work array is sized by an argument.
  subroutine smooth(n, x, y)
    integer, intent(in) :: n
    real(wp), intent(in) :: x(n)
    real(wp), intent(out) :: y(0:*)
    real(wp) :: work(0:n + 1)
    work = [x(1), x, x(n)]
    y(:n - 1) = (work(:n - 1) + work(2:)) / 2
  end subroutine

  subroutine count_down(n, total)
    integer, value :: n
    real(wp), intent(inout) :: total
    do while (n > 0)
      total = total + n
      n = n - 2
    end do
  end subroutine

  real(wp) function trace(matrix)
    real(wp), intent(in) :: matrix(2, 2)
    trace = matrix(1, 1) + matrix(2, 2) - matrix(2, 1)
  end function

  logical function advances(k)
    integer, intent(inout) :: k
    k = k + 1
    advances = k < 3
  end function

  type(pair) function turned(p)
    type(pair), intent(in) :: p
    turned = pair(p%b, -p%a)
  end function
end module
