#!/usr/bin/env python3
"""Times each loop of the solvers against the memory floor, and each solver against peers. See docs/benchmark.md."""

from __future__ import annotations

import argparse
import math
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "ffi-tests"))

from harness import ROOT, Build, process
from harness.build import CORES
from measure import Bench, Run, Variant, find_peers
from report import Comparison, print_comparison, print_shuffled_ratios, print_summary
from set_up import MESHES, PROGRAM, USUAL_MESHES, find_set_up_peers, run_set_up
from solvers import SOLVERS, Mesh, Solver

VARIANTS = [prefix + name for prefix in ("", "mpi_") for name in ("seq", "genseq", "openmp", "cuda")]
DEFAULT_VARIANTS = ["genseq", "openmp", "mpi_genseq", "cuda"]
SHORT_CPU_ITERATIONS = 100


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text} is less than 1")
    return int(text)


def has_peers(folder: Path) -> bool:
    return folder.is_dir() and any([*(find_peers(folder, solver) for solver in SOLVERS), find_set_up_peers(folder)])


def parse_arguments() -> argparse.Namespace:
    meshes = list(dict.fromkeys(mesh.name for solver in SOLVERS for mesh in solver.meshes))
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peers", type=Path, metavar="FOLDER", help="has executables named SOLVER_VARIANT[suffix]")
    parser.add_argument("--only", choices=["cpu", "gpu", "setup"])
    parser.add_argument("--solvers", nargs="+", choices=[solver.name for solver in SOLVERS])
    parser.add_argument("--meshes", nargs="+", choices=meshes)
    parser.add_argument("--setup-meshes", nargs="+", choices=[mesh.name for mesh in MESHES])
    parser.add_argument("--variants", nargs="+", choices=VARIANTS, help=f"default: {' '.join(DEFAULT_VARIANTS)}")
    parser.add_argument("--short", action="store_true", help=f"one mesh, and {SHORT_CPU_ITERATIONS} iterations on CPUs")
    parser.add_argument("--iters", type=positive, metavar="N", help="instead of the solver's usual iterations")
    parser.add_argument("--repeat", type=positive, default=1, metavar="N", help="keep the fastest of N runs")
    parser.add_argument(
        "--cores", type=positive, default=CORES, metavar="N", help="for threads and ranks (default: all)"
    )
    parser.add_argument("--build", type=Path, default=ROOT / "build", help="the Makefile's BUILD folder")
    parser.add_argument("--no-build", action="store_true", help="use the programs as they are")
    parser.add_argument("--list-needs", action="store_true", help="print the make targets that it needs")
    options = parser.parse_args()
    if options.peers and not has_peers(options.peers):
        parser.error(f"{options.peers} is not a folder with an executable such as {SOLVERS[0].name}_openmp")
    return options


