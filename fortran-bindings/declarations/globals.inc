#! Only for a procedure with C's descriptors does gfortran leave `points(:)%x` in place. It has them from version 12.
#:set IN_PLACE = "" if gfortran and gfortran | split(".") | first | int < 12 else " bind(c, name='')"
  ! A global has an assumed rank, so the compiler passes a section where it lies, and makes no copy that it frees before
  ! the loop. It has no intent, since the loop changes it after the function has returned.
#:for kind in KINDS
#:for name, dummy, declared, opt in (("op_arg_gbl", "", "", "1"), ("op_opt_arg_gbl", "opt, ", "logical, intent(in) :: opt; ", "c_flag(opt)"))
  type(op_arg) function ${name}_${kind.name}(${dummy}data, dim, type, access) result(arg)${IN_PLACE}
    ${declared}integer(c_int), intent(in) :: dim, access
    ${kind.type}, target :: data(..)
    character(kind=c_char, len=*), intent(in) :: type
    arg = op_arg_gbl_ptr_c(${opt}, c_loc(data), dim, '${kind.c_type}'//c_null_char, ${kind.bytes}, access - 1)
    call lop2_fortran_check_global(arg, c_string(type), '${kind.type}'//c_null_char)
    if (rank(data) > 0) call hold_${kind.name}(arg, data)
  end function

#:for rank in RANKS
  type(op_arg) function ${name}_${kind.name}_${rank.number}(${dummy}data, dim, type, access) result(arg)
    ${declared}integer(c_int), intent(in) :: dim, access
    ${kind.type}, target :: data${rank.shape}
    character(kind=c_char, len=*), intent(in) :: type
    arg = ${name}_${kind.name}(${dummy}data, dim, type, access)
  end function

#:endfor
#:endfor
  type(op_arg) function op_arg_info_${kind.name}(data, dim, type, ref) result(arg)${IN_PLACE}
    ${kind.type}, target :: data(..)
    integer(c_int), intent(in) :: dim, ref
    character(kind=c_char, len=*), intent(in) :: type
    arg = op_arg_info_c(c_loc(data), dim, '${kind.c_type}'//c_null_char, ${kind.bytes}, ref - 1)
    call lop2_fortran_check_global(arg, c_string(type), '${kind.type}'//c_null_char)
    if (rank(data) > 0) call hold_${kind.name}(arg, data)
  end function

#:for rank in RANKS
  type(op_arg) function op_arg_info_${kind.name}_${rank.number}(data, dim, type, ref) result(arg)
    ${kind.type}, target :: data${rank.shape}
    integer(c_int), intent(in) :: dim, ref
    character(kind=c_char, len=*), intent(in) :: type
    arg = op_arg_info_${kind.name}(data, dim, type, ref)
  end function

#:endfor
  ! Tells the library where the elements of a global's array are, if it has gaps.
  subroutine hold_${kind.name}(arg, data)${IN_PLACE}
    type(op_arg), intent(inout) :: arg
    ${kind.type}, target :: data(..)
    type(c_ptr) :: second(${RANKS[-1].number})
    integer(c_int) :: extents(${RANKS[-1].number})

    if (is_contiguous(data) .or. size(data) == 0) return
    select rank (data)
#:for rank in RANKS[1:]
    rank (${rank.number})
      extents(:${rank.number}) = shape(data)
#:for axis in range(1, rank.number + 1)
      second(${axis}) = c_loc(data(${"1, " * (axis - 1)}min(2, extents(${axis}))${", 1" * (rank.number - axis)}))
#:endfor
#:endfor
    rank default
      error stop 'lop2: a global that is a section with gaps can have up to ${RANKS[-1].number} dimensions'
    end select
    call lop2_fortran_hold_global(arg, rank(data), extents, second)
  end subroutine

#:endfor
