"""Meshes in Gmsh's own order. They take minutes to make, so the build folder keeps them."""

from __future__ import annotations

import shutil
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import process
from build_folder import ROOT


@dataclass(frozen=True)
class Geometry:
    name: str
    script: str
    flags: Sequence[str]

    def file(self, build: Path) -> Path:
        return build / f"meshes/{self.name}.dat"

    def is_available(self, build: Path) -> bool:
        return self.file(build).exists() or bool(shutil.which("gmsh"))

    def make(self, build: Path) -> Path:
        """In the text format, which needs no HDF5 on either side."""
        file = self.file(build)
        if not file.exists():
            print(f"Making {file} with Gmsh.", flush=True)
            file.parent.mkdir(exist_ok=True)
            with tempfile.TemporaryDirectory() as scratch:
                raw = Path(scratch) / "mesh.msh"
                process.run("gmsh", "-2", "-v", "1", "-bin", *self.flags, self.script, "-o", raw, cwd=ROOT)
                process.run(build / "bin/lop2", "mesh", "import", raw, "-o", file, cwd=ROOT)
        return file


def counts(file: Path) -> dict[str, int]:
    with file.open() as lines:
        return dict(zip(("nodes", "cells"), map(int, next(lines).split())))


WING_1M = Geometry("wing-1M", "docs/tutorial/wing.geo", ["-clscale", "0.215"])
SQUARE_1M = Geometry("square-1M", "bench/square.geo", ["-setnumber", "cells", "1000000"])
SQUARE_180K = Geometry("square-180k", "bench/square.geo", ["-setnumber", "cells", "180000"])
