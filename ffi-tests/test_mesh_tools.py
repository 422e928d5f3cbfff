"""`lop2 mesh naca`, `info`, `renumber` and `export`."""

import re
import shutil
from pathlib import Path

import pytest

from harness import FORMATS, case, needs_hdf5
from harness.outputs import printed, read_flow
from meshes import h5py, imported, mesh, np, tables
from meshes.checks import check_vtk

MAPS = {
    "pcell": ("cells", "nodes"),
    "pedge": ("edges", "nodes"),
    "pecell": ("edges", "cells"),
    "pbedge": ("bedges", "nodes"),
    "pbecell": ("bedges", "cells"),
}

pytestmark = [needs_hdf5, pytest.mark.app("airfoil")]


def rms(airfoil, name):
    return printed(airfoil("--mesh", name, "--iters", 20), "rms")


@pytest.mark.parametrize("grid", ["21x13", case("400x600", long=True)])
def test_naca_is_airfoils_mesh(app, grid):
    for suffix in "dat", "h5":
        app("--grid", grid, "--write-mesh", f"airfoil.{suffix}").expect()
        mesh("naca", "--grid", grid, "-o", f"naca.{suffix}").expect()
    assert Path("naca.dat").read_bytes() == Path("airfoil.dat").read_bytes()
    for ours in tables("naca.h5"), imported("airfoil.dat"):
        for name, values in tables("airfoil.h5").items():
            assert (ours[name].dtype, ours[name].shape) == (values.dtype, values.shape), name
            assert np.allclose(ours[name], values, 1e-15, 0), name
    mesh("info", "naca.h5", "--check").expect("no faults")
    assert rms(app, "naca.h5") == rms(app, "airfoil.dat")


def step_along(map_name, file):
    return float(re.search(rf"(?m)^{map_name} .* (\S+) +\S+$", mesh("info", file, "--check").expect().stdout)[1])


def test_renumber_keeps_the_mesh(app):
    mesh("naca", "--grid", "20x30", "--shuffle", "-o", "old.h5").expect()
    with h5py.File("old.h5", "r+") as file:
        file["results/heat"] = np.arange(file["nodes"][0], dtype=">f4")
        file["results/heat"].attrs["unit"] = "K"
        file["title"] = "kept"
        file["next"] = np.roll(np.arange(1800), 1)
        file["count"] = np.arange(1800, dtype="i4") % 7
    mesh("renumber", "old.h5", "-o", "new.h5").expect_error('"count" may be a map or a dat', "--map")
    hints = ["--map", "next=cells:cells", "--dat", "count=cells"]
    mesh("renumber", "old.h5", "-o", "new.h5", *hints).expect("step before")
    for name in "pcell", "pecell":
        assert step_along(name, "new.h5") < step_along(name, "old.h5") / 20
    assert rms(app, "new.h5") == pytest.approx(rms(app, "old.h5"), rel=1e-10, abs=0)

    mesh("renumber", "new.h5", "-o", "new.h5", *hints).expect()
    old = tables("old.h5")
    new = tables("new.h5")
    was = {it: new[f"original/{it}"].ravel() for it in ("nodes", "cells", "edges", "bedges")}
    for name, (source, target) in {**MAPS, "next": ("cells", "cells")}.items():
        assert np.array_equal(was[target][new[name]], old[name][was[source]]), name
    for name, home in {"p_x": "nodes", "results/heat": "nodes", "count": "cells", "p_bound": "bedges"}.items():
        assert np.array_equal(new[name], old[name][was[home]]), name
    assert new["title"] == b"kept"
    with h5py.File("new.h5", "r") as file:
        assert file["results/heat"].attrs["unit"] == "K"


def test_info_advises_renumbering():
    mesh("naca", "--grid", "200x150", "--shuffle", "-o", "m.h5").expect()
    mesh("info", "m.h5").expect("locality is poor", "renumber")
    mesh("renumber", "m.h5", "-o", "m.h5").expect()
    mesh("info", "m.h5").expect("locality is good")


