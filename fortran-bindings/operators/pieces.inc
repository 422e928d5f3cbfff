  ! A piece reads y itself unless `input` is given. `piece` gets its number, for the lop2_piece_ calls.
  subroutine tell(piece, number)
    integer(c_int), intent(out), optional :: piece
    integer(c_int), intent(in) :: number
    if (present(piece)) piece = number
  end subroutine

  subroutine lop2_add_zero(op, region)
    type(lop2_operator), intent(in) :: op
    type(lop2_region), intent(in) :: region
    call lop2_add_zero_c(op%handle, region%handle)
  end subroutine

#:for name in ("copy", "periodic", "symmetric")
  subroutine lop2_add_${name}(op, region, input, piece)
#:include "operators/reading.inc"
    call tell(piece, lop2_add_${name}_c(op%handle, given_or(0, input), region%handle))
  end subroutine

#:endfor
  ! Each map(:, k) gives coordinate k of the point that is read.
  subroutine lop2_add_mapped(op, region, map, input, piece)
#:include "operators/reading.inc"
    integer(c_int), intent(in) :: map(:, :)
    call tell(piece, lop2_add_mapped_c(op%handle, given_or(0, input), region%handle, size(map, 2), size(map, 1), map))
  end subroutine

  subroutine lop2_add_weights(op, region, offsets, weights, input, piece)
#:include "operators/reading.inc"
    integer(c_int), intent(in) :: offsets(:, :)
    real(c_double), intent(in) :: weights(:)
    call tell(piece, lop2_add_weights_c(op%handle, given_or(0, input), region%handle, size(offsets, 2), size(offsets, 1), &
                                        offsets, size(weights), weights))
  end subroutine

  subroutine lop2_add_average(op, region, map)
    type(lop2_operator), intent(in) :: op
    type(lop2_region), intent(in) :: region
    integer(c_int), intent(in) :: map(:, :)
    call lop2_add_average_c(op%handle, region%handle, size(map, 2), size(map, 1), map)
  end subroutine

#:for kind in (4, 8)
  subroutine add_copy_from_${kind}(op, region, elements, input, piece)
#:include "operators/reading.inc"
    integer(${kind}), intent(in) :: elements(:)
    call tell(piece, lop2_add_copy_from_c(op%handle, given_or(0, input), region%handle, size(elements, kind=c_long_long), &
                                          int(elements, c_long_long)))
  end subroutine

  subroutine add_csr_${kind}(op, region, starts, columns, weights, input, piece)
#:include "operators/reading.inc"
    integer(${kind}), intent(in) :: starts(:), columns(:)
    real(c_double), intent(in) :: weights(:)
    integer(c_long_long) :: entries
    entries = min(size(columns, kind=c_long_long), size(weights, kind=c_long_long))
    call tell(piece, lop2_add_csr_c(op%handle, given_or(0, input), region%handle, size(starts, kind=c_long_long) - 1, &
                                    int(starts, c_long_long), entries, int(columns, c_long_long), weights))
  end subroutine

  ! Each columns(:, k) and weights(:, k) is one row.
  subroutine add_ell_${kind}(op, region, columns, weights, input, piece)
#:include "operators/reading.inc"
    integer(${kind}), intent(in) :: columns(:, :)
    real(c_double), intent(in) :: weights(:, :)
    if (any(shape(columns) /= shape(weights))) error stop 'lop2: lop2_add_ell: columns and weights differ in shape'
    call tell(piece, lop2_add_ell_c(op%handle, given_or(0, input), region%handle, size(columns, 1), &
                                    size(columns, kind=c_long_long), int(columns, c_long_long), weights))
  end subroutine

  subroutine add_average_with_${kind}(op, region, partners)
    type(lop2_operator), intent(in) :: op
    type(lop2_region), intent(in) :: region
    integer(${kind}), intent(in) :: partners(:)
    call lop2_add_average_with_c(op%handle, region%handle, size(partners, kind=c_long_long), int(partners, c_long_long))
  end subroutine

  subroutine row_add_element_${kind}(row, element, weight)
    type(lop2_row), intent(in) :: row
    integer(${kind}), intent(in) :: element
    real(c_double), intent(in) :: weight
    call lop2_row_add_element_c(row%handle, int(element, c_long_long), weight)
  end subroutine

#:endfor
  ! The library calls these two, with the program's subroutine for their context.
  subroutine write_row(point, row, context) bind(c, name='')
    type(lop2_point), intent(in) :: point
    type(c_ptr), value :: row
    type(c_funptr), value :: context
    procedure(lop2_row_function), pointer :: write
    call c_f_procpointer(context, write)
    call write(point, lop2_row(row))
  end subroutine

  subroutine write_value(point, time, y, context) bind(c, name='')
    type(lop2_point), intent(in) :: point
    real(c_double), value :: time
    real(c_double), intent(inout) :: y(*)
    type(c_funptr), value :: context
    procedure(lop2_value_function), pointer :: write
    call c_f_procpointer(context, write)
    call write(point, time, y)
  end subroutine

  subroutine lop2_add_rows(op, region, write, input, piece)
#:include "operators/reading.inc"
    procedure(lop2_row_function) :: write
    call tell(piece, lop2_add_rows_c(op%handle, given_or(0, input), region%handle, c_funloc(write_row), c_funloc(write)))
  end subroutine

#:for name in ("values", "values_in_time")
  subroutine lop2_add_${name}(op, region, write, piece)
    type(lop2_operator), intent(in) :: op
    type(lop2_region), intent(in) :: region
    procedure(lop2_value_function) :: write
    integer(c_int), intent(out), optional :: piece
    call tell(piece, lop2_add_${name}_c(op%handle, region%handle, c_funloc(write_value), c_funloc(write)))
  end subroutine

#:endfor
  subroutine lop2_piece_scale(op, piece, factor)
    type(lop2_operator), intent(in) :: op
    integer(c_int), intent(in) :: piece
    real(c_double), intent(in) :: factor
    call lop2_piece_scale_c(op%handle, piece, factor)
  end subroutine

  ! The piece gives matmul(matrix, x).
  subroutine lop2_piece_mix(op, piece, matrix)
    type(lop2_operator), intent(in) :: op
    integer(c_int), intent(in) :: piece
    real(c_double), intent(in) :: matrix(:, :)
    call lop2_piece_mix_c(op%handle, piece, size(matrix), transpose(matrix))
  end subroutine

  ! Axes count from 1.
  subroutine lop2_piece_fold(op, piece, axis, how)
    type(lop2_operator), intent(in) :: op
    integer(c_int), intent(in) :: piece, axis, how
    call lop2_piece_fold_c(op%handle, piece, axis - 1, how)
  end subroutine

  subroutine lop2_row_add(row, point, weight)
    type(lop2_row), intent(in) :: row
    integer(c_int), intent(in) :: point(:)
    real(c_double), intent(in) :: weight
    call lop2_row_add_c(row%handle, size(point), point, weight)
  end subroutine

  subroutine lop2_row_mix(row, matrix)
    type(lop2_row), intent(in) :: row
    real(c_double), intent(in) :: matrix(:, :)
    call lop2_row_mix_c(row%handle, size(matrix), transpose(matrix))
  end subroutine
