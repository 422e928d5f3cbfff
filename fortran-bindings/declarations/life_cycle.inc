  ! Starts the library with the program's command line; on the communicator `local`, if there is one.
  subroutine start(diags, base_idx, soa, global, local)
    integer(c_int), intent(in) :: diags, base_idx, soa
    integer(c_int), intent(in), optional :: global, local
    character(kind=c_char, len=4096), allocatable, target :: arguments(:)
    type(c_ptr), allocatable :: argv(:)
    integer :: last, i

    last = command_argument_count()
    allocate(arguments(0:last), argv(0:last))
    do i = 0, last
      call get_command_argument(i, arguments(i))
      arguments(i) = c_string(arguments(i)(:len(arguments) - 1))
      argv(i) = c_loc(arguments(i))
    end do
    call lop2_fortran_starts()
    call set_maps_base_c(base_idx)
    if (present(local)) then
      call op_mpi_init_soa_c(last + 1, argv(0), diags, global, local, soa)
    else
      call op_init_soa_c(last + 1, argv(0), diags, soa)
    end if
  end subroutine

#:for suffix, dummies, values in (("", "", "1, 0"), ("_base", ", base_idx", "base_idx, 0"), ("_soa", ", soa", "1, soa"), ("_base_soa", ", base_idx, soa", "base_idx, soa"))
  subroutine op_init${suffix}(diags${dummies})
    integer(c_int), intent(in) :: diags${dummies}
    call start(diags, ${values})
  end subroutine

  subroutine op_mpi_init${suffix}(diags, global, local${dummies})
    integer(c_int), intent(in) :: diags, global, local${dummies}
    call start(diags, ${values}, global, local)
  end subroutine

#:endfor
  subroutine op_exit()
    call op_exit_c()
  end subroutine

#:for name in ("op_disable_device_execution", "op_disable_mpi_reductions")
  subroutine ${name}(disable)
    logical, value :: disable
    call ${name}_c(logical(disable, c_bool))
  end subroutine

#:endfor
  logical(c_bool) function op_check_whitelist(name)
    character(kind=c_char, len=*), intent(in) :: name
    op_check_whitelist = op_check_whitelist_c(c_string(name))
  end function

  subroutine op_check_fallback_mode(name)
    character(kind=c_char, len=*), intent(in) :: name
    call op_check_fallback_mode_c(c_string(name))
  end subroutine
