"""Converted Fortran kernels agree with the compiler's own, and the others fall back as the settings say."""

import random
from functools import partial
from pathlib import Path

import pytest

from harness import case, needs_fortran, on, run
from harness.compilers import FortranProgram

NEVER_FALL_BACK = {"OP_FALLBACK_MODE": "error"}


@pytest.mark.program("fortran_constructs")
@on("translated", quick=["serial", "threads np3"])
def test_every_construct_is_converted(program):
    program(env=NEVER_FALL_BACK).expect()


@pytest.mark.program("fortran_fallback")
@on("translated", quick=["host serial", "emulated-aos serial", "gpu-aos serial", "threads np3"])
def test_falls_back(program):
    def expect_notices(wanted, **env):
        found = [line for line in program(env=env).expect().stderr.splitlines() if "falls back" in line]
        assert len(found) == len(wanted)
        for line, words in zip(found, wanted):
            assert all(word in line for word in words), words

    unconverted = [('"tally"', "fallback.F90:16", "`calls`"), ('"spell"', "fallback.F90:11", "`len_trim`")]
    unconverted.append(('"halve"', "fallback.F90:29", "`read`"))
    expect_notices(unconverted)
    expect_notices([], OP_FALLBACK_MODE="silent")
    for listed, unlisted in [("fallback_[15]_triple", []), ("tri.*", []), ("other", [('"triple"', "OP_WHITELIST")])]:
        Path("whitelist").write_text(f"{listed}\n")
        expect_notices([*unlisted, *unconverted, *unlisted], OP_WHITELIST="whitelist")
    program(env=NEVER_FALL_BACK).expect_error('"tally"', "OP_FALLBACK_MODE")


