#!/usr/bin/env python3
"""Puts results of `run.py --save` in docs/benchmark.json, and redraws the manual's tables and plot from that."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

import results
from plot import plot
from results import Row

BEGIN, END = "<!-- bench/publish.py writes from here -->\n", "<!-- to here -->\n"


def markdown_table(header: Sequence[str], rows: Sequence[Sequence[str]], names: int) -> str:
    """The first `names` columns are aligned left, and the others right."""
    rule = ["---" if column < names else "--:" for column in range(len(header))]
    return "".join(
        "| " + " | ".join(cell.replace("|", "\\|") for cell in row) + " |\n" for row in (header, rule, *rows)
    )


def tables(rows: Sequence[Row]) -> str:
    parts = []
    for machine in dict.fromkeys(row.machine for row in rows):
        cells = [results.row_cells(row) for row in rows if row.machine == machine]
        parts += [f"On {machine}:\n", markdown_table(results.ROW_HEADER, cells, names=4)]
    return "\n".join(["", *parts, ""])


def merged(old: Sequence[Row], new: Sequence[Row]) -> list[Row]:
    """Times compare only within a run, so a run replaces all the rows of a GPU, or of so many threads or ranks."""
    replaced = {row.on for row in new}
    return sorted([*(row for row in old if row.on not in replaced), *new], key=lambda row: row.is_on_gpu)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", type=Path, metavar="FILE")
    parser.add_argument("--docs", type=Path, default=Path(__file__).resolve().parents[1] / "docs", metavar="FOLDER")
    options = parser.parse_args()
    kept, page = options.docs / "benchmark.json", options.docs / "benchmark.md"
    rows: list[Row] = []
    for file in [kept] * kept.exists() + options.files:
        try:
            rows = merged(rows, results.load(file))
        except (OSError, ValueError, TypeError) as error:
            sys.exit(f"cannot take results from {file}: {error}")
    before, _, rest = page.read_text().partition(BEGIN)
    if END not in rest:
        sys.exit(f"{page} has no place for the tables")
    text, picture = before + BEGIN + tables(rows) + END + rest.partition(END)[2], plot(rows)
    results.save(rows, kept)
    page.write_text(text)
    (options.docs / "benchmark.svg").write_text(picture)


if __name__ == "__main__":
    main()
