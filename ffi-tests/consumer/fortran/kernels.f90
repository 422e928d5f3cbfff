module kernels
  use constants, only: factor
  implicit none
contains
  subroutine add_scaled(value, total)
    integer(4), intent(in) :: value
    integer(4), intent(inout) :: total
    include 'add_scaled.inc'
  end subroutine
end module
