! A high-order kernel with an allocatable table and an automatic array, against the plain loop. test_teams.py runs it.
module teams_kernels
  implicit none
  integer :: points
  real(8), allocatable :: matrix(:, :)
contains
  subroutine volume(q, rhs)
    real(8), intent(in) :: q(points, 2)
    real(8), intent(out) :: rhs(points, 2)
    real(8) :: flux(points, 2), state(2)
    integer :: i, field
    do i = 1, points
      state = q(i, :)
      flux(i, :) = state * state(1)
    end do
    do field = 1, 2
      do i = 1, points
        rhs(i, field) = sum(matrix(i, :) * flux(:, field))
      end do
    end do
  end subroutine
end module teams_kernels

program teams
  use op2_fortran_declarations
  use op2_fortran_reference
  use checks
  use teams_kernels
  implicit none

  integer, parameter :: n = 50
  integer :: i
  real(8), allocatable :: q(:, :), rhs(:, :), expected(:, :)
  type(op_set) :: cells
  type(op_dat) :: p_q, p_rhs

  call op_init_base(0, 0)
  points = 10
  matrix = reshape([(mod(7 * i, 11) - 5, i=1, points**2)], [points, points])
  q = reshape([(mod(5 * i, 13), i=1, 2 * points * n)], [2 * points, n])
  rhs = 0 * q
  expected = rhs
  do i = 1, n
    call volume(q(:, i), expected(:, i))
  end do

  call op_decl_set(n, cells, 'cells')
  call op_decl_dat(cells, 2 * points, 'real(8)', q, p_q, 'q')
  call op_decl_dat(cells, 2 * points, 'real(8)', rhs, p_rhs, 'rhs')
  call op_par_loop_2(volume, cells, op_arg_dat(p_q, -1, OP_ID, 2 * points, 'real(8)', OP_READ), &
                     op_arg_dat(p_rhs, -1, OP_ID, 2 * points, 'real(8)', OP_WRITE))
  call op_fetch_data(p_rhs, rhs)
  call check(all(rhs == expected), 'the volume terms')
  call op_exit()
end program teams
