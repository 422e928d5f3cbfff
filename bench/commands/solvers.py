"""each solver and its loops, against the memory floor and peers"""

from __future__ import annotations

import json
import re
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import arguments
from build_folder import CORES, BuildFolder
from catalogue import AIRFOIL_FORTRAN, SOLVERS, Mesh, Solver, schedule
from process import Output
from results import OURS, Row
from runner import Bench, Job
from summary import OVER_FLOOR, PEAK, PEERS_PEAK, PLANS, SOLVERS_TABLE, UNCHAINED
from tables import skip
from variants import UNTRANSLATED, Variant

LOOPS_TABLE = "Solvers: each loop's share of an iteration"
PROFILE = "loops.json"
PEER_VARIANT = r"(mpi_)?(?:c_)?(genseq|seq|openmp|cuda|hip)"
TRANSLATED_FOR_CPUS = ("genseq", "openmp", "mpi_genseq")


def add_options(parser: ArgumentParser) -> None:
    arguments.add_peers(parser)
    arguments.add_variants(parser)
    arguments.add_meshes(parser)
    arguments.add_short(parser)
    parser.add_argument("--solvers", nargs="+", choices=[solver.name for solver in SOLVERS])
    parser.add_argument("--no-loops", action="store_true", help="skip the further runs that time each loop")
    parser.add_argument("--no-unchained", action="store_true", help="skip the runs with LOP2_CHAINS=0")
    parser.add_argument("--no-reproducible", action="store_true", help="skip the runs with LOP2_REPRODUCIBLE=1")


@dataclass(frozen=True)
class Case:
    solver: Solver
    mesh: Mesh
    variant: Variant
    iterations: int

    @property
    def name(self) -> str:
        return f"{self.solver.name} {self.mesh.name}"

    @property
    def flags(self) -> tuple[str, ...]:
        return *self.solver.flags, *self.mesh.flags

    @property
    def untranslated(self) -> tuple[str, ...]:
        """The program and arguments that give the right answer."""
        original = self.solver.port_of or self.solver
        return original.program(UNTRANSLATED.name), *self.flags, "--iters", str(self.iterations)


def chosen_solvers(build: BuildFolder, options: Namespace) -> Iterator[Solver]:
    for solver in SOLVERS:
        if options.solvers and solver.name not in options.solvers:
            continue
        if solver is AIRFOIL_FORTRAN and not build.config["HAVE_FORTRAN"]:
            skip(solver.name, "lop2 was built without Fortran")
        else:
            yield solver


def chosen_meshes(solver: Solver, variant: Variant, options: Namespace) -> list[Mesh]:
    if options.meshes:
        return [mesh for mesh in solver.meshes if mesh.name in options.meshes]
    usual = [mesh for mesh in solver.meshes if variant.memory in mesh.default_on]
    return [next((mesh for mesh in usual if mesh.is_ordered), solver.meshes[0])] if options.short else usual


def chosen_cases(build: BuildFolder, options: Namespace) -> Iterator[Case]:
    for solver in chosen_solvers(build, options):
        for variant in arguments.chosen_variants(build, options):
            for mesh in chosen_meshes(solver, variant, options):
                if mesh.geometry and not mesh.geometry.is_available(build.path):
                    skip(f"{solver.name} {mesh.name}", "gmsh is missing")
                else:
                    iterations = options.iters or mesh.iterations[variant.memory]
                    yield Case(solver, solver.with_file(mesh, build.path), variant, iterations)


def needs(build: BuildFolder, options: Namespace) -> Iterator[str]:
    yield "memory_floor"
    for solver in chosen_solvers(build, options):
        yield (solver.port_of or solver).program(UNTRANSLATED.name)
        yield from (solver.program(variant.name) for variant in arguments.chosen_variants(build, options))


def right_answers(bench: Bench, cases: Sequence[Case]) -> dict[tuple[str, ...], float]:
    """By `Case.untranslated`. These runs are long and are not timed, so they share the machine."""

    def answer(case: Case) -> float:
        output = bench.untranslated(*case.untranslated)
        if known := case.mesh.known_answers.get(case.iterations):
            output.require_answer(case.solver.answer, known, case.solver.tolerance)
        return output.number(case.solver.answer)

    distinct = {case.untranslated: case for case in cases}
    with ThreadPoolExecutor(CORES) as pool:
        return dict(zip(distinct, pool.map(answer, distinct.values())))


def our_ways(case: Case, options: Namespace) -> dict[str, dict[str, str]]:
    """The first has default settings. The others are to compare it with."""
    ways: dict[str, dict[str, str]] = {OURS: {}}
    if case.variant.is_translated and not options.no_unchained:
        ways[UNCHAINED] = {"LOP2_CHAINS": "0"}
    if case.variant.is_translated and not case.mesh.is_ordered:
        ways[f"{OURS}, renumbered"] = {"LOP2_RENUMBER": "1"}
    if case.variant.is_translated and not options.no_reproducible:
        ways[f"{OURS}, reproducible"] = {"LOP2_REPRODUCIBLE": "1"}
    return ways


def peer_variant(peer: Path, case: Case) -> Variant | None:
    """How a peer runs in our case, if it does. On CPUs it may use the same cores in any way."""
    named = re.match(f"{case.solver.name}_{PEER_VARIANT}", peer.name)
    if not named:
        return None
    theirs = (named[1] or "") + named[2]
    ours = case.variant
    if ours.name not in TRANSLATED_FOR_CPUS or theirs not in TRANSLATED_FOR_CPUS:
        return ours if theirs == ours.name else None
    if theirs == "mpi_genseq":
        return Variant(theirs, ranks=ours.cores) if ours.ranks or ours.cores > 1 else None
    return Variant(theirs, threads=ours.cores if theirs == "openmp" else 1)


