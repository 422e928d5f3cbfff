"""The build folder under test, which $LOP2_TEST_BUILD names, and what this machine can run."""

from __future__ import annotations

import ctypes
import os
import re
import shlex
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
TESTS = ROOT / "ffi-tests"
FORMATS = ROOT / "tests/formats"
BUILD = ROOT / os.environ.get("LOP2_TEST_BUILD", "build")
LOP2 = BUILD / "bin/lop2"

CONFIG = dict(re.findall(r"(?m)^LOP2_(\w+) := *(.*)$", (BUILD / "share/lop2/makefiles/config.mk").read_text()))
HAS_MPI = bool(CONFIG["HAVE_MPI"])
HAS_HDF5 = bool(CONFIG["HAVE_HDF5"])
HAS_FORTRAN = bool(CONFIG["HAVE_FORTRAN"])
# Each is empty, or a library and then the flags for a program's own HDF5 code.
SERIAL_HDF5 = CONFIG["HDF5_SERIAL"].split()
PARALLEL_HDF5 = CONFIG["HDF5_PARALLEL"].split()

# It starts the reason for a skip that --strict-skips allows.
NO_HARDWARE = "missing hardware:"


def _find_mpirun() -> list[str]:
    """$MPIRUN, or the launcher that goes with the MPI compiler."""
    if "MPIRUN" in os.environ:
        return shlex.split(os.environ["MPIRUN"])
    names = (CONFIG["MPICC"].replace("mpicc", "mpirun"), "mpirun", "mpiexec")
    return [found for name in names if (found := shutil.which(name))][:1]


def _count_gpus() -> int:
    try:
        driver = ctypes.CDLL("libcuda.so.1")
    except OSError:
        return 0
    count = ctypes.c_int(0)
    return 0 if driver.cuInit(0) or driver.cuDeviceGetCount(ctypes.byref(count)) else count.value


MPIRUN = _find_mpirun() if HAS_MPI else []
HAS_GPU = _count_gpus() > 0

needs_hdf5 = pytest.mark.skipif(not HAS_HDF5, reason="lop2 was built without HDF5")
needs_serial_hdf5 = pytest.mark.skipif(not SERIAL_HDF5, reason="the build has found no serial HDF5")
needs_parallel_hdf5 = pytest.mark.skipif(not PARALLEL_HDF5, reason="the build has found no parallel HDF5")
# The GPU bundle has neither the sources nor the static libraries.
needs_checkout = pytest.mark.skipif(not (ROOT / "Makefile").exists(), reason="this is not a checkout")
needs_fortran = pytest.mark.skipif(not (BUILD / "lib/liblop2_fortran.a").exists(), reason="no Fortran modules to link")


def needs_tools(*names: str) -> pytest.MarkDecorator:
    missing = [name for name in names if not shutil.which(name)]
    return pytest.mark.skipif(bool(missing), reason=f"not installed: {', '.join(missing)}")
