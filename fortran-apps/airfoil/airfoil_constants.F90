! What every kernel may read.
module airfoil_constants
  implicit none

  real(8) :: gam     ! the ratio of specific heats
  real(8) :: cfl     ! the Courant number
  real(8) :: eps     ! the strength of the artificial dissipation
  real(8) :: qinf(4) ! the free stream

end module airfoil_constants
