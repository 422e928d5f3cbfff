"""Which programs meet in each case, and whether their answers agree."""

from __future__ import annotations

import math
import platform
import re
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from measure import REPRODUCIBLE, Bench, Job, Run, Variant, find_peers
from report import Comparison
from solvers import Mesh, Solver

UNTRANSLATED = Variant("seq", 1, 0)


@dataclass(frozen=True)
class Case:
    solver: Solver
    mesh: Mesh
    variant: Variant


def rival_variant(ours: Variant, theirs: str) -> Variant | None:
    """How a peer of variant `theirs` runs against ours, if it does. Threads do not always help, so each meets both."""
    on_threads = ("genseq", "openmp")
    if ours.name in on_threads and theirs in on_threads:
        return Variant(theirs, ours.threads if theirs == "openmp" else 1, 0)
    return ours if theirs == ours.name else None


class Session:
    def __init__(self, bench: Bench, peers: Path | None, iterations: int | None) -> None:
        self.bench = bench
        self._peers = peers.resolve() if peers else None
        self._chosen_iterations = iterations
        # For a solver, a mesh and a count of iterations: a run that is not of our translation.
        self._references: dict[tuple[str, str, int], Run] = {}

    def _iterations(self, mesh: Mesh, variant: Variant) -> int:
        return self._chosen_iterations or mesh.iterations[variant.memory]

    def _our_jobs(self, case: Case) -> Iterator[Job]:
        """On a GPU there is one for each layout. A shuffled mesh is also run with renumbering, and each
        translated way in reproducible mode."""
        solver, mesh, variant = case.solver, case.mesh, case.variant
        ways: dict[str, tuple[str, ...]] = {"lop2": ()}
        if variant.memory == "gpu":
            ways["lop2, SoA"] = ("OP_AUTO_SOA",)
        if mesh.name.endswith("-shuffled") and variant.name != "seq":
            ways |= {f"{label}, renumbered": (*switches, "LOP2_RENUMBER") for label, switches in ways.items()}
        if variant.name.removeprefix("mpi_") != "seq":
            ways |= {f"{label}, reproducible": (*switches, REPRODUCIBLE) for label, switches in ways.items()}
        program = self.bench.build.folder / f"bin/{solver.name}_{variant.name}"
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
            if ours:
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
