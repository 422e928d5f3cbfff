"""A test case, and what its body is given."""

from __future__ import annotations

import os
import threading
from collections.abc import Mapping, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Callable, TypeVar

from . import process
from .build import Build
from .process import Result

T = TypeVar("T")

# Jobs that run side by side must neither bind to the same cores nor spin, and one machine needs no network.
SHARED_MACHINE = {
    "OMPI_MCA_hwloc_base_binding_policy": "none",
    "PRTE_MCA_hwloc_default_binding_policy": "none",
    "OMPI_MCA_mpi_yield_when_idle": "1",
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_btl": "self,vader",
    "OMPI_MCA_btl_vader_single_copy_mechanism": "none",
    "OMPI_MCA_odls_base_sigkill_timeout": "0",
}
# The caller's settings for lop2 and make would change what a case tests.
NOT_INHERITED = ("LOP2_", "OP_", "OMP_", "MAKEFLAGS", "MAKELEVEL", "MFLAGS")


class Skip(Exception):
    """Raised by a case that finds it cannot run here, with the reason."""


def require(holds: object, problem: str) -> None:
    if not holds:
        raise AssertionError(problem)


@dataclass(frozen=True)
class Case:
    name: str
    body: Callable[[Context], object]
    needs: Sequence[str] = ()  # files for make to build first, such as "bin/airfoil_seq"
    skip: str | None = None  # why it cannot run here
    long: bool = False  # only in `make test-long`
    gpu: bool = False  # needs a real GPU
    cores: int = 1  # how many it keeps busy
    ranks: int = 0  # for Context.launch: how many MPI ranks, or 0 for no mpirun
    env: Mapping[str, str] = field(default_factory=dict)  # for Context.launch


class Shared:
    """Work that several cases need, done by the first to ask."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._lock = threading.Lock()
        self._results: dict[str, Future[Any]] = {}

    def once(self, key: str, work: Callable[[Path], T]) -> T:
        mine: Future[T] = Future()
        with self._lock:
            result: Future[T] = self._results.setdefault(key, mine)
        if result is mine:
            try:
                (self._folder / key).mkdir()
                mine.set_result(work(self._folder / key))
            except Exception as error:
                mine.set_exception(error)
        return result.result()


class Context:
    def __init__(self, build: Build, case: Case, folder: Path, shared: Shared) -> None:
        self.build = build
        self.case = case
        self.folder = folder  # empty, and the working folder of commands
        self.once = shared.once  # once(key, work) calls work(folder) for the first case that asks
        self.log: list[Result] = []

    def run(
        self,
        *command: object,
        ranks: int = 0,
        env: Mapping[str, str | None] | None = None,
        cwd: Path | None = None,
        timeout: float = 180,
        kill_when: process.Condition | None = None,
    ) -> Result:
        """Runs a command, under mpirun if `ranks` is given. None in `env` unsets a variable."""
        settings = {
            **process.MPIRUN_PERMISSIONS,
            **SHARED_MACHINE,
            **{name: value for name, value in os.environ.items() if not name.startswith(NOT_INHERITED)},
            "LOP2_CACHE_DIR": str(self.build.folder / "kernel-cache"),
            **(env or {}),
        }
        launcher = [*self.build.mpirun, "-n", ranks] if ranks else []
        environment = {name: value for name, value in settings.items() if value is not None}
        self.log.append(process.run([*launcher, *command], environment, cwd or self.folder, timeout, kill_when))
        return self.log[-1]

    def launch(
        self, program: str, *arguments: object, env: Mapping[str, str | None] | None = None, timeout: float = 180
    ) -> Result:
        """Runs a program of the build folder with the case's ranks and back end."""
        path, settings = self.build.folder / program, {**self.case.env, **(env or {})}
        return self.run(path, *arguments, ranks=self.case.ranks, env=settings, timeout=timeout)
