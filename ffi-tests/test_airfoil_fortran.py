"""The Fortran airfoil gives the known rms, and the flow of the C++ one, on every variant."""

import math
from functools import partial

from harness import Skip, require, setups
from test_airfoil import REFERENCE, RMS_45K, SMALL_MESH, TINY_MESH, final_rms, read_flow

# Each variant, once without MPI and once with it. The other rank counts are in the long run.
USUAL = ("serial", "np3")


def solve(context, setup, *arguments, **env):
    # The variant itself must choose its target.
    return context.launch(setup.app("airfoil_fortran"), *arguments, env={"LOP2_TARGET": None, **env}, timeout=300)


def gives_known_rms(setup, context):
    result = solve(context, setup, OMP_NUM_THREADS=None)
    result.require(math.isclose(final_rms(result), RMS_45K, rel_tol=1e-8), f"expected rms {RMS_45K}")
    result.require("lop2:" not in result.stderr.replace("lop2: op_partition", ""), "expected no loop to fall back")


def matches_cpp(setup, mesh, file, context):
    """From a mesh file that the C++ airfoil wrote."""
    if file.endswith(".h5") and not context.build.config["HAVE_HDF5"]:
        raise Skip("lop2 was built without HDF5")
    in_cpp = partial(context.run, context.build.folder / REFERENCE, *mesh)
    in_cpp("--write-mesh", file).expect()
    expected = in_cpp("--iters", 5, "--out", "expected.bin")
    result = solve(context, setup, "--mesh", file, "--iters=5", "--out", "q.bin").expect(
        expected.stdout.splitlines()[0]
    )
    close = math.isclose(final_rms(result), final_rms(expected), rel_tol=1e-10, abs_tol=1e-15)
    result.require(close, f"expected\n{expected}")
    flow, expected_flow = (read_flow(context.folder / name) for name in ("q.bin", "expected.bin"))
    require(len(flow) == len(expected_flow), f"--out has {len(flow)} values, not {len(expected_flow)}")
    require(all(abs(a - b) < 1e-12 for a, b in zip(flow, expected_flow)), "--out differs from the C++ airfoil's")


def refuses_a_missing_mesh(setup, context):
    solve(context, setup, "--mesh", "nowhere.dat").expect_error("airfoil: ", "nowhere.dat")


def cases(build):
    for setup in setups(build):
        case = partial(setup.case, needs=[setup.app("airfoil_fortran"), REFERENCE])
        unusual = not setup.tags.intersection(USUAL)
        if "emulated" not in setup.tags:
            slow = unusual or "untranslated" in setup.tags
            yield case("airfoil-fortran/45k", partial(gives_known_rms, setup), long=slow)
        yield case("airfoil-fortran/out", partial(matches_cpp, setup, SMALL_MESH, "mesh.dat"), long=unusual)
        if "untranslated" in setup.tags and not unusual:
            yield case("airfoil-fortran/hdf5", partial(matches_cpp, setup, SMALL_MESH, "mesh.h5"))
            yield case("airfoil-fortran/missing-mesh", partial(refuses_a_missing_mesh, setup))
        if "untranslated" in setup.tags and setup.ranks == 5:
            yield case("airfoil-fortran/tiny", partial(matches_cpp, setup, TINY_MESH, "mesh.dat"))
