  pure integer(c_int) function c_flag(condition)
    logical, intent(in) :: condition
    c_flag = merge(1, 0, condition)
  end function

  ! Stops unless the dat exists and has this dim.
  subroutine op_arg_dat_python_check(dat, dim)
    type(op_dat), intent(in) :: dat
    integer(c_int), intent(in) :: dim
    call lop2_fortran_check_dim(dat%dataCptr, dim)
  end subroutine

#:for name, dummy, declared, opt in (("op_arg", "", "", "1"), ("op_opt_arg", "opt, ", "logical, intent(in) :: opt; ", "c_flag(opt)"))
  type(op_arg) function ${name}_dat_python(${dummy}dat, idx, map, dim, type, access) result(arg)
    ${declared}integer(c_int), intent(in) :: idx, dim, access
    type(op_dat), intent(in) :: dat
    type(op_map), intent(in) :: map
    character(kind=c_char, len=*), intent(in) :: type
    arg = lop2_fortran_arg_dat(${opt}, dat%dataCptr, idx, map%mapCptr, dim, type, len(type), access - 1)
  end function

  type(op_arg) function ${name}_dat_python_op_id(${dummy}dat, idx, map, dim, type, access) result(arg)
    ${declared}integer(c_int), intent(in) :: idx, dim, access
    type(op_dat), intent(in) :: dat
    integer(4), intent(in), target :: map(*)
    character(kind=c_char, len=*), intent(in) :: type
    arg = lop2_fortran_arg_dat(${opt}, dat%dataCptr, idx, lop2_fortran_map_of(idx, c_loc(map)), dim, &
                               type, len(type), access - 1)
  end function

  ! These variables have no intent, since the loop changes them after the function has returned.
#:for kind, rank in ARRAYS
#:for map_rank in RANKS[1:3]
  type(op_arg) function ${name}_dat_${kind.name}_${rank.number}_${map_rank.number}(${dummy}data, idx, map, dim, type, access) result(arg)
    ${declared}integer(c_int), intent(in) :: idx, dim, access
    ${kind.type}, target :: data${rank.shape}
    integer(4), intent(in), target :: map${map_rank.shape}
    character(kind=c_char, len=*), intent(in) :: type
    arg = op_arg_dat_ptr_c(${opt}, c_loc(data), idx - 1, c_loc(map), dim, c_string(type), access - 1)
  end function

#:endfor
#:endfor
#:endfor
  type(op_arg) function op_arg_idx_struct(idx, map) result(arg)
    integer(c_int), intent(in) :: idx
    type(op_map), intent(in) :: map
    arg = lop2_fortran_arg_idx(idx, map%mapCptr)
  end function

#:for name, shape in (("op_arg_idx_ptr", "(*)"), ("op_arg_idx_ptr_m2", "(:, :)"))
  type(op_arg) function ${name}(idx, map) result(arg)
    integer(c_int), intent(in) :: idx
    integer(4), intent(in), target :: map${shape}
    arg = op_arg_idx_ptr_c(idx - 1, c_loc(map))
  end function

#:endfor
