! Every call of the module lop2_operators, against plain loops.
module operator_parts
  use lop2_operators
  implicit none
  real(8), parameter :: turn(2, 2) = reshape([0, 1, -2, 0], [2, 2])

contains

  ! The data points are (j, i) for j in 1 to 4 and i in 1 to 5, and one ghost lies all round.
  pure integer function element(j, i)
    integer, intent(in) :: j, i
    element = 7 * j + i + 1
  end function

  subroutine write_start(point, time, y)
    type(lop2_point), intent(in) :: point
    real(8), intent(in) :: time
    real(8), intent(inout) :: y(*)
    y(1:2) = [point%element + time, 1d0 * point%at(1) - point%at(2)**2]
  end subroutine

  subroutine write_row(point, row)
    type(lop2_point), intent(in) :: point
    type(lop2_row), intent(in) :: row
    call lop2_row_add(row, [4, point%at(2)], 2d0)
    call lop2_row_mix(row, turn)
    call lop2_row_add_element(row, point%element + 7, 3d0)
  end subroutine

  subroutine weigh(before, after, point, total)
    real(8), intent(in) :: before(2), after(2)
    integer, intent(in) :: point(2)
    real(8), intent(inout) :: total
    total = total + point(1) * before(1) + point(2) * after(2)
  end subroutine

end module

program operators
  use op2_fortran_declarations
  use op2_fortran_reference
  use lop2_operators
  use checks
  use operator_parts
  implicit none

  type(lop2_region) :: data, full
  type(lop2_block) :: grid, coarse
  type(lop2_operator) :: start, op, product
  type(op_set) :: points
  type(op_dat) :: p_x, p_y
  real(8) :: x(2, 0:6, 0:5), y(2, 0:6, 0:5)
  integer :: i, j, input, piece

  call op_init(0)
  data = box(1, 4, 1, 5)
  full = box(0, 5, 0, 6)
  call check(lop2_region_size(full - data) == 22 .and. lop2_region_size(data .or. box(0, 1, 1, 1)) == 21, 'sizes')
  call check(lop2_region_contains(data .and. box(4, 9, 5, 9), [4, 5]), 'a corner')
  call check(.not. lop2_region_contains(data, [5, 4]), 'the order of axes')
  call lop2_decl_block(data, full, grid, 'grid')
  call check(lop2_block_element(grid, [2, 3]) == element(2, 3), 'numbers count from 1')
  points = lop2_block_points(grid)
  call op_decl_dat_temp(points, 2, 'real(8)', p_x, 'x')
  call op_decl_dat_temp(points, 2, 'real(8)', p_y, 'y')
  call lop2_decl_operator(points, 2, start, 'start')
  call lop2_add_values(start, full, write_start)
  call lop2_apply(start, p_x)
  x = reshape([((element(j, i), j - i**2, i=0, 6), j=0, 5)], shape(x))

  call begin()
  call lop2_add_periodic(op, box(1, 4, 0, 0))
  call lop2_add_symmetric(op, box(1, 4, 6, 6), piece=piece)
  call lop2_piece_mix(op, piece, turn)
  call lop2_add_zero(op, box(0, 0, 0, 6))
  call lop2_add_copy(op, box(5, 5, 1, 5), piece=piece)
  call lop2_piece_fold(op, piece, 1, LOP2_REFLECT)
  call lop2_piece_scale(op, piece, -1d0)
  call lop2_add_mapped(op, box(1, 1, 1, 4), reshape([0, -1, 5, 1, 0, 1], [3, 2]))
  call lop2_add_weights(op, box(2, 2, 1, 5), reshape([0, 1, -1, 0, 2, -1], [2, 3]), [1d0, 2d0, 3d0])
  call lop2_add_average(op, box(3, 3, 1, 5), reshape([1, 0, 1, 0, -1, 6], [3, 2]))
  y(:, 0, 1:4) = x(:, 5, 1:4)
  y(:, 6, 1:4) = matmul(turn, x(:, 5, 1:4))
  y(:, :, 0) = 0
  y(:, 1:5, 5) = -x(:, 1:5, 3)
  y(:, 1:4, 1) = x(:, 2, 4:1:-1)
  y(:, 1:5, 2) = x(:, 2:6, 2) + 2 * x(:, 1:5, 1) + 3 * x(:, 0:4, 4)
  y(:, 1:5, 3) = (x(:, 1:5, 3) + x(:, 5:1:-1, 4)) / 2
  y(:, 1:5, 4) = y(:, 5:1:-1, 3)
  call lop2_apply(op, p_y)
  call expect('structured pieces')
  call read_through_a_stencil()

  call begin()
  call lop2_operator_input(op, points, 2, input)
  call lop2_add_rows(op, box(0, 0, 1, 5), write_row, input)
  call lop2_add_csr(op, box(1, 1, 1, 2), [1, 3, 4], [1, 42, element(2, 3)], [2d0, 3d0, 4d0], input)
  call lop2_add_ell(op, box(2, 2, 1, 2), reshape([1_8, 42_8, 2_8, 1_8 * LOP2_NO_COLUMN], [2, 2]), turn, input)
  call lop2_add_copy_from(op, lop2_region_list([element(3, 2), element(3, 1)]), [1, 42], input)
  call lop2_add_average_with(op, lop2_region_list([1_8 * element(4, 1)]), [element(4, 5)])
  call lop2_add_values_in_time(op, box(5, 5, 0, 6), write_start)
  y(:, 1:5, 0) = 2 * x(:, 1:5, 4) + 3 * matmul(turn, x(:, 1:5, 1))
  y(:, 1, 1) = 2 * x(:, 0, 0) + 3 * x(:, 6, 5)
  y(:, 2, 1) = 4 * x(:, 3, 2)
  y(:, 1, 2) = x(:, 6, 5)
  y(:, 2, 2) = -2 * x(:, 1, 0)
  y(:, 2, 3) = x(:, 0, 0)
  y(:, 1, 3) = x(:, 6, 5)
  y(:, 1, 4) = (x(:, 1, 4) + x(:, 5, 4)) / 2
  y(:, 5, 4) = y(:, 1, 4)
  y(1, :, 5) = x(1, :, 5) + 0.5d0
  call lop2_apply(op, p_y, [p_x], time=0.5d0)
  call expect('irregular pieces')

  call begin()
  call lop2_add_weights(op, data, reshape([0, 1], [2, 1]), [2d0])
  call lop2_multiply_out([op, op], product, 'product')
  do i = 1, 2
    y(:, 1:5, 1:4) = 2 * y(:, 2:6, 1:4)
  end do
  call lop2_apply(product, p_y)
  call expect('a product')

  data = lop2_region_box([lop2_range(2, 5, 2), lop2_range(2, 6, 2)])
  call lop2_decl_block(data, data, coarse, 'coarse', like=grid)
  call check(op_get_size(lop2_block_interior(coarse)) == 4, 'steps')
  call lop2_region_free(data)
  call op_exit()

