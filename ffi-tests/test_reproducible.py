"""LOP2_REPRODUCIBLE=1 gives the same bits on any ranks and threads, with any partition and numbering."""

import re
from functools import partial

from harness import Case, program_case, require, setups

ON = {"LOP2_REPRODUCIBLE": "1"}
QUICK = {"untranslated/np2", "seq/serial", "threads/serial", "threads/np3", "threads/np5", "emulated-soa/serial"}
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


def digest(result):
    found = re.search(r"^digest (\w+)$", result.expect().stdout, re.MULTILINE)
    result.require(found, "expected a digest")
    return found[1]


def gives_the_serial_digest(setup, context):
    serial = context.build.folder / "test/reproducible_seq"
    expected = context.once("digest", lambda _: digest(context.run(serial, env=ON)))
    # The emulated device is slow to launch, and the mesh's hub makes hundreds of levels.
    arguments = ["once"] if "emulated" in setup.tags else []
    result = context.launch(setup.program("reproducible"), *arguments, env=ON, timeout=400)
    result.require(digest(result) == expected, f"expected the digest {expected}")


def needs_the_mode(setup, context):
    context.launch(setup.program("reproducible")).expect_error("check failed", once=False)


def solves_alike(solver, runs, orders, context):
    def solve(order, variant, ranks, threads, renumber):
        out = ["--out", "q.bin"] if solver.startswith("airfoil") else []
        env = {**ON, "OMP_NUM_THREADS": str(threads), "LOP2_RENUMBER": renumber}
        env["OP_AUTO_SOA"] = "1" if variant == "mpi_cuda" else None
        program = context.build.folder / f"bin/{solver}_{variant}"
        result = context.run(program, *SOLVERS[solver], *order, *out, ranks=ranks, env=env).expect()
        return result, (RESULT.findall(result.stdout), (context.folder / "q.bin").read_bytes() if out else b"")

    for order in orders:
        (first, expected), *others = (solve(order, *run, renumber) for run in runs for renumber in "01")
        require(any(re.search(r"\d\.\d{16}e", line) for line in expected[0]), f"expected an answer in full:\n{first}")
        for result, found in others:
            result.require(found == expected, f"expected the results and the file of\n{first}")


def solver_case(build, name, solver, runs, orders, long=False, gpu=False):
    needs = [f"bin/{solver}_{variant}" for variant, _, _ in runs]
    obstacles = [build.why_no_gpu if gpu else None, build.why_no_mpi, *map(build.why_not_built, needs)]
    body = partial(solves_alike, solver, runs, orders)
    return Case(f"reproducible/{solver}/{name}", body, needs, next(filter(None, obstacles), None), long, gpu, cores=2)


def cases(build):
    for setup in setups(build):
        needs = [setup.program("reproducible"), "test/reproducible_seq"]
        is_quick = setup.name in QUICK or "gpu" in setup.tags
        yield setup.case("reproducible/digest", partial(gives_the_serial_digest, setup), needs, long=not is_quick)
    for setup in setups(build, "threads np3"):
        yield setup.case("reproducible/off", partial(needs_the_mode, setup), [setup.program("reproducible")])
    # Every kind of argument and reduction still gives the plain loops' answers.
    for setup in setups(build, "threads np3", "untranslated serial", "seq serial", "emulated-soa np2", "gpu np2"):
        # The emulated device takes many minutes to fold the digits of a histogram.
        for program in ("loops",) if "emulated" in setup.tags else ("loops", "reductions"):
            long = setup.name != "threads/np3" and "gpu" not in setup.tags
            yield program_case(f"reproducible/{program}", program, setup, env=ON, long=long)
    for setup in setups(build, "untranslated np2"):
        notice = ["LOP2_REPRODUCIBLE does not cover loops that the program runs itself"]
        yield program_case("reproducible/own-loops", "own_loops", setup, words=notice, env=ON)
    for solver in SOLVERS:
        both = [(), ("--shuffle",)]
        if solver != "airfoil_fortran":
            yield solver_case(build, "quick", solver, QUICK_RUNS, [("--shuffle",)])
        if solver == "shallow":
            # Bindings are reckoned back from an element's number, which shows a stray access only when that is large.
            yield solver_case(build, "large", solver, QUICK_RUNS[:1], [("--size", 301, "--iters", 2)])
        yield solver_case(build, "cpu", solver, CPU_RUNS, both, long=True)
        yield solver_case(build, "gpu", solver, GPU_RUNS, both, gpu=True)
