"""The benchmark's other solvers converge to the right solutions, and give the same answers on every variant."""

import math
import re
from functools import partial

from harness import ROOT, Case, require, setups
from meshes import mesh, needing_tools

# A small run of each, the lines that must agree, and how nearly. Each set is long enough for threads to share it.
SMALL = {
    "euler": (("--size", 9, "--iters", 3), ("rms", "inflow", "outflow", "drag"), 1e-9),
    "shallow": (("--size", 31, "--iters", 30), ("travel", "time", "error"), 1e-4),
    "poisson": (("--size", 31, "--iters", 20), ("work", "error"), 1e-6),
    "dg": (("--size", 31, "--order", 3, "--iters", 3), ("change", "time", "error"), 1e-6),
}
# One executable of each is enough for a quick run, beside the untranslated one that it is compared with.
QUICK = {"threads/np1", "threads/np2", "threads/np3", "threads/np5"}


def printed(result, word):
    found = re.search(rf"^{word} (\S+)$", result.expect().stdout, re.MULTILINE)
    result.require(found, f"expected a line with {word}")
    return float(found[1])


def reference(context, solver, *flags):
    return context.run(context.build.folder / f"bin/{solver}_seq", *flags)


def agrees_with_the_plain_run(solver, setup, context):
    flags, words, tolerance = SMALL[solver]
    expected = context.once(solver, lambda _: reference(context, solver, *flags))
    for order in ((), ("--shuffle",)):
        result = context.launch(setup.app(solver), *flags, *order, env={"LOP2_TARGET": None}, timeout=300)
        result.require(re.search(rf"\n{words[0]} \S+\nsolve_seconds \S+\n\Z", result.stdout), "wrong last lines")
        for word in words:
            is_close = math.isclose(printed(result, word), printed(expected, word), rel_tol=tolerance)
            result.require(is_close, f"expected the {word} of\n{expected}")


def poisson_is_of_second_order(context):
    coarse, fine = (printed(reference(context, "poisson", "--size", size), "error") for size in (31, 61))
    require(fine < 6e-4 and 3 < coarse / fine < 5, f"the error fell from {coarse} to {fine}")


def shallow_follows_thacker(context):
    coarse, fine = (reference(context, "shallow", "--size", n + 1, "--iters", 3 * n) for n in (40, 80))
    require(printed(fine, "error") < min(0.02, 0.7 * printed(coarse, "error")), f"{coarse}\n{fine}")
    angle = math.sqrt(2 * 9.81 * 0.1) * printed(fine, "time")
    chord = 2 * 0.3 * math.sin(angle / 2)
    fine.require(angle > 0.5 and math.isclose(printed(fine, "travel"), chord, rel_tol=0.03), f"expected {chord}")


def dg_has_its_order(context):
    """A step is in proportion to the smallest cell, so both meshes get about equally far. The largest error is in the
    worst cell, which makes its rate uneven."""
    for order in range(1, 7):
        runs = (reference(context, "dg", "--order", order, "--size", n + 1, "--iters", 2 * n) for n in (8, 32))
        coarse, fine = (printed(run, "error") for run in runs)
        require(math.log(coarse / fine, 4) > 0.75 * order, f"at order {order} the error fell from {coarse} to {fine}")


