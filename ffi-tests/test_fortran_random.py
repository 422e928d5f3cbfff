"""Random Fortran programs of several files print the same, translated or not, on threads, a device and ranks.

Every number is a small multiple of 1/64, so sums are exact in any order. Each seed draws the kernels, the helpers that
they call in other files, the compiler's flags, and what the program does to the arrays between loops.
"""

import random
from pathlib import Path

import pytest

from harness import EMULATED, MPIRUN, case, needs_fortran, run
from harness.compilers import FortranProgram

FLAGS = [
    [],
    ["-finit-local-zero"],
    ["-fno-automatic"],
    ["-fwrapv", "-fno-sign-zero"],
    ["-fopenmp", "-DSHIFT=0.25d0"],
    ["-finit-real=nan", "-freal-4-real-8"],
]

SETTINGS = """module settings
implicit none
integer, parameter :: wp = kind(1d0)
real(wp), parameter :: table(-1:1) = [0.5_wp, -1.25_wp, 2.0_wp]
real(wp) :: gain = 1
integer :: calls = 0
type blend
  real(wp) :: weights(2) = [1, -1]
end type
end module
"""

HELPERS = """module helpers
use settings
interface mix
  module procedure mix_one, mix_all
end interface
contains
real(wp) function max(a, b)
  real(wp) :: a, b
  max = a - b
end function
elemental subroutine lessen(a, b)
  real(wp), intent(inout) :: a
  real(wp), intent(in) :: b
  a = a - b
end subroutine
real(wp) function mix_one(a, b)
  real(wp) :: a
  real(wp), optional :: b
  mix_one = a + gain
  if (present(b)) mix_one = a - b
end function
real(wp) function mix_all(a)
  real(wp) :: a(:)
  type(blend) :: by
  mix_all = dot_product(by%weights, a(:2))
end function
{levels}end module
real(8) function shifted(a)
  real(8) :: a, offset
  common /shared/ offset
  shifted = a + offset
#ifdef SHIFT
  shifted = shifted + SHIFT
#endif
  !$ shifted = shifted + 1
end function
real(8) function remembered(a)
  real(8) :: a, last = 0
  remembered = last
  last = a
end function
"""

MAIN = """use op2_fortran_declarations
use op2_fortran_reference
use op2_fortran_rt_support
use settings
use kernels
implicit none
integer, parameter :: total = 240
type(op_set) :: nodes, edges
type(op_map) :: ends
type(op_dat) :: p, q, e
real(8) :: sums(3, 2), totals(3, 2) = 0, weights(4), least, offset, fetched(3, total)
real(8), pointer :: rows(:, :), copy(:, :)
integer, pointer :: entries(:, :)
integer :: rank, first, last, i, j, n
type(c_ptr) :: kept
common /shared/ offset
interface
  type(c_ptr) function malloc(bytes) bind(c)
    import
    integer(c_size_t), value :: bytes
  end function
end interface
call op_init(0)
call op_mpi_rank(rank)
first = total * rank / op_mpi_size() + 1
last = total * (rank + 1) / op_mpi_size()
call op_decl_set(last - first + 1, nodes, 'nodes')
call op_decl_set(last - first + 1, edges, 'edges')
call op_decl_map(edges, nodes, 2, [(i, mod(7 * i, total) + 1, i = first, last)], ends, 'ends')
call op_decl_dat(nodes, 3, 'real(8)', [((mod(i * j, 13) / 4d0, j = 1, 3), i = first, last)], p, 'p')
call op_decl_dat(nodes, 3, 'real(8)', [((mod(i + j, 7) / 8d0, j = 1, 3), i = first, last)], q, 'q')
call op_decl_dat(edges, 3, 'real(8)', [((mod(i - j, 5) / 2d0, j = 1, 3), i = first, last)], e, 'e')
call op_partition('BLOCK', '', nodes, ends, p)
sums = 0
weights = [1d0, -0.5d0, 2d0, 0.25d0]
least = 99
offset = 0.5d0
n = 2
{steps}
call show(p)
call show(q)
call show(e)
if (rank == 0) print '(a, *(f14.6))', 'got', totals, least + 0
call op_exit()
contains
subroutine show(dat)
  type(op_dat) :: dat
  call op_fetch_data_idx(dat, fetched, 1, total)
  if (rank == 0) print '("got", 3f14.6)', fetched + 0
end subroutine
end
"""

