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
