! The odd and the even ranks each run OP2 on a communicator of their own.
program coupled
#ifdef USE_MPI
  use mpi
  use op2_fortran_declarations
  use op2_fortran_rt_support
  use checks
  implicit none

  integer :: rank, ranks, half, in_half, status
  type(op_set) :: cells

  call MPI_Init(status)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, status)
  call MPI_Comm_split(MPI_COMM_WORLD, mod(rank, 2), rank, half, status)
  call MPI_Comm_size(half, in_half, status)
  call op_mpi_init(0, MPI_COMM_WORLD, half)
  ranks = op_mpi_size()
  call op_decl_set(10, cells, 'cells')
  call check(op_get_size(cells) == 10 * in_half .and. ranks == in_half, 'a set spans its own half')
  call check(op_get_global_set_offset(cells) == 10 * (rank / 2), 'the offset within that half')
  call op_exit()
  call MPI_Finalize(status)
#endif
end program coupled
