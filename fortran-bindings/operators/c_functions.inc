  interface
    type(c_ptr) function region_box_c(ndim, ranges) bind(c, name='lop2_region_box')
      import
      integer(c_int), value :: ndim
      type(lop2_range), intent(in) :: ranges(*)
    end function

    type(c_ptr) function region_list_c(count, elements) bind(c, name='lop2_region_list')
      import
      integer(c_long_long), value :: count
      integer(c_long_long), intent(in) :: elements(*)
    end function

#:for which in ("union", "intersection", "difference")
    type(c_ptr) function region_${which}_c(a, b) bind(c, name='lop2_region_${which}')
      import
      type(c_ptr), value :: a, b
    end function

#:endfor
    integer(c_long_long) function region_size_c(region) bind(c, name='lop2_region_size')
      import
      type(c_ptr), value :: region
    end function

    logical(c_bool) function region_contains_c(region, ndim, point) bind(c, name='lop2_region_contains')
      import
      type(c_ptr), value :: region
      integer(c_int), value :: ndim
      integer(c_int), intent(in) :: point(*)
    end function

#:for which in ("region", "operator")
    subroutine ${which}_free_c(handle) bind(c, name='lop2_${which}_free')
      import
      type(c_ptr), value :: handle
    end subroutine

#:endfor
    type(c_ptr) function decl_block_c(data, full, like, name) bind(c, name='lop2_decl_block')
      import
      type(c_ptr), value :: data, full, like
      character(kind=c_char), intent(in) :: name(*)
    end function

#:for which in ("points", "interior", "centre")
    type(c_ptr) function block_${which}_c(block) bind(c, name='lop2_block_${which}')
      import
      type(c_ptr), value :: block
    end function

#:endfor
    integer(c_long_long) function block_element_c(block, ndim, point) bind(c, name='lop2_block_element')
      import
      type(c_ptr), value :: block
      integer(c_int), value :: ndim
      integer(c_int), intent(in) :: point(*)
    end function

    type(c_ptr) function decl_stencil_c(from, to, count, ndim, offsets, access, name) &
        bind(c, name='lop2_decl_stencil')
      import
      type(c_ptr), value :: from, to
      integer(c_int), value :: count, ndim, access
      integer(c_int), intent(in) :: offsets(*)
      character(kind=c_char), intent(in) :: name(*)
    end function

    type(c_ptr) function decl_coordinates_c(block, set, name) bind(c, name='lop2_decl_coordinates')
      import
      type(c_ptr), value :: block, set
      character(kind=c_char), intent(in) :: name(*)
    end function

    type(c_ptr) function decl_operator_c(set, dim, name) bind(c, name='lop2_decl_operator')
      import
      type(c_ptr), value :: set
      integer(c_int), value :: dim
      character(kind=c_char), intent(in) :: name(*)
    end function

    integer(c_int) function operator_input_c(op, set, dim) bind(c, name='lop2_operator_input')
      import
      type(c_ptr), value :: op, set
      integer(c_int), value :: dim
    end function

    subroutine operator_serves_c(op, stencil) bind(c, name='lop2_operator_serves')
      import
      type(c_ptr), value :: op, stencil
    end subroutine

    type(c_ptr) function multiply_out_c(count, steps, name) bind(c, name='lop2_multiply_out')
      import
      integer(c_int), value :: count
      type(c_ptr), intent(in) :: steps(*)
      character(kind=c_char), intent(in) :: name(*)
    end function

    type(lop2_costs) function operator_build_c(op) bind(c, name='lop2_operator_build')
      import
      type(c_ptr), value :: op
    end function

    subroutine apply_c(op, y, ninputs, inputs, time) bind(c, name='lop2_apply')
      import
      type(c_ptr), value :: op, y
      integer(c_int), value :: ninputs
      type(c_ptr), intent(in) :: inputs(*)
      real(c_double), value :: time
    end subroutine

    subroutine add_zero_c(op, region) bind(c, name='lop2_add_zero')
      import
      type(c_ptr), value :: op, region
    end subroutine

#:for which in ("copy", "periodic", "symmetric")
    integer(c_int) function add_${which}_c(op, input, region) bind(c, name='lop2_add_${which}')
      import
      type(c_ptr), value :: op, region
      integer(c_int), value :: input
    end function

