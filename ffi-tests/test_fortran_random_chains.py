"""Random Fortran solvers print what they do untranslated, wherever their chains run.

Each seed draws procedures that call each other, with loops, jumps, and uses of results and constants between those.
Every number is a small integer, so sums are exact in any order. `trace` gathers all that the program has looked at.
"""

import random
from pathlib import Path

import pytest

from harness import EMULATED, MPIRUN, case, needs_fortran, run
from harness.compilers import FortranProgram
from harness.outputs import PROFILED, read_profile

STATE = """module state
use op2_fortran_declarations
use op2_fortran_reference
implicit none
integer, parameter :: total = 12000
type norms
  real(8) :: first = 0, second = 0
end type
type(op_set) :: nodes, edges
type(op_map) :: ends
type(op_dat) :: p, q
type(norms) :: norm
real(8) :: gain = 1, loose = 0, trace = 0, offset, spare
real(8), target :: left = 0, right = 0
real(8), pointer :: either
real(8), allocatable :: table(:)
integer :: tick = 0, rank
common /shared/ offset, spare
contains
logical function sometimes(n)
  integer, intent(in) :: n
  tick = mod(75 * tick + 74, 65537)
  sometimes = mod(tick, n) == 0
end function
subroutine note(x)
  real(8), intent(in) :: x
  trace = mod(3 * trace + x, 1009d0)
end subroutine
subroutine scale(a)
  real(8) :: a
  a = mod(3 * a + gain + offset, 101d0)
end subroutine
subroutine weigh(a, b)
  real(8) :: a, b
  a = mod(a * table(1) + b + table(size(table)), 101d0)
end subroutine
subroutine shift(a, by)
  real(8) :: a, by
  a = mod(a + by, 101d0)
end subroutine
subroutine spread(a, b)
  real(8) :: a, b
  b = b + mod(a, 7d0)
end subroutine
subroutine add(a, sum)
  real(8) :: a, sum
  sum = sum + a
end subroutine
subroutine add_two(a, sums)
  real(8) :: a, sums(2)
  sums(1) = sums(1) + a
  sums(2) = sums(2) + mod(a, 3d0)
end subroutine
subroutine raise(a, most)
  real(8) :: a, most
  most = max(most, a)
end subroutine
end module
subroutine note_common()
use state, only: note
real(8) :: both(2)
common /shared/ both
call note(both(2))
end
"""

MAIN = """use op2_fortran_rt_support
use state
use procedures
implicit none
real(8) :: a = 0, v(2) = 0, fetched(total)
integer :: first, last, iteration
{locals}
call op_init(0)
call op_mpi_rank(rank)
first = total * rank / op_mpi_size() + 1
last = total * (rank + 1) / op_mpi_size()
call op_decl_set(last - first + 1, nodes, 'nodes')
call op_decl_set(last - first + 1, edges, 'edges')
call op_decl_map(edges, nodes, 2, [(i, mod(i + mod(i, 40), total) + 1, i = first, last)], ends, 'ends')
call op_decl_dat(nodes, 1, 'real(8)', [(mod(i * i, 13) + 0d0, i = first, last)], p, 'p')
call op_decl_dat(nodes, 1, 'real(8)', [(mod(i, 7) + 0d0, i = first, last)], q, 'q')
call op_partition('BLOCK', '', nodes, ends, p)
{start}
offset = 2
spare = 0
either => left
table = [2, 3]
do iteration = 1, 40
{steps}
call op_par_loop_1(scale, nodes, op_arg_dat(p, -1, OP_ID, 1, 'real(8)', OP_RW))
call op_par_loop_1(scale, nodes, op_arg_dat(q, -1, OP_ID, 1, 'real(8)', OP_RW))
if (rank == 0) print '(a, f8.1)', 'got', trace
end do
call op_fetch_data_idx(p, fetched, 1, total)
if (rank == 0) print '(a, f16.1)', 'got', sum(fetched * [(i, i = 1, total)])
call op_exit()
contains
{internal}end
"""

LOCALS = "real(8) :: x, w(2), grid(2, 2)\ninteger :: i, j, k"
START = "x = 0\nw = 0\ngrid = 0"
OWN_SCALARS = ["x", "a", "w(2)", "v(1)"]
SHARED_SCALARS = ["loose", "norm%first", "norm%second", "spare", "left", "either"]
PAIRS = ["w", "v", "grid(:, 1)", "grid(2, :)"]


def dat(name, access, slot=None):
    return f"op_arg_dat({name}, {f'{slot}, ends' if slot else '-1, OP_ID'}, 1, 'real(8)', OP_{access})"


def loop(kernel, set_name, *args):
    return f"call op_par_loop_{len(args)}({kernel}, {set_name}, {', '.join(args)})"


def gbl(variable, dim, access):
    return f"op_arg_gbl({variable}, {dim}, 'real(8)', OP_{access})"


