"""Building a Fortran program in a case's folder, as a user would."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from .build import Build
from .cases import Context
from .process import Result

NEEDS = ["bin/lop2", "lib/liblop2.so", "lib/liblop2_fortran.a"]


def why_not(build: Build) -> str | None:
    return next(filter(None, map(build.why_not_built, ["test/fortran_fallback_genseq", *NEEDS])), None)


class Program:
    """Its files are in the folder, with a module's before those that use it."""

    def __init__(self, context: Context, files: Sequence[str], flags: Sequence[str] = ()) -> None:
        self.context = context
        self.prefix = context.build.folder
        self.files = files
        self.flags = [f"-I{self.prefix}/include", *flags]

    def fortran(self, *arguments: object) -> Result:
        return self.context.run(*self.context.build.config["FC"].split(), *self.flags, *arguments)

    def translate(self, *options: str) -> Result:
        return self.context.run(
            self.prefix / "bin/lop2", "translate", *options, *self.files, "--", *self.flags
        ).expect()

    def compile_loops(self) -> Result:
        """Without fused multiply-adds, so that results can be compared bit for bit."""
        loops = [f"generated/{Path(file).stem}_loops.cpp" for file in self.files]
        flags = ["-std=c++17", "-O1", "-march=native", "-ffp-contract=off", "-Wall", "-Werror", self.flags[0]]
        return self.context.run("g++", *flags, "-c", *loops)

    def compile_fortran(self, *flags: str) -> Result:
        return self.fortran(*flags, "-c", *(f"generated/{Path(file).name}" for file in self.files))

    def link(self, name: str, *inputs: object, mpi: bool = False) -> Path:
        """The shared library is quicker to link. An object stands in for the link name that starts MPI."""
        folder = self.prefix / "lib"
        libraries = [folder / "liblop2_fortran.a", folder / "liblop2.so", f"-Wl,-rpath,{folder}", "-lstdc++"]
        self.fortran(*inputs, *([folder / "lop2_use_mpi.o"] if mpi else []), *libraries, "-o", name).expect()
        return self.context.folder / name

    def link_translated(self, name: str = "translated", mpi: bool = False) -> Path:
        return self.link(name, *sorted(self.context.folder.glob("*.o")), mpi=mpi)

    def translated(self, *options: str) -> Path:
        self.translate(*options)
        self.compile_loops().expect()
        self.compile_fortran().expect()
        return self.link_translated()
