"""The benchmark's tables."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

from measure import Run, Variant
from results import ROW_HEADER, VERDICT_HEADER, Row, row_cells, verdicts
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

    def __str__(self) -> str:
        return f"{self.solver.name} {self.mesh.name}, {self.variant}"

    @property
    def best(self) -> Run:
        return min(self.ours, key=lambda run: (run.is_reproducible, run.pace))

    @property
    def reproducible_cost(self) -> float:
        """The best time in that mode, over the best without it; 0 if it was not run."""
        return min((run.pace for run in self.ours if run.is_reproducible), default=0) / self.best.pace

    def floor_pace(self, bytes_for_an_element: float) -> float:
        return bytes_for_an_element * self.mesh.elements / self.bandwidth

    def floor_ratio(self, run: Run) -> float:
        return run.pace / self.floor_pace(sum(self.solver.loop_bytes.values()))

    def row(self, machine: str) -> Row:
        best, rival = self.best, min(self.peers, key=lambda run: run.pace, default=None)
        case = (self.solver.name, self.mesh.name, str(self.variant), machine)
        figures = (best.pace * 1e3, self.floor_ratio(best), best.peak_bytes / 2**20)
        row = Row(*case, *figures, reproducible_cost=self.reproducible_cost)
        if rival:
            return replace(
                row, peer=rival.label, peer_milliseconds=rival.pace * 1e3, peer_peak_mib=rival.peak_bytes / 2**20
            )
        return row


def print_table(header: Sequence[str], rows: Sequence[Sequence[str]], names: int = 1) -> None:
    """The first `names` columns are aligned left, and the numbers right."""
    widths = [max(map(len, column)) for column in zip(header, *rows)]
    for row in (header, *rows):
        cells = (
            cell.ljust(width) if i < names else cell.rjust(width) for i, (cell, width) in enumerate(zip(row, widths))
        )
        print("  " + "  ".join(cells).rstrip())
    print(flush=True)


def print_loops(comparison: Comparison) -> None:
    runs = [run for run in (*comparison.ours, *comparison.peers) if run.loop_paces]
    rows = []
    for name in dict.fromkeys(name for run in runs for name in run.loop_paces):
        floor = comparison.floor_pace(comparison.solver.loop_bytes.get(name, 0))
        paces = [floor, *(run.loop_paces.get(name, 0) for run in runs)]
        ours = comparison.best.loop_paces.get(name, 0)
        figures = [*(pace * 1e6 for pace in paces), comparison.bandwidth / 1e9 * floor / ours if ours else 0]
        rows.append([name, *(f"{figure:.1f}" if figure else "" for figure in figures)])
    print(f"{comparison}: microseconds in each loop, for an iteration")
    print_table(["loop", "floor", *(run.label for run in runs), "lop2's GB/s"], rows)


def print_comparison(comparison: Comparison) -> None:
    print(f"{comparison}: a copy streams {comparison.bandwidth / 1e9:.1f} GB/s")
    rows = [
        [
            run.label,
            f"{run.pace * 1e3:.4f}",
            f"{comparison.floor_ratio(run):.2f}",
            f"{run.pace / comparison.best.pace:.2f}",
            f"{run.setup_seconds:.2f}",
            f"{run.peak_bytes / 2**20:.1f}",
            f"{run.answer:.10e}",
        ]
        for run in (*comparison.ours, *comparison.peers)
    ]
    print_table(["program", "ms", "x floor", "x lop2", "set-up s", "peak MiB", comparison.solver.answer], rows)


def print_summary(rows: Sequence[Row]) -> None:
    print("Summary, in milliseconds for an iteration")
    print_table(ROW_HEADER, [row_cells(row) for row in rows], names=4)
    if judged := [verdict.cells for verdict in verdicts(rows)]:
        print_table(VERDICT_HEADER, judged, names=2)
    if costs := [
        [row.solver, row.mesh, row.on, f"{row.reproducible_cost:.2f}"] for row in rows if row.reproducible_cost
    ]:
        print("LOP2_REPRODUCIBLE=1: the time, over that without it")
        print_table(["Solver", "Mesh", "On", "Cost"], costs, names=3)
    times = {(row.solver, row.on, row.mesh): row.milliseconds for row in rows}
    for (solver, on, mesh), time in times.items():
        if mesh.endswith("-shuffled") and (ordered := times.get((solver, on, mesh.removesuffix("-shuffled")))):
            print(f"{solver} on {mesh} ({on}): {time / ordered:.2f}x the ordered mesh's time")
