"""Reads what programs print and write."""

from __future__ import annotations

import json
import os
import re
import struct
from pathlib import Path
from typing import Any

from .process import Result

PROFILE = "profile.json"
PROFILED = {"LOP2_PROFILE": PROFILE}


def read_profile() -> Any:
    return json.loads(Path(PROFILE).read_text())


def kernels_of(profile: Any) -> dict[str, Any]:
    return {kernel["name"]: kernel for kernel in profile["kernels"]}


def printed(result: Result, word: str) -> float:
    """The number on a solver's line that starts with `word`."""
    found = re.search(rf"^{word} (\S+)$", result.expect().stdout, re.MULTILINE)
    assert found, f"expected a line with {word}"
    return float(found[1])


def read_flow(path: str | Path) -> tuple[float, ...]:
    """The file that airfoil's --out writes."""
    data = Path(path).read_bytes()
    cells, dim = struct.unpack_from("ii", data)
    assert dim == 4
    return struct.unpack(f"{cells * dim}d", data[8:])


def airfoil_bits(result: Result) -> tuple[float, bytes]:
    """The answer of a run with `--out q.bin`, to compare exactly."""
    return printed(result, "rms"), Path("q.bin").read_bytes()


def temporary_files(folder: str = ".") -> list[str]:
    """lop2 writes to a hidden file, and renames it when it is whole."""
    return [name for name in os.listdir(folder) if name.startswith(".")]
