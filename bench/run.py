#!/usr/bin/env python3
"""Times the solvers and their loops against peers and the memory floor. See docs/benchmark.md."""

from __future__ import annotations

import argparse
import sys
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from subprocess import CalledProcessError

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "ffi-tests"))

import boundaries
import results
from cases import Case, Session
from harness import ROOT, Build, process
from harness.build import CORES
from measure import Bench, Variant, find_peers
from overhead import USUAL_MESH, run_overhead
from report import print_comparison, print_loops, print_summary
from set_up import MESHES, PROGRAM, USUAL_MESHES, find_set_up_peers, run_set_up
from solvers import AIRFOIL, AIRFOIL_FORTRAN, SOLVERS, Mesh, Solver
from translation import USUAL_LOOPS, find_translation_peers, run_translation

VARIANTS = [prefix + name for prefix in ("", "mpi_") for name in ("seq", "genseq", "openmp", "cuda")]
DEFAULT_VARIANTS = ["genseq", "openmp", "mpi_genseq", "cuda"]


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text} is less than 1")
    return int(text)


def has_peers(folder: Path) -> bool:
    if not folder.is_dir():
        return False
    return any([*(find_peers(folder, it) for it in SOLVERS), find_set_up_peers(folder), find_translation_peers(folder)])


def parse_arguments() -> argparse.Namespace:
    meshes = list(dict.fromkeys(mesh.name for solver in SOLVERS for mesh in solver.meshes))
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peers", type=Path, metavar="FOLDER", help="has executables named SOLVER_VARIANT[suffix]")
    parser.add_argument("--only", choices=["cpu", "gpu", "setup", "translation", "boundaries", "profiler"])
    parser.add_argument("--solvers", nargs="+", choices=[solver.name for solver in SOLVERS])
    parser.add_argument("--meshes", nargs="+", choices=meshes)
    parser.add_argument("--setup-meshes", nargs="+", choices=[mesh.name for mesh in MESHES])
    parser.add_argument("--variants", nargs="+", choices=VARIANTS, help=f"default: {' '.join(DEFAULT_VARIANTS)}")
    parser.add_argument("--translate-loops", type=positive, metavar="N", help=f"default: {USUAL_LOOPS}")
    parser.add_argument("--short", action="store_true", help="only a small mesh for each solver")
    parser.add_argument("--no-loops", action="store_true", help="skip the further runs that time each loop")
    parser.add_argument("--no-reproducible", action="store_true", help="skip the runs with LOP2_REPRODUCIBLE=1")
    parser.add_argument("--save", type=Path, metavar="FILE", help="write the summary there, for bench/publish.py")
    parser.add_argument("--iters", type=positive, metavar="N", help="instead of each mesh's usual iterations")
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
    if options.save and (options.save.is_dir() or not options.save.parent.is_dir()):
        parser.error(f"cannot write {options.save}")
    return options


