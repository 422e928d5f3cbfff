"""What a test needs to know.

A program, ffi-tests/NAME.cpp or NAME.c, passes by exiting with 0, and skips by printing why and exiting with 77.
It is compiled with and without -DUSE_MPI, untranslated and (C++ only) translated, and starts in an empty folder.
A comment can limit it to the setups that have all the given tags:

    // test-on: mpi untranslated

The tags are a back end (untranslated, seq, threads, emulated-aos, emulated-soa, gpu-aos, gpu-soa), translated,
host or device, emulated or gpu, serial or mpi, and np1, np2, np3 or np5. Several such comments add up.
`test-on: none` leaves the program to a module, and `test-on: long` adds every other setup in a long run.

A Fortran program is ffi-tests/fortran/NAME.F90 (or .f90, .F, .f), or a folder NAME of such files and of C files.
A folder's sources are compiled in the order of their names, with main.* last. All may use the module `checks` of
ffi-tests/support. The comment is `! test-on:`, the cases are fortran/NAME, and program_case calls it fortran_NAME.

A module, ffi-tests/test_NAME.py, has a function `cases(build)` that yields each Case:

    def cases(build):
        for setup in setups(build, "untranslated"):
            yield program_case("mistakes/bad-map", "mistakes", setup, ["bad-map"], error=["pecell", "9001"])

For anything else, `setup.case(name, body, needs)` or `Case(name, body)` takes a function of a Context, which
runs commands and fails by raising an exception.
"""

from . import process
from .build import ROOT, Build
from .cases import Case, Context, Skip, require
from .process import Result
from .programs import program_case
from .setups import Setup, setups

__all__ = [
    "ROOT",
    "Build",
    "Case",
    "Context",
    "Result",
    "Setup",
    "Skip",
    "process",
    "program_case",
    "require",
    "setups",
]
