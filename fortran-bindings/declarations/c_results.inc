    ! A handle that was never declared arrives as an absent argument, which is NULL to C.
    subroutine op_fetch_data_c(opdat, data) bind(c, name='op_fetch_data_char')
      import
      type(op_dat_core), optional :: opdat
      type(c_ptr), value :: data
    end subroutine

    subroutine op_fetch_data_idx_c(opdat, data, low, high) bind(c, name='op_fetch_data_idx_char')
      import
      type(op_dat_core), optional :: opdat
      type(c_ptr), value :: data
      integer(c_int), value :: low, high
    end subroutine

#:for name in ("op_get_dat", "op_put_dat")
    subroutine ${name}_c(opdat) bind(c, name='${name}')
      import
      type(op_dat_core), optional :: opdat
    end subroutine

#:endfor
    integer(c_intptr_t) function op_get_data_ptr_c(data) bind(c, name='op_get_data_ptr')
      import
      type(op_dat_core), optional :: data
    end function

    integer(c_intptr_t) function op_get_data_ptr_int_c(data) bind(c, name='op_get_data_ptr2')
      import
      integer(c_intptr_t), value :: data
    end function

    integer(c_intptr_t) function op_get_map_ptr_c(map) bind(c, name='op_get_map_ptr')
      import
      type(op_map_core), optional :: map
    end function

    type(c_ptr) function op_mpi_get_data_c(dat) bind(c, name='op_mpi_get_data')
      import
      type(c_ptr), value :: dat
    end function

    subroutine op_mpi_free_data_c(dat) bind(c, name='op_mpi_free_data')
      import
      type(c_ptr), value :: dat
    end subroutine

#:for name in ("op_print_dat_to_binfile", "op_print_dat_to_txtfile")
    subroutine ${name}_c(dat, fileName) bind(c, name='${name}')
      import
      type(op_dat_core), optional :: dat
      character(kind=c_char), intent(in) :: fileName(*)
    end subroutine

#:endfor
    subroutine op_print_dat_to_txtfile2_c(dat, fileName) bind(c, name='op_print_dat_to_txtfile2')
      import
      type(c_ptr), value :: dat
      character(kind=c_char), intent(in) :: fileName(*)
    end subroutine

#:for name in ("op_timers", "op_timers_core")
    subroutine ${name}_f(cpu, et) bind(c, name='${name}')
      import
      real(c_double), intent(out) :: cpu, et
    end subroutine

#:endfor
#:for name in ("op_print", "op_profile_start", "op_profile_enter", "op_profile_next", "op_profile_output_json")
    subroutine ${name}_c(text) bind(c, name='${name}')
      import
      character(kind=c_char), intent(in) :: text(*)
    end subroutine

#:endfor
#:for name in ("op_diagnostic_output", "op_timing_output", "op_profile_output")
    subroutine ${name}_c() bind(c, name='${name}')
    end subroutine

#:endfor
#:for name in ("op_profile_exit", "op_profile_end")
    subroutine ${name}() bind(c)
    end subroutine

#:endfor
    subroutine op_profile_enter_kernel_c(name, target, variant) bind(c, name='op_profile_enter_kernel')
      import
      character(kind=c_char), intent(in) :: name(*), target(*), variant(*)
    end subroutine

    subroutine lop2_fortran_check_array(call, dat, holds) bind(c)
      import
      character(kind=c_char), intent(in) :: call(*), holds(*)
      type(c_ptr), value :: dat
    end subroutine

    subroutine lop2_fortran_fetch(dat, data, bytes) bind(c)
      import
      type(c_ptr), value :: dat, data
      integer(c_int64_t), value :: bytes
    end subroutine

    subroutine lop2_fortran_fetch_idx(dat, data, bytes, low, high) bind(c)
      import
      type(c_ptr), value :: dat, data
      integer(c_int64_t), value :: bytes
      integer(c_int), value :: low, high
    end subroutine
