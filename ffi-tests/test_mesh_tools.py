"""`lop2 mesh naca`, `info`, `renumber` and `export`."""

import re
import shutil

from harness import ROOT, Case, require
from meshes import imported, mesh, needing_tools, oracle

AIRFOIL = "bin/airfoil_seq"
SAMPLES = ROOT / "tests/formats"
MAPS = {
    "pcell": ("cells", "nodes"),
    "pedge": ("edges", "nodes"),
    "pecell": ("edges", "cells"),
    "pbedge": ("bedges", "nodes"),
    "pbecell": ("bedges", "cells"),
}


def tables(context, name):
    return oracle().tables(context.folder / name)


def edit(context, name):
    return oracle().h5py.File(context.folder / name, "r+")


def rms(context, name):
    result = context.launch(AIRFOIL, "--mesh", name, "--iters", 20).expect()
    return float(re.search(r"^rms (\S+)$", result.stdout, re.MULTILINE)[1])


def naca_is_airfoils(grid):
    def body(context):
        for name in "dat", "h5":
            context.launch(AIRFOIL, "--grid", grid, "--write-mesh", f"airfoil.{name}").expect()
            mesh(context, "naca", "--grid", grid, "-o", f"naca.{name}").expect()
        texts = [(context.folder / name).read_bytes() for name in ("airfoil.dat", "naca.dat")]
        require(texts[0] == texts[1], "the text files differ")
        for ours in tables(context, "naca.h5"), imported(context, context.folder / "airfoil.dat"):
            for name, values in tables(context, "airfoil.h5").items():
                is_same = ours[name].dtype == values.dtype and ours[name].shape == values.shape
                require(is_same and oracle().np.allclose(ours[name], values, 1e-15, 0), f"dataset {name} differs")
        mesh(context, "info", "naca.h5", "--check").expect("no faults")
        require(rms(context, "naca.h5") == rms(context, "airfoil.dat"), "airfoil's answers differ")

    return body


def steps(context, name):
    printed = mesh(context, "info", name, "--check").expect().stdout
    return {it: float(re.search(rf"^{it} .* (\S+) +\S+$", printed, re.MULTILINE)[1]) for it in ("pcell", "pecell")}


def renumber_keeps_the_mesh(context):
    np = oracle().np
    mesh(context, "naca", "--grid", "20x30", "--shuffle", "-o", "old.h5").expect()
    with edit(context, "old.h5") as file:
        file["results/heat"] = np.arange(file["nodes"][0], dtype=">f4")
        file["results/heat"].attrs["unit"] = "K"
        file["title"] = "kept"
        file["next"] = np.roll(np.arange(1800), 1)
        file["count"] = np.arange(1800, dtype="i4") % 7
    mesh(context, "renumber", "old.h5", "-o", "new.h5").expect_error('"count" may be a map or a dat', "--map")
    hints = ["--map", "next=cells:cells", "--dat", "count=cells"]
    mesh(context, "renumber", "old.h5", "-o", "new.h5", *hints).expect("step before")
    before, after = steps(context, "old.h5"), steps(context, "new.h5")
    require(all(after[it] < before[it] / 20 for it in before), f"the steps went from {before} to {after}")
    require(np.isclose(rms(context, "new.h5"), rms(context, "old.h5"), 1e-10, 0), "airfoil's answer has changed")

    mesh(context, "renumber", "new.h5", "-o", "new.h5", *hints).expect()
    old, new = tables(context, "old.h5"), tables(context, "new.h5")
    was = {it: new[f"original/{it}"].ravel() for it in ("nodes", "cells", "edges", "bedges")}
    for name, (source, target) in {**MAPS, "next": ("cells", "cells")}.items():
        require(np.array_equal(was[target][new[name]], old[name][was[source]]), f"map {name} has changed")
    for name, home in {"p_x": "nodes", "results/heat": "nodes", "count": "cells", "p_bound": "bedges"}.items():
        require(np.array_equal(new[name], old[name][was[home]]), f"dat {name} has changed")
    with edit(context, "new.h5") as file:
        require(new["title"] == b"kept" and file["results/heat"].attrs["unit"] == "K", "expected all else to be kept")


def info_advises(context):
    mesh(context, "naca", "--grid", "200x150", "--shuffle", "-o", "m.h5").expect()
    mesh(context, "info", "m.h5").expect("locality is poor", "renumber")
    mesh(context, "renumber", "m.h5", "-o", "m.h5").expect()
    mesh(context, "info", "m.h5").expect("locality is good")


def renumber_keeps_a_better_order(context):
    mesh(context, "naca", "--grid", "1x40", "-o", "m.h5").expect()
    mesh(context, "renumber", "m.h5", "-o", "n.h5").expect("keeps its order")
    old, new = tables(context, "m.h5"), tables(context, "n.h5")
    require(all((old[name] == new[name]).all() for name in new), "expected a copy")


