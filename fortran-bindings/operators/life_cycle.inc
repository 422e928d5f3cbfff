  subroutine lop2_decl_operator(set, dim, op, name)
    type(op_set), intent(in) :: set
    integer(c_int), intent(in) :: dim
    type(lop2_operator), intent(out) :: op
    character(kind=c_char, len=*), intent(in) :: name
    op%handle = lop2_decl_operator_c(set%setCptr, dim, c_string(name))
  end subroutine

  subroutine lop2_operator_input(op, set, dim, input)
    type(lop2_operator), intent(in) :: op
    type(op_set), intent(in) :: set
    integer(c_int), intent(in) :: dim
    integer(c_int), intent(out) :: input
    input = lop2_operator_input_c(op%handle, set%setCptr, dim)
  end subroutine

  subroutine lop2_operator_serves(op, stencil)
    type(lop2_operator), intent(in) :: op
    type(op_map), intent(in) :: stencil
    call lop2_operator_serves_c(op%handle, stencil%mapCptr)
  end subroutine

  subroutine lop2_multiply_out(steps, op, name)
    type(lop2_operator), intent(in) :: steps(:)
    type(lop2_operator), intent(out) :: op
    character(kind=c_char, len=*), intent(in) :: name
    integer :: n
    op%handle = lop2_multiply_out_c(size(steps), [(steps(n)%handle, n=1, size(steps))], c_string(name))
  end subroutine

  subroutine lop2_operator_build(op, costs)
    type(lop2_operator), intent(in) :: op
    type(lop2_costs), intent(out), optional :: costs
    type(lop2_costs) :: found
    found = lop2_operator_build_c(op%handle)
    if (present(costs)) costs = found
  end subroutine

  subroutine lop2_apply(op, y, inputs, time)
    type(lop2_operator), intent(in) :: op
    type(op_dat), intent(in) :: y
    type(op_dat), intent(in), optional :: inputs(:)
    real(c_double), intent(in), optional :: time
    type(c_ptr), allocatable :: handles(:)
    real(c_double) :: now
    integer :: n

    allocate(handles(0))
    if (present(inputs)) handles = [(inputs(n)%dataCptr, n=1, size(inputs))]
    now = 0
    if (present(time)) now = time
    call lop2_apply_c(op%handle, y%dataCptr, size(handles), handles, now)
  end subroutine

  subroutine lop2_operator_free(op)
    type(lop2_operator), intent(inout) :: op
    call lop2_operator_free_c(op%handle)
    op%handle = c_null_ptr
  end subroutine
