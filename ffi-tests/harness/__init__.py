"""What the tests of lop2's C, C++ and Fortran interfaces share. They run under pytest, each in an empty folder.

A *setup* is a back end on a number of ranks, such as threads-np3. Tags choose among setups: a back end (untranslated,
seq, threads, emulated-aos, emulated-soa, gpu-aos, gpu-soa), translated, host or device, emulated or gpu, serial or mpi,
and np1, np2, np3 or np5. A string of tags stands for the setups that have all of them.

A *program* is ffi-tests/NAME.cpp or NAME.c. Make compiles it with and without -DUSE_MPI, untranslated and (C++ only)
translated. It skips by printing why and exiting with 77. The program fortran_NAME is ffi-tests/fortran/NAME.F90 (or
.f90, .F, .f), or a folder NAME of such files and of C files; all may use the module `checks` of ffi-tests/support.
One that only has to exit with 0 is a row of harness/programs.py. Otherwise:

    @pytest.mark.program("mistakes")
    @on("untranslated", "threads np3", quick=["serial"])
    def test_names_a_bad_map(program):
        program("bad-map").expect_error("pecell", "9001")

pytest.ini lists the marks. From them make learns what to build: `make test-ffi TEST_ARGS='-k bad_map'`.
"""

from .build import (
    BUILD,
    CONFIG,
    FORMATS,
    HAS_FORTRAN,
    HAS_GPU,
    HAS_HDF5,
    HAS_MPI,
    LOP2,
    MPIRUN,
    NO_HARDWARE,
    PARALLEL_HDF5,
    ROOT,
    SERIAL_HDF5,
    TESTS,
    needs_checkout,
    needs_fortran,
    needs_hdf5,
    needs_parallel_hdf5,
    needs_serial_hdf5,
    needs_tools,
)
from .process import Result, run, start
from .setups import EMULATED, PLAIN, Launcher, Setup, case, on, setups

__all__ = [
    "BUILD",
    "CONFIG",
    "EMULATED",
    "FORMATS",
    "HAS_FORTRAN",
    "HAS_GPU",
    "HAS_HDF5",
    "HAS_MPI",
    "LOP2",
    "MPIRUN",
    "NO_HARDWARE",
    "PARALLEL_HDF5",
    "PLAIN",
    "ROOT",
    "SERIAL_HDF5",
    "TESTS",
    "Launcher",
    "Result",
    "Setup",
    "case",
    "needs_checkout",
    "needs_fortran",
    "needs_hdf5",
    "needs_parallel_hdf5",
    "needs_serial_hdf5",
    "needs_tools",
    "on",
    "run",
    "setups",
    "start",
]