STORED = "[3, nodes%setPtr%size + nodes%setPtr%exec_size + nodes%setPtr%nonexec_size]"
# A rank changes all of its rows alike, halos included, so the outcome does not depend on the partition.
MEDDLING = [
    "kept = p%dataPtr%dat\np%dataPtr%dat = q%dataPtr%dat\nq%dataPtr%dat = kept\n"
    "p%dataPtr%dirtybit = 1\nq%dataPtr%dirtybit = 1",
    f"call c_f_pointer(p%dataPtr%dat, rows, {STORED})\nrows(2, :) = rows(1, :) + 1\np%dataPtr%dirtybit = 1",
    f"call c_f_pointer(q%dataPtr%dat, rows, {STORED})\nkept = malloc(8_c_size_t * size(rows))\n"
    "call c_f_pointer(kept, copy, shape(rows))\ncopy = rows(3:1:-1, :)\nq%dataPtr%dat = kept",
    "call c_f_pointer(ends%mapPtr%map, entries, [2, edges%setPtr%size + edges%setPtr%exec_size])\n"
    "entries = entries(2:1:-1, :)",
]


def dat(name, access, slot=None):
    return f"op_arg_dat({name}, {f'{slot}, ends' if slot else '-1, OP_ID'}, 3, 'real(8)', OP_{access})"


