  function name_or(default, name)
    character(kind=c_char, len=*), intent(in) :: default
    character(kind=c_char, len=*), intent(in), optional :: name
    character(kind=c_char, len=:), allocatable :: name_or
    name_or = c_string(default)
    if (present(name)) name_or = c_string(name)
  end function

#:include "handle_of.inc"
  subroutine op_decl_set(setsize, set, opname)
    integer(c_int), value :: setsize
    type(op_set) :: set
    character(kind=c_char, len=*), intent(in), optional :: opname
    set = set_of(op_decl_set_c(setsize, name_or('NONAME', opname)))
  end subroutine

  subroutine op_register_set(idx, set)
    integer(c_int), value :: idx
    type(op_set), intent(in) :: set
    call op_register_set_c(idx, set%setCptr)
  end subroutine

  type(op_set) function op_get_set(idx)
    integer(c_int), value :: idx
    op_get_set = set_of(op_get_set_c(idx))
  end function

#:for name in ("size", "global_set_offset", "g_index", "size_local", "size_local_core", "size_local_exec", "size_local_full")
  integer(${"c_int" if "local" in name else "c_long_long"}) function op_get_${name}(set)
    type(op_set), intent(in) :: set
    op_get_${name} = op_get_${name}_c(set%setCptr)
  end function

#:endfor
  subroutine op_mpi_probe_halo_index(set, in, rank, out)
    type(op_set), intent(in) :: set
    integer(c_int), value :: in
    integer(c_int), intent(out) :: rank, out
    call op_mpi_probe_halo_index_c(set%setCptr, in - 1, rank, out)
    rank = rank + 1
    out = out + 1
  end subroutine

#:for name, entry in (("op_decl_map", "c_int"), ("op_decl_map_long", "c_long_long"))
  subroutine ${name}(from, to, mapdim, dat, map, opname)
    type(op_set), intent(in) :: from, to
    integer(c_int), intent(in) :: mapdim
    integer(${entry}), intent(in), target :: dat(*)
    type(op_map) :: map
    character(kind=c_char, len=*), intent(in), optional :: opname
    map = map_of(${name}_c(from%setCptr, to%setCptr, mapdim, c_loc(dat), name_or('NONAME', opname)))
  end subroutine

#:endfor
  subroutine op_force_part(map)
    integer(c_int), intent(in), target :: map(*)
    call op_force_part_c(c_loc(map))
  end subroutine

  integer(c_intptr_t) function op_reset_map_ptr(map)
    integer(c_int), intent(in), target :: map(*)
    op_reset_map_ptr = op_reset_map_ptr_c(c_loc(map))
  end function

  subroutine op_decl_dat_temp(set, dim, type, dat, name)
    type(op_set), intent(in) :: set
    integer(c_int), intent(in) :: dim
    character(kind=c_char, len=*), intent(in) :: type
    type(op_dat) :: dat
    character(kind=c_char, len=*), intent(in), optional :: name
    dat = dat_of(lop2_fortran_decl_dat(set%setCptr, dim, c_string(type), c_string(type), c_null_ptr, &
                                       name_or('unnamed', name), .true._c_bool))
  end subroutine

  integer(c_int) function op_free_dat_temp(dat)
    type(op_dat), intent(in) :: dat
    op_free_dat_temp = op_free_dat_temp_c(dat%dataCptr)
  end function

#:for kind, rank in ARRAYS
#:for name, suffix, temporary in (("op_decl_dat", "_" ~ rank.number, "false"), ("op_decl_dat_temp", rank.suffix, "true"))
  subroutine ${name}_${kind.name}${suffix}(set, dim, type, data, dat, name)
    type(op_set), intent(in) :: set
    integer(c_int), intent(in) :: dim
    character(kind=c_char, len=*), intent(in) :: type
    ${kind.type}, target${rank.packed} :: data${rank.shape}
    type(op_dat) :: dat
    character(kind=c_char, len=*), intent(in), optional :: name
#:if temporary == "false" and rank.number > 1
    call lop2_fortran_check_size(set%setCptr, dim, size(data, kind=c_int64_t), name_or('unnamed', name))
#:endif
    dat = dat_of(lop2_fortran_decl_dat(set%setCptr, dim, c_string(type), '${kind.type}'//c_null_char, c_loc(data), &
                                       name_or('unnamed', name), .${temporary}._c_bool))
  end subroutine

#:endfor
  integer(8) function op_decl_dat_overlay_${kind.name}_${rank.number}(set, data) result(number)
    type(op_set), intent(in) :: set
    ${kind.type}, target :: data${rank.shape}
    type(op_dat) :: overlay
    overlay = dat_of(op_decl_dat_overlay_ptr_c(set%setCptr, c_loc(data)))
    number = overlay%dataPtr%index
  end function

  integer(c_intptr_t) function op_reset_data_ptr_${kind.short}${rank.suffix}(data, mode) result(address)
    ${kind.type}, target :: data${rank.shape}
    integer(c_int), value :: mode
    address = op_reset_data_ptr_c(c_loc(data), mode)
  end function

#:endfor
#:for kind, rank in VARIABLES
  subroutine op_decl_const_${kind.name}_${rank.number}(data, dim, name)
    ${kind.type}, target :: data${rank.shape}
    integer(c_int), intent(in) :: dim
    character(kind=c_char, len=*), intent(in), optional :: name
    call op_decl_const_c(dim, '${kind.c_type}'//c_null_char, ${kind.bytes}, c_loc(data), name_or('unnamed', name))
  end subroutine

#:endfor
  subroutine op_decl_const_string_0(data, dim, name)
    character(kind=c_char, len=*), target :: data
    integer(c_int), intent(in) :: dim
    character(kind=c_char, len=*), intent(in), optional :: name
    call op_decl_const_c(dim, 'char'//c_null_char, len(data), c_loc(data), name_or('unnamed', name))
  end subroutine
