"""A translated Fortran kernel means what gfortran makes of it, and a stale translation does not run."""

from pathlib import Path

import pytest

from harness import case, needs_fortran, run
from harness.compilers import FortranProgram

pytestmark = needs_fortran

NEVER_FALL_BACK = {"OP_FALLBACK_MODE": "error", "OMP_NUM_THREADS": "2"}

# Each kernel gets every triple of the values, in a loop and by plain calls. All NaNs are equal, but not zeros.
COMPARISON = """{units}
program main
use op2_fortran_declarations
use op2_fortran_reference
use ieee_arithmetic
use kernels
real(8) :: values(7), x(3, 343), y(12, 343), expected(12, 343)
type(op_set) :: rows
type(op_dat) :: dx, dy
values = [0d0, -0d0, 2d0, -3d0, 5d0, 1d0, -7d0]
if ({has_nans}) values(6:) = [ieee_value(1d0, ieee_quiet_nan), ieee_value(1d0, ieee_negative_inf)]
x = reshape([(((values([i, j, k]), i = 1, 7), j = 1, 7), k = 1, 7)], shape(x))
expected = 0
call op_init(0)
call op_decl_set(343, rows, 'rows')
call op_decl_dat(rows, 3, 'real(8)', x, dx, 'x')
call op_decl_dat(rows, 12, 'real(8)', expected, dy, 'y')
{setting}
{calls}end
"""
CALL = """call op_par_loop_2({0}, rows, op_arg_dat(dx, -1, OP_ID, 3, 'real(8)', OP_READ), &
  op_arg_dat(dy, -1, OP_ID, 12, 'real(8)', OP_RW))
call op_fetch_data(dy, y)
do i = 1, 343
  call {0}(x(:, i), expected(:, i))
  if (all(transfer(y(:, i), [0_8]) == transfer(expected(:, i), [0_8]) .or. &
          isnan(y(:, i)) .and. isnan(expected(:, i)))) cycle
  print '(a, 3f5.1, 2(/, 12f9.2))', '{0} differs for', x(:, i), y(:, i), expected(:, i)
  error stop
end do
"""


def compare(kernels, flags, *, before="", uses="", helpers="", setting="", has_nans=False):
    text = "".join(f"subroutine {name}(x, y)\n{body}\nend subroutine\n" for name, body in kernels.items())
    units = f"{before}\nmodule kernels\n{uses}\ncontains\n{helpers}\n{text}end module"
    calls = "".join(map(CALL.format, kernels))
    source = COMPARISON.format(units=units, calls=calls, setting=setting, has_nans=f".{has_nans}.")
    Path("main.f90").write_text(source)
    program = FortranProgram(["main.f90"], ["-ffree-line-length-none", *flags])
    run(program.translated(), env=NEVER_FALL_BACK).expect()


XY = "real(8) :: x(3), y(12)\n"
SPECIAL_VALUES = {
    "extremes": XY
    + """y(:6) = [maxval(x), minval(x), maxval(x, x < 4), minval(x(:count(x > 0))), 1d0 * maxloc(x), 1d0 * minloc(x)]
    y(7:9) = [1d0 * maxloc(x, mask=[.false., .true., .true.]), maxval(reshape([x, -x], [3, 2]), 1)]""",
    "pairs": XY + "y(1) = max(x(1), x(2))\ny(2) = min(x(2), x(3))\ny(3) = dim(x(1), x(2))\ny(4) = sign(x(1), x(2))",
    "zeros": XY
    + """y(:4) = [sum(x), dot_product(x(:2), x(2:)), modulo(x(1), 2d0), modulo(x(1), -3d0)]
    y(5:7) = merge(1, 0, [.not. x(1) < x(2), x(1) /= x(2), norm2(x(:2) * [1, 0]) > 4])""",
}


@pytest.mark.parametrize("optimisation", ["-O0", case("-O2", long=True)])
def test_special_values(optimisation):
    compare(SPECIAL_VALUES, [optimisation], has_nans=True)


