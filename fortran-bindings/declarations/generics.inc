#:for name in ("op_decl_dat", "op_decl_dat_overlay")
  interface ${name}
#:for kind, rank in ARRAYS
    module procedure ${name}_${kind.name}_${rank.number}
#:endfor
  end interface

#:endfor
  interface op_decl_dat_temp
    module procedure op_decl_dat_temp
#:for kind, rank in ARRAYS
    module procedure op_decl_dat_temp_${kind.name}${rank.suffix}
#:endfor
  end interface

  interface op_decl_const
    module procedure op_decl_const_string_0
#:for kind, rank in VARIABLES
    module procedure op_decl_const_${kind.name}_${rank.number}
#:endfor
  end interface

#:for name in ("op_arg_dat", "op_opt_arg_dat")
  interface ${name}
    module procedure ${name}_python, ${name}_python_op_id
#:for kind, rank in ARRAYS
    module procedure ${name}_${kind.name}_${rank.number}_1, ${name}_${kind.name}_${rank.number}_2
#:endfor
  end interface

#:endfor
#:for name in ("op_arg_gbl", "op_opt_arg_gbl", "op_arg_info")
  interface ${name}
#:for kind in KINDS
    module procedure ${name}_${kind.name}
#:endfor
  end interface

#:endfor
#:for name in ("op_fetch_data", "op_fetch_data_idx", "op_print_dat_to_txtfile2")
  interface ${name}
#:for kind, rank in ARRAYS
    module procedure ${name}_${kind.name}${rank.suffix}
#:endfor
  end interface

#:endfor
  interface op_reset_data_ptr
#:for kind, rank in ARRAYS
    module procedure op_reset_data_ptr_${kind.short}${rank.suffix}
#:endfor
  end interface

  interface op_arg_idx
    module procedure op_arg_idx_struct, op_arg_idx_ptr, op_arg_idx_ptr_m2
  end interface

  interface op_get_data_ptr
    module procedure op_get_data_ptr_dat, op_get_data_ptr_int
  end interface
