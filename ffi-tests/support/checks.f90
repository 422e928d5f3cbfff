! What the Fortran tests share: assertions, and each rank's block of a set.
module checks
  use, intrinsic :: iso_fortran_env, only: error_unit
  use op2_fortran_declarations, only: op_mpi_rank
  use op2_fortran_rt_support, only: op_mpi_size
  implicit none
  private
  public :: check, close_to, my_block

contains

  subroutine check(holds, what)
    logical, intent(in) :: holds
    character(len=*), intent(in) :: what
    if (holds) return
    write(error_unit, '(2a)') 'failed: ', what
    error stop 1
  end subroutine

  ! Equal but for the order of sums.
  elemental logical function close_to(actual, expected)
    real(8), intent(in) :: actual, expected
    close_to = abs(actual - expected) <= 1d-12 * max(1d0, abs(expected))
  end function

  ! The elements that this rank declares, of a set that has `total`.
  subroutine my_block(total, first, last)
    integer, intent(in) :: total
    integer, intent(out) :: first, last
    integer :: rank
    call op_mpi_rank(rank)
    first = total * rank / op_mpi_size() + 1
    last = total * (rank + 1) / op_mpi_size()
  end subroutine

end module checks
