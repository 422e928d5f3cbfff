"""the messages that fill a cubed sphere's ghosts, by bench/traffic"""

from __future__ import annotations

import json
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from dataclasses import replace

from build_folder import BuildFolder
from process import Output
from results import OURS, Row
from runner import Bench, Job

TABLE = "Traffic: what a rank sends for 6x90x90 cells, 3 deep with dim 4"
PROGRAM = "boundary_traffic"
KINDS = {"pruned": "ghosts", "halo": "the stencil's own halo"}


def add_options(parser: ArgumentParser) -> None:
    pass


def needs(build: BuildFolder, options: Namespace) -> list[str]:
    return [PROGRAM]


def read(row: Row, output: Output, _: BuildFolder) -> Iterator[Row]:
    """The program has checked the ghosts."""
    lines = [json.loads(line) for line in output.stdout.splitlines()]
    for kind, case in KINDS.items():
        for line in lines:
            figures = {name.replace("_", " "): count for name, count in line[kind].items()}
            yield replace(row, case=case, on=f"{line['ranks']} ranks", figures=figures)


def run(bench: Bench, options: Namespace) -> list[Row]:
    # By its path, as counts need no baseline.
    program = bench.build.program(PROGRAM)
    return bench.measure([Job(Row(TABLE, "ghosts", "threads as ranks", OURS), program, [], read, rounds=1)])
