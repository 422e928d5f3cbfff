! Kernels that report or stop for the elements whose numbers are in `faulty`.
module reports
  use, intrinsic :: iso_fortran_env, only: error_unit
  implicit none
  integer :: faulty(3) = 0, warnings = 0
  logical :: has_warned = .false.
  character(len=12) :: ending = ''
contains
  subroutine demand(holds, message, value)
    logical, intent(in) :: holds
    character(len=*), intent(in) :: message
    real(8), intent(in) :: value
    character(len=40) :: text
    if (holds) return
    warnings = warnings + 1
    write(text, 10) message, value
    if (warnings < 3) print '(a)', trim(text)
10  format(a, ':', f9.3)
  end subroutine

  subroutine give_up(message)
    character(len=*), intent(in) :: message
    complex :: unconvertible
    unconvertible = (1, 2)
    write(error_unit, *) 'fatal: ' // message, unconvertible
    call exit(7)
  end subroutine

  subroutine warn(number, q, total)
    integer, intent(in) :: number
    real(8) :: q(2), total
    q = 2 * q + 1
    total = total + q(1)
    if (any(number == faulty)) then
      print *, 'element', number, 'has', q
      q(2) = -q(2)
    end if
    call demand(all(number /= faulty), 'odd ' // trim(ending), q(2))
    if (number == faulty(2) .and. .not. has_warned) then
      has_warned = .true.
      write(*, '(a)') 'only once'
    end if
    q(1) = q(1) / 4
  end subroutine

  subroutine spread_out(number, q, left, right)
    integer, intent(in) :: number
    real(8) :: q(2), left, right
    left = left + q(1)
    right = right - q(2)
    if (all(number /= faulty)) return
    print '(a, i0, f9.3)', 'edge ', number, q(1)
    left = left + 100
  end subroutine

  subroutine finish(number, q)
    integer, intent(in) :: number
    real(8) :: q(*)
    q(1) = q(1) + 1
    if (all(number /= faulty)) return
    print '(a, i0, f9.3)', 'last words of ', number, q(1)
    if (ending == 'stop') stop 3
    if (ending == 'error') error stop 'for good'
    if (ending == 'exit') call give_up('no way on')
  end subroutine
end module

! Prints what the untranslated program does.
subroutine error_paths(how)
  use op2_fortran_declarations
  use op2_fortran_reference
  use op2_fortran_rt_support
  use checks
  use reports
  implicit none
  character(len=*), intent(in) :: how
  integer, parameter :: count = 5000
  integer, allocatable :: ends(:, :), numbers(:)
  real(8), allocatable :: q(:, :), sums(:)
  real(8) :: total
  type(op_set) :: edges, nodes
  type(op_map) :: edge_nodes
  type(op_dat) :: number_dat, q_dat, sum_dat
  integer :: first, last, i, step, dim

  call my_block(count, first, last)
  numbers = [(i, i = first, last)]
  ends = reshape([(mod(i * 37, count) + 1, mod(i * 37 + 1, count) + 1, i = first, last)], [2, size(numbers)])
  q = reshape([(mod(i, 16) / 8d0, 1d0, i = first, last)], shape(ends))
  sums = 0d0 * numbers
  call op_decl_set(size(numbers), edges, 'edges')
  call op_decl_set(size(numbers), nodes, 'nodes')
  call op_decl_map(edges, nodes, 2, ends, edge_nodes, 'edge_nodes')
  call op_decl_dat(edges, 1, 'integer(4)', numbers, number_dat, 'number')
  call op_decl_dat(edges, 2, 'real(8)', q, q_dat, 'q')
  call op_decl_dat(nodes, 1, 'real(8)', sums, sum_dat, 'sum')
  ending = how
  dim = size(q, 1)
  do step = 1, 3
    faulty = merge([4801, 9, 2600], 0, step == 2)
    total = 0
    call op_par_loop_3(warn, edges, op_arg_dat(number_dat, -1, OP_ID, 1, 'integer(4)', OP_READ), &
                       op_arg_dat(q_dat, -1, OP_ID, 2, 'real(8)', OP_RW), op_arg_gbl(total, 1, 'real(8)', OP_INC))
    call op_par_loop_4(spread_out, edges, op_arg_dat(number_dat, -1, OP_ID, 1, 'integer(4)', OP_READ), &
                       op_arg_dat(q_dat, -1, OP_ID, 2, 'real(8)', OP_READ), &
                       op_arg_dat(sum_dat, 1, edge_nodes, 1, 'real(8)', OP_INC), &
                       op_arg_dat(sum_dat, 2, edge_nodes, 1, 'real(8)', OP_INC))
    call op_par_loop_2(finish, edges, op_arg_dat(number_dat, -1, OP_ID, 1, 'integer(4)', OP_READ), &
                       op_arg_dat(q_dat, -1, OP_ID, dim, 'real(8)', OP_RW))
    print '(a, i0, f12.3, i2)', 'after step ', step, total, warnings
  end do
  call op_fetch_data(sum_dat, sums)
  print '(a, f16.3)', 'weighted sum', sum(sums * numbers)
end subroutine