def loop_seconds(profile: Path) -> dict[str, float]:
    """Of the timed iterations, on the mean rank. Upstream calls a loop FILE_NUMBER_KERNEL/TARGET/KIND."""
    (timed,) = (section for section in json.loads(profile.read_text())["children"] if section["name"] == "timed")
    seconds: dict[str, float] = {}
    for loop in timed["children"]:
        name = re.sub(r"^\w+?_\d+_|/.*", "", loop["name"])
        seconds[name] = seconds.get(name, 0) + loop["clock"]["total"] * 1e-9 / max(loop["num_ranks"], 1)
    return seconds


def plan_seconds(output: Output) -> float:
    """From lop2's `op_timing_output`, where they include any waits for a GPU's compiler."""
    lines = re.findall(r"^ *\d+ +[\d.]+ +[\d.]+ +([\d.]+) +[\d.]+  \S", output.stdout, re.MULTILINE)
    return sum(map(float, lines))


class Comparison:
    """The programs of each case, ours and the peers'."""

    def __init__(self, bench: Bench, cases: Sequence[Case], options: Namespace) -> None:
        self._bench = bench
        self._options = options
        self._answers = right_answers(bench, cases)
        # Now, as nothing else may be running.
        self._bandwidths = {case.variant: bench.bandwidth(case.variant) for case in cases}

    def measure(self, cases: Sequence[Case], table: str) -> list[Row]:
        jobs = []
        # A peer that meets several of our variants on the same cores runs once for them all.
        meetings: dict[tuple[Path, Variant, str], list[Case]] = {}
        for case in cases:
            for label, settings in our_ways(case, self._options).items():
                job = self._job([case], table, case.solver.program(case.variant.name), case.variant)
                jobs.append(replace(job, row=replace(job.row, program=label), settings={**job.settings, **settings}))
            for peer in self._options.peers:
                if variant := peer_variant(peer, case):
                    meetings.setdefault((peer, variant, case.name), []).append(case)
        jobs += [self._job(met, table, peer, variant) for (peer, variant, _), met in meetings.items()]
        return self._bench.measure(jobs)

    def _job(self, cases: Sequence[Case], table: str, program: str | Path, variant: Variant) -> Job:
        case = cases[0]
        return Job(
            row=Row(table, case.name, str(case.variant), Path(program).name),
            program=program,
            arguments=[*case.flags, *schedule(case.iterations, variant.memory)],
            read=partial(self._read, cases),
            variant=variant,
            settings={"OP_PROFILE_LEVEL": "2", "OP_PROFILE_JSON_OUTPUT": PROFILE} if table == LOOPS_TABLE else {},
            # The first fills the cache with the kernels that are compiled in the background.
            rounds=max(self._bench.rounds, 2) if variant.memory == "gpu" else None,
            # A GPU solves in a fraction of the time that set-up takes.
            waits=variant.memory == "gpu" and not variant.ranks,
        )

    def _read(self, cases: Sequence[Case], blank: Row, output: Output, _: BuildFolder) -> Iterator[Row]:
        solver = cases[0].solver
        output.require_answer(solver.answer, self._answers[cases[0].untranslated], solver.tolerance)
        # A solver may converge before its last iteration.
        iterations = output.number("timed_iterations")
        output.require(iterations > 0, "it ended within the warm-up")
        for case in cases:
            row = replace(blank, on=str(case.variant))
            if blank.table == LOOPS_TABLE:
                for name, seconds in loop_seconds(output.folder / PROFILE).items():
                    figures = self._rates(case, seconds / iterations, solver.loop_bytes.get(name, 0))
                    yield replace(row, case=f"{case.name} {name}", seconds=seconds / iterations, figures=figures)
            else:
                seconds = output.number("solve_seconds") / iterations
                figures = self._rates(case, seconds, sum(solver.loop_bytes.values()))
                figures |= {"set-up s": output.number("setup_seconds"), PEAK: output.peak_bytes / 2**20}
                if row.program.startswith(OURS):
                    figures[PLANS] = plan_seconds(output) * 1e3
                yield replace(row, seconds=seconds, figures=figures)

    def _rates(self, case: Case, seconds: float, bytes_for_an_element: float) -> dict[str, float]:
        if not (bytes_for_an_element and seconds):
            return {}
        rate = bytes_for_an_element * case.mesh.elements / seconds
        return {OVER_FLOOR: self._bandwidths[case.variant] / rate, "GB/s": rate / 1e9}


def with_peers_peak(row: Row, rows: Sequence[Row], case: Case) -> Row:
    """That of the fastest peer with as many processes."""
    peers = [it for it in rows if it.key[:-1] == row.key[:-1] and not (it.program.startswith(OURS) or it.failure)]
    alike = [it for it in peers if (way := peer_variant(Path(it.program), case)) and way.ranks == case.variant.ranks]
    if row.program != OURS or row.failure or not alike:
        return row
    return replace(row, figures={**row.figures, PEERS_PEAK: min(alike, key=lambda it: it.seconds).figures[PEAK]})


def run(bench: Bench, options: Namespace) -> list[Row]:
    cases = {(case.name, str(case.variant)): case for case in chosen_cases(bench.build, options)}
    comparison = Comparison(bench, list(cases.values()), options)
    rows = comparison.measure(list(cases.values()), SOLVERS_TABLE)
    rows = [with_peers_peak(row, rows, cases[row.case, row.on]) for row in rows]
    if not options.no_loops:
        # In runs of their own, as timing a loop makes the host wait for a GPU.
        last_meshes = {(case.solver.name, case.variant): case for case in cases.values()}
        rows += comparison.measure(list(last_meshes.values()), LOOPS_TABLE)
    return rows