class RandomSolver:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.choose = self.random.choice
        # With few variables, more statements meet at one.
        self.scalars = self.random.sample(OWN_SCALARS, 2) + self.random.sample(SHARED_SCALARS, 2)
        self.callees = []
        self.labels = 0

    def loop(self):
        one, other = self.choose(["pq", "qp"])
        x = self.choose(self.scalars)
        pair = self.choose(PAIRS)
        start = self.choose(["{0} = 0", "{0} = 0", "{0} = mod({0}, 5d0)"])
        return self.choose(
            [
                loop("scale", "nodes", dat(one, "RW")),
                loop("weigh", "nodes", dat(one, "RW"), dat(other, "READ")),
                loop("shift", "nodes", dat(one, "RW"), gbl(self.choose([x, f"2 * {x}", "gain"]), 1, "READ")),
                loop("spread", "edges", dat(one, "READ", 1), dat(other, "INC", 2)),
                f"{start.format(x)}\n" + loop("add", "nodes", dat(one, "READ"), gbl(x, 1, "INC")),
                f"{start.format(x)}\n" + loop("add", "edges", dat(one, "READ", 2), gbl(x, 1, "INC")),
                f"{start.format(pair)}\n" + loop("add_two", "nodes", dat(one, "READ"), gbl(pair, 2, "INC")),
                loop("raise", "nodes", dat(one, "READ"), gbl(x, 1, "MAX")),
            ]
        )

    def simple(self):
        x = self.choose(self.scalars)
        return self.choose(
            [
                f"call note({x})",
                f"trace = mod(trace + {x}, 1009d0)",
                f"call note(sum({self.choose(PAIRS)}))",
                f"{x} = {self.choose([*self.scalars, '1'])}",
                f"{self.choose(PAIRS)} = 1",
                "where (w > 9 * tick) w = 0",
                f"associate (named => {x})\ncall note(named)\nend associate",
                "call note_common()",
                "norm = norms(1, norm%first)",
                f"either => {self.choose(['left', 'right'])}",
                f"{self.choose(['gain', 'offset', 'table(1)'])} = mod({self.choose([x, 'trace'])}, 5d0) + 1",
                "table = [(mod(tick + k, 4) + 1d0, k = 0, mod(tick, 3))]",
                f"if (mod(tick, 9) == 0 .and. rank == 0) print '(a, f16.1)', 'got', {x}",
            ]
        )

    def compound(self, depth, exits):
        test = self.choose(["sometimes(2)", "sometimes(3)", f"mod({self.choose(self.scalars)}, 2d0) > 0"])
        counter = "ij"[depth - 1]
        self.labels += 1
        label = self.labels
        kind = self.choose(["if", "do", "do", "go to", "select"])
        body = self.statements(depth - 1, [*exits, "exit", "cycle"] if kind == "do" else exits)
        if kind == "if":
            return f"if ({test}) then\n{body}\nelse\n{self.statement(0, exits)}\nend if"
        if kind == "do":
            return f"do {counter} = 1, {self.choose(['2', '3', 'mod(tick, 3)'])}\n{body}\nend do"
        if kind == "go to":
            return f"if ({test}) go to {label}\n{body}\n{label} continue"
        return f"select case (mod(tick, 3))\ncase (0)\n{body}\ncase (1)\n{self.statement(0, exits)}\nend select"

    def statement(self, depth, exits):
        weights = [8, 4, 3 * bool(self.callees), 3 * bool(depth), bool(exits)]
        [kind] = self.random.choices(["loop", "simple", "call", "compound", "exit"], weights)
        if kind == "call":
            return f"call {self.choose(self.callees)}({self.choose(['x', 'a'])}, {self.choose(PAIRS)})"
        if kind == "exit":
            return f"if (sometimes(3)) {self.choose(exits)}"
        return self.compound(depth, exits) if kind == "compound" else getattr(self, kind)()

    def statements(self, depth, exits):
        return "\n".join(self.statement(depth, exits) for _ in range(self.random.randint(2, 4)))

    def procedure(self, uses=""):
        name = f"procedure{len(self.callees)}"
        shape = "2" if uses else self.choose(["2", ":"])
        saved = self.choose(["", "", "save :: x, w, grid\ndata x, w, grid /7 * 0d0/"])
        text = f"subroutine {name}(a, v)\n{uses}\nreal(8) :: a, v({shape})\n{LOCALS}\n{saved or START}\n"
        text += f"{self.statements(2, ['return'])}\nend subroutine\n"
        self.callees.append(name)
        return text

    def files(self):
        external = self.procedure("use state")
        in_module = self.procedure() + self.procedure()
        internal = self.procedure()
        steps = "\n".join(self.statements(1, []) for _ in range(2))
        return {
            "state.f90": STATE,
            "procedures.f90": f"module procedures\nuse state\ncontains\n{in_module}end module\n{external}",
            "main.f90": MAIN.format(locals=LOCALS, start=START, steps=steps, internal=internal),
        }


def numbers_of(result):
    return [line for line in result.expect().stdout.splitlines() if line.startswith("got")]


@needs_fortran
@pytest.mark.parametrize("seed", [case(seed, long=seed > 0) for seed in range(24)])
def test_agrees(seed):
    files = RandomSolver(seed).files()
    for name, text in files.items():
        Path(name).write_text(text)
    program = FortranProgram(list(files), ["-O2", "-ffree-line-length-none"])

    expected = numbers_of(run(program.link("untranslated", *files)))
    assert len(expected) > 40
    assert "*" not in "".join(expected)
    translated = program.translated()
    assert numbers_of(run(translated, env={"OMP_NUM_THREADS": "3", **PROFILED})) == expected
    assert read_profile()["chains"]
    assert numbers_of(run(translated, env=EMULATED)) == expected
    if MPIRUN:
        # Each rank's first value of a sum counts.
        ranks = [2, 3, 5][seed % 3]
        expected = numbers_of(run(program.link("untranslated_on_ranks", *files, mpi=True), ranks=ranks))
        on_ranks = program.link_translated("on_ranks", mpi=True)
        assert numbers_of(run(on_ranks, ranks=ranks, env={"OMP_NUM_THREADS": "1"})) == expected
