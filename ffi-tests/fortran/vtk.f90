! Writes a strip of quadrilaterals in space, as a series and as a file without dats.
program vtk
  use op2_fortran_declarations
  use lop2
  use checks
  implicit none

  integer :: i, first, last
  type(op_set) :: nodes, cells
  type(op_map) :: corners
  type(op_dat) :: x, number

  call op_init(0)
  call my_block(42, first, last)
  call op_decl_set(last - first + 1, nodes, 'nodes')
  call op_decl_dat(nodes, 3, 'real(8)', [(real([(i - 1) / 2, mod(i - 1, 2), 0], 8), i=first, last)], x, 'x')
  call my_block(20, first, last)
  call op_decl_set(last - first + 1, cells, 'cells')
  call op_decl_map(cells, nodes, 4, [(2 * i + [-1, 1, 2, 0], i=first, last)], corners, 'corners')
  call op_decl_dat(cells, 1, 'integer(4)', [(i, i=first, last)], number, 'number')
  call lop2_vtk_write('a.pvd  ', 1.5d0, corners, x, [number], dimension=2)
  call lop2_vtk_write('bare.vtu', 0d0, corners, x)
  call op_exit()
end program vtk
