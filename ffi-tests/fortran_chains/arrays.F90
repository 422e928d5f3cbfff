! Reads a dat's array without a call: the one that it has lent, or else the library's.
#include "loops.h"
program arrays
  use base
  implicit none
  integer :: round
  real(8), pointer :: stored(:)
  call start()
  do round = 1, 3
#ifdef BY_POINTER
    call c_f_pointer(u%dataPtr%dat, stored, [rows])
#endif
    STEP ! waits
    STEP ! waits
#ifdef BY_POINTER
    seen = sum(stored)
#else
    seen = sum(values)
#endif
    STEP
    call show('array', seen)
  end do
  call with_entry()
  call entered()
  call op_exit()
end

! The translator takes an entry for a procedure of another file, which would end chains in the other program.
subroutine with_entry()
  use base
  STEP ! ends: cannot be followed
entry entered()
  STEP ! ends: cannot be followed
  call show('entry', 0d0)
end
