! Without an argument, checks the loops of the kernels that ordinary solvers have. With one, prints what must
! not depend on the translation.
program paths
  use runner
  use kernels
  implicit none
  real(8), target :: store(3, 8)
  real(8), allocatable :: own(:)
  character(len=12) :: how

  call op_init(0)
  call get_command_argument(1, how)
  if (how(:5) == 'order') then
    call shuffled_mesh(how == 'order-hdf5')
  else if (how /= '') then
    call error_paths(trim(how))
  else
    call declare()
    call with_tables()
    call with_run_time_facts()
  end if
  call op_exit()

contains

  function numbers(count)
    integer, intent(in) :: count
    real(8) :: numbers(count)
    integer :: i
    numbers = [(sin(1d0 * i + count), i = 1, count)]
  end function

  subroutine with_tables()
    external :: apart
    integer :: p
    store = reshape(numbers(24), shape(store))
    matrix = reshape(numbers(9), [3, 3])
    allocate(cube(-1:1, 0:1, 5:6), orders(4))
    cube(:, :, :) = reshape(numbers(12), shape(cube))
    large = numbers(size(large))
    strided => store(2, 8:1:-2)
    whole => store
    skips = [.true., .false., .true.]
    gas%extra = numbers(2)
    call hide(numbers(3))
    do p = 1, 3
      orders(p)%points = p + 1
      orders(p)%nodes = numbers(2) * p
      orders(p)%matrix = reshape(numbers((p + 1)**2), [p + 1, p + 1])
      orders(p)%weights => store(:p, p)
    end do
    call agree('tables', read_tables)
    call agree('orders', read_orders)
    call agree('sizes', run_time_sizes)
    call agree('blas', linear_algebra)

    matrix = reshape(numbers(20), [5, 4])
    store = -store
    never = numbers(3)
    gas%offset = 2
    gas%extra = numbers(0)
    scheme = 'hllc'
    order = 3
    points = 2
    fields = 3
    call agree('other tables', read_tables)
    call agree('other orders', read_orders)
    call agree('other sizes', run_time_sizes)
    call agree('other blas', linear_algebra)
    call agree('own sizes', own_sizes)
    call agree('complex numbers', turn)
    call agree('an external kernel', apart)
  end subroutine

  subroutine of_the_host(x, y)
    real(8) :: x(4), y(6)
    y(1) = own(nint(x(1))) + size(own)
  end subroutine

  subroutine with_run_time_facts()
    procedure(), pointer :: chosen
    real(8) :: expected(6, size(y, 2))
    type(op_arg) :: x_arg, y_arg
    integer :: n, i

    do n = 3, 4
      own = numbers(n)
      call op_par_loop_2(of_the_host, rows, op_arg_dat(x_dat, -1, OP_ID, 4, 'real(8)', OP_READ), &
                         op_arg_dat(y_dat, -1, OP_ID, 6, 'real(8)', OP_RW))
      expected = y
      expected(1, :) = own(nint(x(1, :))) + n
      call expect("the host's table", expected)

      x_arg = op_arg_dat(x_dat, -1, OP_ID, size(x, 1), 'real(8)', OP_READ)
      y_arg = op_arg_dat(y_dat, -1, OP_ID, 6, 'real(8)', OP_RW)
      if (n == 4) y_arg = op_opt_arg_dat(n > 0, y_dat, -1, OP_ID, 6, 'real(8)', OP_WRITE)
      call op_par_loop_3(sized_by_argument, rows, op_arg_gbl(n, 1, 'integer(4)', OP_READ), x_arg, y_arg)
      expected(:n, :) = n * x(:n, :)
      call expect('a size among the arguments', expected)

      chosen => read_orders
      if (n == 4) chosen => run_time_sizes
      call op_par_loop_2(chosen, rows, x_arg, op_arg_dat(y_dat, -1, OP_ID, 6, 'real(8)', OP_RW))
      call compare('a pointer', chosen, expected)
    end do

    n = 7
    call run_three(add_number, op_arg_gbl(n, 1, 'integer(4)', OP_READ), x_arg, y_arg)
    expected(1, :) = n + x(1, :)
    call expect('an unknown global', expected)
    call run_three(add_number, op_arg_idx(-1, OP_ID), x_arg, y_arg)
    expected(1, :) = [(i, i = 1, size(x, 2))] + x(1, :)
    call expect('an unknown index', expected)
  end subroutine
end program
