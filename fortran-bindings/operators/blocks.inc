  type(lop2_region) function lop2_region_box(ranges) result(region)
    type(lop2_range), intent(in) :: ranges(:)
    region%handle = lop2_region_box_c(size(ranges), ranges)
  end function

#:for kind in (4, 8)
  type(lop2_region) function region_list_${kind}(elements) result(region)
    integer(${kind}), intent(in) :: elements(:)
    region%handle = lop2_region_list_c(size(elements, kind=c_long_long), int(elements, c_long_long))
  end function

#:endfor
#:for name in ("union", "intersection", "difference")
  type(lop2_region) function lop2_region_${name}(a, b) result(region)
    type(lop2_region), intent(in) :: a, b
    region%handle = lop2_region_${name}_c(a%handle, b%handle)
  end function

#:endfor
  integer(c_long_long) function lop2_region_size(region)
    type(lop2_region), intent(in) :: region
    lop2_region_size = lop2_region_size_c(region%handle)
  end function

  logical function lop2_region_contains(region, point)
    type(lop2_region), intent(in) :: region
    integer(c_int), intent(in) :: point(:)
    lop2_region_contains = lop2_region_contains_c(region%handle, size(point), point)
  end function

  subroutine lop2_region_free(region)
    type(lop2_region), intent(inout) :: region
    call lop2_region_free_c(region%handle)
    region%handle = c_null_ptr
  end subroutine

  subroutine lop2_decl_block(data, full, block, name, like)
    type(lop2_region), intent(in) :: data, full
    type(lop2_block), intent(out) :: block
    character(kind=c_char, len=*), intent(in) :: name
    type(lop2_block), intent(in), optional :: like
    type(lop2_block) :: model
    if (present(like)) model = like
    block%handle = lop2_decl_block_c(data%handle, full%handle, model%handle, c_string(name))
  end subroutine

#:for name, object in (("points", "set"), ("interior", "set"), ("centre", "map"))
  type(op_${object}) function lop2_block_${name}(block)
    type(lop2_block), intent(in) :: block
    lop2_block_${name} = ${object}_of(lop2_block_${name}_c(block%handle))
  end function

#:endfor
  integer(c_long_long) function lop2_block_element(block, point)
    type(lop2_block), intent(in) :: block
    integer(c_int), intent(in) :: point(:)
    lop2_block_element = lop2_block_element_c(block%handle, size(point), point)
  end function

  ! Each offsets(:, k) is one offset. Loops may only read through the stencil, unless `access` says otherwise.
  subroutine lop2_decl_stencil(from, to, offsets, stencil, name, access)
    type(lop2_block), intent(in) :: from, to
    integer(c_int), intent(in) :: offsets(:, :)
    type(op_map), intent(out) :: stencil
    character(kind=c_char, len=*), intent(in) :: name
    integer(c_int), intent(in), optional :: access
    stencil = map_of(lop2_decl_stencil_c(from%handle, to%handle, size(offsets, 2), size(offsets, 1), offsets, &
                                         given_or(OP_READ, access) - 1, c_string(name)))
  end subroutine

  subroutine lop2_decl_coordinates(block, set, dat, name)
    type(lop2_block), intent(in) :: block
    type(op_set), intent(in) :: set
    type(op_dat), intent(out) :: dat
    character(kind=c_char, len=*), intent(in) :: name
    dat = dat_of(lop2_decl_coordinates_c(block%handle, set%setCptr, c_string(name)))
  end subroutine

  pure integer(c_int) function given_or(default, given)
    integer(c_int), intent(in) :: default
    integer(c_int), intent(in), optional :: given
    given_or = default
    if (present(given)) given_or = given
  end function
