! The mesh and the kernels that all cases share. Every number is a small integer.
#include "loops.h"
module base
  use op2_fortran_declarations
  use op2_fortran_reference
  implicit none
  integer, parameter :: rows = 300
  type(op_set) :: cells
  type(op_dat) :: u, pairs, triples
  real(8) :: gain = 1, shared, seen
  real(8), allocatable, target :: table(:)
  real(8), target :: values(rows)
contains
  subroutine start()
    integer :: i
    values = [(mod(i * i, 23), i = 1, rows)]
    table = [1, 2, 3]
    call op_init(0)
    call op_decl_set(rows, cells, 'cells')
    call op_decl_dat(cells, 1, 'real(8)', values, u, 'u')
    call op_decl_dat(cells, 2, 'real(8)', [values, values], pairs, 'pairs')
    call op_decl_dat(cells, 3, 'real(8)', [values, values, values], triples, 'triples')
  end subroutine

  subroutine show(name, value)
    character(*), intent(in) :: name
    real(8), intent(in) :: value
    real(8) :: fetched(rows)
    integer :: i
    call op_fetch_data(u, fetched)
    print '(a, 2f12.1)', 'got '//name, value, sum(fetched * [(i, i = 1, rows)])
  end subroutine

  subroutine step(u)
    real(8) :: u
    u = mod(3 * u + gain, 101d0)
  end subroutine

  subroutine weigh(u)
    real(8) :: u
    u = mod(u * table(1) + table(size(table)), 101d0)
  end subroutine

  subroutine shift(u, by)
    real(8) :: u, by(2)
    u = mod(u + by(1) + 2 * by(2), 101d0)
  end subroutine

  subroutine add(u, total)
    real(8) :: u, total
    total = total + u
  end subroutine

  subroutine add_two(u, totals)
    real(8) :: u, totals(2)
    totals(1) = totals(1) + u
    totals(2) = totals(2) + 2 * u
  end subroutine
end module
