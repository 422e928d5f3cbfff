! Each case shares storage, or jumps, as older programs do.
#include "loops.h"
subroutine all_legacy()
  call by_common()
  call by_equivalence()
  call by_formula()
  call by_implicit()
  call over_by_goto(1)
  call over_by_computed_goto(1)
  call over_by_arithmetic_if(1)
  call over_by_exit(1)
  call over_by_end_of_file()
  call over_by_alternate_return()
  call back_by_goto()
  call in_sections()
end

subroutine copy_common()
  use base
  real(8) :: both(2)
  common /sums/ both
  seen = both(2)
end

subroutine by_common()
  use base
  real(8) :: x, y
  common /sums/ x, y
  y = 0
  SUM(y) ! ends: `/sums/`
  call copy_common()
  y = 0
  STEP
  call show('common', seen)
end

subroutine by_equivalence()
  use base
  real(8) :: x, y, z, alias
  common /sums/ x, y
  equivalence (x, z), (y, alias)
  call sum_common()
  seen = alias
  x = 0
  SUM(z) ! ends: another name
  seen = seen + x
  STEP
  call show('equivalence', seen)
end

subroutine sum_common()
  use base
  real(8) :: x, y
  common /sums/ x, y
  y = 0
  SUM(y) ! ends: behind a pointer
end

subroutine by_formula()
  use base
  real(8) :: x, more, a
  more(a) = a + x
  x = 0
  SUM(x) ! ends: it calls `more`
  seen = more(1d0)
  x = 0
  STEP
  call show('formula', seen)
end

subroutine by_implicit()
  use base
  implicit real(8) (a-h, o-z)
  x = 0
  SUM(x) ! ends: may hold a result
  call copy_x()
  x = 0
  STEP
  call show('implicit', seen)
contains
  subroutine copy_x()
    seen = x
  end subroutine
end

subroutine over_by_goto(n)
  use base
  real(8) :: x
  x = 0
  SUM(x) ! ends: it changes `x`
  if (n == 1) go to 10
  x = 0
10 STEP
  call show('go to', x)
end

subroutine over_by_computed_goto(n)
  use base
  real(8) :: x
  x = 0
  SUM(x) ! ends: it changes `x`
  go to (20, 10), n
10 x = 0
20 STEP
  call show('computed go to', x)
end

subroutine over_by_arithmetic_if(n)
  use base
  real(8) :: x
  x = 0
  SUM(x) ! ends: an arithmetic `if`
  if (n) 10, 10, 20
10 x = 0
  STEP
20 STEP
  call show('arithmetic if', x)
end

subroutine over_by_exit(n)
  use base
  real(8) :: x
  x = 0
  outer: do i = 1, 2
    do j = 1, 2
      SUM(x) ! ends: it changes `x`
      if (j == n) exit outer
      x = 0
    end do
  end do outer
  STEP
  call show('exit', x)
end

! The loop at the label is the first or the second of its `do`, and only the last one's result is read.
subroutine over_by_end_of_file()
  use base
  real(8) :: x
  character :: empty = ' '
  do i = 1, 2
    if (i == 2) then
      read (empty, *, end=10) x
      call show('never', x)
      return
    end if
10  x = 0
    SUM(x)
  end do
  call show('end of file', x)
end

subroutine leave(*)
  return 1
end

subroutine over_by_alternate_return()
  use base
  real(8) :: x
  x = 0
  SUM(x) ! ends: a `*` label
  call leave(*10)
  x = 0
  STEP
10 STEP
  call show('alternate return', x)
end

subroutine back_by_goto()
  use base
  real(8) :: x
  x = 0
  seen = 0
  n = 0
10 seen = seen + x
  x = 0
  STEP ! waits
  SUM(x) ! ends: it reads `x`
  n = n + 1
  if (n < 3) go to 10
  x = 0
  STEP
  call show('back', seen)
end

subroutine in_sections()
  use base
  real(8) :: x
  seen = 0
  !$omp parallel num_threads(2) private(x)
  !$omp single
  x = 0
  SUM(x) ! ends: cannot be followed
  !$omp end single copyprivate(x)
  !$omp end parallel
  STEP
  call show('OpenMP', seen)
end
