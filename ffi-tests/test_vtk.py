"""meshio reads back what lop2_vtk_write writes, on every back end and number of ranks."""

from xml.etree import ElementTree

import pytest

from harness import case, needs_hdf5, on
from harness.outputs import read_flow
from meshes import np, tables
from meshes.checks import check_vtk

MISTAKES = {
    "set": ['dat "stray" is on set "others"', '"corners"'],
    "folder": ["none/a_000000.vtu", "folder does not exist"],
    "name": ["a.png", ".pvd"],
    "ranks": ["rank 1", "than rank 0"],
}
STRIP = {"p_x": np.array([divmod(it, 2) for it in range(42)]), "pcell": 2 * np.arange(20)[:, None] + [0, 2, 3, 1]}

pytestmark = pytest.mark.program("vtk")


def steps(index):
    listed = ElementTree.parse(index).findall("Collection/DataSet")
    return {float(step.get("timestep")): step.get("file") for step in listed}


@on(quick=["untranslated", "emulated-soa serial"])
def test_a_series(program):
    program(env={"LOP2_RENUMBER": "1"}).expect()
    files = steps("a.pvd")
    assert list(files) == [0, 0.5, 1]
    for step, file in enumerate(files.values()):
        count = np.array([step * (node % 2 == 0 and node < 40) for node in range(42)], "i4")
        heat = np.array([(step * (cell + 1), 0) for cell in range(20)], "f4")
        check_vtk(file, STRIP, **{"<count>": count, "heat": heat})


@pytest.mark.program("fortran_vtk")
@on("untranslated serial", "untranslated np3", quick=["serial"])
def test_from_fortran(program):
    """The dimension decides what kind of cell has four nodes."""
    program().expect()
    assert check_vtk(steps("a.pvd")[1.5], STRIP, number=np.arange(1, 21, dtype="i4")).cells[0].type == "quad"
    assert check_vtk("bare.vtu", STRIP).cells[0].type == "tetra"


@needs_hdf5
@on("untranslated serial", "untranslated np3", quick=["serial"])
@pytest.mark.parametrize(
    "name", [case(it, long=it != "airfoil", marks=[pytest.mark.app(it)]) for it in ("airfoil", "airfoil_fortran")]
)
def test_from_airfoil(app, name):
    """A restart carries the series on, and a fresh run replaces it."""

    def times(*arguments):
        app("--grid", "4x4", "--vtk", "flow.pvd", "--vtk-every", 2, *arguments).expect()
        return list(steps("flow.pvd"))

    assert times("--iters", 4, "--checkpoint", "c.h5") == [0, 2, 4]
    assert times("--iters", 7, "--checkpoint", "c.h5", "--restart") == [0, 2, 4, 6, 7]
    app("--grid", "4x4", "--iters", 7, "--out", "q", "--vtk", "last.vtu").expect()
    app("--grid", "4x4", "--write-mesh", "m.h5").expect()
    for file in "last.vtu", steps("flow.pvd")[7]:
        check_vtk(file, tables("m.h5"), p_q=np.array(read_flow("q")))
    assert times("--iters", 1) == [0, 1]
    app("--vtk-every", 2).expect_error("--vtk-every needs")


@on("untranslated np2")
@pytest.mark.parametrize("mistake", MISTAKES)
def test_names_a_mistake(program, mistake):
    program(mistake).expect_error(*MISTAKES[mistake])
