"""Runs jobs in rounds, with the build and its baseline, and keeps the best of each row."""

from __future__ import annotations

import os
import platform
import re
import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path

import process
from build_folder import CORES, BuildFolder
from process import Output, Process, RunError
from results import Row
from variants import UNTRANSLATED, Variant

# Lets Open MPI 4 and 5 run as root, as they do in containers, and with more ranks than cores.
MPIRUN_PERMISSIONS = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe",
}


@dataclass(frozen=True, eq=False)
class Job:
    """One way to run one program. Each run starts in an empty folder."""

    row: Row  # blank; it stands for the job if that fails
    program: str | Path  # a name is lop2's, in the build and in the baseline; a path is a peer
    arguments: Sequence[object]
    # Checks the answer, raising RunError if it is wrong, and fills in the row, or several.
    read: Callable[[Row, Output, BuildFolder], Iterable[Row]]
    variant: Variant = UNTRANSLATED
    settings: Mapping[str, str] = field(default_factory=dict)
    rounds: int | None = None  # in place of --repeat
    # It takes --wait, so it can set up beside other jobs and yet be timed alone.
    waits: bool = False


Turn = tuple[Job, BuildFolder]
Best = dict[tuple[str, ...], Row]  # by their keys


class Bench:
    def __init__(self, build: BuildFolder, baseline: BuildFolder | None, scratch: Path, rounds: int) -> None:
        self.build = build
        self.scratch = scratch
        self.rounds = rounds
        self._baseline = baseline
        self._bandwidths: dict[tuple[object, ...], float] = {}

    def bandwidth(self, variant: Variant) -> float:
        """Of a copy, in bytes a second, on the cores or the GPU that the variant uses."""
        where = ("cpu", variant.cores) if variant.memory == "cpu" else ("gpu",)
        if where not in self._bandwidths:
            output = process.run(self.build.program("memory_floor"), *where, cwd=self.scratch)
            self._bandwidths[where] = float(output.stdout)
        return self._bandwidths[where]

    def untranslated(self, program: str, *arguments: object) -> Output:
        """The run whose answer all others must give."""
        return process.run(self.build.program(program), *arguments, cwd=self.scratch)

    def measure(self, jobs: Sequence[Job]) -> list[Row]:
        """The jobs take turns, so that a slow spell hurts all alike. A row fails if any of its runs does."""
        turns = [(job, build) for job in jobs for build in self._builds(job)]
        best: dict[BuildFolder | None, Best] = {self.build: {}, self._baseline: {}}
        finished_rounds = 0
        while turns:
            # Backwards every other round, so that neither build is always the first of the two.
            for (job, build), rows in self._round(turns[:: -1 if finished_rounds % 2 else 1]):
                for row in rows:
                    so_far = best[build].get(row.key, row)
                    best[build][row.key] = min(so_far, row, key=lambda it: (not it.failure, it.seconds))
                if any(row.failure for row in rows):
                    turns.remove((job, build))
            finished_rounds += 1
            turns = [(job, build) for job, build in turns if finished_rounds < (job.rounds or self.rounds)]
        return with_baseline(best[self.build], best[self._baseline])

    def _builds(self, job: Job) -> list[BuildFolder]:
        return [self.build, self._baseline] if self._baseline and isinstance(job.program, str) else [self.build]

    def _round(self, turns: Sequence[Turn]) -> Iterator[tuple[Turn, list[Row]]]:
        batches = [[turn] for turn in turns if not turn[0].waits] + [[turn for turn in turns if turn[0].waits]]
        for batch in batches:
            with tempfile.TemporaryDirectory(dir=self.scratch) as folder:
                started = {turn: self._start(*turn, Path(tempfile.mkdtemp(dir=folder))) for turn in batch}
                for (job, _), running in started.items():
                    if job.waits:
                        running.await_line("waiting")
                for turn, running in started.items():
                    yield turn, self._finish(*turn, running)

    def _start(self, job: Job, build: BuildFolder, folder: Path) -> Process:
        variant = job.variant
        launcher = [*build.mpirun, "-n", variant.ranks] if variant.ranks else []
        program = build.program(job.program) if isinstance(job.program, str) else job.program
        usual = dict(MPIRUN_PERMISSIONS) if variant.ranks else {}
        if variant.memory == "gpu":
            # Upstream's kernels must be specialised before the clock starts. lop2's own loops ignore this.
            usual["OP_JIT_SEQ_COMPILE"] = "1"
        settings = {**usual, **os.environ, **job.settings}
        # Threads take all the cores, unless they are told otherwise.
        if variant.name.endswith("openmp") and variant.threads != CORES:
            settings["OMP_NUM_THREADS"] = str(variant.threads)
        return Process([*launcher, program, *job.arguments, *(["--wait"] if job.waits else [])], settings, folder)

    def _finish(self, job: Job, build: BuildFolder, running: Process) -> list[Row]:
        blank = replace(job.row, machine=processor(job.variant.memory))
        try:
            return list(job.read(blank, running.finish(), build))
        except (RunError, OSError) as error:
            return [replace(blank, failure=str(error))]


def with_baseline(rows: Best, baseline: Best) -> list[Row]:
    merged = dict(rows)
    for key, other in baseline.items():
        row = rows.get(key)
        if row and row.failure:
            continue
        if other.failure:
            merged[key] = replace(row or other, failure=f"with the baseline, {other.failure}")
        elif row:
            merged[key] = replace(row, baseline_seconds=other.seconds)
    return list(merged.values())


@cache
def processor(memory: str) -> str:
    if memory == "cpu":
        named = re.search(r"^model name\s*: (.+)$", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
        return named[1] if named else platform.machine()
    if not shutil.which("nvidia-smi"):
        return "a GPU"
    return process.run("nvidia-smi", "--id=0", "--query-gpu=name", "--format=csv,noheader", cwd=Path()).stdout.strip()
