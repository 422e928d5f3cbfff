  public :: lop2_range, lop2_point, lop2_costs, lop2_row_function, lop2_value_function
  public :: LOP2_MAX_AXES, LOP2_NO_COLUMN, LOP2_NO_FOLD, LOP2_WRAP, LOP2_MIRROR, LOP2_REFLECT

#:for name in ("region", "block", "operator", "row")
  type, public :: lop2_${name}
    type(c_ptr) :: handle = c_null_ptr
  end type

#:endfor
  abstract interface
    subroutine lop2_row_function(point, row)
      import
      type(lop2_point), intent(in) :: point
      type(lop2_row), intent(in) :: row
    end subroutine

    subroutine lop2_value_function(point, time, y)
      import
      type(lop2_point), intent(in) :: point
      real(c_double), intent(in) :: time
      real(c_double), intent(inout) :: y(*)
    end subroutine
  end interface
