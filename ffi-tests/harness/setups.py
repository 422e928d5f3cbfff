"""The ways to run a program: a back end, on a number of ranks."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import pytest

from .build import BUILD
from .process import Environment, Result, run

RANK_COUNTS = (0, 1, 2, 3, 5)  # 0: built without MPI
SKIP_STATUS = 77


@dataclass(frozen=True)
class Backend:
    name: str
    variant: str  # of the applications
    tags: str
    env: Mapping[str, str] = field(compare=False)


EMULATED = {"LOP2_TARGET": "cuda", "LOP2_DEVICE": "emulated"}
SOA = {"OP_AUTO_SOA": "1"}
BACKENDS = (
    Backend("untranslated", "seq", "host", {}),
    Backend("seq", "genseq", "translated host", {"LOP2_TARGET": "seq"}),
    Backend("threads", "openmp", "translated host", {"LOP2_TARGET": "cpu"}),
    Backend("emulated-aos", "cuda", "translated device emulated", EMULATED),
    Backend("emulated-soa", "cuda", "translated device emulated", {**EMULATED, **SOA}),
    Backend("gpu-aos", "cuda", "translated device gpu", {"LOP2_TARGET": "cuda"}),
    Backend("gpu-soa", "cuda", "translated device gpu", {"LOP2_TARGET": "cuda", **SOA}),
)


@dataclass(frozen=True)
class Setup:
    backend: Backend
    ranks: int

    @property
    def name(self) -> str:
        return f"{self.backend.name}-{f'np{self.ranks}' if self.ranks else 'serial'}"

    @property
    def threads(self) -> int:
        """Set, so that work is split even on one core; an odd count leaves uneven shares."""
        return 1 if self.backend.name != "threads" else 2 if self.ranks > 1 else 3

    @property
    def env(self) -> dict[str, str]:
        return {**self.backend.env, "OMP_NUM_THREADS": str(self.threads)}

    def has(self, *choices: str) -> bool:
        """Whether it has all the tags of any one of `choices`."""
        ranks = {"mpi", f"np{self.ranks}"} if self.ranks else {"serial"}
        tags = {self.backend.name, *self.backend.tags.split(), *ranks}
        return any(set(choice.split()) <= tags for choice in choices)

    def app(self, name: str) -> Path:
        """The executable of an application in c-apps/, or one such as airfoil_fortran."""
        return BUILD / f"bin/{name}_{'mpi_' if self.ranks else ''}{self.backend.variant}"

    def program(self, name: str) -> Path:
        """The executable of a program in ffi-tests/. One translation serves every target."""
        return BUILD / f"test/{name}_{'mpi_' if self.ranks else ''}{'genseq' if self.has('translated') else 'seq'}"

    def run(self, *command: object, env: Environment | None = None, cwd: Path | None = None) -> Result:
        result = run(*command, ranks=self.ranks, env={**self.env, **(env or {})}, cwd=cwd)
        if result.status == SKIP_STATUS:
            pytest.skip(result.stdout.splitlines()[-1])
        return result


@dataclass(frozen=True)
class Launcher:
    """Runs one executable in one setup."""

    setup: Setup
    path: Path

    def __call__(self, *arguments: object, env: Environment | None = None, cwd: Path | None = None) -> Result:
        result = self.setup.run(self.path, *arguments, env=env, cwd=cwd)
        assert "HDF5-DIAG" not in result.output, "HDF5 has printed its error stack"
        return result


EVERY_SETUP = [Setup(backend, ranks) for backend in BACKENDS for ranks in RANK_COUNTS]


def setups(*choices: str) -> list[Setup]:
    """The setups that have all the tags of any one of `choices`, or all setups."""
    for choice in choices:
        if not any(setup.has(choice) for setup in EVERY_SETUP):
            raise ValueError(f"no setup has the tags {choice!r}")
    return [setup for setup in EVERY_SETUP if not choices or setup.has(*choices)]


[PLAIN] = setups("untranslated serial")


def case(
    *values: object, long: bool = False, marks: Sequence[pytest.MarkDecorator] = (), id: str | None = None
) -> object:
    """A row for `pytest.mark.parametrize`."""
    return pytest.param(*values, marks=[*marks, pytest.mark.long] if long else marks, id=id)


def on(*choices: str, quick: Sequence[str] = ()) -> pytest.MarkDecorator:
    """Runs a test in each of those setups. If some are named as `quick`, the others are left to a long run."""
    usual = setups(*quick)
    return pytest.mark.parametrize("setup", [case(setup, long=setup not in usual) for setup in setups(*choices)])
