"""`lop2 mesh import` on Gmsh's files of two sizes, against meshio reading the larger"""

from __future__ import annotations

import shutil
import sys
import tempfile
import time
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from dataclasses import dataclass, replace
from importlib.util import find_spec
from pathlib import Path

import process
from arguments import positive
from build_folder import ROOT, BuildFolder
from process import Output, RunError
from results import OURS, Row
from runner import Bench, Job
from tables import skip

TABLE = "Mesh import: a file; meshio only reads it"
FORMATS = ["4.1-binary", "4.1-text", "2.2-binary", "2.2-text"]
DIMENSIONS = {"quadrilaterals": 2, "tetrahedra": 3}
GROWTH = 10
IMPORTED = "mesh.h5"
PEER = """import meshio, sys, time
started = time.perf_counter()
mesh = meshio.read(sys.argv[1], "gmsh")
print()
print("read_seconds", time.perf_counter() - started)
print("cells", sum(len(it) for it in mesh.cells if it.dim == int(sys.argv[2])))
"""


def add_options(parser: ArgumentParser) -> None:
    parser.add_argument("--cells", type=positive, default=10_000_000, metavar="N", help="in the larger meshes")
    parser.add_argument("--kinds", nargs="+", choices=DIMENSIONS, default=list(DIMENSIONS))
    parser.add_argument("--formats", nargs="+", choices=FORMATS, default=FORMATS)
    parser.add_argument("--peer-repeat", type=positive, metavar="N", help="another number of runs for meshio")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="keep Gmsh's files there, 6 GB, for the next run")
    parser.set_defaults(repeat=3)


def needs(build: BuildFolder, options: Namespace) -> list[str]:
    return []


@dataclass(frozen=True)
class Box:
    """What box.geo makes."""

    kind: str
    side: int

    @classmethod
    def of_about(cls, kind: str, cells: int) -> Box:
        return cls(kind, max(round((cells / cls(kind, 1).cells) ** (1 / DIMENSIONS[kind])), 1))

    @property
    def cells(self) -> int:
        return self.side**2 if DIMENSIONS[self.kind] == 2 else 6 * self.side**3

    @property
    def summary(self) -> str:
        nodes = (self.side + 1) ** DIMENSIONS[self.kind]
        bedges = 4 * self.side if DIMENSIONS[self.kind] == 2 else 12 * self.side**2
        return f"{nodes} nodes, {self.cells} cells ({self.kind}), {2 * self.cells - bedges // 2} edges, {bedges} bedges"

    def file(self, store: Path, version: str) -> Path:
        folder = store / f"{self.kind}-{self.side}"
        if not folder.exists():
            temporary = Path(tempfile.mkdtemp(dir=store))
            settings = ["-setnumber", "n", self.side, "-setnumber", "dimension", DIMENSIONS[self.kind]]
            settings += ["-setstring", "folder", temporary]
            process.run("gmsh", ROOT / "bench/box.geo", "-parse_and_exit", *settings, cwd=store)
            temporary.rename(folder)
        return folder / f"{version}.msh"


def floor_seconds(source: Path, imported: Path) -> float:
    """One thread reads the input, and writes a file of the output's size in its place."""
    size = imported.stat().st_size
    buffer = bytearray(1 << 18)
    imported.unlink()
    started = time.perf_counter()
    with source.open("rb", buffering=0) as reader, imported.open("wb", buffering=0) as writer:
        while reader.readinto(buffer):
            pass
        for _ in range(0, size, len(buffer)):
            writer.write(buffer)
    return time.perf_counter() - started


def our_job(box: Box, source: Path) -> Job:
    def read(row: Row, output: Output, build: BuildFolder) -> Iterator[Row]:
        output.require(box.summary in output.stdout + output.stderr, f"wrong answer: it should find {box.summary}")
        checked = process.run(build.program("lop2"), "mesh", "info", IMPORTED, "--check", cwd=output.folder)
        size = float(checked.stdout.split(", in cells")[0].split()[-1])
        checked.require(abs(size - 1) < 1e-8, "wrong answer: the cells should fill the box")
        floor = floor_seconds(source, output.folder / IMPORTED)
        figures = {"x floor": output.seconds / floor, "CPU s": output.cpu_seconds}
        yield replace(row, seconds=output.seconds, figures=figures)

    row = Row(TABLE, f"{box.cells} {box.kind}, {source.stem}", "all cores", OURS)
    return Job(row, "lop2", ["mesh", "import", source, "-o", IMPORTED], read)


def peer_job(box: Box, source: Path, rounds: int | None) -> Job:
    def read(row: Row, output: Output, _: BuildFolder) -> Iterator[Row]:
        output.require_answer("cells", box.cells, tolerance=0)
        figures = {"CPU s": output.cpu_seconds, "s with Python's start": output.seconds}
        yield replace(row, seconds=output.number("read_seconds"), figures=figures)

    row = replace(our_job(box, source).row, program="meshio")
    return Job(row, Path(sys.executable), ["-c", PEER, source, DIMENSIONS[box.kind]], read, rounds=rounds)


def run(bench: Bench, options: Namespace) -> list[Row]:
    if not shutil.which("gmsh"):
        raise RunError("gmsh is missing: run 'mk/deps.sh gmsh'")
    store = (options.keep or bench.scratch).resolve()
    store.mkdir(parents=True, exist_ok=True)
    jobs = []
    for kind in options.kinds:
        small = Box.of_about(kind, options.cells // GROWTH)
        large = Box.of_about(kind, options.cells)
        for version in options.formats:
            jobs += [our_job(box, box.file(store, version)) for box in (small, large)]
            if find_spec("meshio"):
                jobs.append(peer_job(large, large.file(store, version), options.peer_repeat))
            else:
                skip("meshio", f"{sys.executable} lacks it; run 'mk/deps.sh python3-meshio'")
    return bench.measure(jobs)
