"""The ways to run a program: a back end, on a number of ranks."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Callable

from .build import Build
from .cases import Case, Context

RANK_COUNTS = (0, 1, 2, 3, 5)  # 0: built without MPI


@dataclass(frozen=True)
class Backend:
    name: str
    variant: str  # of the applications
    tags: str
    env: Mapping[str, str]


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
    build: Build
    backend: Backend
    ranks: int

    @property
    def name(self) -> str:
        return f"{self.backend.name}/{f'np{self.ranks}' if self.ranks else 'serial'}"

    @property
    def tags(self) -> set[str]:
        ranks = {"mpi", f"np{self.ranks}"} if self.ranks else {"serial"}
        return {self.backend.name, *self.backend.tags.split(), *ranks}

    @property
    def threads(self) -> int:
        """Set, so that work is split even on one core; an odd count leaves uneven shares."""
        return 1 if self.backend.name != "threads" else 2 if self.ranks > 1 else 3

    def app(self, name: str) -> str:
        """The executable of an application in c-apps/, or one such as airfoil_fortran."""
        return f"bin/{name}_{'mpi_' if self.ranks else ''}{self.backend.variant}"

    def program(self, name: str) -> str:
        """The executable of a program in ffi-tests/. One translation serves every target."""
        return f"test/{name}_{'mpi_' if self.ranks else ''}{'genseq' if 'translated' in self.tags else 'seq'}"

    def case(self, name: str, body: Callable[[Context], object], needs: Sequence[str], long: bool = False) -> Case:
        """A case whose Context.launch runs programs in this setup."""
        gpu = "gpu" in self.tags
        obstacles = [
            self.build.why_no_gpu if gpu else None,
            self.build.why_no_mpi if self.ranks else None,
            *map(self.build.why_not_built, needs),
        ]
        return Case(
            f"{name}/{self.name}",
            body,
            needs,
            skip=next(filter(None, obstacles), None),
            long=long,
            gpu=gpu,
            cores=max(self.ranks, 1) * self.threads,
            ranks=self.ranks,
            env={**self.backend.env, "OMP_NUM_THREADS": str(self.threads)},
        )


def setups(build: Build, *wanted: str) -> list[Setup]:
    """The setups that have all the tags of any one of `wanted`, or all setups."""
    every = [Setup(build, backend, ranks) for backend in BACKENDS for ranks in RANK_COUNTS]
    for tags in wanted:
        if not any(set(tags.split()) <= setup.tags for setup in every):
            raise ValueError(f"no setup has the tags {tags!r}")
    return [setup for setup in every if any(set(tags.split()) <= setup.tags for tags in wanted or [""])]
