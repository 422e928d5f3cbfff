"""What LOP2_PROFILE costs airfoil."""

from __future__ import annotations

import json
import math
import time
from collections.abc import Sequence
from dataclasses import dataclass

from measure import WARM_UP, Bench, Variant, last_number
from report import print_table
from solvers import AIRFOIL, Mesh

USUAL_MESH = "720k"
MOST_OVERHEAD = 0.02
LEAST_ROUNDS = 5
# Short runs in many rounds find a quiet moment more often than long ones.
ITERATIONS = {"cpu": 20, "gpu": 4000}
LAUNCHES_IN_AN_ITERATION = 9
# On three cells, a launch takes little but the library's time.
TINY_FLAGS, TINY_ITERATIONS = ("--grid", "1x1"), 3000
FILE = "overhead.json"
# The difference between the two ways without a profile is noise.
WAYS = {"off": {}, "on": {"LOP2_PROFILE": FILE}, "off again": {}}


@dataclass(frozen=True)
class Timing:
    pace: float  # seconds for an iteration
    rest: float  # those of the process outside set-up and the solve
    answer: float


def time_run(bench: Bench, variant: Variant, flags: Sequence[str], iterations: int, way: str) -> Timing:
    warm_up = min(WARM_UP[variant.memory], iterations - 1)
    program = bench.build.folder / f"bin/{AIRFOIL.name}_{variant.name}"
    command = [program, *flags, "--iters", iterations, *["--warm-up", warm_up] * (warm_up > 0)]
    start = time.monotonic()
    result = bench.run(command, variant, bench.scratch, **{"LOP2_PROFILE": "", **WAYS[way]})
    whole = time.monotonic() - start
    words = ("solve_seconds", "setup_seconds", "timed_iterations", AIRFOIL.answer)
    solve, setup, timed, answer = (last_number(result, rf"^{word} (\S+)$") for word in words)
    if WAYS[way]:
        kernels = json.loads((bench.scratch / FILE).read_text())["kernels"]
        launches = sum(record["count"] for kernel in kernels for record in kernel["launches"])
        expected = LAUNCHES_IN_AN_ITERATION * iterations * max(variant.ranks, 1)
        result.require(launches == expected, f"its profile has {launches} launches of {expected}")
        (bench.scratch / FILE).unlink()
    return Timing(solve / timed, whole - solve - setup, answer)


def best_of_each_way(bench: Bench, variant: Variant, flags: Sequence[str], iterations: int) -> dict[str, Timing]:
    """The ways take turns, so that a slow spell hurts all alike."""
    rounds = [
        {way: time_run(bench, variant, flags, iterations, way) for way in WAYS}
        for _ in range(max(bench.repeats, LEAST_ROUNDS))
    ]
    answer = rounds[0]["off"].answer
    if not all(
        math.isclose(it.answer, answer, rel_tol=AIRFOIL.tolerance, abs_tol=1e-14) for r in rounds for it in r.values()
    ):
        bench.problems.append(f"wrong answer: LOP2_PROFILE changed airfoil's on {variant}")
    return {way: Timing(min(it[way].pace for it in rounds), min(it[way].rest for it in rounds), answer) for way in WAYS}


def row(bench: Bench, variant: Variant, mesh: Mesh, iterations: int | None) -> list[str]:
    off, on, again = best_of_each_way(bench, variant, mesh.flags, iterations or ITERATIONS[variant.memory]).values()
    tiny_off, tiny_on, _ = best_of_each_way(bench, variant, TINY_FLAGS, iterations or TINY_ITERATIONS).values()
    overhead, noise = 2 * on.pace / (off.pace + again.pace) - 1, abs(again.pace / off.pace - 1)
    verdict = "too noisy" if noise > MOST_OVERHEAD else "met" if overhead <= MOST_OVERHEAD else "missed"
    return [
        str(variant),
        *(f"{timing.pace * 1e3:.4f}" for timing in (off, again, on)),
        f"{overhead:+.1%}",
        verdict,
        f"{(tiny_on.pace - tiny_off.pace) / LAUNCHES_IN_AN_ITERATION * 1e6:.2f}",
        f"{on.rest - off.rest:.2f}",
    ]


def run_overhead(bench: Bench, variants: Sequence[Variant], mesh_name: str, iterations: int | None) -> None:
    (mesh,) = (mesh for mesh in AIRFOIL.meshes if mesh.name == mesh_name)
    rows = [row(bench, variant, mesh, iterations) for variant in variants]
    print(f"LOP2_PROFILE on airfoil {mesh.name}: milliseconds for an iteration, and what it adds")
    target = f"at most {MOST_OVERHEAD:.0%}"
    print_table(["On", "off", "off again", "on", "overhead", target, "us a launch", "s at exit"], rows)
