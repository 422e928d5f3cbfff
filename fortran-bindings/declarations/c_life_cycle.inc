    subroutine lop2_fortran_starts() bind(c)
    end subroutine

    subroutine set_maps_base_c(base) bind(c, name='set_maps_base')
      import
      integer(c_int), value :: base
    end subroutine

    subroutine op_init_soa_c(argc, argv, diags, soa) bind(c, name='op_init_soa')
      import
      integer(c_int), value :: argc, diags, soa
      type(c_ptr), intent(in) :: argv
    end subroutine

    subroutine op_mpi_init_soa_c(argc, argv, diags, global, local, soa) bind(c, name='op_mpi_init_soa')
      import
      integer(c_int), value :: argc, diags, global, local, soa
      type(c_ptr), intent(in) :: argv
    end subroutine

    subroutine op_set_args_c(argc, argv) bind(c, name='op_set_args')
      import
      integer(c_int), value :: argc
      character(kind=c_char), intent(in) :: argv(*)
    end subroutine

    subroutine op_exit_c() bind(c, name='op_exit')
    end subroutine

    subroutine op_mpi_rank(rank) bind(c, name='op_mpi_rank')
      import
      integer(c_int), intent(out) :: rank
    end subroutine

#:for name in ("op_disable_device_execution", "op_disable_mpi_reductions")
    subroutine ${name}_c(disable) bind(c, name='${name}')
      import
      logical(c_bool), value :: disable
    end subroutine

#:endfor
    logical(c_bool) function op_check_whitelist_c(name) bind(c, name='op_check_whitelist')
      import
      character(kind=c_char), intent(in) :: name(*)
    end function

    subroutine op_check_fallback_mode_c(name) bind(c, name='op_check_fallback_mode')
      import
      character(kind=c_char), intent(in) :: name(*)
    end subroutine

    subroutine op_memalloc(ptr, bytes) bind(c, name='op_malloc2')
      import
      integer(c_intptr_t) :: ptr
      integer(c_int), intent(in) :: bytes
    end subroutine
