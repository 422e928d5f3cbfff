"""the block-structured solvers, against their twins written by hand"""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import arguments
from build_folder import BuildFolder
from process import Output
from results import OURS, Row
from runner import Bench, Job
from tables import skip
from variants import ONE_THREAD, UNTRANSLATED, Variant

TABLE = "Block solvers: the whole solve"


@dataclass(frozen=True)
class Size:
    title: str
    flags: Sequence[object]


@dataclass(frozen=True)
class BlockSolver:
    name: str
    answer: str  # the word before the checked number
    tolerance: float  # relative
    usual: Size
    short: Size
    set_up: str  # the word before the seconds that it takes to declare blocks and build operators
    twin_uses_mpi: bool

    def twin_variant(self, ours: Variant) -> Variant:
        """It gets as many cores as we do, if it can use them."""
        has_ranks = self.twin_uses_mpi and ours.memory == "cpu" and ours.cores > 1
        return Variant("mpi_genseq", ranks=ours.cores) if has_ranks else ONE_THREAD


CUBED_SPHERE = BlockSolver(
    name="cubed_sphere",
    answer="error",
    tolerance=1e-5,  # of an error that is itself 2e-9 of the depth
    usual=Size("6x90x90 cells, 432 steps", ["--size", 90, "--iters", 432]),
    short=Size("6x20x20 cells, 20 steps", ["--size", 20, "--iters", 20]),
    set_up="boundary_seconds",
    twin_uses_mpi=True,
)
MULTIGRID = BlockSolver(
    name="multigrid",
    answer="residual",
    tolerance=1e-6,
    usual=Size("127^3 unknowns, 4 levels, 10 iterations", ["--size", 128, "--iters", 10]),
    short=Size("15^3 unknowns, 4 levels, 3 iterations", ["--size", 16, "--iters", 3]),
    set_up="setup_seconds",
    twin_uses_mpi=False,
)


def add_options(parser: ArgumentParser) -> None:
    arguments.add_variants(parser)
    arguments.add_short(parser)


def chosen_solvers(build: BuildFolder) -> Iterator[BlockSolver]:
    for solver in (CUBED_SPHERE, MULTIGRID):
        if solver.twin_uses_mpi and build.why_no_mpi:
            skip(solver.name, build.why_no_mpi)
        else:
            yield solver


def needs(build: BuildFolder, options: Namespace) -> list[str]:
    suffixes = ["by_hand", UNTRANSLATED.name, *(it.name for it in arguments.chosen_variants(build, options))]
    return [f"{solver.name}_{suffix}" for solver in chosen_solvers(build) for suffix in suffixes]


def jobs(bench: Bench, solver: BlockSolver, size: Size, variants: Sequence[Variant]) -> Iterator[Job]:
    answer = bench.untranslated(f"{solver.name}_{UNTRANSLATED.name}", *size.flags).number(solver.answer)

    def read(row: Row, output: Output, _: BuildFolder) -> Iterator[Row]:
        output.require_answer(solver.answer, answer, solver.tolerance)
        figures = {"set-up ms": output.number(solver.set_up) * 1e3, "peak MiB": output.peak_bytes / 2**20}
        yield replace(row, seconds=output.number("solve_seconds"), figures=figures)

    for variant in variants:
        row = Row(TABLE, f"{solver.name}: {size.title}", str(variant), OURS)
        # A GPU's first run fills the cache of kernels.
        rounds = bench.rounds + 1 if variant.memory == "gpu" else None
        yield Job(row, f"{solver.name}_{variant.name}", size.flags, read, variant, rounds=rounds)
        twin = bench.build.program(f"{solver.name}_by_hand")
        on = solver.twin_variant(variant)
        yield Job(replace(row, program=f"by hand, on {on}"), twin, size.flags, read, on)


def run(bench: Bench, options: Namespace) -> list[Row]:
    variants = arguments.chosen_variants(bench.build, options)
    chosen: list[Job] = []
    for solver in chosen_solvers(bench.build):
        chosen += jobs(bench, solver, solver.short if options.short else solver.usual, variants)
    return bench.measure(chosen)
