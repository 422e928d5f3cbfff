"""operators against plain loops, by bench/operators.cpp"""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from dataclasses import replace

import arguments
from build_folder import BuildFolder
from process import Output
from results import OURS, Row
from runner import Bench, Job
from variants import ONE_THREAD

TABLE = "Boundaries: applying an operator"
PROGRAM = "operators_seq"
TOLERANCE = 1e-12


def add_options(parser: ArgumentParser) -> None:
    arguments.add_short(parser)


def needs(build: BuildFolder, options: Namespace) -> list[str]:
    return ["memory_floor", PROGRAM]


def read_line(blank: Row, line: str, bandwidth: float) -> Iterator[Row]:
    """A line has a kind, a title, two counts, the times of its ways, and the largest error."""
    kind, title, rows, count, *times, error = line.split("|")
    blank = replace(blank, case=f"{kind}: {title}")
    if not float(error) <= TOLERANCE:
        yield replace(blank, failure=f"wrong answer: it is out by {error}")
    elif kind == "pruning":
        whole, pruned = map(float, times)
        yield replace(blank, seconds=pruned, figures={"rows": int(count)})
        yield replace(blank, program=f"{OURS}, unpruned", seconds=whole, figures={"rows": int(rows)})
    else:
        ours, csr, loop = map(float, times)
        yield replace(blank, seconds=ours, figures={"rows": int(rows), "x floor": ours * bandwidth / int(count)})
        if kind == "structured":
            yield replace(blank, program=f"{OURS}, as CSR", seconds=csr)
        yield replace(blank, program="plain CSR loop", seconds=loop)


def run(bench: Bench, options: Namespace) -> list[Row]:
    bandwidth = bench.bandwidth(ONE_THREAD)

    def read(blank: Row, output: Output, _: BuildFolder) -> list[Row]:
        lines = [line for line in output.stdout.splitlines() if "|" in line]
        output.require(lines, "it printed no times")
        return [row for line in lines for row in read_line(blank, line, bandwidth)]

    seconds_for_a_figure = 0.01 if options.short else 0.3
    return bench.measure([Job(Row(TABLE, "operators", str(ONE_THREAD), OURS), PROGRAM, [seconds_for_a_figure], read)])
