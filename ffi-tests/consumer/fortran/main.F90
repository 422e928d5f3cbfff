! A program in three files, which needs an -I and a -D to translate. Its first rank declares all the values.
program scaled_sum
  use op2_fortran_declarations
  use op2_fortran_reference
  use op2_fortran_rt_support
  use kernels
  implicit none
  integer(4) :: values(4) = [1, 2, 3, 4], total = 0
  character(len=32) :: line
  type(op_set) :: set
  type(op_dat) :: dat

  call op_init(1)
  call op_decl_set(size(values) * op_is_root(), set, 'set')
  call op_decl_dat(set, 1, 'integer(4)', values, dat, 'values')
  call op_par_loop_2(add_scaled, set, op_arg_dat(dat, -1, OP_ID, 1, 'integer(4)', OP_READ), &
                     op_arg_gbl(total, 1, 'integer(4)', OP_INC))
  write(line, '("scaled sum ", i0)') total
  call op_print(trim(line))
  call op_exit()
end program
