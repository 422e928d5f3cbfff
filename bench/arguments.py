"""The options that several subcommands have."""

from __future__ import annotations

import os
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from pathlib import Path

import variants
from build_folder import CORES, ROOT, BuildFolder
from catalogue import SOLVERS
from tables import skip
from variants import Variant


def positive(text: str) -> int:
    if int(text) < 1:
        raise ArgumentTypeError(f"{text} is less than 1")
    return int(text)


def new_file(text: str) -> Path:
    if Path(text).is_dir() or not Path(text).parent.is_dir():
        raise ArgumentTypeError(f"cannot write {text}")
    return Path(text)


def executables_in(folder: str) -> list[Path]:
    found = [path for path in sorted(Path(folder).resolve().glob("*")) if path.is_file() and os.access(path, os.X_OK)]
    if not any(path.name.startswith((*(it.name for it in SOLVERS), "setup_mpi", "translate")) for path in found):
        raise ArgumentTypeError(f"{folder} is not a folder with an executable such as airfoil_openmp")
    return found


def add_measuring(parser: ArgumentParser) -> None:
    parser.add_argument("--build", type=Path, default=ROOT / "build", help="the Makefile's BUILD folder")
    parser.add_argument("--baseline", type=Path, metavar="FOLDER", help="another, built already, to compare it with")
    parser.add_argument("--no-build", action="store_true", help="use the programs as they are")
    parser.add_argument("--list-needs", action="store_true", help="print the make targets that it needs")
    parser.add_argument("--repeat", type=positive, default=1, metavar="N", help="keep the fastest of N runs")
    parser.add_argument("--save", type=new_file, metavar="FILE", help="write the results there, as JSON")


def add_peers(parser: ArgumentParser) -> None:
    parser.add_argument("--peers", type=executables_in, default=[], metavar="FOLDER", help="programs to compare with")


def add_short(parser: ArgumentParser) -> None:
    parser.add_argument("--short", action="store_true", help="small cases only")


def add_meshes(parser: ArgumentParser) -> None:
    names = dict.fromkeys(mesh.name for solver in SOLVERS for mesh in solver.meshes)
    parser.add_argument("--meshes", nargs="+", choices=names)
    parser.add_argument("--iters", type=positive, metavar="N", help="instead of each mesh's usual iterations")


def add_variants(parser: ArgumentParser) -> None:
    usual = " ".join(variants.USUAL_NAMES)
    parser.add_argument("--variants", nargs="+", choices=variants.NAMES, help=f"default: {usual}")
    parser.add_argument("--cores", type=positive, default=CORES, metavar="N", help="for threads and ranks")


def chosen_variants(build: BuildFolder, options: Namespace) -> list[Variant]:
    """Those that this machine can run; but for --list-needs, all that it can build."""
    chosen: dict[str, Variant] = {}
    for name in options.variants or variants.USUAL_NAMES:
        variant = Variant.on_cores(name, options.cores)
        if variant.ranks and build.why_no_mpi:
            skip(name, build.why_no_mpi)
        elif variant.memory == "gpu" and not options.list_needs and (why := build.why_missing("CUDA devices")):
            skip(name, why)
        else:
            # On one core, genseq and openmp are the same case.
            chosen.setdefault(str(variant), variant)
    return list(chosen.values())
