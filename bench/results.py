"""What a run of the benchmark comes to: a row for each case, and the targets that the rows are held to."""

from __future__ import annotations

import json
import statistics
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

LEAD_SOLVER, FORTRAN_SOLVER = "airfoil", "airfoil_fortran"
SMALLEST_MESH = "45k"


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
    peer_peak_mib: float = 0.0
    # The time with LOP2_REPRODUCIBLE=1, over that without; 0 if it was not run.
    reproducible_cost: float = 0.0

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


@dataclass(frozen=True)
class Verdict:
    case: str
    target: float
    measured: float
    is_ceiling: bool = False

    @property
    def cells(self) -> list[str]:
        is_met = self.measured <= self.target if self.is_ceiling else self.measured >= self.target
        bound = "at most" if self.is_ceiling else "at least"
        return [self.case, f"{bound} {self.target:g}", f"{self.measured:.2f}", "met" if is_met else "missed"]


VERDICT_HEADER = ["Case", "Target", "Measured", ""]


def slowest(case: str, target: float, rows: Sequence[Row]) -> Iterator[Verdict]:
    if rows:
        yield Verdict(case, target, min(row.speed_up for row in rows))


def cpu_verdicts(rows: Sequence[Row]) -> Iterator[Verdict]:
    for on in dict.fromkeys(row.on for row in rows):
        lead = [row for row in rows if row.on == on and row.solver == LEAD_SOLVER]
        others = [row for row in rows if row.on == on and row.solver != LEAD_SOLVER]
        yield from slowest(f"{LEAD_SOLVER}, {on}: least speed-up", 1.8 if "rank" in on else 2, lead)
        if others and "rank" not in on:
            mean = statistics.geometric_mean(row.speed_up for row in others)
            yield Verdict(f"the others, {on}: geometric mean of speed-ups", 1.5, mean)
        yield from slowest(f"the others, {on}: least speed-up", 1, others)


def gpu_verdicts(rows: Sequence[Row]) -> Iterator[Verdict]:
    large = [row for row in rows if row.mesh != SMALLEST_MESH]
    yield from slowest("GPU, large meshes: least speed-up", 1.2, large)
    if ratios := [row.floor_ratio for row in large if row.solver == LEAD_SOLVER]:
        yield Verdict(f"GPU, large {LEAD_SOLVER}: time over the memory floor", 1.5, max(ratios), is_ceiling=True)
    small = [row for row in rows if row not in large]
    lead = [row for row in small if row.solver == LEAD_SOLVER]
    yield from slowest(f"GPU, {LEAD_SOLVER} {SMALLEST_MESH}: speed-up", 2, lead)
    yield from slowest(f"GPU, the others {SMALLEST_MESH}: least speed-up", 2, [row for row in small if row not in lead])


def fortran_verdicts(rows: Sequence[Row]) -> Iterator[Verdict]:
    in_cpp = {(row.mesh, row.on): row.milliseconds for row in rows if row.solver == LEAD_SOLVER}
    in_fortran = [row for row in rows if row.solver == FORTRAN_SOLVER]
    if ratios := [row.milliseconds / in_cpp[row.mesh, row.on] for row in in_fortran if (row.mesh, row.on) in in_cpp]:
        case = f"{FORTRAN_SOLVER}, {'GPU' if rows[0].is_on_gpu else 'CPU'}: most time, over that of C++"
        yield Verdict(case, 1.15, max(ratios), is_ceiling=True)
    on_threads = [row for row in in_fortran if row.peer and row.on.endswith(" threads")]
    yield from slowest(f"{FORTRAN_SOLVER}, threads: least speed-up", 1.5, on_threads)


def verdicts(rows: Sequence[Row]) -> Iterator[Verdict]:
    """Targets are for translated solvers on ordered meshes."""
    rows = [row for row in rows if "shuffled" not in row.mesh and "untranslated" not in row.on]
    for processor, judge in (("CPU", cpu_verdicts), ("GPU", gpu_verdicts)):
        own = [row for row in rows if row.is_on_gpu == (processor == "GPU")]
        yield from judge([row for row in own if row.peer and row.solver != FORTRAN_SOLVER])
        yield from fortran_verdicts(own)
        if memory := max((row.peak_mib / row.peer_peak_mib for row in own if row.peer), default=0):
            yield Verdict(f"{processor}: most host memory, over the peer's", 1, memory, is_ceiling=True)
        if cost := max((row.reproducible_cost for row in own), default=0):
            ceiling = 2 if processor == "GPU" else 1.5
            yield Verdict(f"{processor}: most cost of reproducible mode", ceiling, cost, is_ceiling=True)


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
        of_peer(f"{row.peer_peak_mib:.1f}"),
    ]
