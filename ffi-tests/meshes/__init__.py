"""What the tests of `lop2 mesh` and of VTK output share. `checks` needs packages that a machine may lack."""

from __future__ import annotations

import importlib
import shutil
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from harness import Build, Case, Context, Result

FOLDER = Path(__file__).parent


def oracle() -> Any:
    return importlib.import_module("meshes.checks")


def needing_tools(build: Build, case: Case, uses_gmsh: bool = False, uses_hdf5: bool = True) -> Case:
    obstacles = {
        "lop2 was built without HDF5": uses_hdf5 and not build.config["HAVE_HDF5"],
        "meshio or h5py is missing": not (find_spec("meshio") and find_spec("h5py")),
        "gmsh is missing": uses_gmsh and not shutil.which("gmsh"),
    }
    return replace(case, skip=case.skip or next((why for why, holds in obstacles.items() if holds), None))


def mesh(context: Context, *arguments: object) -> Result:
    return context.run(context.build.folder / "bin/lop2", "mesh", *arguments)


def gmsh(context: Context, geometry: str, *flags: object, **numbers: float) -> Path:
    """Has Gmsh write m.msh."""
    settings = [word for name, value in numbers.items() for word in ("-setnumber", name, value)]
    context.run("gmsh", FOLDER / f"{geometry}.geo", "-3", "-v", 2, *settings, *flags, "-o", "m.msh").expect()
    return context.folder / "m.msh"


def imported(context: Context, source: Path, *flags: object) -> Any:
    """Imports a file as m.h5, and returns its tables."""
    mesh(context, "import", source, "-o", "m.h5", *flags).expect()
    return oracle().tables(context.folder / "m.h5")
