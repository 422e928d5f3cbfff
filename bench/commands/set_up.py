"""partitioning, halos, renumbering, a plan and a fetch, by bench/setup.cpp"""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import arguments
from build_folder import BuildFolder
from process import Output
from results import OURS, Row
from runner import Bench, Job
from tables import skip
from variants import Variant

TABLE = "Set-up: op_partition with its halos, outside ParMETIS"
PROGRAM = "setup_mpi_seq"
VARIANT = Variant("mpi_genseq", ranks=2)
BUILT_IN = f"{OURS}, built-in"
STEPS = {"library": "ParMETIS s", "renumber": "renumber s", "plan": "plan s", "fetch": "fetch s"}
METHODS = {"INERTIAL": "", "PARMETIS": "KWAY"}
MESHES: dict[str, Sequence[object]] = {
    "30k": [100, 100],
    "1M": [500, 667],
    "1M-shuffled": [500, 667, "shuffled"],
    "10M": [1581, 2110],
    "10M-shuffled": [1581, 2110, "shuffled"],
}
USUAL_MESHES = ["1M", "1M-shuffled", "10M"]


def add_options(parser: ArgumentParser) -> None:
    arguments.add_peers(parser)
    arguments.add_short(parser)
    parser.add_argument("--setup-meshes", nargs="+", choices=MESHES, help=f"default: {' '.join(USUAL_MESHES)}")


def needs(build: BuildFolder, options: Namespace) -> list[str]:
    return [] if build.why_no_mpi else [PROGRAM]


def read(row: Row, output: Output, _: BuildFolder) -> Iterator[Row]:
    output.require(output.number("wrong_values") == 0, "wrong answer: it fetched other values than it declared")
    figures = {heading: output.number(f"{step}_seconds") for step, heading in STEPS.items()}
    figures["halo"] = int(output.number("halo"))
    figures["most cells"] = int(output.number("most_cells"))
    figures["peak MiB"] = output.peak_bytes / 2**20
    program = BUILT_IN if row.program == OURS and "built-in partitioner" in output.stderr else row.program
    seconds = output.number("partition_seconds") - output.number("library_seconds")
    yield replace(row, program=program, seconds=seconds, figures=figures)


def jobs(method: str, mesh: str, peers: Sequence[Path]) -> Iterator[Job]:
    row = Row(TABLE, f"{method} {mesh}", str(VARIANT), OURS)
    ours = Job(row, PROGRAM, [method, METHODS[method], *MESHES[mesh]], read, VARIANT)
    yield ours
    if method == "PARMETIS":
        # The folder of the run is empty, so ParMETIS is not found.
        yield replace(ours, row=replace(row, program=BUILT_IN), settings={"PARMETIS_INSTALL_PATH": "."})
    for peer in peers:
        if peer.name.startswith("setup_mpi"):
            yield replace(ours, row=replace(row, program=peer.name), program=peer)


def run(bench: Bench, options: Namespace) -> list[Row]:
    if bench.build.why_no_mpi:
        skip("set-up", bench.build.why_no_mpi)
        return []
    meshes = options.setup_meshes or (USUAL_MESHES[:1] if options.short else USUAL_MESHES)
    return bench.measure([job for method in METHODS for mesh in meshes for job in jobs(method, mesh, options.peers)])
