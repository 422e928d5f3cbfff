"""The benchmark's tables."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from measure import RENUMBER, REPRODUCIBLE, Run, Variant
from results import ROW_HEADER, Row, row_cells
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
    def default(self) -> Run:
        """Ours, with nothing set."""
        return self.ours[0]

    def pace_with(self, switch: str) -> float | None:
        return next((run.pace for run in self.ours if switch in run.switches), None)

    def floor_pace(self, bytes_for_an_element: float) -> float:
        return bytes_for_an_element * self.mesh.elements / self.bandwidth

    def floor_ratio(self, run: Run) -> float:
        return run.pace / self.floor_pace(sum(self.solver.loop_bytes.values()))

    def row(self, machine: str) -> Row:
        ours = self.default
        case = (self.solver.name, self.mesh.name, str(self.variant), machine)
        row = Row(*case, ours.pace * 1e3, self.floor_ratio(ours), ours.peak_bytes / 2**20)
        if reproducible := self.pace_with(REPRODUCIBLE):
            row = replace(row, reproducible_cost=reproducible / ours.pace)
        if renumbered := self.pace_with(RENUMBER):
            row = replace(row, over_renumbered=ours.pace / renumbered)
        if rivals := sorted(self.peers, key=lambda run: run.pace):
            peak = next((run.peak_bytes for run in rivals if run.ranks == ours.ranks), 0)
            row = replace(row, peer=rivals[0].label, peer_milliseconds=rivals[0].pace * 1e3, peer_peak_mib=peak / 2**20)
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
        ours = comparison.default.loop_paces.get(name, 0)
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
            f"{run.pace / comparison.default.pace:.2f}",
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
    print_ratios("LOP2_REPRODUCIBLE=1: the time, over that without it", rows, lambda row: row.reproducible_cost)
    print_ratios("Default settings: the time, over that with LOP2_RENUMBER=1", rows, lambda row: row.over_renumbered)


def print_ratios(title: str, rows: Sequence[Row], ratio: Callable[[Row], float]) -> None:
    if cells := [[row.solver, row.mesh, row.on, f"{ratio(row):.2f}"] for row in rows if ratio(row)]:
        print(title)
        print_table(["Solver", "Mesh", "On", "Ratio"], cells, names=3)
