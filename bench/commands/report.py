"""print saved results"""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from pathlib import Path

import results
import tables


def add_options(parser: ArgumentParser) -> None:
    parser.add_argument("files", nargs="+", type=Path, metavar="FILE", help="from --save")


def run(options: Namespace) -> int:
    rows = [row for file in options.files for row in results.load(file)]
    tables.print_tables(rows)
    tables.print_conclusion(rows)
    return 1 if any(row.failure for row in rows) else 0