class RandomProgram:
    def __init__(self, seed):
        self.choose = random.Random(seed).choice
        self.flags = FLAGS[seed % len(FLAGS)]
        self.meddles = seed % 3 != 2
        self.kernels = []

    def real(self, depth):
        """An expression in a(3), b(3), w(2) and the optional `extra`."""
        if depth == 0:
            return self.choose(["a(1)", "a(3)", "b(2)", "w(1)", "w(2)", "gain", "table(modulo(nint(a(2)), 3) - 1)"])
        x = self.real(depth - 1)
        y = self.real(depth - 1)
        forms = ["({} + {})", "max({}, {})", "min({}, {})", "greater({}, {})", "dim({}, {})", "mix({}, {})"]
        forms += ["mix([{}, {}])", "maxval([{}, {}])", "(mix({}, extra) - {})", "shifted({} - {})", "level4({} - {})"]
        return self.choose([*forms, "sign({}, {} + 0.0078125d0)"]).format(x, y)

    def statements(self):
        forms = [
            "t(1) = {}",
            "t = t(3:1:-1) + {}",
            "t(2:) = t(:2) - {}",
            "call lessen(t, t(1) + {})",
            "where (t > 1) t = t - ({})",
            "do i = 1, 3\nif (t(i) > {}) exit\nt(i) = t(i) + i\nend do",
        ]
        if "-finit-local-zero" in self.flags:
            forms.append("if (a(1) > 1) unset = {}\nt(3) = t(3) + unset")
        return "\n".join(["t = a", *(self.choose(forms).format(self.real(2)) for _ in range(3)), "t = mod(t, 4d0)"])

    def loop(self):
        name = f"kernel{len(self.kernels)}"
        source, target = self.choose(["pq", "qp"])
        weights = self.choose(["weights", "weights(::2)", "weights(4:1:-3)", "2 * weights(:n)"])
        is_given = self.choose([".true.", ".false.", "gain > 1"])
        read = [
            f"op_arg_gbl({weights}, 2, 'real(8)', OP_READ)",
            f"op_opt_arg_gbl({is_given}, offset, 1, 'real(8)', OP_READ)",
        ]
        on_nodes = [dat(source, "READ"), dat(source, "READ")]
        on_edges = [dat("e", "READ"), dat(source, "READ", 1)]
        # State shows the order of the elements, which ranks change. So these kernels pass on only what is constant.
        stateful = self.choose(["calls = calls + 1", "t(1) = t(1) + 0 * remembered(a(1))"])
        set_name, inputs, output, declaration, ending = self.choose(
            [
                ("nodes", on_nodes, dat(target, "RW"), "out(3)", "out = mod(out + t, 8d0)"),
                ("nodes", on_nodes, dat(target, "WRITE"), "out(3)", f"{stateful}\nout = t"),
                ("edges", on_edges, dat(target, "INC", 2), "out(3)", "out = out + t"),
                ("edges", on_edges, "op_arg_gbl(sums(2, :), 2, 'real(8)', OP_INC)", "out(2)", "out = out + t(2:)"),
                ("nodes", on_nodes, "op_arg_gbl(least, 1, 'real(8)', OP_MIN)", "out", "out = min(out, minval(t))"),
            ]
        )
        self.kernels.append(
            f"subroutine {name}(a, b, w, extra, out)\nreal(8) :: a(3), b(3), w(2), t(3), unset, {declaration}\n"
            f"real(8), optional :: extra\nreal(8), external :: shifted, remembered\n"
            f"{self.statements()}\n{ending}\nend subroutine\n"
        )
        return f"call op_par_loop_5({name}, {set_name}, {', '.join([*inputs, *read, output])})"

    def between_loops(self):
        return self.choose(
            ["gain = gain + 0.5d0", "offset = -offset", "weights = cshift(weights, 1)", *MEDDLING * self.meddles]
        )

    def files(self):
        # Each rank's first value of a sum counts, so sums start from zero.
        steps = "\n".join(f"{self.loop()}\ntotals = totals + sums\nsums = 0\n{self.between_loops()}" for _ in range(5))
        levels = "real(wp) function level0(a)\nreal(wp) :: a\nlevel0 = a + table(0)\nend function\n"
        for level in range(1, 5):
            inner = f"level{level - 1}"
            value = f"mod({inner}(a) + {inner}({self.choose(['-a', 'a - 1', 'gain'])}), 4d0)"
            levels += f"real(wp) function level{level}(a)\nreal(wp) :: a\nlevel{level} = {value}\nend function\n"
        greater = "real(8) function greater(a, b)\nreal(8) :: a, b\nintrinsic max\ngreater = max(a, b)\nend function\n"
        return {
            "settings.f90": SETTINGS,
            "helpers.F90": HELPERS.format(levels=levels),
            "kernels.f90": f"module kernels\nuse helpers\ncontains\n{greater}{''.join(self.kernels)}end module\n",
            "main.f90": MAIN.format(steps=f"do j = 1, 2\n{steps}\nend do"),
        }


def numbers_of(result):
    return [line for line in result.expect().stdout.splitlines() if line.startswith("got")]


@needs_fortran
@pytest.mark.parametrize("seed", [case(seed, long=seed > 1) for seed in range(24)])
def test_agrees(seed):
    drawn = RandomProgram(seed)
    files = drawn.files()
    for name, text in files.items():
        Path(name).write_text(text)
    program = FortranProgram(list(files), ["-ffree-line-length-none", *drawn.flags])

    expected = numbers_of(run(program.link("untranslated", *files)))
    assert len(expected) == 721
    assert "*" not in "".join(expected)
    translated = program.translated()
    assert numbers_of(run(translated, env={"OMP_NUM_THREADS": "3"})) == expected
    assert numbers_of(run(translated, env=EMULATED)) == expected
    if MPIRUN:
        on_ranks = program.link_translated("on_ranks", mpi=True)
        assert numbers_of(run(on_ranks, ranks=3, env={"OMP_NUM_THREADS": "1"})) == expected
