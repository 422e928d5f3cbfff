    subroutine lop2_fortran_check_global(arg, type, holds) bind(c)
      import
      type(op_arg), intent(inout) :: arg
      character(kind=c_char), intent(in) :: type(*), holds(*)
    end subroutine

    subroutine lop2_fortran_hold_global(arg, axes, extents, second) bind(c)
      import
      type(op_arg), intent(inout) :: arg
      integer(c_int), value :: axes
      integer(c_int), intent(in) :: extents(*)
      type(c_ptr), intent(in) :: second(*)
    end subroutine

#:for name in ("int", "float", "double", "bool")
    subroutine op_check_fortran_type_${name}_c(type) bind(c, name='op_check_fortran_type_${name}')
      import
      character(kind=c_char), intent(in) :: type(*)
    end subroutine

#:endfor
    type(op_arg) function op_arg_dat_c(dat, idx, map, dim, type, acc) bind(c, name='op_arg_dat')
      import
      type(c_ptr), value :: dat, map
      integer(c_int), value :: idx, dim, acc
      character(kind=c_char), intent(in) :: type(*)
    end function

#:for name, label in (("op_opt_arg_dat_c", "op_opt_arg_dat"), ("op_arg_dat_ptr_c", "op_arg_dat_ptr"))
    type(op_arg) function ${name}(opt, dat, idx, map, dim, type, acc) bind(c, name='${label}')
      import
      type(c_ptr), value :: dat, map
      integer(c_int), value :: opt, idx, dim, acc
      character(kind=c_char), intent(in) :: type(*)
    end function

#:endfor
    type(op_arg) function lop2_fortran_arg_dat(opt, dat, idx, map, dim, type, length, acc) bind(c)
      import
      type(c_ptr), value :: dat, map
      integer(c_int), value :: opt, idx, dim, length, acc
      character(kind=c_char), intent(in) :: type(*)
    end function

#:for name, label in (("op_arg_idx_c", "op_arg_idx"), ("op_arg_idx_ptr_c", "op_arg_idx_ptr"), ("lop2_fortran_arg_idx",) * 2)
    type(op_arg) function ${name}(idx, map) bind(c, name='${label}')
      import
      integer(c_int), value :: idx
      type(c_ptr), value :: map
    end function

#:endfor
#:for name, last in (("op_arg_gbl", "acc"), ("op_arg_info", "ref"))
    type(op_arg) function ${name}_c(dat, dim, type, size, ${last}) bind(c, name='${name}_copy')
      import
      type(c_ptr), value :: dat
      integer(c_int), value :: dim, size, ${last}
      character(kind=c_char), intent(in) :: type(*)
    end function

#:endfor
    type(op_arg) function op_arg_gbl_ptr_c(opt, dat, dim, type, size, acc) bind(c, name='op_opt_arg_gbl_copy')
      import
      type(c_ptr), value :: dat
      integer(c_int), value :: opt, dim, size, acc
      character(kind=c_char), intent(in) :: type(*)
    end function

    type(c_ptr) function lop2_fortran_map_of(idx, table) bind(c)
      import
      integer(c_int), value :: idx
      type(c_ptr), value :: table
    end function

    subroutine lop2_fortran_check_dim(dat, dim) bind(c)
      import
      type(c_ptr), value :: dat
      integer(c_int), value :: dim
    end subroutine
