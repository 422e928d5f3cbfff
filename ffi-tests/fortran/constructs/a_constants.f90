! Kinds, parameters and module variables for the kernels of this folder.
module kinds
  use, intrinsic :: iso_fortran_env, only: long => int64
  implicit none
  integer, parameter :: wp = selected_real_kind(15, 300), sp = kind(1.0), tiny_int = selected_int_kind(2)
  integer, parameter :: outputs = 2**4 + 8
end module

module physics
  use kinds
  implicit none
  private
  public :: pi, weights, stencil, gas, species, scale, table, is_on, set_physics, damped, pair, origin, wall, outlet

  real(wp), parameter :: pi = 4 * atan(1.0_wp)
  integer :: i
  real(wp), parameter :: weights(0:3) = [(1.0_wp / (i + 2), i = 0, 3)] / sum([1.0_wp, 2.0_wp])
  integer, parameter :: stencil(2, 3) = reshape([1, 2, 2, 3, 3, 1], [2, 3])
  enum, bind(c)
    enumerator :: inlet = 1, wall, outlet
  end enum

  type :: fluid
    real(wp) :: gamma, viscosity(2)
    logical :: is_ideal
  end type
  type :: pair
    real(wp) :: a = 1.5_wp, b
  end type
  type(pair), parameter :: origin = pair(b=2)

  type(fluid) :: gas
  type(pair) :: species(3)
  real(wp) :: scale = 1, table(-1:2, 2)
  logical :: is_on
  real(sp) :: hidden

contains

  subroutine set_physics(round)
    integer, intent(in) :: round
    gas = fluid(1.4_wp * round, [0.1_wp, 0.2_wp], round == 1)
    species = [(pair(i, i * round), i = 1, 3)]
    scale = 0.75_wp * round
    table = reshape([(i * 0.5_wp + round, i = 1, 8)], shape(table))
    is_on = round == 2
    hidden = 0.3 * round
  end subroutine

  pure real(wp) function damped(x)
    real(wp), intent(in) :: x
    damped = x * hidden
  end function
end module
