"""What the tests of `lop2 mesh` and of files share. A module that imports it is skipped without meshio and h5py."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import pytest

from harness import LOP2, Result, run

h5py = pytest.importorskip("h5py")
meshio = pytest.importorskip("meshio")
np = pytest.importorskip("numpy")

Tables = dict[str, Any]


def mesh(*arguments: object) -> Result:
    return run(LOP2, "mesh", *arguments)


def gmsh(geometry: str, *flags: object, **numbers: float) -> Path:
    """Has Gmsh write m.msh."""
    settings = [word for name, value in numbers.items() for word in ("-setnumber", name, value)]
    run("gmsh", Path(__file__).with_name(f"{geometry}.geo"), "-3", "-v", 2, *settings, *flags, "-o", "m.msh").expect()
    return Path("m.msh")


def tables(path: str | Path) -> Tables:
    """Each dataset of an HDF5 file."""
    found: Tables = {}
    with h5py.File(path, "r") as file:
        file.visititems(lambda name, it: found.update({name: it[()]} if isinstance(it, h5py.Dataset) else {}))
    return found


def imported(source: str | Path, *flags: object) -> Tables:
    """Imports a file as m.h5, and returns its tables."""
    mesh("import", source, "-o", "m.h5", *flags).expect()
    return tables("m.h5")