def test_renumber_keeps_a_better_order():
    mesh("naca", "--grid", "1x40", "-o", "m.h5").expect()
    mesh("renumber", "m.h5", "-o", "n.h5").expect("keeps its order")
    old = tables("m.h5")
    for name, values in tables("n.h5").items():
        assert np.array_equal(values, old[name]), name


def test_renumber_spares_other_files():
    mesh("naca", "--grid", "4x4", "--shuffle", "-o", "a.h5").expect()
    shutil.copy("a.h5", "b.h5")
    with h5py.File("b.h5", "r+") as file:
        del file["p_x"]
        file["p_x"] = h5py.ExternalLink("a.h5", "p_x")
    before = Path("a.h5").read_bytes()
    mesh("renumber", "b.h5", "-o", "c.h5").expect_error('"p_x"', "another file")
    assert Path("a.h5").read_bytes() == before


def test_info_finds_faults():
    mesh("naca", "--grid", "4x4", "-o", "m.h5").expect()
    with h5py.File("m.h5", "r+") as file:
        file["pcell"][5] = file["pcell"][5][::-1]
        file["pedge"][7] = file["pedge"][7][::-1]
        file["pbecell"][2] = 30
    faults = [
        "inside out): 1, of which the first is row 5",
        "edges that point the wrong way: 1, of which the first is row 7",
    ]
    mesh("info", "m.h5").expect(*faults, "bedges that are no side of their cells: 1", "too many faces: 2")
    with h5py.File("m.h5", "r+") as file:
        file["pecell"][3, 1] = -2
    mesh("info", "m.h5", "--check").expect('map "pecell" row 3 points to -2', status=1)
    mesh("renumber", "m.h5", "-o", "n.h5").expect_error('map "pecell" row 3')
    with h5py.File("m.h5", "r+") as file:
        file["lop2_mesh_version"][0] = 2
    mesh("info", "m.h5").expect_error("version 2")


def test_info_reads_version_1():
    result = mesh("info", FORMATS / "mesh-1.h5", "--check").expect("area 11,")
    for row in r"ptriangle_cell +triangles +cells +1", r"p_bedge_tag +block +7 +4", r"p_bound +\(wall\) +1 +4":
        assert re.search(row, result.stdout)


@pytest.mark.parametrize(
    ("sample", "kinds"), [("plate-4.1", ["triangle", "quad"]), ("block-4.1-binary", ["tetra", "hexahedron"])]
)
def test_meshio_reads_exports(sample, kinds):
    source = imported(FORMATS / f"gmsh/{sample}.msh")
    results = {"a<b>&": np.arange(source["nodes"][0] * 3, dtype="f4").reshape(-1, 3), "step/u": source["pcell"] / 7}
    with h5py.File("results.h5", "w") as file:
        file.update(results)
    on_mesh = {it: source[it] for it in ("p_cell_tag", "p_node_tag", "p_q", "p_qold", "p_adt", "p_res") if it in source}
    for name in "m.vtu", "m.vtk":
        mesh("export", "m.h5", "--with", "results.h5", "-o", name).expect()
        assert [block.type for block in check_vtk(name, source, **results, **on_mesh).cells] == kinds
    mesh("export", "m.h5", "--cells", "pbedge", "--dats", "p_bound", "-o", "b.vtu").expect()
    faces = check_vtk("b.vtu", source, "pbedge", p_bound=source["p_bound"])
    assert {block.type for block in faces.cells} <= {"line", "triangle", "quad"}
    mesh("export", "m.h5", "--dats", "p_y", "-o", "m.vtu").expect_error('"p_y"', '"p_cell_tag"')
    mesh("export", "m.h5", "-o", "m.png").expect_error(".vtu")


def test_exports_a_checkpoint(app):
    mesh("naca", "--grid", "4x4", "-o", "m.h5").expect()
    app("--mesh", "m.h5", "--iters", 3, "--checkpoint", "c.h5", "--out", "q").expect()
    mesh("export", "m.h5", "--with", "c.h5", "--dats", "p_q", "-o", "m.vtu").expect()
    check_vtk("m.vtu", tables("m.h5"), p_q=np.array(read_flow("q")))
