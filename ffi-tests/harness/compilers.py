"""Building a program in a test's folder, as a user would."""

from __future__ import annotations

import os
import platform
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pytest

from .build import BUILD, CONFIG, LOP2
from .process import Result, run

CC = shlex.split(os.environ.get("CC", "cc"))
CXX = shlex.split(os.environ.get("CXX", "c++"))
FC = shlex.split(CONFIG["FC"])
LIB = BUILD / "lib"
INCLUDE = f"-I{BUILD}/include"
STRICT = ["-Wall", "-Wextra", "-Werror", INCLUDE]
LINK_SHARED = [f"-L{LIB}", "-llop2", f"-Wl,-rpath,{LIB}"]


def translate(*arguments: object, cwd: Path | None = None) -> Result:
    return run(LOP2, "translate", *arguments, cwd=cwd).expect()


def compile_cxx(*arguments: object, cwd: Path | None = None) -> Result:
    return run(*CXX, "-std=c++17", *STRICT, *arguments, cwd=cwd).expect()


@dataclass(frozen=True)
class FortranProgram:
    files: Sequence[str]  # a module's before those that use it
    flags: Sequence[str] = ()

    def fortran(self, *arguments: object) -> Result:
        return run(*FC, INCLUDE, *self.flags, *arguments)

    def translate(self, *options: str) -> Result:
        return translate(*options, *self.files, "--", INCLUDE, *self.flags)

    def compile_loops(self) -> Result:
        """Without fused multiply-adds, so that results can be compared bit for bit."""
        loops = [f"generated/{Path(file).stem}_loops.cpp" for file in self.files]
        flags = ["-std=c++17", "-O1", "-march=native", "-ffp-contract=off", "-Wall", "-Werror", INCLUDE]
        return run("g++", *flags, "-c", *loops)

    def compile_fortran(self, *flags: str) -> Result:
        return self.fortran(*flags, "-c", *(f"generated/{file}" for file in self.files))

    def link(self, name: str, *inputs: object, mpi: bool = False) -> Path:
        """The shared library is quicker to link. An object stands in for the link name that starts MPI."""
        starts_mpi = [LIB / "lop2_use_mpi.o"] if mpi else []
        self.fortran(*inputs, *starts_mpi, LIB / "liblop2_fortran.a", *LINK_SHARED, "-lstdc++", "-o", name).expect()
        return Path.cwd() / name

    def link_translated(self, name: str = "translated", mpi: bool = False) -> Path:
        return self.link(name, *sorted(Path().glob("*.o")), mpi=mpi)

    def translated(self, *options: str) -> Path:
        self.translate(*options)
        self.compile_loops().expect()
        self.compile_fortran().expect()
        return self.link_translated()


def sanitizer_launcher(sanitizer: str, folder: Path) -> list[str]:
    """What to put before a program that is built with that sanitizer. Skips if it does not work here."""
    (folder / "empty.cpp").write_text("int main() {}\n")
    if not run(*CXX, f"-fsanitize={sanitizer}", "empty.cpp", "-o", "empty", cwd=folder).status:
        # Older sanitizers cannot start under newer kernels' address randomisation, and a container may insist on it.
        for launcher in (["setarch", platform.machine(), "-R"], []):
            if not run(*launcher, folder / "empty").status:
                return launcher
    raise pytest.skip.Exception(f"-fsanitize={sanitizer} does not work here")
