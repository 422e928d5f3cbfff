! A kernel for each family of constructs. Each takes six reals in (-2, 2), two integers in -7..7, and its results.
#define ARGUMENTS real(wp), intent(in) :: x(6); integer, intent(in) :: k(2); real(wp), intent(inout) :: y(outputs)
module kernels
  use kinds
  use physics, factor => scale
  use helpers, only: double => twice, operator(.cross.), limited, swap, smooth, count_down, trace, advances, turned
  implicit none

contains

  subroutine integer_rules(x, k, y)
    ARGUMENTS
    integer :: d
    integer(long) :: wide
    integer(tiny_int) :: narrow
    d = 2 * k(2) + 1
    wide = k(1) * 3000000000_long
    narrow = int(k(1), tiny_int)
    y(1:8) = [k(1) / d, mod(k(1), d), modulo(k(1), d), sign(k(1), k(2)), dim(k(1), k(2)), abs(k(1)), -k(1)**2, k(2) / 2 * 2]
    y(9:14) = [k(1)**abs(k(2)), d**k(1), d**(-3), 2**3**2, max(k(1), k(2), 0), min0(k(1), 2)]
    y(15:19) = [int(3 * x(1)), nint(3 * x(1)), floor(3 * x(1)), ceiling(3 * x(1)), nint(k(1) / 2.0)]
    y(20) = wide / 7 + mod(wide, 11_long)
    y(21) = narrow * 3_tiny_int - narrow / 2_tiny_int
    d = int(x(2) * 4)
    y(22) = d + k(1) / 2 * x(1)
  end subroutine

  subroutine real_rules(x, k, y)
    ARGUMENTS
    real(sp) :: single
    single = real(x(1), sp)
    y(1:6) = [x(1)**2, x(1)**7, x(2)**(-3), x(3)**k(1), abs(x(1))**x(2), -x(1)**2]
    y(7:12) = [mod(3 * x(1), x(2)), modulo(3 * x(1), x(2)), sign(x(1), x(2)), dim(x(1), x(2)), aint(3 * x(1)), anint(3 * x(1))]
    y(13:16) = [max(x(1), x(2), x(3)), dmin1(x(1), x(2)), merge(x(1), x(2), k(1) > 0), 2.0_wp**k(2)]
    y(17) = 0.1 * x(1) + 1.d-1 + .5e0_wp
    y(18) = single / 3
    y(19) = dprod(single, 3.1) + dble(k(1)) / 3 + float(k(2)) / 3
    y(20) = epsilon(x) * 1e15 + digits(single) + precision(x) + range(k) + log10(huge(x)) + log10(tiny(x)) + kind(single)
    y(21) = x(1) - (x(2) - x(3)) / x(4) * x(5)
  end subroutine

  subroutine mathematics(x, k, y)
    ARGUMENTS
    y(1:6) = [sqrt(abs(x(1))), exp(x(1)), log(x(1)**2 + 1), dlog10(x(1) + 3), dsin(x(1)), cos(x(1) * pi)]
    y(7:12) = [tan(x(1) / 2), asin(x(1) / 2), acos(x(1) / 2), atan(x(1)), atan2(x(1), x(2)), atan(y=x(2), x=x(1))]
    y(13:18) = [sinh(x(1)), cosh(x(1)), tanh(x(1)), asinh(x(1)), acosh(x(1) + 3), atanh(x(1) / 2)]
    y(19:23) = [erf(x(1)), erfc(x(1)), gamma(x(1) + 3), log_gamma(x(1) + 3), hypot(x(1), real(k(1), wp))]
    y(24) = merge(1, 0, isnan(x(1)))
  end subroutine

  subroutine bits(x, k, y)
    ARGUMENTS
    y(1:6) = [iand(k(1), k(2)), ior(k(1), k(2)), ieor(k(1), 5), not(k(1)), ishft(k(1), k(2)), ishft(k(1), -32)]
    y(7:12) = [shiftl(k(1), 3), shiftr(k(1), 28), shifta(k(1), 1), ibset(k(1), 4), ibclr(k(1), 0), ibits(k(1), 1, 3)]
    if (btest(k(1), abs(k(2))) .neqv. x(1) > 0) y(13) = bit_size(k)
    if (.not. k(1) > 0 .and. k(2) > 0 .or. x(1) >= 1 .eqv. k(2) /= 0) y(14) = 1
    if (1.eq.k(1).or.2.ge.k(2)) y(15) = 1
  end subroutine

  subroutine loops(x, k, y)
    ARGUMENTS
    integer :: i, j, last
    last = 6
    do i = 1, last
      last = 2
      if (x(i) < -1) cycle
      if (x(i) > 1.5) exit
      y(1) = y(1) + x(i)
    end do
    y(2) = i
    do i = k(1), k(2), sign(2, k(2) - 1)
      y(3) = y(3) + i
    end do
    outer: do i = 1, 3
      do j = 6, 1, -2
        if (x(j) > x(i) + 1) cycle outer
        if (x(j) < x(i) - 2) exit outer
        y(4) = y(4) + i * x(j)
      end do
      y(5) = y(5) + 1
    end do outer
    y(6) = abs(x(1)) + 1
    do while (y(6) < 100)
      y(6) = y(6) * 3
    end do
    j = k(1)
    do while (advances(j))
      y(7) = y(7) + j
    end do
    do
      j = j - 1
      if (j < k(2)) exit
    end do
    do concurrent (i = 1:2, j = 1:3, x(i + j) > 0)
      y(7 + i + 2 * j) = x(j)
    end do
    y(8) = j
    if (k(1) == 3) return
    y(9) = 1
  end subroutine

  subroutine choices(x, k, y)
    ARGUMENTS
    select case (k(1))
    case (:-5)
      y(1) = x(1)
    case default
      y(1) = x(2)
    case (wall, outlet, 6:)
      y(1) = x(3)
    case (-2:0)
      select case (x(1) > 0)
      case (.true.)
        y(2) = 1
      end select
    end select
    side: if (x(1) > 1) then
      if (x(2) > 0) exit side
      y(3) = 1
    else if (x(1) > 0) then side
      y(3) = 2
    elseif (k(2) > 0) then
      y(3) = 3
    else
      y(3) = 4
    endif side
    where (x > 1)
      y(4:9) = x
    elsewhere (x > 0)
      y(4:9) = sqrt(x)
    elsewhere
      y(4:9) = -1
    end where
    where (y(4:9) < 0) y(4:9) = y(9:4:-1)
    associate (tail => y(10:12), first => x(1) * 2)
      tail(2) = first
      block
        real(wp) :: first(2)
        first = x(5:6)
        tail(1::2) = first
      end block
    end associate
  end subroutine

  subroutine arrays(x, k, y)
    real(wp), intent(in) :: x(-1:0, 0:2)
    integer, intent(in) :: k(*)
    real(wp), dimension(2, 3, 4), intent(inout) :: y
    real(wp) :: line(-2:3), square(3, 3)
    integer :: i, n
    y(:, :, 1) = 2 * x - abs(x) / x(0, 1)
    line = reshape(x, [6])
    line(-1:) = line(:2)
    line = line / (abs(line(0)) + 1)
    n = 1 + modulo(k(1), 3)
    line(1:n) = line(0:n - 1) + line(n:1:-1)
    y(1, :, 2) = line(::2)
    y(2, [3, 1, 2], 2) = line(stencil(2, :))
    square = matmul(transpose(x), x) + spread(x(0, :), 2, 3)
    y(1, :, 3) = matmul(square, x(-1, :))
    y(2, :, 3) = [(sum(square(i, i:3)) * weights(i), i = 1, 3)]
    y(:, 1, 4) = lbound(x) + ubound(line, 1) + size(y, dim=3) + size(line(1:k(2)))
    do i = 1, 2
      y(i, 2:3, 4) = line(i - 2:i - 1)
    end do
  end subroutine

  subroutine reductions(x, k, y)
    ARGUMENTS
    real(wp) :: grid(2, 3), many(20)
    integer :: i
    grid = reshape(x, shape(grid))
    many = [(x(1 + mod(i, 6)) / i, i = 1, 20)]
    y(1:6) = [sum(x), product(x), maxval(x), minval(abs(x)), dot_product(x(:3), x(4:)), norm2(x)]
    y(7:9) = sum(grid, 1) + maxval(grid, dim=1)
    y(10:13) = [sum(x, x > 0), sum(many), maxval(many, mask=many < 1), sum(x(1:min(k(1), 6)))]
    y(14:19) = [count(x > 0), maxloc(x), minloc(x, 1, x > 0), maxloc(grid), maxval(k)]
    y(20:21) = merge(1, 0, [any(x > 1.5), all(grid < 1.5)])
    y(22) = norm2(x * 1e200_wp) / 1e200_wp
  end subroutine

  subroutine calls(x, k, y)
    ARGUMENTS
    real(wp), external :: legacy_function
    integer :: i
    y(1:5) = [double(x(1)), real(double(k(1)), wp), double(x(1:5:2))]
    y(6:8) = x(1:3) .cross. x(4:6)
    y(9:11) = limited(x(:3), bound=1.0_wp) + limited(x(4))
    call swap(y(1:2), y(7:6:-1))
    call smooth(4, x(2), y(12:18:2))
    i = k(1)
    call count_down(total=y(13), n=i)
    y(15) = i + trace(x(3:)) + trace(x * 2) + legacy_function(x(1))
    i = 19
    call inner(y(i))
  contains
    subroutine inner(result)
      real(wp), intent(out) :: result
      i = 20
      result = x(2) * i
    end subroutine
  end subroutine

  subroutine constants(x, k, y)
    ARGUMENTS
    real(wp) :: fixed(2) = [0.25_wp, 0.5_wp]
    type(pair) :: p, both(2)
    y(1:4) = factor * x(1:4) * weights + table(:, 1 + modulo(k(1), 2))
    y(5) = gas%gamma + sum(gas%viscosity * fixed) + damped(x(1)) + weights(modulo(k(2), 4))
    if (is_on .neqv. gas%is_ideal) y(6) = species(1 + modulo(k(1), 3))%b + sum(species%a)
    p%b = x(1)
    both(1) = turned(p)
    both(2) = origin
    both(2) = pair(both(2)%b, both(2)%a)
    y(7:10) = [both%a, both(:)%b]
  end subroutine

  SUBROUTINE Spel&
    &ling(X, K, & ! a comment after a continuation
          Y)
    ARGUMENTS
    REAL(KIND=WP) :: IF, DO(2), END
#ifdef NEVER_DEFINED
    this is no Fortran
#endif
    IF = X(1); DO(1) = K(1); END = 2
    IF (IF > 0) IF = IF * &

      ! and one between continued lines
      & DO(1) / END
    Y(1) = IF
  ENDSUBROUTINE
end module
