"""Prints rows of results, whichever subcommand made them."""

from __future__ import annotations

import statistics
import sys
from collections.abc import Callable, Hashable, Sequence
from functools import cache

import summary
from results import Row

UNITS = {"s": 1, "ms": 1e-3, "us": 1e-6}


@cache
def skip(what: str, why: str) -> None:
    """Says so once."""
    print(f"Skipping {what}: {why}.", file=sys.stderr)


def grouped(rows: Sequence[Row], key: Callable[[Row], Hashable]) -> list[list[Row]]:
    groups: dict[Hashable, list[Row]] = {}
    for row in rows:
        groups.setdefault(key(row), []).append(row)
    return list(groups.values())


def print_columns(title: str, lines: Sequence[Sequence[str]], names: int) -> None:
    """The first line is the header. The first `names` columns are aligned left, and an empty one is left out."""
    columns = [
        [(cell.ljust if place < names else cell.rjust)(max(map(len, column))) for cell in column]
        for place, column in enumerate(zip(*lines))
        if any(column[1:])
    ]
    print(title, *("  " + "  ".join(line).rstrip() for line in zip(*columns)), "", sep="\n", flush=True)


def number(value: float | None) -> str:
    if value is None:
        return ""
    return str(value) if isinstance(value, int) else f"{value:.2f}"


def print_table(rows: Sequence[Row]) -> None:
    """A case's programs stand together, and each is set against the first."""
    shortest = min((row.seconds for row in rows if row.seconds), default=1)
    unit = next((unit for unit, size in UNITS.items() if shortest >= 0.1 * size), "us")

    def time(seconds: float) -> str:
        return f"{seconds / UNITS[unit]:.3f}" if seconds else ""

    headings = list(dict.fromkeys(heading for row in rows for heading in row.figures))
    lines = [["case", "on", "program", "", unit, "x lop2", "baseline", "change", *headings]]
    for case in grouped(rows, lambda row: (row.case, row.on)):
        first = case[0]
        for row in case:
            ratio = f"{row.seconds / first.seconds:.3f}" if row is not first and row.seconds and first.seconds else ""
            change = f"{row.seconds / row.baseline_seconds - 1:+.1%}" if row.baseline_seconds else ""
            names = [row.case, row.on, row.program, "FAILED" if row.failure else ""]
            times = [time(row.seconds), ratio, time(row.baseline_seconds), change]
            lines.append([*names, *times, *(number(row.figures.get(heading)) for heading in headings)])
    print_columns(rows[0].table, lines, names=4)


def print_tables(rows: Sequence[Row]) -> None:
    for table in grouped(rows, lambda row: row.table):
        print_table(table)


def print_conclusion(rows: Sequence[Row]) -> None:
    standings = summary.standings(rows)
    if any(standing.peer or standing.unchained for standing in standings):
        print_columns("Summary", [summary.HEADER, *(it.cells() for it in standings)], summary.NAME_COLUMNS)
    for table in grouped([row for row in rows if row.baseline_seconds], lambda row: row.table):
        ratios = {", ".join(row.key[1:]): row.seconds / row.baseline_seconds for row in table}
        worst = max(ratios, key=lambda name: ratios[name])
        print(f"{table[0].table}, against the baseline: {statistics.geometric_mean(ratios.values()) - 1:+.1%}", end="")
        print(f" in the geometric mean, and at worst {ratios[worst] - 1:+.1%} ({worst})")
    failed = [row for row in rows if row.failure]
    for row in failed:
        print(f"{row.program} failed {row.case} on {row.on}: {row.failure}", file=sys.stderr)
    print(f"{len(failed)} of {len(rows)} rows failed." if failed else "All answers agree.")
