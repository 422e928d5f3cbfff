"""The block-structured solvers against their hand-written versions: time, answers, set-up and lines of code."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from harness import ROOT
from measure import Bench, Variant, last_number
from report import print_table

MOST_SHARE_OF_TIME, MOST_SHARE_OF_LINES = 0.1, 0.3
# Both versions find a ghost's donors with one function, which counts for each of them.
SHARED_BOUNDARY_CODE = ["c-apps/cubed_sphere/interpolation.h"]
OUR_BOUNDARY_CODE = ["c-apps/cubed_sphere/ghosts.h"]
BOUNDARY_CODE_BY_HAND = ["bench/cubed_sphere/ghosts.h", "bench/cubed_sphere/tiles.h"]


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
    by_hand_uses_mpi: bool

    def by_hand_variant(self, ours: Variant) -> Variant:
        """It gets as many cores as we do, if it can use them."""
        cores = ours.threads * max(ours.ranks, 1) if ours.memory == "cpu" else 1
        return Variant("mpi_genseq", 1, cores) if self.by_hand_uses_mpi and cores > 1 else Variant("genseq", 1, 0)


CUBED_SPHERE = BlockSolver(
    name="cubed_sphere",
    answer="error",
    tolerance=1e-5,  # of an error that is itself 2e-9 of the depth
    usual=Size("6x90x90 cells, 432 steps", ["--size", 90, "--iters", 432]),
    short=Size("6x20x20 cells, 20 steps", ["--size", 20, "--iters", 20]),
    set_up="boundary_seconds",
    by_hand_uses_mpi=True,
)
MULTIGRID = BlockSolver(
    name="multigrid",
    answer="residual",
    tolerance=1e-6,
    usual=Size("127^3 unknowns, 4 levels, 10 iterations", ["--size", 128, "--iters", 10]),
    short=Size("15^3 unknowns, 4 levels, 3 iterations", ["--size", 16, "--iters", 3]),
    set_up="setup_seconds",
    by_hand_uses_mpi=False,
)
BLOCK_SOLVERS = [CUBED_SPHERE, MULTIGRID]


@dataclass(frozen=True)
class Timing:
    seconds: float
    answer: float
    set_up_seconds: float
    peak_bytes: int


def needs(variants: Iterable[str]) -> list[str]:
    return [f"bin/{solver.name}_{name}" for name in ("by_hand", *variants) for solver in BLOCK_SOLVERS]


def timing(bench: Bench, solver: BlockSolver, size: Size, suffix: str, variant: Variant) -> Timing:
    def trial() -> Timing:
        result = bench.run([bench.build.folder / f"bin/{solver.name}_{suffix}", *size.flags], variant, bench.scratch)
        words = ("solve_seconds", solver.answer, solver.set_up)
        seconds, answer, set_up = (last_number(result, rf"^{word} (\S+)$") for word in words)
        return Timing(seconds, answer, set_up, result.peak_bytes)

    # A GPU's first run fills the cache of kernels.
    return min((trial() for _ in range(bench.repeats + (variant.memory == "gpu"))), key=lambda it: it.seconds)


def verdict(share: float, most: float) -> str:
    return f"{share:.1%} (at most {most:.0%}: {'met' if share <= most else 'missed'})"


def compare(bench: Bench, solver: BlockSolver, size: Size, variants: Sequence[Variant]) -> dict[Variant, Timing]:
    ours: dict[Variant, Timing] = {}
    by_hand: dict[Variant, Timing] = {}
    rows = []
    for variant in variants:
        rival = solver.by_hand_variant(variant)
        if rival not in by_hand:
            by_hand[rival] = timing(bench, solver, size, "by_hand", rival)
        ours[variant] = timing(bench, solver, size, variant.name, variant)
        own, other = ours[variant], by_hand[rival]
        pairs = [f"{own.seconds:.3f}", f"{other.seconds:.3f}", f"{other.seconds / own.seconds:.2f}"]
        pairs += [f"{it.set_up_seconds:.3f}" for it in (own, other)]
        pairs += [f"{it.peak_bytes / 2**20:.0f}" for it in (own, other)]
        rows.append([str(variant), str(rival), *pairs])
        if not math.isclose(own.answer, other.answer, rel_tol=solver.tolerance):
            bench.problems.append(
                f"wrong answer: {solver.name}_{variant.name} gave {own.answer!r}, and by hand {other.answer!r}"
            )
    print(f"{solver.name}: {size.title}")
    header = ["lop2 on", "by hand on", "seconds", "by hand", "speed-up", "set-up s", "by hand", "peak MiB", "by hand"]
    print_table(header, rows, names=2)
    return ours


def lines_of_code(files: Iterable[Path]) -> int:
    """Neither blank lines nor comments count."""
    lines = (line.strip() for file in files for line in file.read_text().splitlines())
    return sum(bool(line) and not line.startswith("//") for line in lines)


def print_lines_of_code() -> None:
    shared, ours, by_hand = (
        lines_of_code(ROOT / name for name in names)
        for names in (SHARED_BOUNDARY_CODE, OUR_BOUNDARY_CODE, BOUNDARY_CODE_BY_HAND)
    )
    share = verdict((ours + shared) / (by_hand + shared), MOST_SHARE_OF_LINES)
    print(f"The cubed sphere's boundary code has {ours + shared} lines, and {by_hand + shared} by hand: {share}")
    print(f"  Without the {shared} that they share, that is {ours / by_hand:.1%}.\n", flush=True)


def run_block_solvers(bench: Bench, variants: Sequence[Variant], short: bool) -> None:
    for solver in BLOCK_SOLVERS:
        if solver.by_hand_uses_mpi and bench.build.why_no_mpi:
            print(f"Skipping {solver.name}, because {bench.build.why_no_mpi}.\n")
            continue
        timings = compare(bench, solver, solver.short if short else solver.usual, variants)
        if solver is CUBED_SPHERE and not short:
            for variant, it in timings.items():
                share = verdict(it.set_up_seconds / it.seconds, MOST_SHARE_OF_TIME)
                print(f"  {variant}: building the block and operator takes, of the steps' time, {share}")
            print()
    if bench.build.in_checkout:
        print_lines_of_code()
