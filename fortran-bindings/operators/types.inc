  public :: lop2_range, lop2_point, lop2_costs, lop2_row_function, lop2_value_function

  integer(c_int), parameter, public :: LOP2_MAX_AXES = 4, LOP2_NO_COLUMN = -1
  integer(c_int), parameter, public :: LOP2_NO_FOLD = 0, LOP2_WRAP = 1, LOP2_MIRROR = 2, LOP2_REFLECT = 3

  ! The coordinates from `start` up to, but without, `stop`.
  type, bind(c) :: lop2_range
    integer(c_int) :: start, stop
    integer(c_int) :: step = 1
  end type

  type, bind(c) :: lop2_point
    integer(c_long_long) :: element
    integer(c_int) :: ndim, at(LOP2_MAX_AXES)
  end type

  type, bind(c) :: lop2_costs
    integer(c_long_long) :: rows, matrix_free_rows, pruned_rows, terms, stored_bytes, messages, values_sent
  end type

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
