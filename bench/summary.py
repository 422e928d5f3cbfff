"""The headline: each solver with default settings, against its fastest peer and against itself without chains."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from results import OURS, Row

# What it reads of the rows.
SOLVERS_TABLE = "Solvers: an iteration"
OVER_FLOOR = "x floor"
PEAK = "peak MiB"
PEERS_PEAK = "peer's MiB"
PLANS = "plans ms"
UNCHAINED = f"{OURS}, no chains"

HEADER = ["Solver", "Mesh", "On", "Fastest peer", "Its ms", "lop2's ms", "Speed-up", "x floor", "MiB", "Peer's MiB"]
HEADER += ["No chains, ms", "Chains' gain", "Their plans, ms", "No chains, MiB"]
NAME_COLUMNS = 4


@dataclass(frozen=True)
class Standing:
    ours: Row
    peer: Row | None
    unchained: Row | None

    @property
    def speed_up(self) -> float:
        return self.peer.seconds / self.ours.seconds if self.peer else 0

    def cells(self) -> list[str]:
        solver, mesh = self.ours.case.split()
        figures = self.ours.figures
        return [
            solver,
            mesh,
            self.ours.on,
            self.peer.program.removeprefix(f"{solver}_") if self.peer else "",
            f"{self.peer.seconds * 1e3:.3f}" if self.peer else "",
            f"{self.ours.seconds * 1e3:.3f}",
            f"{self.speed_up:.2f}" if self.peer else "",
            f"{figures[OVER_FLOOR]:.2f}",
            f"{figures[PEAK]:.1f}",
            f"{figures[PEERS_PEAK]:.1f}" if PEERS_PEAK in figures else "",
            *self._chains_cells(),
        ]

    def _chains_cells(self) -> list[str]:
        if not self.unchained:
            return [""] * 4
        plans = self.ours.figures.get(PLANS, 0) - self.unchained.figures.get(PLANS, 0)
        return [
            f"{self.unchained.seconds * 1e3:.3f}",
            f"{self.unchained.seconds / self.ours.seconds:.2f}",
            f"{max(plans, 0):.0f}",
            f"{self.unchained.figures[PEAK]:.1f}",
        ]


def standings(rows: Sequence[Row]) -> list[Standing]:
    rows = [row for row in rows if row.table == SOLVERS_TABLE and not row.failure]

    def standing(ours: Row) -> Standing:
        others = [it for it in rows if it.case == ours.case and it.on == ours.on]
        peer = min((it for it in others if not it.program.startswith(OURS)), key=lambda it: it.seconds, default=None)
        return Standing(ours, peer, next((it for it in others if it.program == UNCHAINED), None))

    return [standing(row) for row in rows if row.program == OURS]
