#:for kind, rank in ARRAYS
#! An assumed size is not known.
#:set bytes = kind.bytes ~ " * size(data, kind=c_int64_t)" if rank.number > 1 else "-1_c_int64_t"
  subroutine op_fetch_data_${kind.name}${rank.suffix}(dat, data)
    type(op_dat), intent(in) :: dat
    ${kind.type}, target${rank.packed} :: data${rank.shape}
    call lop2_fortran_check_array('op_fetch_data'//c_null_char, dat%dataCptr, '${kind.type}'//c_null_char)
    call lop2_fortran_fetch(dat%dataCptr, c_loc(data), ${bytes})
  end subroutine

  subroutine op_fetch_data_idx_${kind.name}${rank.suffix}(dat, data, low, high)
    type(op_dat), intent(in) :: dat
    ${kind.type}, target${rank.packed} :: data${rank.shape}
    integer(c_int), value :: low, high
    call lop2_fortran_check_array('op_fetch_data_idx'//c_null_char, dat%dataCptr, '${kind.type}'//c_null_char)
    call lop2_fortran_fetch_idx(dat%dataCptr, c_loc(data), ${bytes}, low, high)
  end subroutine

  subroutine op_print_dat_to_txtfile2_${kind.name}${rank.suffix}(dat, fileName)
    ${kind.type}, target :: dat${rank.shape}
    character(kind=c_char, len=*), intent(in) :: fileName
    call op_print_dat_to_txtfile2_c(c_loc(dat), c_string(fileName))
  end subroutine

#:endfor
#:for name in ("op_print_dat_to_binfile", "op_print_dat_to_txtfile")
  subroutine ${name}(dat, fileName)
    type(op_dat), intent(in) :: dat
    character(kind=c_char, len=*), intent(in) :: fileName
    call ${name}_c(dat%dataPtr, c_string(fileName))
  end subroutine

#:endfor
#:for name in ("op_get_dat", "op_put_dat")
  subroutine ${name}(opdat)
    type(op_dat) :: opdat
    call ${name}_c(opdat%dataPtr)
  end subroutine

#:endfor
  integer(c_intptr_t) function op_get_data_ptr_dat(dat)
    type(op_dat) :: dat
    op_get_data_ptr_dat = op_get_data_ptr_c(dat%dataPtr)
  end function

  integer(c_intptr_t) function op_get_data_ptr_int(dat)
    integer(c_intptr_t), intent(in) :: dat
    op_get_data_ptr_int = op_get_data_ptr_int_c(dat)
  end function

  integer(c_intptr_t) function op_get_map_ptr(map)
    type(op_map) :: map
    op_get_map_ptr = op_get_map_ptr_c(map%mapPtr)
  end function

  type(op_dat) function op_mpi_get_data(dat)
    type(c_ptr), intent(in) :: dat
    op_mpi_get_data = dat_of(op_mpi_get_data_c(dat))
  end function

  subroutine op_mpi_free_data(dat)
    type(op_dat) :: dat
    call op_mpi_free_data_c(dat%dataCptr)
    dat = op_dat()
  end subroutine

#:for name in ("op_timers", "op_timers_core")
  subroutine ${name}(et)
    real(c_double), intent(out) :: et
    real(c_double) :: cpu
    call ${name}_f(cpu, et)
  end subroutine

#:endfor
  ! Fortran has a buffer of its own, so its lines would otherwise come after the library's.
  subroutine flush_output()
    use, intrinsic :: iso_fortran_env, only: output_unit
    integer :: ignored
    flush(output_unit, iostat=ignored)
  end subroutine

  subroutine op_print(line)
    character(kind=c_char, len=*), intent(in) :: line
    call flush_output()
    call op_print_c(c_string(line))
  end subroutine

#:for name in ("op_diagnostic_output", "op_timing_output", "op_profile_output")
  subroutine ${name}()
    call flush_output()
    call ${name}_c()
  end subroutine

#:endfor
#:for name, dummy in (("start", "name"), ("enter", "name"), ("next", "name"), ("output_json", "filename"))
  subroutine op_profile_${name}(${dummy})
    character(kind=c_char, len=*), intent(in) :: ${dummy}
    call op_profile_${name}_c(c_string(${dummy}))
  end subroutine

#:endfor
  subroutine op_profile_enter_kernel(name, target, variant)
    character(kind=c_char, len=*), intent(in) :: name, target, variant
    call op_profile_enter_kernel_c(c_string(name), c_string(target), c_string(variant))
  end subroutine