def renumber_spares_other_files(context):
    mesh(context, "naca", "--grid", "4x4", "--shuffle", "-o", "a.h5").expect()
    shutil.copy(context.folder / "a.h5", context.folder / "b.h5")
    with edit(context, "b.h5") as file:
        del file["p_x"]
        file["p_x"] = oracle().h5py.ExternalLink("a.h5", "p_x")
    before = (context.folder / "a.h5").read_bytes()
    mesh(context, "renumber", "b.h5", "-o", "c.h5").expect_error('"p_x"', "another file")
    require((context.folder / "a.h5").read_bytes() == before, "the linked file has changed")


def info_finds_faults(context):
    mesh(context, "naca", "--grid", "4x4", "-o", "m.h5").expect()
    with edit(context, "m.h5") as file:
        file["pcell"][5] = file["pcell"][5][::-1]
        file["pedge"][7] = file["pedge"][7][::-1]
        file["pbecell"][2] = 30
    faults = [
        "inside out): 1, of which the first is row 5",
        "edges that point the wrong way: 1, of which the first is row 7",
    ]
    mesh(context, "info", "m.h5").expect(*faults, "bedges that are no side of their cells: 1", "too many faces: 2")
    with edit(context, "m.h5") as file:
        file["pecell"][3, 1] = -2
    mesh(context, "info", "m.h5", "--check").expect('map "pecell" row 3 points to -2', status=1)
    mesh(context, "renumber", "m.h5", "-o", "n.h5").expect_error('map "pecell" row 3')
    with edit(context, "m.h5") as file:
        file["lop2_mesh_version"][0] = 2
    mesh(context, "info", "m.h5").expect_error("version 2")


def reads_version_1(context):
    printed = mesh(context, "info", SAMPLES / "mesh-1.h5", "--check").expect("area 11,").stdout
    for row in r"ptriangle_cell +triangles +cells +1", r"p_bedge_tag +block +7 +4", r"p_bound +\(wall\) +1 +4":
        require(re.search(row, printed), f"expected {row} in {printed}")


def meshio_reads_exports(context):
    np, check = oracle().np, oracle().check_vtk
    for sample, kinds in ("plate-4.1", ["triangle", "quad"]), ("block-4.1-binary", ["tetra", "hexahedron"]):
        source = imported(context, SAMPLES / f"gmsh/{sample}.msh")
        results = {"a<b>&": np.arange(source["nodes"][0] * 3, dtype="f4").reshape(-1, 3), "step/u": source["pcell"] / 7}
        with oracle().h5py.File(context.folder / "results.h5", "w") as file:
            file.update(results)
        on_mesh = ("p_cell_tag", "p_node_tag", "p_q", "p_qold", "p_adt", "p_res")
        for name in "m.vtu", "m.vtk":
            mesh(context, "export", "m.h5", "--with", "results.h5", "-o", name).expect()
            peer = check(context.folder / name, source, **results, **{it: source[it] for it in on_mesh if it in source})
            require([block.type for block in peer.cells] == kinds, f"expected {kinds}")
        mesh(context, "export", "m.h5", "--cells", "pbedge", "--dats", "p_bound", "-o", "b.vtu").expect()
        peer = check(context.folder / "b.vtu", source, "pbedge", p_bound=source["p_bound"])
        require({block.type for block in peer.cells} <= {"line", "triangle", "quad"}, "expected faces")
    mesh(context, "export", "m.h5", "--dats", "p_y", "-o", "m.vtu").expect_error('"p_y"', '"p_cell_tag"')
    mesh(context, "export", "m.h5", "-o", "m.png").expect_error(".vtu")


def exports_a_checkpoint(context):
    mesh(context, "naca", "--grid", "4x4", "-o", "m.h5").expect()
    context.launch(AIRFOIL, "--mesh", "m.h5", "--iters", 3, "--checkpoint", "c.h5", "--out", "q").expect()
    mesh(context, "export", "m.h5", "--with", "c.h5", "--dats", "p_q", "-o", "m.vtu").expect()
    q = oracle().np.fromfile(context.folder / "q", offset=8)
    oracle().check_vtk(context.folder / "m.vtu", tables(context, "m.h5"), p_q=q)


def cases(build):
    for case in [
        Case("mesh/naca/small", naca_is_airfoils("21x13"), [AIRFOIL]),
        Case("mesh/naca/benchmark", naca_is_airfoils("400x600"), [AIRFOIL], long=True),
        Case("mesh/renumber/same-mesh", renumber_keeps_the_mesh, [AIRFOIL]),
        Case("mesh/renumber/ordered", renumber_keeps_a_better_order),
        Case("mesh/renumber/linked", renumber_spares_other_files),
        Case("mesh/info/faults", info_finds_faults),
        Case("mesh/info/locality", info_advises),
        Case("mesh/info/version-1", reads_version_1),
        Case("mesh/export/meshio", meshio_reads_exports),
        Case("mesh/export/checkpoint", exports_a_checkpoint, [AIRFOIL]),
    ]:
        yield needing_tools(build, case)
