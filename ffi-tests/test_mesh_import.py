"""`lop2 mesh import`, on files that Gmsh and meshio write."""

import os
import pty
import select
import subprocess
import time
from itertools import product
from pathlib import Path

import pytest

from harness import FORMATS, LOP2, ROOT, case, needs_hdf5, needs_tools, run
from harness.outputs import read_flow, temporary_files
from meshes import gmsh, imported, mesh, np, tables
from meshes.checks import check_against_meshio, check_geometry, places, write_with_meshio

ENCODINGS = {
    "2.2-text": ["-format", "msh22"],
    "2.2-binary": ["-format", "msh22", "-bin"],
    "4.1-text": ["-format", "msh41"],
    "4.1-binary": ["-format", "msh41", "-bin"],
}
# The geometry, its numbers, and its area or volume.
MESHES = {
    "triangles": ("plate", {}, 11),
    "quadrilaterals": ("plate", {"quads": 2}, 11),
    "mixed-2d": ("plate", {"quads": 1}, 11),
    "tetrahedra": ("block", {"kinds": 1}, 6),
    "hexahedra": ("block", {"kinds": 2}, 6),
    "mixed-3d": ("block", {"kinds": 3}, 12),
}
SAMPLE = FORMATS / "gmsh/plate-4.1.msh"

pytestmark = [needs_hdf5, pytest.mark.app("airfoil")]
needs_gmsh = needs_tools("gmsh")


@needs_gmsh
@pytest.mark.parametrize(
    ("kind", "encoding"),
    [
        case(kind, encoding, long=row % 2 != column % 2)
        for row, kind in enumerate(MESHES)
        for column, encoding in enumerate(ENCODINGS)
    ],
)
def test_from_gmsh(kind, encoding):
    geometry, numbers, size = MESHES[kind]
    source = gmsh(geometry, *ENCODINGS[encoding], **numbers)
    ours = imported(source)
    check_geometry(ours, size)
    check_against_meshio(ours, source)
    assert ("triangles" in ours or "tetrahedra" in ours) == ("mixed" in kind)
    if geometry == "plate":
        assert ours["groups/cells/left_main"] == 20
        assert ours["groups/faces/far field"] == 1
        assert ours["p_node_tag"].ravel().tolist().count(30) == 1, "expected the corner's tag"
    mesh("info", "m.h5", "--check").expect(f" {size}, in cells", "no faults")


@pytest.mark.parametrize("kind", ["triangle", "quad", "tetra", "hexahedron"])
def test_from_meshio(kind):
    source = Path("m.msh")
    for version, is_binary in product(("2.2", "4.1"), (False, True)):
        write_with_meshio(source, kind, version, is_binary)
        ours = imported(source)
        check_geometry(ours, 6 if kind in ("triangle", "quad") else 12)
        check_against_meshio(ours, source)


def tags_by_place(ours):
    pairs = [("pcell", "p_cell_tag"), ("pedge", "p_edge_tag"), ("pbedge", "p_bedge_tag"), ("pbedge", "p_bound")]
    return [{places(ours["p_x"], row): it[0] for row, it in zip(ours[a], ours[b])} for a, b in pairs]


@needs_gmsh
@pytest.mark.parametrize("encoding", [case(it, long="text" in it) for it in ENCODINGS])
def test_gmshs_options_change_nothing(encoding):
    """Neither partitions, parameters nor groups that enclose others."""
    plain = tags_by_place(imported(gmsh("plate", quads=1)))
    for more, groups in (["-part", 3], 1), (["-save_parametric"], 1), ([], 2):
        assert tags_by_place(imported(gmsh("plate", *ENCODINGS[encoding], *more, quads=1, groups=groups))) == plain


@needs_gmsh
def test_refuses_what_it_cannot_hold():
    for flags in ENCODINGS["2.2-binary"], ENCODINGS["4.1-text"]:
        for geometry, more, numbers, words in [
            ("plate", ["-order", 2], {}, ["6-node triangle", "-order 1"]),
            ("block", [], {"kinds": 2, "recombined": 0}, ["6-node prism"]),
        ]:
            result = mesh("import", gmsh(geometry, *flags, *more, **numbers), "-o", "m.h5")
            result.expect_error("m.msh", "offset" if "-bin" in flags else "line", *words)
    mesh("import", gmsh("plate", "-format", "msh40"), "-o", "m.h5").expect_error("4.0", "msh41")
    assert os.listdir() == ["m.msh"]