def with_cores(name: str, cores: int) -> Variant:
    """Ranks take all the cores, unless they have threads or a GPU: then there are two."""
    ranks = 0 if not name.startswith("mpi_") else cores if name.endswith("seq") else 2
    return Variant(name, max(cores // max(ranks, 1), 1) if name.endswith("openmp") else 1, ranks)


def chosen_solvers(build: Build, options: argparse.Namespace) -> Iterator[Solver]:
    if options.only == "boundaries":
        return
    for solver in (solver for solver in SOLVERS if solver.name in (options.solvers or [solver.name])):
        if solver is not AIRFOIL_FORTRAN or build.config["HAVE_FORTRAN"]:
            yield solver
        else:
            print(f"Skipping {solver.name}, because this lop2 was built without Fortran.\n", file=sys.stderr)


def chosen_variants(build: Build, options: argparse.Namespace) -> Iterator[Variant]:
    for variant in (with_cores(name, options.cores) for name in options.variants or DEFAULT_VARIANTS):
        if options.only not in (None, "boundaries", "profiler", variant.memory):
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
    return [next((mesh for mesh in usual if mesh.is_ordered), solver.meshes[0])] if options.short else usual


def with_meshes(cases: Sequence[Case], build: Build) -> Iterator[Case]:
    for case in cases:
        if case.mesh.geometry and not case.mesh.geometry.is_available(build.folder):
            print(f"Skipping {case.solver.name} {case.mesh.name} on {case.variant}, because gmsh is missing.\n")
        else:
            yield replace(case, mesh=case.solver.with_file(case.mesh, build.folder))


def is_narrowed(options: argparse.Namespace) -> bool:
    """Such a run leaves out set-up, translation, boundaries and the profiler, unless it asks for them."""
    return bool(options.only or options.solvers or options.meshes or options.variants)


def loops_to_translate(options: argparse.Namespace) -> int:
    is_wanted = options.only == "translation" or not (is_narrowed(options) or options.short)
    return int(options.translate_loops or USUAL_LOOPS * is_wanted)


def chosen_set_up_meshes(build: Build, options: argparse.Namespace) -> list[str]:
    if is_narrowed(options) and not (options.only == "setup" or options.setup_meshes):
        return []
    if build.why_no_mpi:
        print(f"Skipping set-up, because {build.why_no_mpi}.\n")
        return []
    return list(options.setup_meshes or (USUAL_MESHES[:1] if options.short else USUAL_MESHES))


def profiled_meshes(options: argparse.Namespace) -> list[str]:
    if options.only == "profiler":
        return [mesh.name for mesh in AIRFOIL.meshes if mesh.name in (options.meshes or [USUAL_MESH])]
    return [] if options.short or is_narrowed(options) else [USUAL_MESH]


def needs(solvers: Sequence[Solver], variants: Sequence[str]) -> list[str]:
    return ["bin/memory_floor", *(solver.program(name) for solver in solvers for name in ("seq", *variants))]


def run_solvers(session: Session, cases: Sequence[Case], options: argparse.Namespace) -> None:
    comparisons = session.compare(cases)
    for comparison in comparisons:
        print_comparison(comparison)
    machines = {variant: session.machine(variant) for variant in {case.variant for case in cases}}
    rows = [comparison.row(machines[comparison.variant]) for comparison in comparisons]
    print_summary(rows)
    if options.save:
        results.save(rows, options.save)
    for comparison in comparisons:
        session.check(comparison)
    if not session.bench.problems:
        print("All answers agree.\n", flush=True)
    if not options.no_loops:
        largest = {(case.solver.name, case.variant): case for case in cases}
        for comparison in session.time_loops(list(largest.values())):
            print_loops(comparison)


def main() -> int:
    options = parse_arguments()
    build = Build(options.build, make=not (options.no_build or options.list_needs))
    solvers = list(chosen_solvers(build, options))
    if options.list_needs:
        names = options.variants or DEFAULT_VARIANTS
        print(*build.targets([*needs(solvers, names), PROGRAM, *boundaries.needs(names)]))
        return 0
    variants = list(chosen_variants(build, options))
    cases = [Case(s, mesh, v) for s in solvers for v in variants for mesh in chosen_meshes(s, v, options)]
    cases = [] if options.only == "profiler" else cases
    profiled = profiled_meshes(options) if variants else []
    set_up_meshes = chosen_set_up_meshes(build, options)
    loops = loops_to_translate(options)
    times_boundaries = options.only == "boundaries" or not is_narrowed(options)
    if not (cases or profiled or set_up_meshes or loops or times_boundaries):
        sys.exit("there is nothing to run")
    build.make(needs(solvers, [variant.name for variant in variants]) if cases else [])
    build.make(needs([AIRFOIL], [variant.name for variant in variants]) if profiled else [])
    build.make([PROGRAM] if set_up_meshes else [])
    build.make(boundaries.needs(variant.name for variant in variants) if times_boundaries else [])

    with tempfile.TemporaryDirectory(prefix="lop2-bench-") as scratch:
        bench = Bench(build, Path(scratch), options.repeat)
        try:
            run_set_up(bench, set_up_meshes, find_set_up_peers(options.peers))
            if loops:
                run_translation(bench, loops, find_translation_peers(options.peers))
            if times_boundaries:
                boundaries.run_boundaries(bench, variants, options.short)
            if cases := list(with_meshes(cases, build)):
                run_solvers(Session(bench, options.peers, options.iters, not options.no_reproducible), cases, options)
            for mesh_name in profiled:
                run_overhead(bench, variants, mesh_name, options.iters)
        except (AssertionError, OSError, CalledProcessError) as error:
            bench.problems.append(str(error))
        finally:
            process.stop_all()
    for problem in bench.problems:
        print(problem, file=sys.stderr)
    return 1 if bench.problems else 0


if __name__ == "__main__":
    sys.exit(main())