class RandomKernel:
    """Statements on x(6), k(2), y(24) and locals. Every real stays a small multiple of 1/64, so all is exact.

    With an odd seed, sizes are known only at run time, and there are error paths.
    """

    def __init__(self, seed):
        self.choose = random.Random(seed).choice
        self.counters = []
        self.is_dynamic = seed % 2 == 1

    def one_of(self, *makers):
        return self.choose(makers)()

    def integer(self, depth):
        a, b = (partial(self.integer, depth - 1),) * 2
        if depth <= 0:
            return self.choose(["k(1)", "k(2)", "m", "2", "3", "(-5)", *self.counters])
        return self.one_of(
            lambda: f"({a()} {self.choose('+-*')} {b()})",
            lambda: f"({a()} / (2 * {b()} + 1))",
            lambda: f"{self.choose(['mod', 'modulo'])}({a()}, 2 * {b()} + 1)",
            lambda: f"{self.choose(['sign', 'dim', 'min', 'max', 'iand', 'ieor'])}({a()}, {b()})",
            lambda: f"mod({a()}, 3)**mod(abs({b()}), 4)",
            lambda: f"{self.choose(['int', 'nint', 'floor', 'ceiling'])}({self.real(depth - 1, 0)})",
            lambda: f"count({self.section(3)} > {self.real(depth - 1, 3)})",
        )

    def section(self, length):
        name, lower, upper = self.choose([("x", 1, 6), ("y", 1, 24), ("y", 1, 6), ("w", -2, 5)])
        step = self.choose([1, 1, -1, 2])
        span = max(length - 1, 0) * abs(step)
        low = self.choose(
            [lower, upper - span, f"{lower} + modulo(k({self.choose('12')}), {upper - lower - span + 1})"]
        )
        ends = [f"{low}", f"{low} + {span}"]
        return f"{name}({':'.join(ends[:: 1 if step > 0 else -1])}:{step})" if length else f"{name}({low})"

    def real(self, depth, length):
        """A scalar, or an array of that length."""
        a = partial(self.real, depth - 1, length)
        b = partial(self.real, depth - 1, self.choose([0, length]))
        if depth <= 0:
            return self.section(length)
        return self.one_of(
            lambda: f"({a()} {self.choose('+-')} {b()})",
            lambda: f"({a()} * mod({self.integer(depth - 1)}, 3))",
            lambda: f"{self.choose(['min', 'max', 'dim'])}({a()}, {b()})",
            lambda: f"{self.choose(['abs', 'aint', 'anint', 'folded'])}({a()})",
            lambda: f"merge({a()}, {b()}, {self.test(depth - 1, length)})",
            lambda: f"({a()} + {self.choose(['sum', 'maxval', 'minval'])}({self.real(depth - 1, 3)}))",
        )

    def test(self, depth, length):
        compared = f"{self.real(depth, length)} {self.choose(['<', '>=', '.gt.'])} {self.real(depth - 1, 0)}"
        return compared + self.choose(["", f" {self.choose(['.and.', '.or.', '.neqv.'])} {self.integer(depth)} > 0"])

    def target(self, length):
        return next(text for text in iter(partial(self.section, length), None) if text[0] != "x")

    def loop(self, depth):
        counter = f"i{len(self.counters)}"
        heading = f"do {counter} = mod({self.integer(1)}, 3), {self.choose(['3', '-2, -1', 'k(2) / 2', '4, 2'])}"
        self.counters.append(counter)
        jump = f"if ({self.test(0, 0)}) {self.choose(['exit', 'cycle'])}"
        lines = [heading, *self.block(depth), jump, *self.block(0), "end do"]
        self.counters.pop()
        return lines

    def statement(self, depth):
        length = self.choose([0, 0, 2, 3])
        inner = partial(self.block, depth - 1)
        simple = [
            lambda: [f"{self.target(length)} = mod({self.real(2, length)}, 8d0)"],
            lambda: [f"{self.target(length)} = mod({self.real(1, length)}, 8d0)"],
            lambda: [f"m = mod({self.integer(2)}, 9)"],
            lambda: [f"where ({self.test(0, 3)}) {self.target(3)} = mod({self.real(1, 3)}, 8d0)"],
            lambda: [f"call rotate({self.target(3)}, ({self.real(0, 0)}))"],
        ]
        nested = [
            lambda: [f"if ({self.test(1, 0)}) then", *inner(), "else", *inner(), "end if"],
            lambda: [
                f"select case ({self.integer(1)})",
                "case (:0)",
                *inner(),
                "case (2, 4:6)",
                *inner(),
                "end select",
            ],
            lambda: [f"if ({self.test(0, 0)} .and. k(1) > 4) go to 9"],
            lambda: self.loop(depth - 1),
            lambda: self.loop(depth - 1),
        ]
        if self.is_dynamic:
            simple.append(
                lambda: [f"if (k(1) > {self.choose([-3, 2, 5])} .and. {self.test(0, 0)}) reports = reports + 1"]
            )
        return self.one_of(*simple, *(nested if depth > 0 else []))

    def block(self, depth):
        return [line for _ in range(self.choose([1, 2])) for line in self.statement(depth)]

    def text(self, name):
        body = "\n".join(line for _ in range(4) for line in self.block(2))
        arrays = "x(six), y(4 * six), w(-2:six - 1)" if self.is_dynamic else "x(6), y(24), w(-2:5)"
        return (
            f"subroutine {name}(x, k, y)\nreal(8) :: {arrays}\ninteger :: k(2), m, i0, i1\n"
            f"w = [x(3:), -x(:4)]\nm = 1\n{body}\ny(16) = m\n9 y(17:) = y(17:) + w\nend subroutine\n"
        )


