"""LOP2_REPRODUCIBLE=1 gives the same bits on any ranks and threads, with any partition and numbering."""

import re
from pathlib import Path

import pytest

from harness import BUILD, PLAIN, case, on, run

ON = {"LOP2_REPRODUCIBLE": "1"}
# Each set is long enough for threads to share it.
SOLVERS = {
    "airfoil": ("--grid", "20x30", "--iters", 20),
    "airfoil_fortran": ("--grid", "20x30", "--iters", 20),
    "euler": ("--size", 12, "--iters", 3),
    "shallow": ("--size", 41, "--iters", 30),
    "poisson": ("--size", 41, "--iters", 30),
    "dg": ("--size", 31, "--order", 3, "--iters", 2),
}
# A variant, its ranks and its threads.
CPU_RUNS = [("genseq", 0, 1), ("openmp", 0, 2), ("openmp", 0, 3), ("mpi_genseq", 3, 1), ("mpi_openmp", 2, 2)]
QUICK_RUNS = [("mpi_openmp", 1, 1), ("mpi_openmp", 1, 3), ("mpi_openmp", 3, 2)]
GPU_RUNS = [("cuda", 0, 1), ("cuda", 0, 1), ("mpi_cuda", 3, 1)]
# The lines of one word and a number, but for times.
RESULT = re.compile(r"^(?!\w*_seconds)\w+ \S+$", re.MULTILINE)
SERIAL = PLAIN.program("reproducible")

pytestmark = pytest.mark.program("reproducible")


def digest(result):
    [found] = re.findall(r"^digest (\w+)$", result.expect().stdout, re.MULTILINE)
    return found


@pytest.fixture(scope="module")
def serial_digest():
    return digest(run(SERIAL, env=ON))


@pytest.mark.timeout(600)
@pytest.mark.needs(SERIAL)
@on(
    quick=[
        "untranslated np2",
        "seq serial",
        "threads serial",
        "threads np3",
        "threads np5",
        "emulated-soa serial",
        "gpu",
    ]
)
def test_gives_the_serial_digest(program, setup, serial_digest):
    # The emulated device is slow to launch, and the mesh's hub makes hundreds of levels.
    arguments = ["once"] if setup.has("emulated") else []
    assert digest(program(*arguments, env=ON)) == serial_digest


@on("threads np3")
def test_the_bits_differ_without_the_mode(program):
    program().expect_error("check failed", once=False)


@pytest.mark.program("loops")
@on("threads np3", "untranslated serial", "seq serial", "emulated-soa np2", "gpu np2", quick=["threads", "gpu"])
def test_every_kind_of_argument(program):
    program(env=ON).expect()


# The emulated device takes many minutes to fold the digits of a histogram.
@pytest.mark.program("reductions")
@on("threads np3", "untranslated serial", "seq serial", "gpu np2", quick=["threads", "gpu"])
def test_every_kind_of_reduction(program):
    program(env=ON).expect()


@pytest.mark.program("own_loops")
@on("untranslated np2")
def test_says_what_it_does_not_cover(program):
    program(env=ON).expect("LOP2_REPRODUCIBLE does not cover loops that the program runs itself")


def solver_case(name, solver, jobs, orders, *marks):
    needs = pytest.mark.needs(*(BUILD / f"bin/{solver}_{variant}" for variant, _, _ in jobs))
    return case(solver, jobs, orders, marks=[needs, *marks], id=f"{solver}-{name}")


def solver_cases():
    both = [(), ("--shuffle",)]
    for solver in SOLVERS:
        if solver != "airfoil_fortran":
            yield solver_case("quick", solver, QUICK_RUNS, [("--shuffle",)])
        yield solver_case("cpu", solver, CPU_RUNS, both, pytest.mark.long)
        yield solver_case("gpu", solver, GPU_RUNS, both, pytest.mark.gpu)
    # Bindings are reckoned back from an element's number, which shows a stray access only when that is large.
    yield solver_case("large", "shallow", QUICK_RUNS[:1], [("--size", 301, "--iters", 2)])


def solve(solver, flags, job, renumber):
    """The lines of its results, and its flow if it writes one."""
    variant, ranks, threads = job
    out = ["--out", "q.bin"] if solver.startswith("airfoil") else []
    env = {**ON, "OMP_NUM_THREADS": str(threads), "LOP2_RENUMBER": renumber}
    env["OP_AUTO_SOA"] = "1" if variant == "mpi_cuda" else None
    result = run(BUILD / f"bin/{solver}_{variant}", *SOLVERS[solver], *flags, *out, ranks=ranks, env=env).expect()
    lines = RESULT.findall(result.stdout)
    assert any(re.search(r"\d\.\d{16}e", line) for line in lines), "expected an answer in full"
    return lines, Path("q.bin").read_bytes() if out else b""


@pytest.mark.mpi
@pytest.mark.parametrize(("solver", "jobs", "orders"), list(solver_cases()))
def test_solves_alike(solver, jobs, orders):
    for flags in orders:
        first, *others = (solve(solver, flags, job, renumber) for job in jobs for renumber in "01")
        for other in others:
            assert other == first
