"""a generated program of many loops, through `lop2 translate` and peers"""

from __future__ import annotations

import os
import shlex
import shutil
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import arguments
import process
from build_folder import CORES, BuildFolder
from many_loops import write_program
from process import Output
from results import OURS, Row
from runner import Bench, Job
from tables import skip

TABLE = "Translation: all files, into an empty folder"
USUAL_LOOPS = 500
TARGETS = ("openmp", "cuda")


def add_options(parser: ArgumentParser) -> None:
    arguments.add_peers(parser)
    parser.add_argument("--translate-loops", type=arguments.positive, metavar="N", help=f"default: {USUAL_LOOPS}")


def needs(build: BuildFolder, options: Namespace) -> list[str]:
    return []


def build_and_run(sources: Sequence[Path], headers: Path, build: BuildFolder, target: str) -> Output:
    """In the folder of the first source."""
    folder = sources[0].parent
    cxx = [*shlex.split(os.environ.get("CXX", "c++")), "-fopenmp"]

    def compiled(source: Path) -> Path:
        compiler = ["nvcc", "-arch=native"] if source.suffix == ".cu" else cxx
        flags = ["-std=c++17", "-O1", f"-I{headers}", f"-I{build.path}/include"]
        process.run(*compiler, *flags, "-c", source, "-o", source.with_suffix(".o"), cwd=folder)
        return source.with_suffix(".o")

    with ThreadPoolExecutor(CORES) as pool:
        objects = list(pool.map(compiled, sources))
    linker = ["nvcc"] if any(source.suffix == ".cu" for source in sources) else cxx
    lib = build.path / "lib"
    libraries = [lib / f"lop2_use_{target}.o", f"-L{lib}", "-llop2", "-Xlinker", f"-rpath={lib}"]
    process.run(*linker, *objects, *libraries, "-o", "many_loops", cwd=folder)
    settings = ["LOP2_TARGET=cpu"] if build.why_missing("CUDA devices") else []
    return process.run("env", *settings, folder / "many_loops", cwd=folder)


class Checker:
    """Builds and runs what a translator wrote, unless it has seen those files before."""

    def __init__(self, sources: Sequence[Path], build: BuildFolder) -> None:
        self._sources = sources
        self._answer = build_and_run(sources, sources[0].parent, build, "seq").number("sum")
        self._checked: set[tuple[object, ...]] = set()

    def read(self, row: Row, output: Output, build: BuildFolder) -> Iterator[Row]:
        # Upstream's translator puts all kernels in one more file.
        files = [output.folder / source.name for source in self._sources]
        files += sorted(output.folder.glob("*/op2_kernels.c*"))
        output.require(all(file.exists() for file in files), "it did not translate every source")
        contents = (build, *(file.read_bytes() for file in files))
        if contents not in self._checked:
            ran = build_and_run(files, self._sources[0].parent, build, row.on)
            ran.require_answer("sum", self._answer, tolerance=1e-8)
            self._checked.add(contents)
        yield replace(row, seconds=output.seconds, figures={"CPU s": output.cpu_seconds})


def run(bench: Bench, options: Namespace) -> list[Row]:
    if why := bench.build.why_missing("translator"):
        skip("translation", why)
        return []
    loops = options.translate_loops or USUAL_LOOPS
    folder = bench.scratch / "many_loops"
    folder.mkdir()
    sources = write_program(folder, loops)
    explained = process.run(bench.build.program("lop2"), "translate", "--explain", *sources, cwd=folder)
    explained.require(explained.stdout.count("CPU: SIMD lanes") == loops, f"expected {loops} loops in SIMD lanes")
    checker = Checker(sources, bench.build)
    jobs = []
    for target in TARGETS:
        row = Row(TABLE, f"{loops} loops in {len(sources)} files", target, OURS)
        words = ["-t", target, *sources, "-o", "."]
        jobs.append(Job(row, "lop2", ["translate", *words], checker.read))
        for peer in (peer for peer in options.peers if peer.name.startswith("translate")):
            if target == "cuda" and (bench.build.why_missing("CUDA devices") or not shutil.which("nvcc")):
                skip(f"{peer.name} for cuda", "its answer cannot be checked without nvcc and a GPU")
            else:
                jobs.append(Job(replace(row, program=peer.name), peer, words, checker.read))
    return bench.measure(jobs)
