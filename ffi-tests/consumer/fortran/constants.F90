module constants
  implicit none
  integer(4) :: factor = FACTOR
end module
