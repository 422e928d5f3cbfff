"""The benchmark's tables."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from measure import Run, Variant
from solvers import Mesh, Solver


@dataclass(frozen=True)
class Comparison:
    """One variant on one mesh, against the memory floor and its peers."""

    solver: Solver
    mesh: Mesh
    variant: Variant
    bandwidth: float
    ours: Sequence[Run]
    peers: Sequence[Run]

    @property
    def best(self) -> Run:
        return min(self.ours, key=lambda run: run.pace)

    def floor_ratio(self, run: Run) -> float:
        return run.pace * self.bandwidth / (sum(self.solver.loop_bytes.values()) * self.mesh.elements)


def print_table(header: Sequence[str], rows: Sequence[Sequence[str]], names: int = 1) -> None:
    """The first `names` columns are aligned left, and the numbers right."""
    widths = [max(map(len, column)) for column in zip(header, *rows)]
    for row in (header, *rows):
        cells = (
            cell.ljust(width) if i < names else cell.rjust(width) for i, (cell, width) in enumerate(zip(row, widths))
        )
        print("  " + "  ".join(cells).rstrip())
    print(flush=True)


def print_loops(comparison: Comparison, run: Run) -> None:
    rows = []
    for name, seconds in run.loop_seconds.items():
        moved = comparison.solver.loop_bytes.get(name, 0) * comparison.mesh.elements * run.iterations
        speed = moved / seconds if seconds else 0
        rates = [f"{speed / 1e9:.1f}", f"{comparison.bandwidth / speed:.2f}"] if speed else ["", ""]
        rows.append([name, f"{seconds:.3f}", *rates])
    print_table([f"loop ({run.label})", "seconds", "GB/s", "x floor"], rows)


def print_comparison(comparison: Comparison) -> None:
    best = comparison.best
    print(
        f"{comparison.solver.name} {comparison.mesh.name}, {comparison.variant}: {best.iterations} iterations;"
        f" a copy streams {comparison.bandwidth / 1e9:.1f} GB/s"
    )
    for run in comparison.ours:
        print_loops(comparison, run)
    rows = [
        [
            run.label + (f" (scaled from {run.iterations})" if run.iterations != best.iterations else ""),
            f"{run.pace * best.iterations:.3f}",
            f"{comparison.floor_ratio(run):.2f}",
            f"{run.pace / best.pace:.2f}",
            "" if run.setup_seconds is None else f"{run.setup_seconds:.2f}",
            f"{run.peak_bytes / 2**20:.0f}",
            f"{run.answer:.10e}",
        ]
        for run in (*comparison.ours, *comparison.peers)
    ]
    print_table(["program", "seconds", "x floor", "x lop2", "set-up s", "peak MiB", comparison.solver.answer], rows)


def print_summary(comparisons: Sequence[Comparison]) -> None:
    rows = []
    for comparison in comparisons:
        best = comparison.best
        rival = min(comparison.peers, key=lambda run: run.pace, default=None)
        rows.append(
            [
                f"{comparison.solver.name} {comparison.mesh.name}",
                str(comparison.variant),
                rival.label if rival else "",
                f"{best.seconds:.3f}",
                f"{comparison.floor_ratio(best):.2f}",
                f"{rival.pace / best.pace:.2f}" if rival else "",
                f"{best.peak_bytes / rival.peak_bytes:.2f}" if rival else "",
            ]
        )
    print("Summary")
    print_table(["case", "variant", "fastest peer", "seconds", "x floor", "speed-up", "x peer's memory"], rows, names=3)


def print_shuffled_ratios(comparisons: Sequence[Comparison]) -> None:
    """For each shuffled mesh that has run beside its ordered twin."""
    best = {(each.solver.name, each.variant, each.mesh.name): each.best for each in comparisons}
    for (solver, variant, mesh), run in best.items():
        if mesh.endswith("-shuffled") and (ordered := best.get((solver, variant, mesh.removesuffix("-shuffled")))):
            print(
                f"{solver} on {mesh} ({variant}; {run.label}): {run.pace / ordered.pace:.2f}x the ordered mesh's time"
            )
