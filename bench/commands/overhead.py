"""what a loop's launch costs airfoil, and what LOP2_PROFILE adds"""

from __future__ import annotations

import json
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator, Sequence
from dataclasses import replace

import arguments
from build_folder import BuildFolder
from catalogue import AIRFOIL, schedule
from process import Output
from results import OURS, Row
from runner import Bench, Job
from variants import UNTRANSLATED, Variant

TABLE = "Overhead: an iteration of airfoil"
USUAL_MESH = "720k"
# Short runs in many rounds find a quiet moment more often than long ones.
LEAST_ROUNDS = 5
ITERATIONS = {"cpu": 20, "gpu": 1000}
LAUNCHES_IN_AN_ITERATION = 9
# On three cells, a launch takes little but the library's time.
TINY_FLAGS = ["--grid", "1x1"]
TINY_ITERATIONS = 3000
PROFILE = "profile.json"
# The difference between the two ways without a profile is noise.
WAYS = {OURS: "", f"{OURS}, profiled": PROFILE, f"{OURS}, again": ""}


def add_options(parser: ArgumentParser) -> None:
    arguments.add_variants(parser)
    arguments.add_meshes(parser)


def needs(build: BuildFolder, options: Namespace) -> list[str]:
    return [AIRFOIL.program(variant.name) for variant in (UNTRANSLATED, *arguments.chosen_variants(build, options))]


def jobs(bench: Bench, case: str, flags: Sequence[str], variant: Variant, iterations: int) -> Iterator[Job]:
    answer = bench.untranslated(AIRFOIL.program(UNTRANSLATED.name), *flags, "--iters", iterations).number("rms")

    def read(row: Row, output: Output, _: BuildFolder) -> Iterator[Row]:
        output.require_answer("rms", answer, AIRFOIL.tolerance)
        if WAYS[row.program]:
            kernels = json.loads((output.folder / PROFILE).read_text())["kernels"]
            launches = sum(record["count"] for kernel in kernels for record in kernel["launches"])
            expected = LAUNCHES_IN_AN_ITERATION * iterations * max(variant.ranks, 1)
            output.require(launches == expected, f"its profile has {launches} launches of {expected}")
        solve = output.number("solve_seconds")
        seconds = solve / output.number("timed_iterations")
        figures = {
            "us a launch": seconds / LAUNCHES_IN_AN_ITERATION * 1e6,
            "s at start and exit": output.seconds - solve - output.number("setup_seconds"),
        }
        yield replace(row, seconds=seconds, figures=figures)

    for way, profile in WAYS.items():
        yield Job(
            row=Row(TABLE, case, str(variant), way),
            program=AIRFOIL.program(variant.name),
            arguments=[*flags, *schedule(iterations, variant.memory)],
            read=read,
            variant=variant,
            settings={"LOP2_PROFILE": profile},
            rounds=max(bench.rounds, LEAST_ROUNDS),
        )


def run(bench: Bench, options: Namespace) -> list[Row]:
    meshes = [mesh for mesh in AIRFOIL.meshes if mesh.name in (options.meshes or [USUAL_MESH])]
    chosen: list[Job] = []
    for variant in arguments.chosen_variants(bench.build, options):
        for mesh in meshes:
            flags = AIRFOIL.with_file(mesh, bench.build.path).flags
            chosen += jobs(bench, mesh.name, flags, variant, options.iters or ITERATIONS[variant.memory])
        chosen += jobs(bench, "3 cells", TINY_FLAGS, variant, options.iters or TINY_ITERATIONS)
    return bench.measure(chosen)
