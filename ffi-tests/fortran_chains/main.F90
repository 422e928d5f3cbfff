! A comment after a loop's call has what `--explain` must say of it.
#include "loops.h"
program main
  use base
  use constants
  use results
  implicit none
  integer :: round
  real(8) :: total
  call start()
  ! A call's first time is not like its later ones.
  do round = 1, 20
    call all_results()
    call all_constants()
    call all_legacy()
    call stage(total)
    call stage(total)
    call show('stages', total)
  end do
  total = 0
  SUM(total) ! ends: `stop`
  stop nint(mod(total, 50d0)) + 1
contains
  subroutine stage(total)
    real(8), intent(out) :: total
    STEP ! waits
    total = 0
    SUM(total) ! discards
  end subroutine
end
