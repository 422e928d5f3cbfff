"""Kernels that read tables through pointers, or call the BLAS, run on threads and on the device."""

import os
import subprocess

import pytest

from harness import BUILD, case, on, setups
from harness.compilers import CC

UNBOUNDED = 'loop "mapped" runs on the CPU: the length of its table `weights` cannot be found'
QUICK = ["threads serial", "emulated-aos serial", "gpu-aos serial"]
BLAS = BUILD / "test/blas"


def has_cblas():
    probe = [*CC, "-E", "-include", "cblas.h", "-xc", os.devnull]
    return BLAS.exists() or subprocess.run(probe, capture_output=True).returncode == 0


def tables_of(setup):
    return BUILD / ("test/tables_mpi" if setup.ranks else "test/tables")


def slow_loops(setup, executable):
    assert not executable.with_suffix(".notes").read_text(), "the translator expects a loop to leave the device"
    result = setup.run(executable, env={"OPENBLAS_NUM_THREADS": "1"}).expect()
    return [line for line in result.stderr.splitlines() if " runs on " in line]


@pytest.mark.parametrize(
    "setup",
    [case(it, long=not it.has(*QUICK), marks=[pytest.mark.needs(tables_of(it))]) for it in setups("translated")],
)
def test_tables(setup):
    slow = slow_loops(setup, tables_of(setup))
    assert len(slow) == setup.has("device")
    assert all(UNBOUNDED in line for line in slow)


@pytest.mark.skipif(not has_cblas(), reason="there is no CBLAS to compare with")
@pytest.mark.needs(BLAS)
@on(*QUICK)
def test_blas(setup):
    assert not slow_loops(setup, BLAS)
