  public :: lop2_region_box, lop2_region_union, lop2_region_intersection, lop2_region_difference
  public :: lop2_region_size, lop2_region_contains, lop2_region_free
  public :: lop2_decl_block, lop2_block_points, lop2_block_interior, lop2_block_centre, lop2_block_element
  public :: lop2_decl_stencil, lop2_decl_coordinates
  public :: lop2_decl_operator, lop2_operator_input, lop2_operator_serves, lop2_multiply_out, lop2_operator_build
  public :: lop2_apply, lop2_operator_free
  public :: lop2_add_zero, lop2_add_copy, lop2_add_periodic, lop2_add_symmetric, lop2_add_mapped, lop2_add_weights
  public :: lop2_add_rows, lop2_add_values, lop2_add_values_in_time, lop2_add_average
  public :: lop2_piece_scale, lop2_piece_mix, lop2_piece_fold, lop2_row_add, lop2_row_mix
#:for symbol, name in ((".or.", "union"), (".and.", "intersection"), ("-", "difference"))

  public :: operator(${symbol})
  interface operator(${symbol})
    module procedure lop2_region_${name}
  end interface
#:endfor

  ! Elements' numbers may be of either kind.
#:for name in ("region_list", "add_copy_from", "add_csr", "add_ell", "add_average_with", "row_add_element")
  public :: lop2_${name}
  interface lop2_${name}
    module procedure ${name}_4, ${name}_8
  end interface

#:endfor
