    type(c_ptr) function FortranPlanCaller_c(name, set, partitionSize, argsNumber, args, indsNumber, inds, staging) &
        bind(c, name='FortranPlanCaller')
      import
      character(kind=c_char), intent(in) :: name(*)
      type(c_ptr), value :: set
      integer(c_int), value :: partitionSize, argsNumber, indsNumber, staging
      type(op_arg) :: args(*)
      integer(c_int) :: inds(*)
    end function

#:for name in ("getSetSizeFromOpArg", "getMapDimFromOpArg")
    integer(c_int) function ${name}(arg) bind(c, name='${name}')
      import
      type(op_arg) :: arg
    end function

#:endfor
#:for suffix, device in (("", ""), ("_cuda", ""), ("_grouped", ", device"))
    integer(c_int) function op_mpi_halo_exchanges${suffix}(set, argsNumber, args${device}) bind(c)
      import
      type(c_ptr), value :: set
      integer(c_int), value :: argsNumber${device}
      type(op_arg) :: args(*)
    end function

    subroutine op_mpi_wait_all${suffix}(argsNumber, args${device}) bind(c)
      import
      integer(c_int), value :: argsNumber${device}
      type(op_arg) :: args(*)
    end subroutine

#:endfor
#:for name in ("test_all", "test_all_grouped", "set_dirtybit", "set_dirtybit_cuda")
    subroutine op_mpi_${name}(argsNumber, args) bind(c)
      import
      integer(c_int), value :: argsNumber
      type(op_arg) :: args(*)
    end subroutine

#:endfor
#:for name in ("int", "float", "double", "bool")
    subroutine op_mpi_reduce_${name}(arg, data) bind(c)
      import
      type(op_arg) :: arg
      type(c_ptr) :: data
    end subroutine

#:endfor
    subroutine op_mpi_reduce_combined(args, argsNumber) bind(c)
      import
      type(op_arg) :: args(*)
      integer(c_int), value :: argsNumber
    end subroutine

    integer(c_int) function reductionSize(args, argsNumber) bind(c, name='reductionSize')
      import
      type(op_arg) :: args(*)
      integer(c_int), value :: argsNumber
    end function

    integer(c_int) function getBlockLimit(args, nargs, block_size, name) bind(c, name='getBlockLimit')
      import
      type(op_arg) :: args(*)
      integer(c_int), value :: nargs, block_size
      character(kind=c_char), intent(in) :: name(*)
    end function

#:for name, counts in (("prepareScratch", "nthreads"), ("prepareDeviceGbls", "max_threads"), ("processDeviceGbls", "nelems, max_threads"))
    subroutine ${name}(args, nargs, ${counts}) bind(c, name='${name}')
      import
      type(op_arg) :: args(*)
      integer(c_int), value :: nargs, ${counts}
    end subroutine

#:endfor
    subroutine setGblIncAtomic(enable) bind(c, name='setGblIncAtomic')
      import
      logical(c_bool), value :: enable
    end subroutine
