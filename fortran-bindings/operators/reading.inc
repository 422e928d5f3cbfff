    type(lop2_operator), intent(in) :: op
    type(lop2_region), intent(in) :: region
    integer(c_int), intent(in), optional :: input
    integer(c_int), intent(out), optional :: piece