def with_cores(name: str, cores: int) -> Variant:
    """Ranks take all the cores, unless they have threads or a GPU: then there are two."""
    ranks = 0 if not name.startswith("mpi_") else cores if name.endswith("seq") else 2
    return Variant(name, max(cores // max(ranks, 1), 1) if name.endswith("openmp") else 1, ranks)


def chosen_variants(build: Build, options: argparse.Namespace) -> Iterator[Variant]:
    for variant in (with_cores(name, options.cores) for name in options.variants or DEFAULT_VARIANTS):
        if options.only not in (None, variant.memory):
            continue
        why_not = (variant.memory == "gpu" and build.why_no_gpu) or (variant.ranks and build.why_no_mpi)
        if why_not:
            print(f"Skipping {variant.name}, because {why_not}.\n")
        else:
            yield variant


def chosen_meshes(solver: Solver, variant: Variant, options: argparse.Namespace) -> list[Mesh]:
    if options.meshes:
        return [mesh for mesh in solver.meshes if mesh.name in options.meshes]
    usual = [mesh for mesh in solver.meshes if variant.memory in mesh.default_on]
    return usual[:1] if options.short else usual


def chosen_set_up_meshes(build: Build, options: argparse.Namespace) -> list[str]:
    """Set-up is left out of a run that asks for certain solvers, meshes or variants."""
    asked = options.only == "setup" or options.setup_meshes
    if not asked and (options.only or options.solvers or options.meshes or options.variants):
        return []
    if build.why_no_mpi:
        print(f"Skipping set-up, because {build.why_no_mpi}.\n")
        return []
    return list(options.setup_meshes or (USUAL_MESHES[:1] if options.short else USUAL_MESHES))


def needs(solvers: Sequence[Solver], variants: Sequence[str]) -> list[str]:
    return ["bin/memory_floor", *(f"bin/{solver.name}_{name}" for solver in solvers for name in ("seq", *variants))]


class Session:
    def __init__(self, bench: Bench, options: argparse.Namespace) -> None:
        self.bench = bench
        self.options = options
        self.problems: list[str] = []
        self._untranslated: dict[tuple[str, str, int], Run] = {}

    def compare(self, solver: Solver, mesh: Mesh, variant: Variant) -> Comparison:
        short = self.options.short and variant.memory == "cpu"
        iterations = self.options.iters or (SHORT_CPU_ITERATIONS if short else solver.iterations)
        bandwidth = self.bench.bandwidth(variant)
        ours = self.bench.ours(variant, solver, mesh, iterations)
        peers = []
        for program, against in find_peers(self.options.peers.resolve(), solver).items() if self.options.peers else ():
            if against == variant.name:
                try:
                    peers.append(self.bench.peer(program, variant, solver, mesh, iterations))
                except (AssertionError, OSError) as error:
                    self.problems.append(f"peer {program.name} did not run on {mesh.name}: {error}")
        comparison = Comparison(solver, mesh, variant, bandwidth, ours, peers)
        print_comparison(comparison)
        self.check(comparison)
        return comparison

    def expected(self, comparison: Comparison, iterations: int) -> tuple[float, float, str] | None:
        """The right answer, its tolerance and its source; None where only a peer's odd count would need it."""
        solver, mesh = comparison.solver, comparison.mesh
        if mesh.known_answer is not None and iterations == solver.iterations:
            return mesh.known_answer, solver.tolerance, "the known value"
        if iterations != comparison.best.iterations:
            return None
        for peer in comparison.peers:
            if peer.iterations == iterations and peer.tolerance <= solver.tolerance:
                return peer.answer, peer.tolerance, peer.label
        key = (solver.name, mesh.name, iterations)
        if key not in self._untranslated:
            (self._untranslated[key],) = self.bench.ours(with_cores("seq", 1), solver, mesh, iterations)
        return self._untranslated[key].answer, solver.tolerance, "the untranslated program"

    def check(self, comparison: Comparison) -> None:
        for run in (*comparison.ours, *comparison.peers):
            if expected := self.expected(comparison, run.iterations):
                answer, tolerance, source = expected
                if not math.isclose(run.answer, answer, rel_tol=max(tolerance, run.tolerance)):
                    case = f"{run.label} ({comparison.variant}) on {comparison.mesh.name}"
                    self.problems.append(f"wrong answer: {case} gave {run.answer!r}, and {source} is {answer!r}")
                elif run is comparison.best:
                    print(f"  The answer agrees with {source}.\n", flush=True)


def main() -> int:
    options = parse_arguments()
    build = Build(options.build, make=not (options.no_build or options.list_needs))
    solvers = [solver for solver in SOLVERS if solver.name in (options.solvers or [solver.name])]
    if options.list_needs:
        print(*build.targets([*needs(solvers, VARIANTS), PROGRAM]))
        return 0
    variants = list(chosen_variants(build, options))
    plan = [(s, mesh, v) for s in solvers for v in variants for mesh in chosen_meshes(s, v, options)]
    set_up_meshes = chosen_set_up_meshes(build, options)
    if not plan and not set_up_meshes:
        sys.exit("there is nothing to run")
    build.make(needs(solvers, [variant.name for variant in variants]) if plan else [])
    build.make([PROGRAM] if set_up_meshes else [])

    with tempfile.TemporaryDirectory(prefix="lop2-bench-") as scratch:
        session = Session(Bench(build, Path(scratch), options.repeat), options)
        try:
            run_set_up(session.bench, set_up_meshes, find_set_up_peers(options.peers))
            if plan:
                comparisons = [session.compare(*case) for case in plan]
                print_summary(comparisons)
                print_shuffled_ratios(comparisons)
        except AssertionError as error:
            session.problems.append(str(error))
        finally:
            process.stop_all()
    for problem in session.problems:
        print(problem, file=sys.stderr)
    return 1 if session.problems else 0


if __name__ == "__main__":
    sys.exit(main())
