! Saves a checkpoint if there is none, and otherwise loads it.
program checkpoint
  use op2_fortran_declarations
  use lop2
  use checks
  implicit none

  integer, parameter :: n = 23
  character(len=16), parameter :: file = 'state.h5'
  integer :: i, first, last
  integer, target :: step = 0
  real(8), target :: corners(2, 2) = 0
  logical, target :: flags(3) = .false.
  real(8) :: x(2, n) = 0
  logical :: wet(n) = .false., loads
  type(op_set) :: cells
  type(op_map) :: ring
  type(op_dat) :: p_x, p_wet, p_other

  call op_init(0)
  loads = lop2_checkpoint_exists(file)
  if (.not. loads) then
    x = reshape([(0.1d0 * i, i=1, 2 * n)], shape(x))
    wet = [(mod(i, 3) == 0, i=1, n)]
    step = 42
    corners = reshape([1, 2, 3, 4], shape(corners))
    flags(3) = .true.
  end if
  call my_block(n, first, last)
  call op_decl_set(last - first + 1, cells, 'cells')
  call op_decl_map(cells, cells, 1, [(mod(i, n) + 1, i=first, last)], ring, 'ring')
  call op_decl_dat(cells, 2, 'real(8)', x(:, first:last), p_x, 'x')
  call op_decl_dat(cells, 1, 'logical', wet(first:last), p_wet, 'wet')
  call op_decl_dat(cells, 2, 'real(8)', x(:, first:last), p_other, 'other')

  if (loads) then
    call lop2_checkpoint_load(file, [p_wet], [lop2_scalar('flags', flags)])
    call op_fetch_data_idx(p_x, x, 1, n)
    call check(all(x == 0) .and. all(flags .eqv. [.false., .false., .true.]), 'only what is listed')
    call lop2_checkpoint_load(file, [p_x], [lop2_scalar('step  ', step), lop2_scalar('corners', corners)])
    call op_fetch_data_idx(p_x, x, 1, n)
    call op_fetch_data_idx(p_wet, wet, 1, n)
    call check(all([x] == [(0.1d0 * i, i=1, 2 * n)]) .and. all(wet .eqv. [(mod(i, 3) == 0, i=1, n)]), 'the dats')
    call check(step == 42 .and. all([corners] == [1, 2, 3, 4]), 'the scalars')
    call lop2_checkpoint_save_keyed('keyed.h5', [lop2_keyed_dat('now', p_x)], [lop2_scalar('step', step)])
    call lop2_checkpoint_load_keyed('keyed.h5', [lop2_keyed_dat('now  ', p_other)])
    call op_fetch_data_idx(p_other, x, 1, n)
    call check(all([x] == [(0.1d0 * i, i=1, 2 * n)]), 'a key stands for a dat of any name')
    call op_print('loaded')
  else
    call lop2_checkpoint_save(file, scalars=[lop2_scalar('step', step), lop2_scalar('corners', corners), &
                                             lop2_scalar('flags', flags)])
  end if
  call op_exit()
end program checkpoint
