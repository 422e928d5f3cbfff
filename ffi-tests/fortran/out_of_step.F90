! Rank 1 strays from the others in the way that test_out_of_step.py names.
module straying_kernels
  implicit none
contains
  subroutine bump(value)
    real(8), intent(inout) :: value
    value = value + 1
  end subroutine bump

  subroutine twice(value)
    real(8), intent(inout) :: value
    value = 2 * value
  end subroutine twice
end module straying_kernels

program out_of_step
#ifdef USE_MPI
  use mpi
  use op2_fortran_declarations
  use op2_fortran_reference
  use op2_fortran_rt_support
  use straying_kernels
  implicit none

  character(len=32) :: way
  logical :: strays
  integer :: rank, status
  real(8) :: values(4)
  type(op_set) :: cells
  type(op_dat) :: x

  call get_command_argument(1, way)
  call op_init(0)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, status)
  strays = rank == 1
  values = 1
  call op_decl_set(4, cells, 'cells')
  call op_decl_dat(cells, 1, 'real(8)', values, x, 'x')
  if (strays .and. way == 'stop-3') stop 3
  if (strays .and. way == 'stop') stop
  if (strays .and. way == 'lone-barrier') call MPI_Barrier(MPI_COMM_WORLD, status)
  if (strays .and. way == 'other-kernel') then
    call op_par_loop_1(twice, cells, op_arg_dat(x, -1, OP_ID, 1, 'real(8)', OP_RW))
  else
    call op_par_loop_1(bump, cells, op_arg_dat(x, -1, OP_ID, 1, 'real(8)', OP_RW))
  end if
  call op_exit()
#endif
end program out_of_step
