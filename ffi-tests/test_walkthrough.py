"""The commands of docs/walkthrough.md run as they are written, and do what it says."""

import os
import re
import shutil
from pathlib import Path

import pytest

from harness import BUILD, ROOT, needs_checkout, needs_hdf5, needs_tools, run


@pytest.mark.long
@pytest.mark.timeout(600)
@pytest.mark.needs(BUILD / "bin/airfoil_openmp")
@needs_hdf5
@needs_tools("gmsh", "pvpython", "xvfb-run")
@needs_checkout
def test_walkthrough():
    shutil.copytree(ROOT / "docs/walkthrough", ".", ignore=shutil.ignore_patterns("*.png"), dirs_exist_ok=True)
    blocks = re.findall(r"```sh\n(.*?)```", (ROOT / "docs/walkthrough.md").read_text(), re.DOTALL)
    path = f"{BUILD / 'bin'}{os.pathsep}{os.environ['PATH']}"
    result = run("xvfb-run", "--auto-servernum", "sh", "-ec", "".join(blocks), env={"PATH": path})
    result.expect("quadrilaterals", "no faults", "Maps have poor locality")
    advice = Path("profile.html").read_text().count("Maps have poor locality")
    assert advice == 1, "expected the advice for Gmsh's order, and not for the renumbered mesh"
    assert Path("flow.png").stat().st_size > 10_000, "the picture is blank"