@needs_gmsh
def test_finds_the_walls():
    def on_the_block(ours):
        middles = ours["p_x"][ours["pbedge"]].mean(axis=1)
        return (abs(middles - 1.5).max(axis=1) < 0.6).tolist()

    for groups in 0, 1:
        ours = imported(gmsh("plate", quads=2, groups=groups))
        assert ours["p_bound"].ravel().tolist() == [2 - it for it in on_the_block(ours)]
    ours = imported("m.msh", "--wall", "far field")
    assert ours["p_bound"].ravel().tolist() == [1 + it for it in on_the_block(ours)]
    mesh("import", "m.msh", "-o", "m.h5", "--wall", "seam").expect_error('"seam"', 'group 7 "block"')


@needs_gmsh
@pytest.mark.parametrize("quads", [2, 1], ids=["quadrilaterals", "mixed"])
def test_airfoil_runs_on_it(app, quads):
    """With no wall the free stream stays as it is, which needs every normal right. A wall slows the flow before it."""
    Path("open.msh").write_text(gmsh("plate", quads=quads, size=0.3).read_text().replace('"block"', '"inlet"'))
    for name in "open.msh", "m.msh":
        ours = imported(name)
        app("--mesh", "m.h5", "--iters", 50, "--out", "q").expect()
        q = np.reshape(read_flow("q"), (-1, 4))
        assert np.allclose(q, ours["p_q"], atol=1e-12) == (name == "open.msh")
    x, y = ours["p_x"][ours["pcell"]].mean(axis=1).T
    before = (abs(x - 0.85) < 0.15) & (abs(y - 1.5) < 0.3)
    assert q[before, 0].min() > 1
    assert q[before, 1].max() < 0.7 * ours["qinf"][1]


def test_a_failure_keeps_the_output():
    whole = SAMPLE.read_bytes()
    Path("m.msh").write_bytes(whole)
    Path("cut.msh").write_bytes(whole[:-40])
    mesh("import", "m.msh", "-o", "m.h5").expect()
    before = Path("m.h5").read_bytes()
    last_line = len(whole[:-40].splitlines())
    mesh("import", "cut.msh", "-o", "m.h5").expect_error("cut.msh", f"line {last_line}:", "cut short")
    limited = ["sh", "-c", 'ulimit -f 8; exec "$@"', "sh", LOP2]
    run(*limited, "mesh", "import", "m.msh", "-o", "m.h5").expect_error("m.h5", "ulimit")
    mesh("import", "none.msh", "-o", "m.h5").expect_error("cannot read", "none.msh")
    mesh("import", "m.h5", "-o", "./m.h5").expect_error("would overwrite")
    mesh("import", "m.msh", "-o", "none/m.h5").expect_error("folder does not exist")
    assert Path("m.h5").read_bytes() == before
    assert sorted(os.listdir()) == ["cut.msh", "m.h5", "m.msh"]


@pytest.mark.long
@needs_gmsh
def test_a_large_mesh(tmp_path):
    """Threads share the work, and the initial flow is compressed. Neither changes what a program reads."""
    run(
        "gmsh", ROOT / "bench/box.geo", "-parse_and_exit", "-setnumber", "n", 520, "-setstring", "folder", tmp_path
    ).expect()
    ours = imported("4.1-binary.msh")
    assert ours["cells"] > 1 << 18
    assert (ours["p_q"] == ours["qinf"]).all()
    mesh("info", "m.h5", "--check").expect("area 1,")
    run(
        "taskset", "-c", min(os.sched_getaffinity(0)), LOP2, "mesh", "import", "4.1-binary.msh", "-o", "alone.h5"
    ).expect()
    np.testing.assert_equal(tables("alone.h5"), ours)


def import_slowly(stderr):
    """A slow pipe makes the work long. Returns what came through `stderr`, if that is a pipe."""
    command = [LOP2, "mesh", "import", "/dev/stdin", "-o", "m.h5"]
    streams = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": stderr}
    with subprocess.Popen(command, env={**os.environ, "TERM": "xterm"}, **streams) as child:
        while child.poll() is None and not temporary_files():
            time.sleep(0.01)
        time.sleep(0.25)
        _, piped = child.communicate(SAMPLE.read_bytes())
    assert child.returncode == 0
    return piped


def test_shows_progress_only_on_a_terminal():
    progress = b"%\r\x1b[K"
    assert progress not in import_slowly(subprocess.PIPE)
    screen, terminal = pty.openpty()
    import_slowly(terminal)
    shown = b""
    # A terminal hands its text on in pieces, and a little later.
    while progress not in shown and select.select([screen], [], [], 1)[0]:
        shown += os.read(screen, 1 << 16)
    os.close(screen)
    os.close(terminal)
    assert progress in shown
