"""Fortran kernels with tables, run-time sizes and error paths keep the fast paths, and behave as untranslated."""

from pathlib import Path

import pytest

from harness import BUILD, HAS_HDF5, case, run, setups
from harness.outputs import PROFILED, read_profile

ENDINGS = {"stop": 3, "error": 1, "exit": 7}
NO_BACKTRACE = {"GFORTRAN_ERROR_BACKTRACE": "0"}


def executable(way, setup):
    return BUILD / f"test/fortran_paths_{'mpi_' if setup.ranks else ''}{way}"


pytestmark = pytest.mark.parametrize(
    "setup",
    [
        case(
            setup,
            long=not setup.has("serial", "threads np3"),
            marks=[pytest.mark.needs(executable("plain", setup), executable("translated", setup))],
        )
        for setup in setups("threads", "emulated-aos", "gpu-aos serial")
        if setup.ranks != 1
    ],
)


def plain(setup, *arguments):
    return run(executable("plain", setup), *arguments, ranks=setup.ranks, env=NO_BACKTRACE)


def translated(setup, *arguments, **env):
    return setup.run(executable("translated", setup), *arguments, env={**NO_BACKTRACE, **env})


def expect_fast(setup, loops, unconverted):
    """Reads the profile. `unconverted` has the kernels that run as Fortran, each with a word of its reason."""
    kernels = read_profile()["kernels"]
    assert len(kernels) == loops
    for kernel in kernels:
        word = unconverted.get(kernel["name"])
        assert kernel["processor"] == ("cpu" if word or setup.has("host") else "gpu"), kernel["name"]
        for path in kernel["paths"]:
            assert not path["one_thread"], kernel["name"]
            assert not word or word in path["why_not_faster"]


def test_ordinary_kernels(setup):
    result = translated(setup, **PROFILED).expect()
    [notice] = [line for line in result.stderr.splitlines() if "lop2:" in line and "profile" not in line]
    for word in ["a_runner.f90:27", '"turn"', "on the threads", "b_kernels.f90:159", "`cmplx`"]:
        assert word in notice
    expect_fast(setup, 10, {"turn": "`cmplx`"})


def test_kernels_that_warn(setup):
    def lines(result):
        # Ranks print at the same time.
        return sorted(result.output.splitlines()) if setup.ranks else result.output.splitlines()

    expected = lines(plain(setup, "go on").expect("only once", "edge 4801"))
    assert lines(translated(setup, "go on").expect()) == expected
    translated(setup, "go on", **PROFILED).expect()
    expect_fast(setup, 3, {})
    result = translated(setup, "go on", LOP2_REPRODUCIBLE="1").expect("LOP2_REPRODUCIBLE is set")
    assert [line for line in lines(result) if "lop2:" not in line] == expected


def test_kernels_that_end_the_program(setup):
    for ending, status in ENDINGS.items():
        result = translated(setup, ending).expect("last words of", status=status)
        if not setup.ranks:
            expected = plain(setup, ending).expect("last words of 9", status=status)
            assert (result.stdout, result.stderr) == (expected.stdout, expected.stderr)


def test_renumbering_does_not_show(setup):
    def lines(**env):
        Path("saved.h5").unlink(missing_ok=True)
        result = translated(setup, "order-hdf5" if HAS_HDF5 else "order", **PROFILED, **env)
        found = result.expect("late dat", "odd cell").stdout.splitlines()
        return sorted(found) if setup.ranks else found

    expected = lines(LOP2_RENUMBER="0")
    assert not read_profile()["renumbered"]
    assert lines() == expected
    assert read_profile()["renumbered"]
