"""put saved results in docs/benchmark.json, and redraw the manual's tables and plot from that"""

from __future__ import annotations

import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from itertools import compress
from pathlib import Path

import results
import summary
from build_folder import ROOT
from plot import plot
from results import Row
from summary import Standing

BEGIN = "<!-- bench/run.py publish writes from here -->\n"
END = "<!-- to here -->\n"


def add_options(parser: ArgumentParser) -> None:
    parser.add_argument("files", nargs="*", type=Path, metavar="FILE", help="from --save")
    parser.add_argument("--docs", type=Path, default=ROOT / "docs", metavar="FOLDER")


def markdown(standings: Sequence[Standing]) -> str:
    """A table for each machine, without the columns that would be empty."""
    rule = ["---" if column < summary.NAME_COLUMNS else "--:" for column in range(len(summary.HEADER))]
    text = "\n"
    for machine in dict.fromkeys(it.ours.machine for it in standings):
        rows = [it.cells() for it in standings if it.ours.machine == machine]
        is_filled = [any(column) for column in zip(*rows)]
        lines = [compress(line, is_filled) for line in (summary.HEADER, rule, *rows)]
        text += f"On {machine}:\n\n" + "".join(f"| {' | '.join(line)} |\n" for line in lines) + "\n"
    return text


def merged(old: Sequence[Row], new: Sequence[Row]) -> list[Row]:
    """Times compare only within a run, so a run replaces all the rows of a GPU, or of so many threads or ranks."""
    new = [row for row in new if row.table == summary.SOLVERS_TABLE]
    replaced = {row.on for row in new}
    return sorted([*(row for row in old if row.on not in replaced), *new], key=lambda row: "GPU" in row.on)


def run(options: Namespace) -> int:
    kept = options.docs / "benchmark.json"
    rows = results.load(kept) if kept.exists() else []
    for file in options.files:
        new = results.load(file)
        if any(row.failure for row in new):
            sys.exit(f"{file} has rows that failed")
        rows = merged(rows, new)
    page = next((page for page in options.docs.glob("*.md") if BEGIN in page.read_text()), None)
    if not page:
        sys.exit(f"no page in {options.docs} has the line {BEGIN.strip()}")
    before, _, rest = page.read_text().partition(BEGIN)
    _, end, after = rest.partition(END)
    if not end:
        sys.exit(f"{page} lacks the line {END.strip()}")
    standings = summary.standings(rows)
    page.write_text(before + BEGIN + markdown(standings) + END + after)
    (options.docs / "benchmark.svg").write_text(plot(standings))
    results.save(rows, kept)
    return 0
