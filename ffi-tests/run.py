#!/usr/bin/env python3
"""Runs lop2's C, C++ and Fortran tests, and builds just the programs that the chosen cases need.

Each ffi-tests/*.cpp, *.c or fortran/* is a program that passes by exiting with 0. It runs on every back end, without
MPI and on 1, 2, 3 and 5 ranks. Each ffi-tests/test_*.py adds the cases that its `cases(build)` yields.
ffi-tests/harness/__init__.py says how to write both.
"""

from __future__ import annotations

import argparse
import importlib
import re
import sys
from pathlib import Path

from harness import ROOT, Build, Case
from harness.build import CORES
from harness.programs import program_cases
from harness.schedule import run_cases


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("patterns", nargs="*", type=re.compile, help="run the cases whose names match any regex")
    parser.add_argument("-x", "--exclude", action="append", default=[], type=re.compile, metavar="REGEX")
    parser.add_argument("--gpu", action="store_true", help="run only the cases that need a real GPU")
    parser.add_argument("--long", action="store_true", help="include the slow cases")
    parser.add_argument("-j", "--jobs", type=int, default=CORES, help="cores to keep busy (default: all)")
    parser.add_argument("-v", "--verbose", action="store_true", help="show each command and its output")
    parser.add_argument("--build", type=Path, default=ROOT / "build", help="the Makefile's BUILD folder")
    parser.add_argument("--no-build", action="store_true", help="use the programs as they are")
    parser.add_argument("--list", action="store_true", help="print the cases' names, and run none")
    parser.add_argument("--list-needs", action="store_true", help="print the make targets that they need")
    return parser.parse_args()


def all_cases(build: Build) -> list[Case]:
    cases = list(program_cases(build))
    for module in sorted(Path(__file__).parent.glob("test_*.py")):
        cases += importlib.import_module(module.stem).cases(build)
    return cases


def is_chosen(case: Case, options: argparse.Namespace) -> bool:
    return (
        (not options.patterns or any(pattern.search(case.name) for pattern in options.patterns))
        and not any(pattern.search(case.name) for pattern in options.exclude)
        and (options.long or not case.long)
        and (case.gpu or not options.gpu)
    )


def main() -> int:
    options = parse_arguments()
    building = not (options.no_build or options.list or options.list_needs)
    build = Build(options.build, make=building)
    cases = [case for case in all_cases(build) if is_chosen(case, options)]
    if not cases:
        sys.exit("no case matches; --list shows them")
    if options.list:
        print(*(case.name for case in cases), sep="\n")
        return 0
    if options.list_needs:
        # The machine that these are built for may have the GPU that this one lacks.
        print(*build.targets(need for case in cases for need in case.needs))
        return 0
    if options.gpu and build.why_no_gpu:
        sys.exit(f"--gpu: {build.why_no_gpu}")
    build.make((need for case in cases if not case.skip for need in case.needs), options.jobs)
    return 0 if run_cases(build, cases, max(options.jobs, 1), options.verbose) else 1


if __name__ == "__main__":
    sys.exit(main())
