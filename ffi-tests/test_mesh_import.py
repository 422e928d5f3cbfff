"""`lop2 mesh import`, on files that Gmsh and meshio write."""

import os
import pty
import select
import subprocess
import sys
import time
from functools import partial

from harness import ROOT, Case, require
from meshes import gmsh, imported, mesh, needing_tools, oracle

FORMATS = {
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
AIRFOIL = "bin/airfoil_seq"
SAMPLES = ROOT / "tests/formats"


def from_gmsh(kind, flags, context):
    geometry, numbers, size = MESHES[kind]
    source = gmsh(context, geometry, *flags, **numbers)
    tables = imported(context, source)
    oracle().check_geometry(tables, size)
    oracle().check_against_meshio(tables, source)
    require(("triangles" in tables or "tetrahedra" in tables) == ("mixed" in kind), "expected kinds' sets if mixed")
    if geometry == "plate":
        require(tables["groups/cells/left_main"] == 20 and tables["groups/faces/far field"] == 1, "expected names")
        require(tables["p_node_tag"].ravel().tolist().count(30) == 1, "expected the corner's tag")
    mesh(context, "info", "m.h5", "--check").expect(f" {size}, in cells", "no faults")


def from_meshio(kind, context):
    for version in ("2.2", "4.1"):
        for is_binary in (False, True):
            oracle().write_with_meshio(context.folder / "m.msh", kind, version, is_binary)
            tables = imported(context, context.folder / "m.msh")
            oracle().check_geometry(tables, 6 if kind in ("triangle", "quad") else 12)
            oracle().check_against_meshio(tables, context.folder / "m.msh")


def tags_by_place(tables):
    pairs = [("pcell", "p_cell_tag"), ("pedge", "p_edge_tag"), ("pbedge", "p_bedge_tag"), ("pbedge", "p_bound")]
    return [{oracle().places(tables["p_x"], row): it[0] for row, it in zip(tables[a], tables[b])} for a, b in pairs]


def options_change_nothing(flags, context):
    """Neither partitions, parameters nor groups that enclose others."""
    plain = tags_by_place(imported(context, gmsh(context, "plate", quads=1)))
    for more, groups in (["-part", 3], 1), (["-save_parametric"], 1), ([], 2):
        tables = imported(context, gmsh(context, "plate", *flags, *more, quads=1, groups=groups))
        require(tags_by_place(tables) == plain, f"expected the same mesh with {more} and groups={groups}")


def refuses(context):
    for flags in FORMATS["2.2-binary"], FORMATS["4.1-text"]:
        for geometry, more, numbers, words in [
            ("plate", ["-order", 2], {}, ["6-node triangle", "-order 1"]),
            ("block", [], {"kinds": 2, "recombined": 0}, ["6-node prism"]),
        ]:
            result = mesh(context, "import", gmsh(context, geometry, *flags, *more, **numbers), "-o", "m.h5")
            result.expect_error("m.msh", "offset" if "-bin" in flags else "line", *words)
    mesh(context, "import", gmsh(context, "plate", "-format", "msh40"), "-o", "m.h5").expect_error("4.0", "msh41")
    require(os.listdir(context.folder) == ["m.msh"], "expected no output and no draft")


def walls(context):
    def on_the_block(tables):
        middles = tables["p_x"][tables["pbedge"]].mean(axis=1)
        return (abs(middles - 1.5).max(axis=1) < 0.6).tolist()

    for groups in 0, 1:
        tables = imported(context, gmsh(context, "plate", quads=2, groups=groups))
        require(tables["p_bound"].ravel().tolist() == [2 - it for it in on_the_block(tables)], "expected the hole")
    tables = imported(context, context.folder / "m.msh", "--wall", "far field")
    require(tables["p_bound"].ravel().tolist() == [1 + it for it in on_the_block(tables)], "expected the outside")
    mesh(context, "import", "m.msh", "-o", "m.h5", "--wall", "seam").expect_error('"seam"', 'group 7 "block"')


def airfoil_runs(quads, context):
    """With no wall the free stream stays as it is, which needs every normal right. A wall slows the flow before it."""
    source, np = gmsh(context, "plate", quads=quads, size=0.3), oracle().np
    source.with_name("open.msh").write_text(source.read_text().replace('"block"', '"inlet"'))
    for name in "open.msh", "m.msh":
        tables = imported(context, context.folder / name)
        context.launch(AIRFOIL, "--mesh", "m.h5", "--iters", 50, "--out", "q").expect()
        q = np.fromfile(context.folder / "q", offset=8).reshape(-1, 4)
        require(np.allclose(q, tables["p_q"], atol=1e-12) == (name == "open.msh"), f"the flow on {name} is wrong")
    x, y = tables["p_x"][tables["pcell"]].mean(axis=1).T
    before = (abs(x - 0.85) < 0.15) & (abs(y - 1.5) < 0.3)
    require(q[before, 0].min() > 1 and q[before, 1].max() < 0.7 * tables["qinf"][1], "expected the flow to stagnate")


def failure_keeps_the_output(context):
    whole = (SAMPLES / "gmsh/plate-4.1.msh").read_bytes()
    (context.folder / "m.msh").write_bytes(whole)
    (context.folder / "cut.msh").write_bytes(whole[:-40])
    mesh(context, "import", "m.msh", "-o", "m.h5").expect()
    before, last_line = (context.folder / "m.h5").read_bytes(), len(whole[:-40].splitlines())
    mesh(context, "import", "cut.msh", "-o", "m.h5").expect_error("cut.msh", f"line {last_line}:", "cut short")
    limited = ["sh", "-c", 'ulimit -f 8; exec "$@"', "sh", context.build.folder / "bin/lop2"]
    context.run(*limited, "mesh", "import", "m.msh", "-o", "m.h5").expect_error("m.h5", "ulimit")
    mesh(context, "import", "none.msh", "-o", "m.h5").expect_error("cannot read", "none.msh")
    mesh(context, "import", "m.h5", "-o", "./m.h5").expect_error("would overwrite")
    mesh(context, "import", "m.msh", "-o", "none/m.h5").expect_error("folder does not exist")
    require((context.folder / "m.h5").read_bytes() == before, "the output has changed")
    require(sorted(os.listdir(context.folder)) == ["cut.msh", "m.h5", "m.msh"], "expected no draft")


def large(context):
    """Threads share the work, and the initial flow is compressed. Neither changes what a program reads."""
    context.run(
        "gmsh",
        ROOT / "bench/box.geo",
        "-parse_and_exit",
        "-setnumber",
        "n",
        520,
        "-setstring",
        "folder",
        context.folder,
    ).expect()
    source, np = context.folder / "4.1-binary.msh", oracle().np
    tables = imported(context, source)
    require(tables["cells"] > 1 << 18 and (tables["p_q"] == tables["qinf"]).all(), "expected a large initial flow")
    mesh(context, "info", "m.h5", "--check").expect("area 1,")
    lop2, cpu = context.build.folder / "bin/lop2", min(os.sched_getaffinity(0))
    context.run("taskset", "-c", cpu, lop2, "mesh", "import", source, "-o", "alone.h5").expect()
    alone = oracle().tables(context.folder / "alone.h5")
    require(all(np.array_equal(alone[name], tables[name]) for name in tables), "one thread gives another mesh")


def benchmark_runs(context):
    flags = ["--no-build", "--build", context.build.folder, "--cells", 2000, "--repeat", 1]
    context.run(sys.executable, ROOT / "bench/run.py", "mesh-import", *flags).expect("x floor", "meshio", "2.2-text")


def shows_progress(context):
    """A slow pipe makes the work long."""
    screen, terminal = pty.openpty()
    command = [context.build.folder / "bin/lop2", "mesh", "import", "/dev/stdin", "-o", context.folder / "m.h5"]
    for errors in terminal, subprocess.PIPE:
        streams = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": errors}
        with subprocess.Popen(command, env={**os.environ, "TERM": "xterm"}, **streams) as child:
            while child.poll() is None and not any(context.folder.glob(".lop2-*")):
                time.sleep(0.01)
            time.sleep(0.25)
            _, piped = child.communicate((SAMPLES / "gmsh/plate-4.1.msh").read_bytes())
        shown = piped or b""
        # A terminal hands its text on in pieces, and a little later.
        while not piped and errors == terminal and select.select([screen], [], [], 1)[0]:
            shown += os.read(screen, 1 << 16)
        require(child.returncode == 0 and (b"%\r\x1b[K" in shown) == (errors == terminal), f"it showed {shown!r}")
    os.close(screen)
    os.close(terminal)


def cases(build):
    def case(name, body, uses_gmsh=True, **more):
        return needing_tools(build, Case(f"mesh/import/{name}", body, **more), uses_gmsh)

    for column, (version, flags) in enumerate(FORMATS.items()):
        for row, kind in enumerate(MESHES):
            is_usual = row % 2 == column % 2
            yield case(f"gmsh/{kind}/{version}", partial(from_gmsh, kind, flags), long=not is_usual)
        yield case(f"gmsh/options/{version}", partial(options_change_nothing, flags), long="text" in version)
    for kind in "triangle", "quad", "tetra", "hexahedron":
        yield case(f"meshio/{kind}", partial(from_meshio, kind), uses_gmsh=False)
    yield case("refusals", refuses)
    yield case("walls", walls)
    yield case("airfoil/quadrilaterals", partial(airfoil_runs, 2), needs=[AIRFOIL])
    yield case("airfoil/mixed", partial(airfoil_runs, 1), needs=[AIRFOIL])
    yield case("large", large, long=True)
    yield case("benchmark", benchmark_runs, long=True)
    yield case("failure", failure_keeps_the_output, uses_gmsh=False)
    yield case("progress", shows_progress, uses_gmsh=False)
