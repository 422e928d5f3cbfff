"""Which programs meet in each case, and whether their answers agree."""

from __future__ import annotations

import math
import platform
import re
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from measure import RENUMBER, REPRODUCIBLE, Bench, Job, Run, Variant, find_peers
from report import Comparison
from solvers import Mesh, Solver

UNTRANSLATED = Variant("seq", 1, 0)
TRANSLATED_FOR_CPUS = ("genseq", "openmp", "mpi_genseq")


@dataclass(frozen=True)
class Case:
    solver: Solver
    mesh: Mesh
    variant: Variant


def rival_variant(ours: Variant, theirs: str) -> Variant | None:
    """How a peer of variant `theirs` runs against ours, if it does. On CPUs it may use the same cores in any way."""
    if ours.name not in TRANSLATED_FOR_CPUS or theirs not in TRANSLATED_FOR_CPUS:
        return ours if theirs == ours.name else None
    if theirs == "mpi_genseq":
        return Variant(theirs, 1, ours.cores) if ours.ranks or ours.cores > 1 else None
    return Variant(theirs, ours.cores if theirs == "openmp" else 1, 0)


class Session:
    def __init__(self, bench: Bench, peers: Path | None, iterations: int | None, times_reproducible: bool) -> None:
        self.bench = bench
        self._peers = peers.resolve() if peers else None
        self._chosen_iterations = iterations
        self._times_reproducible = times_reproducible
        # For a solver, a mesh and a count of iterations: a run that is not of our translation.
        self._references: dict[tuple[str, str, int], Run] = {}

    def _iterations(self, mesh: Mesh, variant: Variant) -> int:
        return self._chosen_iterations or mesh.iterations[variant.memory]

    def _our_jobs(self, case: Case) -> Iterator[Job]:
        """The first has default settings. The others are to compare it with."""
        solver, mesh, variant = case.solver, case.mesh, case.variant
        ways: dict[str, tuple[str, ...]] = {"lop2": ()}
        if variant.name.removeprefix("mpi_") != "seq":
            if not mesh.is_ordered:
                ways["lop2, renumbered"] = (RENUMBER,)
            if self._times_reproducible:
                ways["lop2, reproducible"] = (REPRODUCIBLE,)
        program = self.bench.build.folder / solver.program(variant.name)
        for label, switches in ways.items():
            yield Job(label, program, variant, solver, mesh, self._iterations(mesh, variant), switches)

    def _peer_jobs(self, case: Case) -> Iterator[Job]:
        for program, name in find_peers(self._peers, case.solver).items() if self._peers else ():
            if variant := rival_variant(case.variant, name):
                yield Job(program.name, program, variant, case.solver, case.mesh, self._iterations(case.mesh, variant))

    def compare(self, cases: Sequence[Case]) -> list[Comparison]:
        return self._compare(cases, self.bench.repeats, times_loops=False)

    def time_loops(self, cases: Sequence[Case]) -> list[Comparison]:
        """In runs of their own, as timing a loop makes the host wait for a GPU."""
        return self._compare(cases, 1, times_loops=True)

    def _compare(self, cases: Sequence[Case], repeats: int, times_loops: bool) -> list[Comparison]:
        bandwidths = [self.bench.bandwidth(case.variant) for case in cases]
        sides = [
            [
                [replace(job, times_loops=times_loops) for job in side(case)]
                for side in (self._our_jobs, self._peer_jobs)
            ]
            for case in cases
        ]
        runs = self.bench.fastest([job for ours, peers in sides for job in ours + peers], repeats)
        comparisons = []
        for case, bandwidth, jobs in zip(cases, bandwidths, sides):
            ours, peers = ([runs[job] for job in side if job in runs] for side in jobs)
            if ours and not ours[0].switches:
                comparisons.append(Comparison(case.solver, case.mesh, case.variant, bandwidth, ours, peers))
        return comparisons

    def _expected(self, comparison: Comparison) -> tuple[float, str] | None:
        """The right answer and its source; None if a program has failed, and that is all there is to tell."""
        solver, mesh = comparison.solver.port_of or comparison.solver, comparison.mesh
        iterations = self._iterations(mesh, comparison.variant)
        if iterations in mesh.known_answers:
            return mesh.known_answers[iterations], "the known value"
        key = (solver.name, mesh.name, iterations)
        if comparison.peers:
            self._references.setdefault(key, comparison.peers[0])
        if key not in self._references and not self.bench.problems:
            (job,) = self._our_jobs(Case(solver, mesh, UNTRANSLATED))
            job = replace(job, label="the untranslated program", iterations=iterations)
            if run := self.bench.fastest([job], 1).get(job):
                self._references[key] = run
        reference = self._references.get(key)
        return (reference.answer, reference.label) if reference else None

    def check(self, comparison: Comparison) -> None:
        if expected := self._expected(comparison):
            answer, source = expected
            self.bench.problems += [
                f"wrong answer: {run.label} on {comparison} gave {run.answer!r}, and {source} is {answer!r}"
                for run in (*comparison.ours, *comparison.peers)
                if not math.isclose(run.answer, answer, rel_tol=comparison.solver.tolerance)
            ]

    def machine(self, variant: Variant) -> str:
        """The name of the processor that a variant runs on."""
        if variant.memory == "cpu":
            named = re.search(r"^model name\s*: (.+)$", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
            return named[1] if named else platform.machine()
        if not shutil.which("nvidia-smi"):
            return "a GPU"
        query = ["nvidia-smi", "--id=0", "--query-gpu=name", "--format=csv,noheader"]
        return self.bench.run(query, UNTRANSLATED, self.bench.scratch).stdout.strip()
