! Each case gets at a loop's result in one way.
#include "loops.h"
module results
  use base
  implicit none
  type :: norms
    real(8) :: first, second
  end type
  type :: number
    real(8) :: value
  end type
  type :: watcher
    integer :: unused
  contains
    procedure :: look
    final :: look_at_last
  end type
  interface operator(+)
    module procedure plus_shared
  end interface
contains
  subroutine all_results()
    call by_name()
    call by_component()
    call in_a_procedure()
    call in_a_function()
    call by_host()
    call by_pointer()
    call by_associate()
    call by_namelist()
    call by_bound()
    call by_length()
    call by_operator()
    call by_binding()
    call by_final()
    call by_dummy_procedure(copy_shared)
    call as_input()
    call as_constant()
    call with_gaps()
    call through_copy()
    call after_mask()
    call after_shorter_dummy()
    call saved()
    call out_of_scope()
    call nested(2)
  end subroutine

  subroutine by_name()
    real(8) :: x, y
    x = 0
    SUM(x) ! ends: it reads `x`
    STEP ! waits
    y = x
    STEP
    call show('name', y)
  end subroutine

  subroutine by_component()
    type(norms) :: n, copy
    n%first = 0
    SUM(n%first) ! waits
    n%second = 0
    SUM(n%second) ! ends: it reads `n%
    copy = n
    STEP
    call show('component', copy%first + copy%second)
  end subroutine

  subroutine copy_shared()
    seen = shared
  end subroutine

  subroutine in_a_procedure()
    shared = 0
    SUM(shared) ! ends: it reads `shared`
    call copy_shared()
    STEP
    call show('procedure', seen)
  end subroutine

  real(8) function twice_shared()
    twice_shared = 2 * shared
  end function

  real(8) function summed()
    summed = 0
    SUM(summed) ! ends: it reads `summed`
  end function

  subroutine in_a_function()
    shared = 0
    SUM(shared) ! ends: it reads `shared`
    seen = twice_shared()
    seen = seen + summed()
    STEP
    call show('function', seen)
  end subroutine

  subroutine by_host()
    real(8) :: x
    x = 0
    SUM(x) ! ends: it reads `x`
    call copy_x()
    x = 0
    STEP
    call show('host', seen)
  contains
    subroutine copy_x()
      seen = x
    end subroutine
  end subroutine

  subroutine by_pointer()
    real(8), target :: x
    real(8), pointer :: p
    p => x
    x = 0
    SUM(x) ! ends: may hold a result
    seen = p
    x = 0
    SUM(p) ! ends: another name
    seen = seen + x
    STEP
    call show('pointer', seen)
  end subroutine

  subroutine by_associate()
    real(8) :: x(2)
    associate (second => x(2))
      x = 0
      SUMS(x) ! ends: it reads `x`
      seen = second
      x = 0
    end associate
    STEP
    call show('associate', seen)
  end subroutine

  subroutine by_namelist()
    real(8) :: x
    character(80) :: text(3)
    namelist /group/ x
    x = 0
    SUM(x) ! ends: `write`
    write (text, group)
    x = 0
    STEP
    call show(trim(text(2)), x)
  end subroutine

  subroutine measure_array()
    real(8) :: work(nint(shared))
    seen = size(work)
  end subroutine

  subroutine by_bound()
    shared = 0
    SUM(shared) ! ends: it reads `shared`
    call measure_array()
    shared = 0
    STEP
    call show('bound', seen)
  end subroutine

  subroutine measure_string()
    character(nint(shared)) :: work
    seen = len(work)
  end subroutine

  subroutine by_length()
    shared = 0
    SUM(shared) ! ends: it reads `shared`
    call measure_string()
    shared = 0
    STEP
    call show('length', seen)
  end subroutine

  real(8) function plus_shared(a, b)
    type(number), intent(in) :: a
    real(8), intent(in) :: b
    plus_shared = a%value + b + shared
  end function

  subroutine by_operator()
    type(number) :: one
    one%value = 1
    shared = 0
    SUM(shared) ! ends: an operator
    seen = one + 2d0
    shared = 0
    STEP
    call show('operator', seen)
  end subroutine

  subroutine look(self)
    class(watcher) :: self
    seen = shared + self%unused
  end subroutine

  subroutine look_at_last(self)
    type(watcher) :: self
    seen = shared + self%unused
  end subroutine

  subroutine by_binding()
    type(watcher), save :: w = watcher(0)
    shared = 0
    SUM(shared) ! ends: by way of a derived type
    call w%look()
    shared = 0
    STEP
    call show('binding', seen)
  end subroutine

  subroutine sum_watched()
    type(watcher) :: w
    w%unused = 0
    shared = 0
    SUM(shared) ! ends: a final procedure
  end subroutine

  subroutine by_final()
    call sum_watched()
    shared = 0
    STEP
    call show('final', seen)
  end subroutine

  subroutine by_dummy_procedure(action)
    external :: action
    shared = 0
    SUM(shared) ! ends: it calls `action`
    call action()
    shared = 0
    STEP
    call show('dummy procedure', seen)
  end subroutine

  subroutine as_input()
    real(8) :: x(2)
    x = 0
    SUMS(x) ! ends: it reads `x`
    SHIFT(2 * x) ! waits
    x = 0
    STEP
    call show('input', x(1))
  end subroutine

  subroutine as_constant()
    SUM(gain) ! ends: it reads `gain`
    STEP ! waits
    gain = 1
    STEP
    call show('constant', gain)
  end subroutine

  ! Only the library knows that a section has gaps.
  subroutine with_gaps()
    real(8) :: x(2, 2)
    x = 0
    SUMS(x(:, 1)) ! waits
    SUMS(x(1, :)) ! waits
    STEP
    call show('gaps', x(1, 1) + 2 * x(2, 1) + 3 * x(1, 2))
  end subroutine

  subroutine sum_into(x)
    real(8) :: x(2)
    SUMS(x) ! ends: it changes `x`
  end subroutine

  subroutine through_copy()
    real(8) :: x(2, 2)
    x = 0
    call sum_into(x(1, :))
    STEP
    call show('copy', x(1, 1) + x(1, 2))
  end subroutine

  subroutine after_mask()
    real(8) :: x(2)
    x = 0
    SUMS(x) ! ends: it changes `x`
    where ([.true., .false.]) x = 0
    STEP
    call show('mask', x(2))
  end subroutine

  subroutine clear_one(x)
    real(8) :: x(1)
    x = 0
  end subroutine

  subroutine after_shorter_dummy()
    real(8) :: x(2)
    x = 0
    SUMS(x) ! ends: it changes `x`
    call clear_one(x)
    STEP
    call show('shorter dummy', x(2))
  end subroutine

  subroutine sum_up()
    real(8) :: x = 0
    seen = x
    SUM(x) ! ends: may hold a result
  end subroutine

  subroutine saved()
    call sum_up()
    call sum_up()
    STEP
    call show('saved', seen)
  end subroutine

  subroutine sum_for_nothing()
    real(8) :: x(2)
    x = 0
    SUMS(x) ! discards
  end subroutine

  subroutine out_of_scope()
    call sum_for_nothing()
    block
      real(8) :: x(2)
      x = 0
      SUMS(x) ! ends: another name
    end block
    STEP
    call show('scope', 0d0)
  end subroutine

  recursive subroutine nested(depth)
    integer :: depth
    real(8) :: x
    x = 0
    SUM(x) ! ends: recursive
    if (depth > 0) call nested(depth - 1)
    call show('recursion', x)
  end subroutine
end module
