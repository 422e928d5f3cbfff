"""The commands of docs/walkthrough.md run as they are written, and do what it says."""

import os
import re
import shutil

from harness import ROOT, Case, require

PROGRAMS = ("gmsh", "pvpython", "xvfb-run")


def walk(context):
    shutil.copytree(
        ROOT / "docs/walkthrough", context.folder, ignore=shutil.ignore_patterns("*.png"), dirs_exist_ok=True
    )
    blocks = re.findall(r"```sh\n(.*?)```", (ROOT / "docs/walkthrough.md").read_text(), re.DOTALL)
    path = f"{context.build.folder / 'bin'}{os.pathsep}{os.environ['PATH']}"
    result = context.run("xvfb-run", "--auto-servernum", "sh", "-ec", "".join(blocks), env={"PATH": path}, timeout=600)
    result.expect("quadrilaterals", "no faults", "Maps have poor locality")
    advice = (context.folder / "profile.html").read_text().count("Maps have poor locality")
    require(advice == 1, "expected the advice for Gmsh's order, and not for the renumbered mesh")
    require((context.folder / "flow.png").stat().st_size > 10_000, "the picture is blank")


def cases(build):
    missing = [f"{name} is not installed" for name in PROGRAMS if not shutil.which(name)]
    missing += [] if build.config["HAVE_HDF5"] else ["lop2 was built without HDF5"]
    yield Case("walkthrough", walk, ["bin/airfoil_openmp"], skip=next(iter(missing), None), long=True, cores=2)
