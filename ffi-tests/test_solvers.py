"""The benchmark's other solvers converge to the right solutions, and give the same answers on every variant."""

import math
import re
from functools import cache
from pathlib import Path

import pytest

from harness import BUILD, LOP2, PLAIN, ROOT, case, needs_hdf5, needs_tools, on, run
from harness.outputs import printed

# A small run of each, the lines that must agree, and how nearly. Each set is long enough for threads to share it.
SMALL = {
    "euler": (("--size", 9, "--iters", 3), ("rms", "inflow", "outflow", "drag"), 1e-9),
    "shallow": (("--size", 31, "--iters", 30), ("travel", "time", "error"), 1e-4),
    "poisson": (("--size", 31, "--iters", 20), ("work", "error"), 1e-6),
    "dg": (("--size", 31, "--order", 3, "--iters", 3), ("change", "time", "error"), 1e-6),
}
ON_TRIANGLES = {"shallow": 0.05, "poisson": 2e-3, "dg": 1e-3}  # with the most error on Gmsh's mesh


def needs_plain(*solvers):
    return pytest.mark.needs(*map(PLAIN.app, solvers))


def plain(solver, *flags):
    return run(PLAIN.app(solver), *flags)


@cache
def small_plain_run(solver):
    return plain(solver, *SMALL[solver][0])


# One executable of each is enough for a quick run, beside the untranslated one that it is compared with.
@on(quick=["threads mpi", "gpu serial"])
@pytest.mark.parametrize("solver", [case(it, marks=[pytest.mark.app(it), needs_plain(it)]) for it in SMALL])
def test_agrees_with_the_plain_run(app, solver):
    flags, words, tolerance = SMALL[solver]
    expected = [printed(small_plain_run(solver), word) for word in words]
    for order in ((), ("--shuffle",)):
        result = app(*flags, *order, env={"LOP2_TARGET": None})
        assert re.search(rf"\n{words[0]} \S+\nsolve_seconds \S+\n\Z", result.stdout)
        assert [printed(result, word) for word in words] == pytest.approx(expected, rel=tolerance, abs=0)


@needs_plain("poisson")
def test_poisson_is_of_second_order():
    coarse, fine = (printed(plain("poisson", "--size", size), "error") for size in (31, 61))
    assert fine < 6e-4
    assert 3 < coarse / fine < 5


@needs_plain("shallow")
def test_shallow_follows_thacker():
    coarse, fine = (plain("shallow", "--size", n + 1, "--iters", 3 * n) for n in (40, 80))
    assert printed(fine, "error") < min(0.02, 0.7 * printed(coarse, "error"))
    angle = math.sqrt(2 * 9.81 * 0.1) * printed(fine, "time")
    assert angle > 0.5
    chord = 2 * 0.3 * math.sin(angle / 2)
    assert printed(fine, "travel") == pytest.approx(chord, rel=0.03)


@needs_plain("dg")
@pytest.mark.parametrize("order", range(1, 7))
def test_dg_has_its_order(order):
    """A step is in proportion to the smallest cell, so both meshes get about equally far. The largest error is in the
    worst cell, which makes its rate uneven."""
    coarse, fine = (printed(plain("dg", "--order", order, "--size", n + 1, "--iters", 2 * n), "error") for n in (8, 32))
    assert math.log(coarse / fine, 4) > 0.75 * order


@needs_hdf5
@needs_tools("gmsh")
@needs_plain(*ON_TRIANGLES)
@pytest.mark.needs(*(BUILD / f"bin/{solver}_mpi_openmp" for solver in ON_TRIANGLES))
@pytest.mark.mpi
def test_solvers_take_a_gmsh_mesh():
    """It is of another size than the unit square. Text and HDF5, on one rank and on three, give one answer."""
    Path("square.geo").write_text((ROOT / "bench/square.geo").read_text() + "Mesh.ScalingFactor = 7;\n")
    run("gmsh", "-2", "-setnumber", "cells", 2000, "square.geo", "-o", "square.msh").expect()
    for name in ("square.dat", "square.h5"):
        run(LOP2, "mesh", "import", "square.msh", "-o", name).expect()
    for solver, most_error in ON_TRIANGLES.items():
        _, (answer, *_), tolerance = SMALL[solver]
        flags = ("--iters", 20 if solver == "dg" else 100)
        expected = plain(solver, "--mesh", "square.dat", *flags)
        assert printed(expected, "error") < most_error
        for ranks in (1, 3):
            result = run(BUILD / f"bin/{solver}_mpi_openmp", "--mesh", "square.h5", *flags, ranks=ranks)
            assert printed(result, answer) == pytest.approx(printed(expected, answer), rel=tolerance, abs=0)
    for name, said in (("wing.dat", "cell 0 has four nodes"), ("wing.h5", "pcell")):
        run(LOP2, "mesh", "naca", "--grid", "4x4", "-o", name).expect()
        plain("dg", "--mesh", name).expect_error(name, said)


@needs_plain("euler")
def test_euler_converges_sooner_by_multigrid():
    def solve(levels, iterations):
        return plain("euler", "--size", 9, "--levels", levels, "--iters", iterations)

    converged = solve(1, 600)
    multigrid = solve(3, 150)
    assert printed(multigrid, "rms") < 1e-2 * printed(solve(1, 150), "rms")
    for result in (converged, multigrid):
        assert printed(result, "inflow") == pytest.approx(printed(result, "outflow"), rel=1e-6)
    assert printed(multigrid, "drag") == pytest.approx(printed(converged, "drag"), rel=1e-4)
    # The bump blocks little of the unit cross-section.
    assert printed(converged, "inflow") == pytest.approx(0.5 * math.sqrt(1.4), rel=0.01)


@pytest.mark.long
@needs_plain("euler")
def test_euler_loses_its_drag():
    """Subsonic flow without viscosity has none."""
    coarse, fine = (printed(plain("euler", "--size", n, "--iters", 60), "drag") for n in (28, 56))
    assert 0 < fine < 0.8 * coarse


@needs_plain(*SMALL)
def test_refuses_bad_flags():
    plain("euler", "--size", 2).expect_error("--size", '"2"', "from 3 to")
    plain("shallow", "--size", 100000).expect_error("--size", '"100000"')
    plain("dg", "--order", 7).expect_error("--order", '"7"', "from 1 to 6")
    plain("dg", "--shuffle", "--mesh", "m.h5").expect_error("--mesh cannot go with")
    plain("poisson", "--iters", 5, "--warm-up", 5).expect_error("--warm-up 5", "5 iterations")
