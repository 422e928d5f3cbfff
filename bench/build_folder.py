"""A folder that the Makefile has laid out, and what this machine can run from it."""

from __future__ import annotations

import os
import re
import shlex
import shutil
import subprocess
import sys
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path

import process

ROOT = Path(__file__).resolve().parents[1]
CORES = len(os.sched_getaffinity(0))


class BuildFolder:
    def __init__(self, path: Path, may_make: bool) -> None:
        self.path = path.resolve()
        # The GPU bundle has no Makefile, and all in it is built already.
        self._may_make = may_make and (ROOT / "Makefile").exists()
        # Make compares names, not files, so this is spelled as its own BUILD is.
        self._name = self.path.relative_to(ROOT) if self.path.is_relative_to(ROOT) else self.path
        self._run_make(["prefix"])
        config = self.path / "share/lop2/makefiles/config.mk"
        if not config.exists():
            sys.exit(f"{self.path} has no lop2 build: run make")
        self.config: dict[str, str] = dict(re.findall(r"^LOP2_(\w+) := *(.*)$", config.read_text(), re.MULTILINE))

    def program(self, name: str) -> Path:
        return self.path / "bin" / name

    def targets(self, programs: Iterable[str]) -> list[str]:
        return sorted({f"{self._name}/bin/{name}" for name in programs})

    def make(self, programs: Iterable[str]) -> None:
        self._run_make(self.targets(programs))

    def _run_make(self, targets: list[str]) -> None:
        if not (self._may_make and targets):
            return
        # An outer make's settings carry over, but its job server does not.
        flags = re.sub(r"(^| )(-j\d*|--jobserver-\S+)(?= |$)", "", os.environ.get("MAKEFLAGS", ""))
        command = ["make", "-s", f"-j{CORES}", f"BUILD={self._name}", *targets]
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

    def why_missing(self, part: str) -> str | None:
        """What `lop2 info` has against "CUDA devices" or the "translator" on this machine, if anything."""
        missing = re.search(rf"^{part} +missing: (.*)$", self._info, re.MULTILINE)
        return missing[1] if missing else None

    @cached_property
    def _info(self) -> str:
        return process.run(self.program("lop2"), "info", cwd=self.path).stdout