def solvers_take_a_gmsh_mesh(context):
    """It is of another size than the unit square. Text and HDF5, on one rank and on three, give one answer."""
    geometry = context.folder / "square.geo"
    geometry.write_text((ROOT / "bench/square.geo").read_text() + "Mesh.ScalingFactor = 7;\n")
    context.run("gmsh", "-2", "-setnumber", "cells", 2000, geometry, "-o", "square.msh").expect()
    for name in ("square.dat", "square.h5"):
        mesh(context, "import", "square.msh", "-o", name).expect()
    for solver, most_error in (("shallow", 0.05), ("poisson", 2e-3), ("dg", 1e-3)):
        _, (answer, *_), tolerance = SMALL[solver]
        flags = ("--iters", 20 if solver == "dg" else 100)
        expected = reference(context, solver, "--mesh", "square.dat", *flags)
        expected.require(printed(expected, "error") < most_error, f"expected an error under {most_error}")
        for ranks in (1, 3):
            program = context.build.folder / f"bin/{solver}_mpi_openmp"
            result = context.run(program, "--mesh", "square.h5", *flags, ranks=ranks)
            is_close = math.isclose(printed(result, answer), printed(expected, answer), rel_tol=tolerance)
            result.require(is_close, f"expected the {answer} of\n{expected}")
    for name, said in (("wing.dat", "cell 0 has four nodes"), ("wing.h5", "pcell")):
        mesh(context, "naca", "--grid", "4x4", "-o", name).expect()
        reference(context, "dg", "--mesh", name).expect_error(name, said)


def euler_converges_sooner_by_multigrid(context):
    def solve(levels, iterations):
        return reference(context, "euler", "--size", 9, "--levels", levels, "--iters", iterations)

    steady, multigrid = solve(1, 600), solve(3, 150)
    multigrid.require(printed(multigrid, "rms") < 1e-2 * printed(solve(1, 150), "rms"), "coarse levels did not help")
    for result in (steady, multigrid):
        result.require(math.isclose(printed(result, "inflow"), printed(result, "outflow"), rel_tol=1e-6), "it leaks")
    multigrid.require(math.isclose(printed(multigrid, "drag"), printed(steady, "drag"), rel_tol=1e-4), f"not\n{steady}")
    # The bump blocks little of the unit cross-section.
    steady.require(math.isclose(printed(steady, "inflow"), 0.5 * math.sqrt(1.4), rel_tol=0.01), "wrong mass flow")


def euler_loses_its_drag(context):
    """Subsonic flow without viscosity has none."""
    coarse, fine = (printed(reference(context, "euler", "--size", n, "--iters", 60), "drag") for n in (28, 56))
    require(0 < fine < 0.8 * coarse, f"the drag went from {coarse} to {fine}")


def refuses_bad_flags(context):
    reference(context, "euler", "--size", 2).expect_error("--size", '"2"', "from 3 to")
    reference(context, "shallow", "--size", 100000).expect_error("--size", '"100000"')
    reference(context, "dg", "--order", 7).expect_error("--order", '"7"', "from 1 to 6")
    reference(context, "dg", "--shuffle", "--mesh", "m.h5").expect_error("--mesh cannot go with")
    reference(context, "poisson", "--iters", 5, "--warm-up", 5).expect_error("--warm-up 5", "5 iterations")


def cases(build):
    for solver in SMALL:
        for setup in setups(build):
            is_quick = setup.name in QUICK or ("gpu" in setup.tags and not setup.ranks)
            body = partial(agrees_with_the_plain_run, solver, setup)
            yield setup.case(f"{solver}/small", body, [setup.app(solver), f"bin/{solver}_seq"], long=not is_quick)
    yield Case("poisson/order", poisson_is_of_second_order, ["bin/poisson_seq"])
    yield Case("shallow/thacker", shallow_follows_thacker, ["bin/shallow_seq"])
    yield Case("dg/order", dg_has_its_order, ["bin/dg_seq"])
    programs = [f"bin/{solver}_{name}" for solver in ("shallow", "poisson", "dg") for name in ("seq", "mpi_openmp")]
    on_gmsh = Case("solvers/gmsh", solvers_take_a_gmsh_mesh, programs, skip=build.why_no_mpi, cores=2)
    yield needing_tools(build, on_gmsh, uses_gmsh=True)
    yield Case("euler/multigrid", euler_converges_sooner_by_multigrid, ["bin/euler_seq"])
    yield Case("euler/drag", euler_loses_its_drag, ["bin/euler_seq"], long=True)
    yield Case("solvers/flags", refuses_bad_flags, [f"bin/{solver}_seq" for solver in SMALL])
