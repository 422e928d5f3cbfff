"""What a run of the benchmark comes to: a row for each case."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path


@dataclass(frozen=True)
class Row:
    solver: str
    mesh: str
    on: str  # such as "2 threads" or "GPU"
    machine: str
    milliseconds: float  # for an iteration
    floor_ratio: float
    peak_mib: float
    # The fastest peer, if there is one.
    peer: str = ""
    peer_milliseconds: float = 0.0
    peer_peak_mib: float = 0.0  # of the fastest with as many processes
    # The time with LOP2_REPRODUCIBLE=1, over that without; 0 if it was not run.
    reproducible_cost: float = 0.0
    # The time, over that with LOP2_RENUMBER=1; 0 if that was not run.
    over_renumbered: float = 0.0

    @property
    def speed_up(self) -> float:
        return self.peer_milliseconds / self.milliseconds

    @property
    def is_on_gpu(self) -> bool:
        return "GPU" in self.on


def save(rows: Sequence[Row], path: Path) -> None:
    def brief(row: Row) -> dict[str, object]:
        return {key: float(f"{it:.4g}") if isinstance(it, float) else it for key, it in asdict(row).items()}

    path.write_text("[\n" + ",\n".join(json.dumps(brief(row)) for row in rows) + "\n]\n")


def load(path: Path) -> list[Row]:
    return [Row(**fields) for fields in json.loads(path.read_text())]


ROW_HEADER = ["Solver", "Mesh", "On", "Fastest peer", "Its ms", "lop2's ms", "Speed-up", "x floor", "MiB", "Peer's MiB"]


def row_cells(row: Row) -> list[str]:
    def of_peer(text: str) -> str:
        return text if row.peer else ""

    return [
        *(row.solver, row.mesh, row.on, row.peer.removeprefix(f"{row.solver}_")),
        of_peer(f"{row.peer_milliseconds:.3f}"),
        f"{row.milliseconds:.3f}",
        of_peer(f"{row.speed_up:.2f}"),
        f"{row.floor_ratio:.2f}",
        f"{row.peak_mib:.1f}",
        f"{row.peer_peak_mib:.1f}" if row.peer_peak_mib else "",
    ]
