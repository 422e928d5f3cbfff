  ! Fortran's trailing blanks are only padding.
  pure function c_string(text)
    character(kind=c_char, len=*), intent(in) :: text
    character(kind=c_char, len=len(text) + 1) :: c_string
    c_string = text
    c_string(len_trim(text) + 1:) = c_null_char
  end function
