module tables
  implicit none
  type order_t
    integer :: points = 0
    real(8) :: nodes(2)
    real(8), allocatable :: matrix(:, :)
    real(8), pointer :: weights(:) => null()
  end type
  type gas_t
    real(8) :: gamma = 1.4d0
    character(len=8) :: law = 'ideal'
    real(8), allocatable :: extra(:), offset
  contains
    procedure :: pressure
  end type
  integer :: points = 3, fields = 2, order = 2
  real(8), allocatable :: matrix(:, :), cube(:, :, :), never(:)
  real(8), allocatable, private :: hidden(:)
  real(8), pointer :: strided(:), whole(:, :)
  logical, allocatable :: skips(:)
  real(8) :: large(70000)
  type(order_t), allocatable :: orders(:)
  type(gas_t) :: gas
  character(len=12) :: scheme = 'roe'
contains
  subroutine hide(values)
    real(8), intent(in) :: values(:)
    hidden = values
  end subroutine

  real(8) function pressure(this, density)
    class(gas_t), intent(in) :: this
    real(8), intent(in) :: density
    pressure = density**this%gamma + sum(hidden)
  end function
end module

module kernels
  use tables
  implicit none
contains
  subroutine read_tables(x, y)
    real(8) :: x(4), y(6)
    integer :: k
    k = nint(x(1))
    y(1) = cube(k - 2, 0, ubound(cube, 3)) + lbound(cube, 1) + size(cube) + large(60000 + k)
    y(2) = dot_product(matrix(:points, k), x(:points)) + strided(k) + sum(whole(k, :))
    y(3) = gas%pressure(x(2)) + sum(gas%extra)
    if (allocated(never)) y(3) = never(k)
    if (allocated(gas%offset) .and. associated(whole)) y(3) = y(3) + gas%offset
    if (.not. skips(k)) y(4) = 2 * x(3)
    if (trim(scheme) == 'roe' .and. gas%law /= "it's") y(5) = x(4)
    select case (scheme)
    case ('hll', 'hllc')
      y(6) = 1
    case default
      y(6) = 2
    end select
  end subroutine

  subroutine read_orders(x, y)
    real(8) :: x(4), y(6)
    real(8), pointer :: weights(:)
    integer :: own
    own = nint(x(1))
    associate (n => orders(own)%points)
      y(:n) = matmul(orders(own)%matrix, x(:n))
    end associate
    weights => orders(order)%weights
    y(5) = sum(weights * x(:size(weights))) + orders(own)%nodes(2) + sum(orders%points)
    y(6) = merge(1, 0, allocated(orders(own + 1)%matrix)) + trace(orders(own)) + corner(cube)
  end subroutine

  real(8) function trace(of)
    type(order_t), intent(in) :: of
    integer :: i
    trace = sum([(of%matrix(i, i), i = 1, of%points), 1d0, of%weights(2:) * [(i, i = 2, size(of%weights))]])
  end function

  real(8) function corner(array)
    real(8), allocatable, intent(in) :: array(:, :, :)
    corner = array(-1, 0, 5)
  end function

  function smoothed(n, values)
    integer, intent(in) :: n
    real(8), intent(in) :: values(n)
    real(8) :: smoothed(n), padded(0:n + 1)
    padded = 0
    padded(1:n) = values
    smoothed = (padded(:n - 1) + padded(2:)) / 2
  end function

  subroutine apply(operator, state)
    real(8), intent(in) :: operator(:, :)
    real(8), intent(inout) :: state(points, fields)
    state = matmul(operator, state) / 4
  end subroutine

  subroutine run_time_sizes(x, y)
    real(8) :: x(points), y(points, fields)
    real(8) :: state(points, fields), flat(points * fields)
    integer :: field
    forall (field = 1:fields) state(:, field) = x * field + y(:, field) / 8
    call apply(transpose(matrix(:points, :points)), state)
    flat = reshape(state, [points * fields])
    y = reshape(smoothed(size(flat), flat), shape(y)) + maxval(abs(state)) / 8
  end subroutine

  ! Some elements need more scratch than a GPU's thread has for this.
  subroutine own_sizes(x, y)
    real(8) :: x(4), y(6)
    real(8), allocatable :: ramp(:), twice(:)
    integer :: i, status
    y(1) = y(1) + 1
    allocate(ramp(-1:nint(90 * x(1))), stat=status)
    do i = lbound(ramp, 1), ubound(ramp, 1)
      ramp(i) = i * x(2)
    end do
    twice = 2 * ramp(::2)
    twice = twice(2:)
    deallocate(ramp)
    y(2:4) = [sum(twice) / size(twice), 1d0 * status, merge(1d0, 0d0, allocated(ramp))]
    go to (1, 2), nint(x(3))
    y(5) = 3
1   y(6) = y(5) + 1
2   continue
  end subroutine

  subroutine linear_algebra(x, y)
    real(8) :: x(4), y(6), square(2, 2)
    real(8), external :: ddot, dnrm2, dasum
    call dgemv('T', points, 2, 0.5d0, matrix, size(matrix, 1), x, 1, 0.25d0, y, 2)
    call dgemm('N', 'T', 2, 2, 2, 1d0, x, 2, matrix(2, 1), size(matrix, 1), 0d0, square, 2)
    call dger(2, 2, x(1), x, 1, x(2), 2, square, 2)
    call daxpy(2, -0.5d0, square, -2, y(4), 1)
    call dscal(2, 0.5d0, y(4), 1)
    call dcopy(1, square(2, 2), 1, y(2), 1)
    y(6) = ddot(points, x, 1, matrix(1, 2), 1) + dnrm2(2, x, 2) - dasum(4, square, 1)
  end subroutine

  subroutine sized_by_argument(n, x, y)
    integer :: n
    real(8) :: x(n), y(*), work(n, n)
    work = spread(x, 1, n)
    y(:n) = sum(work, 1)
  end subroutine

  subroutine add_number(number, x, y)
    integer, intent(in) :: number
    real(8) :: x(4), y(6)
    y(1) = number + x(1)
  end subroutine

  ! It is not converted, but has no state.
  subroutine turn(x, y)
    real(8) :: x(4), y(6)
    complex(8) :: z
    z = cmplx(x(1), x(2), 8) * exp(cmplx(0d0, matrix(1, 1), 8))
    y(1:2) = [real(z), aimag(z)]
  end subroutine
end module

subroutine apart(x, y)
  use tables
  implicit none
  real(8) :: x(4), y(6)
  y = x(1) * size(matrix)
end subroutine
