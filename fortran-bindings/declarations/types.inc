  ! The structures of op_lib_core.h.
  type, bind(c) :: op_set_core
    integer(c_int) :: index, size
    type(c_ptr) :: name
    integer(c_int) :: core_size, exec_size, nonexec_size, stride
  end type

  type, bind(c) :: op_map_core
    integer(c_int) :: index
    type(c_ptr) :: from, to
    integer(c_int) :: dim
    type(c_ptr) :: map, map_gbl, map_d, name
    integer(c_int) :: user_managed
    integer(c_signed_char) :: force_part
  end type

  type, bind(c) :: op_dat_core
    integer(c_int) :: index
    type(c_ptr) :: set
    integer(c_int) :: dim, size
    type(c_ptr) :: dat, dat_d, type, name, buffer_d, buffer_d_r
    integer(c_int) :: dirtybit, dirty_hd, user_managed
    type(c_ptr) :: mpi_buffer
  end type

  type, bind(c) :: op_arg
    integer(c_int) :: index
    type(c_ptr) :: dat, map
    integer(c_int) :: dim, idx, size
    type(c_ptr) :: data, data_d, map_data, map_data_d, type
    integer(c_int) :: acc, argtype, sent, opt
  end type

  ! A handle has the address of its structure twice: for Fortran to follow, and for C.
  type :: op_set
    type(op_set_core), pointer :: setPtr => null()
    type(c_ptr) :: setCptr = c_null_ptr
  end type

  type :: op_map
    type(op_map_core), pointer :: mapPtr => null()
    type(c_ptr) :: mapCptr = c_null_ptr
    integer(c_int) :: status = -1
  end type

  type :: op_dat
    type(op_dat_core), pointer :: dataPtr => null()
    type(c_ptr) :: dataCptr = c_null_ptr
    integer(c_int) :: status = -1
  end type