RANDOM_PROGRAM = """module kernels
implicit none
integer :: six = 6, reports = 0
contains
elemental real(8) function folded(x)
  real(8), intent(in) :: x
  folded = x
  if (x < 1) return
  folded = 2 - x
end function
subroutine rotate(a, last)
  real(8) :: a(3), last
  a = [a(2:), last]
end subroutine
{kernels}end module
use op2_fortran_declarations
use op2_fortran_reference
use kernels
real(8) :: x(6, 225), y(24, 225), expected(24, 225)
integer :: k(2, 225)
type(op_set) :: rows
type(op_dat) :: dx, dk, dy
x = reshape([(anint(127 * sin(1d0 * i * i)) / 64, i = 1, size(x))], shape(x))
k = reshape([((i, j, i = -7, 7), j = -7, 7)], shape(k))
expected = 0
call op_init(0)
call op_decl_set(225, rows, 'rows')
call op_decl_dat(rows, 6, 'real(8)', x, dx, 'x')
call op_decl_dat(rows, 2, 'integer(4)', k, dk, 'k')
call op_decl_dat(rows, 24, 'real(8)', expected, dy, 'y')
{calls}end
"""
RANDOM_CALL = """call op_par_loop_3({0}, rows, op_arg_dat(dx, -1, OP_ID, 6, 'real(8)', OP_READ), &
  op_arg_dat(dk, -1, OP_ID, 2, 'integer(4)', OP_READ), op_arg_dat(dy, -1, OP_ID, 24, 'real(8)', OP_RW))
reports = -reports
do i = 1, 225; call {0}(x(:, i), k(:, i), expected(:, i)); end do
call op_fetch_data(dy, y)
if (any(y /= expected) .or. reports /= 0) error stop '{0} differs'
"""


@needs_fortran
@pytest.mark.parametrize("first_seed", [case(seed, long=seed > 0) for seed in range(0, 60, 6)])
def test_random_kernels(first_seed):
    seeds = range(first_seed, first_seed + 6)
    kernels = "".join(RandomKernel(seed).text(f"seed{seed}") for seed in seeds)
    calls = "".join(RANDOM_CALL.format(f"seed{seed}") for seed in seeds)
    Path("random.f90").write_text(RANDOM_PROGRAM.format(kernels=kernels, calls=calls))
    program = FortranProgram(["random.f90"], ["-ffree-line-length-none"])
    run(program.translated(), env=NEVER_FALL_BACK).expect()


OLD_PROGRAM = """\
      SUBROUTINE KERN(X)                                                OLD00010
      USE SETTINGS
      DIMENSION X(2)
      DO 10 I = 1, 2
      DO 10 J = 1, 3
   10 X(I) = X(I) + 0.1 * J * FACTOR
      END
      USE OP2_FORTRAN_DECLARATIONS
      USE OP2_FORTRAN_REFERENCE
      USE SETTINGS
      EXTERNAL KERN
      DIMENSION X(2), Y(2)
      TYPE(OP_SET) S
      TYPE(OP_DAT) D
      DATA X, Y /4*1./
      FACTOR = 3
      CALL OP_INIT(0)
      CALL OP_DECL_SET(1, S, 'S')
      CALL OP_DECL_DAT(S, 2, 'real(8)', X, D, 'D')
   20 IF (FACTOR .GT. 0) CALL OP_PAR_LOOP_1(KERN, S,
C        A COMMENT WITHIN THE CALL
     1   OP_ARG_DAT(D, -1, OP_ID, 2, 'real(8)', OP_RW))
      CALL OP_FETCH_DATA(D, X)
      CALL KERN(Y)
      IF (ABS(X(2) - Y(2)) .GT. 1E-14) STOP 1
      END
"""


@needs_fortran
def test_an_old_program():
    """Loops in fixed form, promoted reals, and constants that are compiled apart."""
    program = FortranProgram(["old.f"], ["-std=legacy", "-fdefault-real-8", "-fdefault-double-8"])
    Path("settings.f90").write_text("module settings\nreal :: factor\nend\n")
    Path("old.f").write_bytes(OLD_PROGRAM.replace("\n", "\r\n").encode())
    program.fortran("-c", "settings.f90").expect()
    run(program.translated("--consts-module", "settings.f90"), env=NEVER_FALL_BACK).expect()
    without_promotion = FortranProgram(["old.f"]).compile_fortran()
    without_promotion.expect_error("translate_again_kinds_differ", once=False)
