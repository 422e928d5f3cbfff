"""The solvers that the benchmark runs. Each is c-apps/NAME, takes --iters, and ends as airfoil does."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Mesh:
    name: str
    flags: Sequence[str]
    elements: int
    default_on: Sequence[str]  # "cpu", "gpu", both or neither
    known_answer: float | None = None  # after the solver's usual iterations


@dataclass(frozen=True)
class Solver:
    name: str
    answer: str  # the word before the checked number, on its last lines
    tolerance: float  # relative
    iterations: int
    meshes: Sequence[Mesh]  # smallest first
    # For each element and iteration, if a call of the loop moved each of its arrays once.
    loop_bytes: Mapping[str, int]


def airfoil_mesh(name: str, along: int, outward: int, default_on: str, rms: float | None = None) -> Mesh:
    flags = ["--grid", f"{along}x{outward}", *(["--shuffle"] if name.endswith("-shuffled") else [])]
    return Mesh(name, flags, 3 * along * outward, default_on.split(), rms)


RMS_45K, RMS_720K, RMS_2880K = 5.1029673364e-05, 1.060114637578e-04, 1.2157079074978e-04

AIRFOIL = Solver(
    name="airfoil",
    answer="rms",
    tolerance=1e-8,
    iterations=1000,
    meshes=[
        airfoil_mesh("45k", 100, 150, "", RMS_45K),
        airfoil_mesh("180k", 200, 300, "cpu"),
        airfoil_mesh("720k", 400, 600, "cpu gpu", RMS_720K),
        airfoil_mesh("720k-shuffled", 400, 600, "", RMS_720K),
        airfoil_mesh("2880k", 800, 1200, "gpu", RMS_2880K),
        airfoil_mesh("2880k-shuffled", 800, 1200, "", RMS_2880K),
    ],
    # A cell has one node and two edges. q, qold and res take 32 bytes, x 16, adt 8, and a map entry 4.
    loop_bytes={
        "save_soln": 32 + 32,
        "adt_calc": 2 * (4 * 4 + 16 + 32 + 8),
        "res_calc": 2 * (2 * 4 * 4 + 16 + 32 + 8 + 2 * 32),
        "update": 2 * (32 + 32 + 2 * 32 + 8),
    },
)

SOLVERS = [AIRFOIL]
