"""The set-up benchmark: runs bench/setup.cpp, built with lop2 and with each peer."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from measure import Bench, Variant, last_number
from report import print_table

PROGRAM = "bin/setup_mpi_seq"
PEER_NAMES = "setup_mpi*"
RANKS = 2
STEPS = ("partition", "library", "renumber", "plan", "fetch")


@dataclass(frozen=True)
class SetUpMesh:
    name: str
    along: int
    outward: int

    @property
    def arguments(self) -> list[object]:
        return [self.along, self.outward, *(["shuffled"] if self.name.endswith("-shuffled") else [])]


MESHES = [
    SetUpMesh("30k", 100, 100),
    SetUpMesh("1M", 500, 667),
    SetUpMesh("1M-shuffled", 500, 667),
    SetUpMesh("10M", 1581, 2110),
    SetUpMesh("10M-shuffled", 1581, 2110),
]
USUAL_MESHES = ["1M", "1M-shuffled", "10M"]
METHODS = [("INERTIAL", ""), ("PARMETIS", "KWAY")]


@dataclass(frozen=True)
class SetUpRun:
    label: str
    seconds: dict[str, float]
    halo: int
    largest_part: int
    peak_bytes: int

    @property
    def own_seconds(self) -> float:
        """Of op_partition, outside ParMETIS."""
        return self.seconds["partition"] - self.seconds["library"]

    @property
    def row(self) -> list[str]:
        counts = (self.halo, self.largest_part, self.peak_bytes // 10**6)
        return [self.label, *(f"{self.seconds[step]:.3f}" for step in STEPS), *map(str, counts)]


def find_set_up_peers(folder: Path | None) -> list[Path]:
    return [path for path in sorted(folder.resolve().glob(PEER_NAMES)) if os.access(path, os.X_OK)] if folder else []


def measure(bench: Bench, label: str, command: Sequence[object], **env: str) -> SetUpRun:
    def trial() -> SetUpRun:
        result = bench.run(command, Variant("mpi_seq", 1, RANKS), bench.scratch, **env)
        result.require(last_number(result, r"^wrong_values (\d+)$") == 0, f"wrong answer: {label} fetched other values")
        seconds = {step: last_number(result, rf"^{step}_seconds (\S+)$") for step in STEPS}
        halo, largest = (int(last_number(result, rf"^{word} (\d+)$")) for word in ("halo", "most_cells"))
        name = "lop2, built-in" if "built-in partitioner" in result.stderr else label
        return SetUpRun(name, seconds, halo, largest, result.peak_bytes)

    return min((trial() for _ in range(bench.repeats)), key=lambda run: run.own_seconds)


def contenders(bench: Bench, arguments: Sequence[object], peers: Sequence[Path]) -> Iterator[SetUpRun]:
    command = [bench.build.folder / PROGRAM, *arguments]
    ours = measure(bench, "lop2", command)
    yield ours
    if ours.seconds["library"]:
        yield measure(bench, "lop2", command, PARMETIS_INSTALL_PATH=str(bench.scratch))
    yield from (measure(bench, peer.name, [peer, *arguments]) for peer in peers)


def print_runs(title: str, runs: Sequence[SetUpRun], peers: int) -> None:
    print(f"Set-up: {title}, {RANKS} ranks")
    header = ["", "op_partition s", "in ParMETIS", "renumber", "plan", "fetch", "halo", "most cells", "peak MB"]
    print_table(header, [run.row for run in runs])
    ours = runs[0]
    for peer in runs[len(runs) - peers :]:
        # Without the library, all of our time stands against all of the peer's.
        outside = ours.seconds["library"] > 0
        speed = peer.own_seconds / ours.own_seconds if outside else peer.seconds["partition"] / ours.own_seconds
        print(
            f"  Against {peer.label}: {speed:.1f}x as fast{' outside ParMETIS' * outside},"
            f" {ours.halo / peer.halo:.2f}x the halo, {ours.peak_bytes / peer.peak_bytes:.2f}x the memory.\n"
        )


def run_set_up(bench: Bench, names: Sequence[str], peers: Sequence[Path]) -> None:
    for method in METHODS:
        ours: dict[str, SetUpRun] = {}
        for mesh in (mesh for mesh in MESHES if mesh.name in names):
            runs = list(contenders(bench, [*method, *mesh.arguments], peers))
            print_runs(f"{' '.join(method).strip()} on {mesh.name}", runs, len(peers))
            ours[mesh.name] = large = runs[0]
            if mesh.name.startswith("10M") and (small := ours.get(mesh.name.replace("10M", "1M"))):
                time, memory = large.own_seconds / small.own_seconds, large.peak_bytes / small.peak_bytes
                print(f"  Ten times the cells take {time:.1f}x lop2's own time, and {memory:.1f}x the memory.\n")
