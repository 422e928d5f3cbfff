! The kernels of a cell-centred finite-volume method. The state q is (rho, rho u, rho v, E).
! They take arguments apart value by value, since upstream runs a kernel with array expressions on one thread.
module airfoil_kernels
  use airfoil_constants
  implicit none
  private
  public :: save_soln, adt_calc, res_calc, bres_calc, update

contains

  pure function pressure(energy, rho_u, rho_v, per_rho)
    real(8), intent(in) :: energy, rho_u, rho_v, per_rho
    real(8) :: pressure
    pressure = (gam - 1d0) * (energy - 0.5d0 * per_rho * (rho_u**2 + rho_v**2))
  end function

  ! The fastest wave across the side (dx, dy), times that side's length.
  pure function wave_rate(dx, dy, u, v, c)
    real(8), intent(in) :: dx, dy, u, v, c
    real(8) :: wave_rate
    wave_rate = abs(u * dy - v * dx) + c * sqrt(dx**2 + dy**2)
  end function

  subroutine save_soln(q, qold)
    real(8), intent(in) :: q(4)
    real(8), intent(out) :: qold(4)
    integer(4) :: n
    do n = 1, 4
      qold(n) = q(n)
    end do
  end subroutine

  ! A cell's area over its time step.
  subroutine adt_calc(x1, x2, x3, x4, q, adt)
    real(8), intent(in) :: x1(2), x2(2), x3(2), x4(2), q(4)
    real(8), intent(out) :: adt
    real(8) :: per_rho, u, v, c

    per_rho = 1d0 / q(1)
    u = q(2) * per_rho
    v = q(3) * per_rho
    c = sqrt(gam * per_rho * pressure(q(4), q(2), q(3), per_rho))
    adt = (wave_rate(x2(1) - x1(1), x2(2) - x1(2), u, v, c) + wave_rate(x3(1) - x2(1), x3(2) - x2(2), u, v, c) + &
           wave_rate(x4(1) - x3(1), x4(2) - x3(2), u, v, c) + wave_rate(x1(1) - x4(1), x1(2) - x4(2), u, v, c)) / cfl
  end subroutine

  ! The flux across an edge, out of cell 1 and into cell 2.
  subroutine res_calc(x1, x2, q1, q2, adt1, adt2, res1, res2)
    real(8), intent(in) :: x1(2), x2(2), q1(4), q2(4), adt1, adt2
    real(8), intent(inout) :: res1(4), res2(4)
    real(8) :: dx, dy, per_rho1, per_rho2, p1, p2, flow1, flow2, damping, both(4), flux
    integer(4) :: n

    dx = x1(1) - x2(1)
    dy = x1(2) - x2(2)

    per_rho1 = 1d0 / q1(1)
    p1 = pressure(q1(4), q1(2), q1(3), per_rho1)
    flow1 = per_rho1 * (q1(2) * dy - q1(3) * dx)

    per_rho2 = 1d0 / q2(1)
    p2 = pressure(q2(4), q2(2), q2(3), per_rho2)
    flow2 = per_rho2 * (q2(2) * dy - q2(3) * dx)

    both(1) = flow1 * q1(1) + flow2 * q2(1)
    both(2) = flow1 * q1(2) + flow2 * q2(2) + (p1 + p2) * dy
    both(3) = flow1 * q1(3) + flow2 * q2(3) - (p1 + p2) * dx
    both(4) = flow1 * (q1(4) + p1) + flow2 * (q2(4) + p2)
    damping = 0.5d0 * eps * (adt1 + adt2)
    do n = 1, 4
      flux = 0.5d0 * both(n) + damping * (q1(n) - q2(n))
      res1(n) = res1(n) + flux
      res2(n) = res2(n) - flux
    end do
  end subroutine

  ! The flux across a boundary edge: pressure alone at a wall (kind 1), and the free stream beyond any other.
  subroutine bres_calc(x1, x2, q, adt, res, edge_kind)
    real(8), intent(in) :: x1(2), x2(2), q(4), adt
    real(8), intent(inout) :: res(4)
    integer(4), intent(in) :: edge_kind
    real(8) :: dx, dy, per_rho, per_rho_inf, p, p_inf, flow, flow_inf, both(4)
    integer(4) :: n

    dx = x1(1) - x2(1)
    dy = x1(2) - x2(2)
    per_rho = 1d0 / q(1)
    p = pressure(q(4), q(2), q(3), per_rho)

    if (edge_kind == 1) then
      res(2) = res(2) + p * dy
      res(3) = res(3) - p * dx
    else
      flow = per_rho * (q(2) * dy - q(3) * dx)
      per_rho_inf = 1d0 / qinf(1)
      p_inf = pressure(qinf(4), qinf(2), qinf(3), per_rho_inf)
      flow_inf = per_rho_inf * (qinf(2) * dy - qinf(3) * dx)

      both(1) = flow * q(1) + flow_inf * qinf(1)
      both(2) = flow * q(2) + flow_inf * qinf(2) + (p + p_inf) * dy
      both(3) = flow * q(3) + flow_inf * qinf(3) - (p + p_inf) * dx
      both(4) = flow * (q(4) + p) + flow_inf * (qinf(4) + p_inf)
      do n = 1, 4
        res(n) = res(n) + (0.5d0 * both(n) + eps * adt * (q(n) - qinf(n)))
      end do
    end if
  end subroutine

  ! Steps q, and reduces the squares of its changes: their sum, the largest, and the cell that has it.
  subroutine update(qold, q, res, adt, total, largest, cell, largest_cell)
    real(8), intent(in) :: qold(4), adt
    real(8), intent(out) :: q(4)
    real(8), intent(inout) :: res(4), total, largest
    integer(4), intent(in) :: cell
    integer(4), intent(inout) :: largest_cell
    real(8) :: step, change, squared
    integer(4) :: n

    step = 1d0 / adt
    do n = 1, 4
      change = step * res(n)
      q(n) = qold(n) - change
      res(n) = 0d0

      squared = change**2
      total = total + squared
      if (squared > largest) then
        largest = squared
        largest_cell = cell
      end if
    end do
  end subroutine

end module airfoil_kernels
