#:for object, field in (("set", "set"), ("map", "map"), ("dat", "data"))
  type(op_${object}) function ${object}_of(address) result(handle)
    type(c_ptr), intent(in) :: address
    handle%${field}Cptr = address
    if (c_associated(address)) call c_f_pointer(address, handle%${field}Ptr)
  end function

#:endfor
