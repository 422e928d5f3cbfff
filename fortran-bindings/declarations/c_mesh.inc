    type(c_ptr) function op_decl_set_c(setsize, name) bind(c, name='op_decl_set')
      import
      integer(c_int), value :: setsize
      character(kind=c_char), intent(in) :: name(*)
    end function

    subroutine op_register_set_c(idx, set) bind(c, name='op_register_set')
      import
      integer(c_int), value :: idx
      type(c_ptr), value :: set
    end subroutine

    type(c_ptr) function op_get_set_c(idx) bind(c, name='op_get_set')
      import
      integer(c_int), value :: idx
    end function

#:for name, result in SET_QUERIES
    integer(${result}) function ${name}_c(set) bind(c, name='${name}')
      import
      type(c_ptr), value :: set
    end function

#:endfor
    subroutine op_mpi_probe_halo_index_c(set, in, rank, out) bind(c, name='op_mpi_probe_halo_index')
      import
      type(c_ptr), value :: set
      integer(c_int), value :: in
      integer(c_int), intent(out) :: rank, out
    end subroutine

#:for name in ("op_decl_map", "op_decl_map_long")
    type(c_ptr) function ${name}_c(from, to, mapdim, data, name) bind(c, name='${name}')
      import
      type(c_ptr), value :: from, to, data
      integer(c_int), value :: mapdim
      character(kind=c_char), intent(in) :: name(*)
    end function

#:endfor
    type(c_ptr) function op_decl_null_map() bind(c, name='op_decl_null_map')
      import
    end function

    subroutine op_force_part_c(map) bind(c, name='op_force_part')
      import
      type(c_ptr), value :: map
    end subroutine

    integer(c_intptr_t) function op_reset_map_ptr_c(map) bind(c, name='op_reset_map_ptr')
      import
      type(c_ptr), value :: map
    end function

    type(c_ptr) function lop2_fortran_decl_dat(set, dim, type, holds, data, name, temporary) bind(c)
      import
      type(c_ptr), value :: set, data
      integer(c_int), value :: dim
      character(kind=c_char), intent(in) :: type(*), holds(*), name(*)
      logical(c_bool), value :: temporary
    end function

    subroutine lop2_fortran_check_size(set, dim, values, name) bind(c)
      import
      type(c_ptr), value :: set
      integer(c_int), value :: dim
      integer(c_int64_t), value :: values
      character(kind=c_char), intent(in) :: name(*)
    end subroutine

    type(c_ptr) function op_decl_dat_c(set, datdim, type, datsize, dat, name) bind(c, name='op_decl_dat_char')
      import
      type(c_ptr), value :: set, dat
      integer(c_int), value :: datdim, datsize
      character(kind=c_char), intent(in) :: type(*), name(*)
    end function

    type(c_ptr) function op_decl_dat_temp_char_c(set, datdim, type, datsize, name) bind(c, name='op_decl_dat_temp_char')
      import
      type(c_ptr), value :: set
      integer(c_int), value :: datdim, datsize
      character(kind=c_char), intent(in) :: type(*), name(*)
    end function

    integer(c_int) function op_free_dat_temp_c(dat) bind(c, name='op_free_dat_temp_char')
      import
      type(c_ptr), value :: dat
    end function

    type(c_ptr) function op_decl_dat_overlay_ptr_c(set, dat) bind(c, name='op_decl_dat_overlay_ptr')
      import
      type(c_ptr), value :: set, dat
    end function

    integer(c_intptr_t) function op_reset_data_ptr_c(data, mode) bind(c, name='op_reset_data_ptr')
      import
      type(c_ptr), value :: data
      integer(c_int), value :: mode
    end function

    subroutine op_decl_const_c(dim, type, size, data, name) bind(c, name='op_decl_const_char')
      import
      integer(c_int), value :: dim, size
      character(kind=c_char), intent(in) :: type(*), name(*)
      type(c_ptr), value :: data
    end subroutine
