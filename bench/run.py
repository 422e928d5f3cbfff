#!/usr/bin/env python3
"""lop2's benchmark. It checks every answer, and fails if one is wrong. Without a subcommand, it runs `all`."""

from __future__ import annotations

import sys
import tempfile
from argparse import ArgumentParser, Namespace
from pathlib import Path

import arguments
import results
import tables
import variants
from build_folder import BuildFolder
from commands import (
    block_solvers,
    boundaries,
    mesh_import,
    overhead,
    publish,
    report,
    set_up,
    solvers,
    traffic,
    translation,
)
from process import RunError
from results import Row
from runner import Bench

USUAL = {
    "set-up": set_up,
    "translation": translation,
    "boundaries": boundaries,
    "traffic": traffic,
    "block-solvers": block_solvers,
    "solvers": solvers,
    "overhead": overhead,
}
BENCHMARKS = {**USUAL, "mesh-import": mesh_import}
READERS = {"report": report, "publish": publish}
ONLY = {
    "cpu": ["solvers"],
    "gpu": ["solvers"],
    "setup": ["set-up"],
    "translation": ["translation"],
    "boundaries": ["boundaries", "traffic", "block-solvers"],
    "profiler": ["overhead"],
}


def parse(words: list[str]) -> Namespace:
    parser = ArgumentParser(description=__doc__)
    subcommands = parser.add_subparsers(dest="command", metavar="SUBCOMMAND", required=True)
    every = subcommands.add_parser("all", help=", ".join(USUAL), conflict_handler="resolve")
    every.add_argument("--only", choices=ONLY, help="one part; cpu and gpu are the solvers on those")
    arguments.add_measuring(every)
    for name, command in {**BENCHMARKS, **READERS}.items():
        own = subcommands.add_parser(name, help=command.__doc__, description=command.__doc__)
        if name in BENCHMARKS:
            arguments.add_measuring(own)
        command.add_options(own)
        if name in USUAL:
            command.add_options(every)
    has_subcommand = words and (words[0] in ("-h", "--help") or not words[0].startswith("-"))
    options = parser.parse_args(words if has_subcommand else ["all", *words])
    if options.command == "all" and options.only in ("cpu", "gpu"):
        names = options.variants or variants.USUAL_NAMES
        options.variants = [name for name in names if variants.Variant(name).memory == options.only]
        if not options.variants:
            parser.error(f"none of those variants runs on a {options.only.upper()}")
    return options


def chosen_benchmarks(options: Namespace) -> list[str]:
    """Options that narrow the solvers leave out the other parts, unless those have options too."""
    if options.command != "all":
        return [options.command]
    if options.only:
        chosen = set(ONLY[options.only])
    elif options.solvers or options.meshes or options.variants:
        chosen = {"solvers"}
    else:
        chosen = set(USUAL) - ({"translation", "overhead"} if options.short else set())
    if options.setup_meshes:
        chosen.add("set-up")
    if options.translate_loops:
        chosen.add("translation")
    return [name for name in USUAL if name in chosen]


def measure(options: Namespace) -> int:
    build = BuildFolder(options.build, may_make=not (options.no_build or options.list_needs))
    baseline = BuildFolder(options.baseline, may_make=False) if options.baseline else None
    names = chosen_benchmarks(options)
    programs = [program for name in names for program in BENCHMARKS[name].needs(build, options)]
    if options.list_needs:
        print(*build.targets(programs))
        return 0
    build.make(programs)
    rows: list[Row] = []
    with tempfile.TemporaryDirectory(prefix="lop2-bench-") as scratch:
        bench = Bench(build, baseline, Path(scratch), options.repeat)
        for name in names:
            try:
                new = BENCHMARKS[name].run(bench, options)
            except RunError as error:
                new = [Row(name, case=name, on="this machine", program="the benchmark", failure=str(error))]
            tables.print_tables(new)
            rows += new
            if options.save:
                results.save(rows, options.save)
    if not rows:
        sys.exit("there is nothing to run")
    tables.print_conclusion(rows)
    return 1 if any(row.failure for row in rows) else 0


if __name__ == "__main__":
    given = parse(sys.argv[1:])
    sys.exit(READERS[given.command].run(given) if given.command in READERS else measure(given))