OWN_NAMES = """module first
interface twice
  module procedure twice_each
end interface
interface max
  module procedure both
end interface
contains
elemental real(8) function twice_each(a)
  real(8), intent(in) :: a
  twice_each = 2 * a
end function
real(8) function both(a, b)
  logical, intent(in) :: a, b
  both = merge(1, 0, a .and. b)
end function
real(8) function own_product(a, b)
  real(8) :: a(3), b(3)
  own_product = a(1) - b(2)
end function
end module
module second
interface twice
  module procedure twice_all
end interface
contains
function twice_all(a)
  real(8) :: a(3), twice_all(3)
  twice_all = 20 * a
end function
end module
subroutine sum(a)
  real(8) :: a
  a = a + 1
end subroutine
real(8) function sqrt(a)
  real(8) :: a
  sqrt = -a
end function
real(8) function dhypot(a, b)
  real(8) :: a, b
  dhypot = a - b
end function
subroutine named_in_c(a) bind(c, name='halve')
  real(8) :: a
  a = a / 2
end subroutine
"""
ORDER_HELPERS = """elemental subroutine divide(a, b)
  real(8), intent(inout) :: a
  real(8), intent(in) :: b
  a = a / b
end subroutine
elemental integer function quotient(a, b)
  integer, intent(in) :: a, b
  quotient = a / b
end function
real(8) function next(seed)
  real(8) :: seed
  seed = seed + 1
  next = seed
end function
type(pair) function turned(p, by, times, extra)
  type(pair) :: p
  real(8) :: by(:)
  integer :: times
  real(8), optional :: extra
  real(8) :: copies(times)
  copies = p%a
  turned = pair(p%b + by(size(by)) + copies(times), p%a * weight)
  if (present(extra)) extra = extra + 1
end function"""
MANY_CALLS = "\n".join(
    f"p = turned(p, x({n % 3 + 1}:1:-1), {n % 2 + 1}{', y(3)' * (n % 5 < 2)})\ncall add(half(p%a - x(k)))"
    for n in range(22)
)
NAMES_AND_ORDER = {
    "names": XY
    + """real(8) :: dhypot
    interface
      subroutine halve(a) bind(c)
        real(8) :: a
      end subroutine
    end interface
    y(:7) = [twice(x), twice(x(1)), max(x(1) > 0, x(2) > 0), dot_product(x, x), dhypot(x(1), x(2))]
    y(8) = max(x(1) + 9, x(2)) + sqrt(x(3)**2)
    call sum(y(1))
    call halve(y(2))""",
    "external_root": XY + "real(8), external :: sqrt\ny = sqrt(x(1))",
    "evaluated_first": XY
    + """y = [x, x, x, x] + 11
    call divide(y(:3), 2 * y(1))
    call divide(y(4:6), y(4))
    call divide(y(8:10), y(7:9) + 0)
    y(11) = next(y(12))""",
    "guarded": XY
    + """integer :: k(3)
    k = nint(x)
    where (k /= 0) y(:3) = quotient(30, k)
    if (k(1) /= 0 .and. quotient(9, k(1)) > 1) y(4) = 1
    if (k(2) == 0 .or. quotient(9, k(2)) > 1) y(5) = 1""",
    "many_calls": XY
    + f"""type(pair) :: p
    real(8) :: half, t, total
    half(t) = t / 2 + x(2)
    p = pair(x(1), x(2))
    k = modulo(nint(x(3)), 3) + 1
    total = 0
    {MANY_CALLS}
    y(:2) = [p%a, total]
    contains
    subroutine add(term)
      real(8) :: term
      total = total + term
    end subroutine""",
    "per_thread": XY + "real(8) :: shift\ncommon /own/ shift\n!$omp threadprivate(/own/)\ny = x(1)\n!$ y = y + shift",
}


def test_names_and_order():
    uses = "use first, dot_product => own_product\nuse second\n"
    uses += "type pair\nreal(8) :: a, b\nend type\nreal(8) :: weight = 0.5"
    setting = "call set_shift()"
    setter = "subroutine set_shift\nreal(8) :: shift\ncommon /own/ shift\n!$omp threadprivate(/own/)\nshift = 3\nend\n"
    flags = ["-O2", "-fopenmp"]
    compare(NAMES_AND_ORDER, flags, before=setter + OWN_NAMES, uses=uses, helpers=ORDER_HELPERS, setting=setting)


UNSET = {
    "unset": XY
    + """logical :: flag
    real(8) :: w(3)
    if (x(1) > 0) then
      t = 1; n = 2; flag = .false.; w(2) = 3
    end if
    do i = 1, 2
      m = m + 1
    end do
    y(:7) = [w, 1d0 * [t, real(n), real(m), merge(1., 0., flag)]]"""
}
PROMOTED = {
    "promoted": XY
    + "real(4) :: t\nt = x(1) / 3.0\ny(:4) = [1d0 * t, 1d0 * real(x(1) / 3, 4), 0.1_4 * x(2), 1d0 * kind(t)]"
}
SIGNS_AND_OVERFLOW = {
    "wrapped": XY
    + "k = huge(k) - 2 + nint(x(1))\nj = k + 1\ny(:3) = [merge(1, 0, j > k), k * 4 / 4, nint(sign(1d0, x(2)))]"
}
SCRATCH = {"scratch": XY + "real(8) :: w(3)\ndo i = 1, 3\nw(i) = 2 * x(i)\nend do\ny(:3) = w(3:1:-1)"}
GUARDED = {
    "guarded": XY
    + """if (x(1) > 0) y(1) = sqrt(x(1)) / x(1) + log(x(1))
    where (x /= 0) y(2:4) = 1 / x
    y(5) = merge(1, 0, norm2(1d300 * x) > 0)"""
}
UNDER_FLAGS = {
    "traps": (GUARDED, ["-ffpe-trap=invalid,zero,overflow"]),
    "zeros": (
        UNSET | SIGNS_AND_OVERFLOW,
        ["-O2", "-finit-local-zero", "-finit-integer=7", "-fwrapv", "-fno-sign-zero"],
    ),
    "promoted": (PROMOTED | SCRATCH, ["-freal-4-real-8", "-fno-automatic", "-finit-real=nan"]),
}


