#:for name in ("op_is_root", "op_mpi_size", "op_mpi_get_test_frequency", "getHybridGPU")
    integer(c_int) function ${name}() bind(c, name='${name}')
      import
    end function

#:endfor
#:for name in ("op_barrier", "op_upload_all")
    subroutine ${name}() bind(c)
    end subroutine

#:endfor
    subroutine op_partition_c(lib_name, lib_routine, prime_set, prime_map, coords) bind(c, name='op_partition')
      import
      character(kind=c_char), intent(in) :: lib_name(*), lib_routine(*)
      type(op_set_core), optional :: prime_set
      type(op_map_core), optional :: prime_map
      type(op_dat_core), optional :: coords
    end subroutine

    subroutine op_partition_ptr_c(lib_name, lib_routine, prime_set, prime_map, coords) bind(c, name='op_partition_ptr')
      import
      character(kind=c_char), intent(in) :: lib_name(*), lib_routine(*)
      type(op_set_core), optional :: prime_set
      type(c_ptr), value :: prime_map, coords
    end subroutine

    subroutine op_renumber_c(base) bind(c, name='op_renumber')
      import
      type(op_map_core), optional :: base
    end subroutine

    subroutine op_renumber_ptr_c(ptr) bind(c, name='op_renumber_ptr')
      import
      type(c_ptr), value :: ptr
    end subroutine

    subroutine setKernelTime(id, name, kernelTime, transfer, transfer2, count) bind(c, name='setKernelTime')
      import
      integer(c_int), value :: id, count
      character(kind=c_char), intent(in) :: name(*)
      real(c_double), value :: kernelTime
      real(c_float), value :: transfer, transfer2
    end subroutine
