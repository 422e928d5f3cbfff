"""Runs lop2's executables, the peers and the memory floor, and reads what they print."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from harness import Build, Result, process
from harness.build import CORES
from paused import Paused
from solvers import Mesh, Solver

TIMEOUT_SECONDS = 3600
PEER_VARIANT = r"(mpi_)?(?:c_)?(genseq|seq|openmp|cuda|hip)"
# Plans are built in the first iteration. Upstream specialises a GPU kernel at its ninth call.
WARM_UP = {"cpu": 1, "gpu": 10}
RENUMBER, REPRODUCIBLE = "LOP2_RENUMBER", "LOP2_REPRODUCIBLE"


@dataclass(frozen=True)
class Variant:
    name: str
    threads: int
    ranks: int  # 0: no mpirun

    @property
    def memory(self) -> str:
        return "gpu" if self.name.endswith(("cuda", "hip")) else "cpu"

    @property
    def cores(self) -> int:
        return self.threads * max(self.ranks, 1)

    def __str__(self) -> str:
        """What it runs on."""
        if self.memory == "gpu":
            return f"{self.ranks} GPU ranks" if self.ranks else "GPU"
        counts = {"rank": self.ranks, "thread": 0 if self.ranks and self.threads == 1 else self.threads}
        words = [f"{n} {unit}{'s' * (n > 1)}" for unit, n in counts.items() if n]
        return ", ".join(words + ["untranslated"] * (self.name.removeprefix("mpi_") == "seq"))


@dataclass(frozen=True)
class Job:
    """One way to run one executable."""

    label: str
    program: Path
    variant: Variant
    solver: Solver = field(hash=False)
    mesh: Mesh = field(hash=False)
    iterations: int
    switches: tuple[str, ...] = ()  # environment variables to set to 1
    times_loops: bool = False

    @property
    def warm_up(self) -> int:
        return min(WARM_UP[self.variant.memory], self.iterations - 1)


@dataclass(frozen=True)
class Run:
    label: str
    pace: float  # seconds for an iteration
    answer: float
    peak_bytes: int
    setup_seconds: float
    loop_paces: Mapping[str, float]
    ranks: int
    switches: tuple[str, ...]


def find_peers(folder: Path, solver: Solver) -> dict[Path, str]:
    """Each executable named SOLVER_VARIANT[suffix], with our name for that variant."""
    named = ((path, re.match(f"{solver.name}_{PEER_VARIANT}", path.name)) for path in sorted(folder.iterdir()))
    return {
        path: (name[1] or "") + name[2] for path, name in named if name and path.is_file() and os.access(path, os.X_OK)
    }


def last_number(result: Result, pattern: str) -> float:
    found = re.findall(pattern, result.stdout, re.MULTILINE)
    result.require(found, f"printed no line like {pattern}")
    return float(found[-1])


def loop_seconds(profile: Path) -> dict[str, float]:
    """Of the timed iterations, on the mean rank. Upstream calls a loop FILE_NUMBER_KERNEL/TARGET/KIND."""
    (timed,) = (section for section in json.loads(profile.read_text())["children"] if section["name"] == "timed")
    seconds: dict[str, float] = {}
    for loop in timed["children"]:
        name = re.sub(r"^\w+?_\d+_|/.*", "", loop["name"])
        seconds[name] = seconds.get(name, 0) + loop["clock"]["total"] * 1e-9 / max(loop["num_ranks"], 1)
    return seconds


class Bench:
    def __init__(self, build: Build, scratch: Path, repeats: int) -> None:
        self.build = build
        self.scratch = scratch
        self.repeats = repeats
        self.problems: list[str] = []
        self._bandwidths: dict[tuple[object, ...], float] = {}

    def _environment(self, variant: Variant, settings: Mapping[str, str]) -> dict[str, str]:
        # Upstream's kernels must be specialised before the clock starts. lop2's own loops ignore this.
        usual = {"OP_JIT_SEQ_COMPILE": "1"} if variant.memory == "gpu" else {}
        return {**process.MPIRUN_PERMISSIONS, **usual, **os.environ, **settings}

    def _launcher(self, variant: Variant) -> list[object]:
        return [*self.build.mpirun, "-n", variant.ranks] if variant.ranks else []

    def run(self, command: Sequence[object], variant: Variant, cwd: Path, **settings: str) -> Result:
        env = self._environment(variant, {**settings, "OMP_NUM_THREADS": str(variant.threads)})
        return process.run([*self._launcher(variant), *command], env, cwd, TIMEOUT_SECONDS).expect()

    def bandwidth(self, variant: Variant) -> float:
        """Bytes a second, on the cores or the GPU that the variant uses."""
        where = ("cpu", variant.cores) if variant.memory == "cpu" else ("gpu",)
        if where not in self._bandwidths:
            result = self.run([self.build.folder / "bin/memory_floor", *where], Variant("seq", 1, 0), self.scratch)
            self._bandwidths[where] = float(result.stdout)
        return self._bandwidths[where]

    def fastest(self, jobs: Sequence[Job], repeats: int) -> dict[Job, Run]:
        """Each job's best run. The jobs take turns, so a slow spell hurts all alike. One that fails is left out."""
        best: dict[Job, Run] = {}
        pending = list(dict.fromkeys(jobs))
        for _ in range(repeats):
            for job, result in self._results(list(pending)):
                try:
                    run = self._read(job, result)
                    best[job] = min(run, best.get(job, run), key=lambda run: run.pace)
                except AssertionError as error:
                    self.problems.append(f"{job.label} did not run {job.solver.name} {job.mesh.name}: {error}")
                    pending.remove(job)
        return best

    def _profile(self, job: Job) -> Path:
        return self.scratch / f"profile-{id(job)}.json"

    def _invocation(self, job: Job) -> tuple[list[object], dict[str, str]]:
        command = [*self._launcher(job.variant), job.program, *job.solver.flags, *job.mesh.flags]
        command += ["--iters", job.iterations]
        settings = dict.fromkeys(job.switches, "1")
        # Threads take all the cores, unless they are told otherwise.
        if job.variant.name.endswith("openmp") and job.variant.threads != CORES:
            settings["OMP_NUM_THREADS"] = str(job.variant.threads)
        if job.times_loops:
            settings |= {"OP_PROFILE_LEVEL": "2", "OP_PROFILE_JSON_OUTPUT": str(self._profile(job))}
        return command + ["--warm-up", job.warm_up] * (job.warm_up > 0), self._environment(job.variant, settings)

    def _results(self, jobs: Sequence[Job]) -> Iterator[tuple[Job, Result]]:
        """A GPU solves in a fraction of the time that set-up takes, so those jobs all set up at once."""
        on_gpu = [job for job in jobs if job.variant.memory == "gpu" and not job.variant.ranks]
        for job in (job for job in jobs if job not in on_gpu):
            yield job, process.run(*self._invocation(job), self.scratch, TIMEOUT_SECONDS)
        waiting = {job: Paused(*self._invocation(job), self.scratch) for job in on_gpu}
        for solver in waiting.values():
            solver.await_set_up()
        for job, solver in waiting.items():
            yield job, solver.finish()

    def _read(self, job: Job, result: Result) -> Run:
        words = ("solve_seconds", job.solver.answer, "setup_seconds")
        seconds, answer, setup = (last_number(result.expect(), rf"^{word} (\S+)$") for word in words)
        # A solver may converge before its last iteration.
        timed = last_number(result, r"^timed_iterations (\d+)$")
        result.require(timed > 0, "it ended within the warm-up")
        profile = self._profile(job)
        loops = loop_seconds(profile) if profile.exists() else {}
        profile.unlink(missing_ok=True)
        paces = {name: seconds / timed for name, seconds in loops.items()}
        return Run(job.label, seconds / timed, answer, result.peak_bytes, setup, paces, job.variant.ranks, job.switches)
