! Writes a mesh, or with an argument reads it back. Files count from 0.
program hdf5
  use op2_fortran_hdf5_declarations
  use checks
  implicit none

  integer, parameter :: n = 23
  integer :: i
  type(op_set) :: cells
  type(op_map) :: ring
  type(op_dat) :: p_x, p_big

  call op_init_base(0, 0)
  if (command_argument_count() == 0) then
    call write_mesh()
  else
    call read_mesh()
  end if
  call op_exit()

contains

  subroutine write_mesh()
    integer :: first, last
    real(4), allocatable :: x(:, :)
    integer(8), allocatable :: big(:)
    call my_block(n, first, last)
    x = reshape([(0.5 * i, -1.0 * i, i=first, last)], [2, last - first + 1])
    big = [(2_8**40 + i, i=first, last)]
    call op_decl_set(last - first + 1, cells, 'cells')
    call op_decl_map(cells, cells, 1, [(mod(i, n), i=first, last)], ring, 'ring')
    call op_decl_dat(cells, 2, 'real(4)', x, p_x, 'x')
    call op_decl_dat(cells, 1, 'integer(8)', big, p_big, 'big')
    call op_dump_to_hdf5('mesh.h5   ')
    call op_fetch_data_hdf5_file(p_big, 'more.h5')
    call op_fetch_data_hdf5_file2(x, 'more.h5')
  end subroutine

  subroutine read_mesh()
    type(op_map) :: no_map
    type(op_dat) :: no_dat
    integer :: mine, status
    real(8) :: x(2, n)
    integer(8) :: big(n)
    call op_decl_set_hdf5(mine, cells, 'mesh.h5', 'cells')
    call check(op_get_size(cells) == n .and. mine == cells%setPtr%size, 'the set')
    call op_decl_map_hdf5(cells, cells, 1, ring, 'mesh.h5', 'ring', status)
    call check(status == mine .and. ring%mapPtr%dim == 1, 'the map')
    call op_decl_map_hdf5(cells, cells, 1, no_map, 'mesh.h5', 'absent', status)
    call check(status == -1 .and. .not. associated(no_map%mapPtr), 'a missing map')
    call op_decl_dat_hdf5(cells, 1, no_dat, 'real(8)', 'mesh.h5', 'absent', status)
    call check(status == -1 .and. .not. associated(no_dat%dataPtr), 'a missing dat')

    call op_decl_dat_hdf5(cells, 2, p_x, 'REAL(KIND=8)', 'more.h5', 'x', status)
    call op_decl_dat_hdf5(cells, 1, p_big, 'integer(8)', 'more.h5', 'big')
    call op_fetch_data_idx(p_x, x, 1, n)
    call op_fetch_data_idx(p_big, big, 1, n)
    call check(status == mine .and. all(x(1, :) == [(0.5d0 * i, i=1, n)]), 'real(4) read as real(8)')
    call check(all(big == [(2_8**40 + i, i=1, n)]), 'integer(8)')
  end subroutine

end program hdf5