@pytest.mark.parametrize(("kernels", "flags"), UNDER_FLAGS.values(), ids=UNDER_FLAGS)
def test_under_flags(kernels, flags):
    compare(kernels, flags)


CONSTANTS = """module constants
real(8), parameter :: gam = 1.4d0, pi = 4 * atan(1d0)
integer, parameter :: order(2) = [2, 1]
logical, parameter :: viscous = .true.
end module
"""
KERNELS = """module kernels
use constants
use apart
contains
subroutine kernel(x)
  real(8) :: x(2)
  include 'factor.inc'
  x = [gam * factor * SCALE, pi + abs(dim(1d0, 2d0))] * LEVELS
  if (viscous) x = x(order)
#ifdef REVERSED
  x = -x
#endif
  !$ x = 0
end subroutine
end module
"""
MAIN = """use op2_fortran_declarations
use op2_fortran_reference
use kernels
type(op_set) :: one
real(8) :: x(2) = 0
call op_init(0)
call op_decl_set(1, one)
call op_par_loop_1(kernel, one, op_arg_gbl(x, 2, 'real(8)', OP_RW))
print '(a, 2f6.2)', 'got', x
end
"""
FACTOR = "real(8), parameter :: factor = 2\n"
ONLY_READ = ["--explain", "--consts-module", "constants.f90"]


@pytest.fixture
def sources():
    for name, text in {
        "constants.f90": CONSTANTS,
        "kernels.F90": KERNELS,
        "main.f90": MAIN,
        "factor.inc": FACTOR,
    }.items():
        Path(name).write_text(text)
    return FortranProgram(["kernels.F90", "main.f90"], ["-DSCALE=0.5d0", "-DLEVELS=2", "-Wall", "-Werror"])


@pytest.fixture
def translated(sources):
    Path("apart.f90").write_text("module apart\nend module\n")
    sources.fortran("-c", "apart.f90", "constants.f90").expect()
    run(sources.translated(*ONLY_READ), env=NEVER_FALL_BACK).expect("got  6.28  2.80")
    return sources


def recompile_and_run(program, *flags):
    program.compile_fortran(*flags).expect()
    return run(program.link_translated())


def expect_stale(result, *words):
    result.expect_error(*words, "translate", once=False)


def test_the_compiler_says_which_names_an_unread_module_has(sources):
    sources.translate(*ONLY_READ).expect("may come from the module `apart`")
    for name, words in ("other", "CPU: scalar"), ("dim", "`dim` may come from"):
        Path("apart.f90").write_text(f"module apart\ninteger :: {name}\nend module\n")
        sources.fortran("-c", "apart.f90").expect()
        sources.translate(*ONLY_READ).expect(words)


def test_other_flags_make_a_translation_stale(translated):
    expect_stale(translated.compile_fortran("-DREVERSED"), "REVERSED")
    expect_stale(translated.compile_fortran("-ULEVELS", "-DLEVELS=3"), "LEVELS")
    expect_stale(FortranProgram(translated.files, ["-DSCALE=0.6d0", "-DLEVELS=2"]).compile_fortran(), "macro")
    for flag in ["-fno-automatic", "-fopenmp"]:
        expect_stale(recompile_and_run(translated, flag), "kernels.F90", flag)
    recompile_and_run(translated, "-fcheck=bounds").expect("got  6.28  2.80", "falls back", "bounds")


def test_other_constants_make_a_translation_stale(translated):
    for old, new, name in [
        ("1.4d0", "1.6d0", "gam"),
        ("(2) = [2, 1]", "(3) = [2, 1, 1]", "order"),
        ("true", "false", "viscous"),
    ]:
        Path("constants.f90").write_text(CONSTANTS.replace(old, new))
        # The kernel no longer compiles with a longer table, but its old object still links.
        translated.fortran("-c", "constants.f90", "generated/main.f90").expect()
        expect_stale(run(translated.link_translated()), f"`{name}`")


def test_another_included_file_makes_a_translation_stale(translated):
    Path("factor.inc").write_text(FACTOR.replace("2", "20"))
    expect_stale(translated.compile_loops(), "factor.inc")
    Path("factor.inc").write_text(FACTOR.replace("2", "3"))
    translated.compile_loops().expect()
    expect_stale(recompile_and_run(translated), "factor.inc")
    translated.translate(*ONLY_READ)
    translated.compile_loops().expect()
    expect_stale(run(translated.link_translated()), "do not belong together")
    recompile_and_run(translated).expect("got  6.28  4.20")