contains

  type(lop2_region) function box(first_j, last_j, first_i, last_i)
    integer, intent(in) :: first_j, last_j, first_i, last_i
    box = lop2_region_box([lop2_range(first_j, last_j + 1), lop2_range(first_i, last_i + 1)])
  end function

  subroutine begin()
    call lop2_operator_free(op)
    call lop2_decl_operator(points, 2, op, 'op')
    call lop2_apply(start, p_y)
    y = x
  end subroutine

  subroutine expect(what)
    character(len=*), intent(in) :: what
    real(8) :: fetched(2, 0:6, 0:5)
    call op_fetch_data_idx(p_y, fetched, 1, 42)
    call check(all(close_to(fetched, y)), what)
  end subroutine

  subroutine read_through_a_stencil()
    type(op_map) :: below, centre
    type(op_dat) :: cells
    type(op_set) :: interior
    type(lop2_costs) :: costs
    real(8) :: total

    interior = lop2_block_interior(grid)
    centre = lop2_block_centre(grid)
    call lop2_decl_stencil(grid, grid, reshape([0, 0, -1, 0], [2, 2]), below, 'below')
    call lop2_decl_coordinates(grid, interior, cells, 'cells')
    total = 0
    call op_par_loop_4(weigh, interior, op_arg_dat(p_y, 2, below, 2, 'real(8)', OP_READ), &
                       op_arg_dat(p_y, 1, centre, 2, 'real(8)', OP_READ), &
                       op_arg_dat(cells, -1, OP_ID, 2, 'integer(4)', OP_READ), op_arg_gbl(total, 1, 'real(8)', OP_INC))
    call check(close_to(total, sum([((j * y(1, i, j - 1) + i * y(2, i, j), i=1, 5), j=1, 4)])), 'a loop')

    call lop2_operator_serves(op, below)
    call lop2_operator_build(op, costs)
    if (op_get_size(points) == op_get_size_local(points)) call check(costs%pruned_rows == 13, 'pruning')
  end subroutine

end program
