"""The build folder under test, and what this machine can run."""

from __future__ import annotations

import ctypes
import os
import re
import shlex
import shutil
import subprocess
import sys
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
CORES = len(os.sched_getaffinity(0))


class Build:
    """A folder laid out by the Makefile. In the GPU bundle there is no Makefile, and all is built already."""

    def __init__(self, folder: Path, make: bool = True) -> None:
        self.folder = folder.resolve()
        self.in_checkout = (ROOT / "Makefile").exists()
        self._can_make = make and self.in_checkout
        # Make compares names, not files, so this is spelled as its own BUILD is.
        self.name = str(self.folder.relative_to(ROOT) if self.folder.is_relative_to(ROOT) else self.folder)
        self._run_make(["prefix"], CORES)
        config = self.folder / "share/lop2/makefiles/config.mk"
        if not config.exists():
            sys.exit(f"{self.folder} has no lop2 build: run make")
        self.config = dict(re.findall(r"^LOP2_(\w+) := *(.*)$", config.read_text(), re.MULTILINE))

    def targets(self, files: Iterable[str]) -> list[str]:
        """The make targets for files named within the build folder."""
        possible = (file for file in files if self.config["HAVE_MPI"] or "_mpi_" not in file)
        return sorted({f"{self.name}/{file}" for file in possible if not self.why_not_built(file)})

    def make(self, files: Iterable[str], jobs: int = CORES) -> None:
        self._run_make(self.targets(files), jobs)

    def _run_make(self, targets: list[str], jobs: int) -> None:
        if not (self._can_make and targets):
            return
        # An outer make's settings carry over, but its job server does not.
        flags = re.sub(r"(^| )(-j\d*|--jobserver-\S+)(?= |$)", "", os.environ.get("MAKEFLAGS", ""))
        command = ["make", "-s", f"-j{jobs}", f"BUILD={self.name}", *targets]
        if subprocess.run(command, cwd=ROOT, env={**os.environ, "MAKEFLAGS": flags}, check=False).returncode:
            sys.exit("the build failed")

    @cached_property
    def mpirun(self) -> list[str]:
        """$MPIRUN, or the launcher that goes with the MPI compiler; empty if there is none."""
        if "MPIRUN" in os.environ:
            return shlex.split(os.environ["MPIRUN"])
        names = (self.config["MPICC"].replace("mpicc", "mpirun"), "mpirun", "mpiexec")
        return [found for name in names if (found := shutil.which(name))][:1]

    @cached_property
    def why_no_mpi(self) -> str | None:
        if not self.config["HAVE_MPI"]:
            return "lop2 was built without MPI"
        return None if self.mpirun else "mpirun is missing"

    def why_not_built(self, file: str) -> str | None:
        """Why make cannot build a file of the build folder, if the reason is Fortran."""
        return "lop2 was built without Fortran" if "fortran" in file and not self.config["HAVE_FORTRAN"] else None

    @cached_property
    def why_no_gpu(self) -> str | None:
        try:
            driver = ctypes.CDLL("libcuda.so.1")
        except OSError:
            return "there is no NVIDIA driver"
        count = ctypes.c_int(0)
        if driver.cuInit(0) or driver.cuDeviceGetCount(ctypes.byref(count)) or not count.value:
            return "the NVIDIA driver finds no GPU"
        return None
