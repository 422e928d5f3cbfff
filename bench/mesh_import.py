#!/usr/bin/env python3
"""Times `lop2 mesh import` on Gmsh's files of two sizes, against meshio reading them. See docs/meshes.md."""

from __future__ import annotations

import argparse
import os
import resource
import shutil
import sys
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "ffi-tests"))

from harness import ROOT, Build, Result, process
from report import print_table

FORMATS = ["4.1-binary", "4.1-text", "2.2-binary", "2.2-text"]
DIMENSIONS = {"quadrilaterals": 2, "tetrahedra": 3}
GROWTH, TIMEOUT_SECONDS = 10, 3600
PEER = """import meshio, sys, time
wall, cpu = time.perf_counter(), time.process_time()
mesh = meshio.read(sys.argv[1], "gmsh")
wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
print(wall, cpu, sum(len(it) for it in mesh.cells if it.dim == int(sys.argv[2])))
"""


@dataclass(frozen=True, order=True)
class Seconds:
    wall: float
    cpu: float


@dataclass(frozen=True)
class Box:
    """What box.geo makes."""

    kind: str
    side: int

    @classmethod
    def of_about(cls, kind: str, cells: int) -> Box:
        return cls(kind, round((cells / cls(kind, 1).cells) ** (1 / DIMENSIONS[kind])))

    @property
    def cells(self) -> int:
        return self.side**2 if DIMENSIONS[self.kind] == 2 else 6 * self.side**3

    @property
    def summary(self) -> str:
        is_plane = DIMENSIONS[self.kind] == 2
        nodes, bedges = (self.side + 1) ** DIMENSIONS[self.kind], 4 * self.side if is_plane else 12 * self.side**2
        return f"{nodes} nodes, {self.cells} cells ({self.kind}), {2 * self.cells - bedges // 2} edges, {bedges} bedges"

    def file(self, store: Path, version: str) -> Path:
        folder = store / f"{self.kind}-{self.side}"
        if not folder.exists():
            draft = Path(tempfile.mkdtemp(dir=store))
            numbers = ["-setnumber", "n", self.side, "-setnumber", "dimension", DIMENSIONS[self.kind]]
            run("gmsh", ROOT / "bench/box.geo", "-parse_and_exit", *numbers, "-setstring", "folder", draft).expect()
            draft.rename(folder)
        return folder / f"{version}.msh"


def run(*command: object) -> Result:
    return process.run(command, os.environ, Path.cwd(), TIMEOUT_SECONDS)


def time_import(lop2: Path, box: Box, source: Path, output: Path) -> Seconds:
    def cpu() -> float:
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    output.unlink(missing_ok=True)
    wall, used = time.perf_counter(), cpu()
    run(lop2, "mesh", "import", source, "-o", output).expect(box.summary)
    return Seconds(time.perf_counter() - wall, cpu() - used)


def time_peer(box: Box, source: Path) -> tuple[Seconds, float]:
    """The call, and the whole process."""
    start = time.perf_counter()
    result = run(sys.executable, "-c", PEER, source, DIMENSIONS[box.kind]).expect(f" {box.cells}\n")
    return Seconds(*map(float, result.stdout.split()[-3:-1])), time.perf_counter() - start


def time_floor(source: Path, output: Path) -> float:
    """One thread reads the input, and writes a file of the output's size in its place."""
    size, buffer = output.stat().st_size, bytearray(1 << 18)
    output.unlink()
    start = time.perf_counter()
    with source.open("rb", buffering=0) as reader, output.open("wb", buffering=0) as writer:
        while reader.readinto(buffer):
            pass
        for _ in range(0, size, len(buffer)):
            writer.write(buffer)
    return time.perf_counter() - start


def measure(options: argparse.Namespace, lop2: Path, store: Path, kind: str, version: str) -> Sequence[str]:
    boxes, output = [Box.of_about(kind, cells) for cells in (options.cells // GROWTH, options.cells)], store / "out.h5"
    tries = range(options.repeat)
    small, large = (min(time_import(lop2, box, box.file(store, version), output) for _ in tries) for box in boxes)
    checked = run(lop2, "mesh", "info", output, "--check").expect()
    size = float(checked.stdout.split(", in cells")[0].split()[-1])
    checked.require(abs(size - 1) < 1e-8, "expected the cells to fill the box")
    source = boxes[1].file(store, version)
    floor = min(time_floor(source, output) for _ in tries)
    output.unlink()
    peer, peer_process = min(time_peer(boxes[1], source) for _ in range(options.peer_repeat or options.repeat))
    figures = [small.wall, large.wall, large.wall / small.wall, large.wall / floor, large.cpu]
    return [kind, version, *(f"{figure:.2f}" for figure in (*figures, peer.wall, peer_process, peer.cpu))]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cells", type=int, default=10_000_000, metavar="N", help="in the larger meshes")
    parser.add_argument("--kinds", nargs="+", choices=DIMENSIONS, default=list(DIMENSIONS))
    parser.add_argument("--formats", nargs="+", choices=FORMATS, default=FORMATS)
    parser.add_argument("--repeat", type=int, default=3, metavar="N", help="keep the fastest of N runs (default: 3)")
    parser.add_argument("--peer-repeat", type=int, metavar="N", help="another number of runs for meshio")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="keep Gmsh's files there, 6 GB, for the next run")
    parser.add_argument("--build", type=Path, default=ROOT / "build", help="the Makefile's BUILD folder")
    parser.add_argument("--no-build", action="store_true", help="use lop2 as it is")
    options = parser.parse_args()
    if options.cells < 100 or options.repeat < 1:
        parser.error("it takes at least 100 cells and 1 run")
    if not (shutil.which("gmsh") and find_spec("meshio")):
        sys.exit(f"this needs gmsh, and meshio in {sys.executable}: run 'mk/deps.sh gmsh python3-meshio'")
    lop2 = Build(options.build, make=not options.no_build).folder / "bin/lop2"
    with tempfile.TemporaryDirectory(prefix="lop2-bench-") as scratch:
        store = (options.keep or Path(scratch)).resolve()
        store.mkdir(parents=True, exist_ok=True)
        try:
            rows = [measure(options, lop2, store, kind, it) for kind in options.kinds for it in options.formats]
        except AssertionError as error:
            sys.exit(str(error))
        finally:
            process.stop_all()
    print(f"Seconds to import about {options.cells // GROWTH} and {options.cells} cells; meshio reads the latter")
    headings = ["cells", "format", "small", "large", "x small", "x floor", "CPU", "meshio", "process", "its CPU"]
    print_table(headings, rows, names=2)
    return 0


if __name__ == "__main__":
    sys.exit(main())