#:endfor
    integer(c_int) function add_mapped_c(op, input, region, rows, columns, map) bind(c, name='lop2_add_mapped')
      import
      type(c_ptr), value :: op, region
      integer(c_int), value :: input, rows, columns
      integer(c_int), intent(in) :: map(*)
    end function

    integer(c_int) function add_weights_c(op, input, region, count, ndim, offsets, nweights, weights) &
        bind(c, name='lop2_add_weights')
      import
      type(c_ptr), value :: op, region
      integer(c_int), value :: input, count, ndim, nweights
      integer(c_int), intent(in) :: offsets(*)
      real(c_double), intent(in) :: weights(*)
    end function

    integer(c_int) function add_copy_from_c(op, input, region, count, elements) bind(c, name='lop2_add_copy_from')
      import
      type(c_ptr), value :: op, region
      integer(c_int), value :: input
      integer(c_long_long), value :: count
      integer(c_long_long), intent(in) :: elements(*)
    end function

    integer(c_int) function add_rows_c(op, input, region, write, context) bind(c, name='lop2_add_rows')
      import
      type(c_ptr), value :: op, region
      integer(c_int), value :: input
      type(c_funptr), value :: write, context
    end function

    integer(c_int) function add_csr_c(op, input, region, rows, starts, entries, columns, weights) &
        bind(c, name='lop2_add_csr')
      import
      type(c_ptr), value :: op, region
      integer(c_int), value :: input
      integer(c_long_long), value :: rows, entries
      integer(c_long_long), intent(in) :: starts(*), columns(*)
      real(c_double), intent(in) :: weights(*)
    end function

    integer(c_int) function add_ell_c(op, input, region, length, entries, columns, weights) &
        bind(c, name='lop2_add_ell')
      import
      type(c_ptr), value :: op, region
      integer(c_int), value :: input, length
      integer(c_long_long), value :: entries
      integer(c_long_long), intent(in) :: columns(*)
      real(c_double), intent(in) :: weights(*)
    end function

#:for which in ("values", "values_in_time")
    integer(c_int) function add_${which}_c(op, region, write, context) bind(c, name='lop2_add_${which}')
      import
      type(c_ptr), value :: op, region
      type(c_funptr), value :: write, context
    end function

#:endfor
    subroutine add_average_c(op, region, rows, columns, map) bind(c, name='lop2_add_average')
      import
      type(c_ptr), value :: op, region
      integer(c_int), value :: rows, columns
      integer(c_int), intent(in) :: map(*)
    end subroutine

    subroutine add_average_with_c(op, region, count, partners) bind(c, name='lop2_add_average_with')
      import
      type(c_ptr), value :: op, region
      integer(c_long_long), value :: count
      integer(c_long_long), intent(in) :: partners(*)
    end subroutine

    subroutine piece_scale_c(op, piece, factor) bind(c, name='lop2_piece_scale')
      import
      type(c_ptr), value :: op
      integer(c_int), value :: piece
      real(c_double), value :: factor
    end subroutine

    subroutine piece_mix_c(op, piece, count, matrix) bind(c, name='lop2_piece_mix')
      import
      type(c_ptr), value :: op
      integer(c_int), value :: piece, count
      real(c_double), intent(in) :: matrix(*)
    end subroutine

    subroutine piece_fold_c(op, piece, axis, how) bind(c, name='lop2_piece_fold')
      import
      type(c_ptr), value :: op
      integer(c_int), value :: piece, axis, how
    end subroutine

    subroutine row_add_c(row, ndim, point, weight) bind(c, name='lop2_row_add')
      import
      type(c_ptr), value :: row
      integer(c_int), value :: ndim
      integer(c_int), intent(in) :: point(*)
      real(c_double), value :: weight
    end subroutine

    subroutine row_add_element_c(row, element, weight) bind(c, name='lop2_row_add_element')
      import
      type(c_ptr), value :: row
      integer(c_long_long), value :: element
      real(c_double), value :: weight
    end subroutine

    subroutine row_mix_c(row, count, matrix) bind(c, name='lop2_row_mix')
      import
      type(c_ptr), value :: row
      integer(c_int), value :: count
      real(c_double), intent(in) :: matrix(*)
    end subroutine
  end interface
