"""meshio reads back what lop2_vtk_write writes, on every back end and number of ranks."""

from functools import partial
from xml.etree import ElementTree

from harness import program_case, require, setups
from meshes import needing_tools, oracle

MISTAKES = {
    "set": ['dat "stray" is on set "others"', '"corners"'],
    "folder": ["none/a_000000.vtu", "folder does not exist"],
    "name": ["a.png", ".pvd"],
    "ranks": ["rank 1", "than rank 0"],
}


def steps(index):
    listed = ElementTree.parse(index).findall("Collection/DataSet")
    return {float(step.get("timestep")): index.with_name(step.get("file")) for step in listed}


def strip():
    np = oracle().np
    return {"p_x": np.array([divmod(it, 2) for it in range(42)]), "pcell": 2 * np.arange(20)[:, None] + [0, 2, 3, 1]}


def series(program, context):
    context.launch(program, env={"LOP2_RENUMBER": "1"}).expect()
    files, np = steps(context.folder / "a.pvd"), oracle().np
    require(list(files) == [0, 0.5, 1], f"the times are {list(files)}")
    for step, file in enumerate(files.values()):
        count = np.array([step * (node % 2 == 0 and node < 40) for node in range(42)], "i4")
        heat = np.array([(step * (cell + 1), 0) for cell in range(20)], "f4")
        oracle().check_vtk(file, strip(), **{"<count>": count, "heat": heat})


def from_fortran(program, context):
    context.launch(program).expect()
    number = oracle().np.arange(1, 21, dtype="i4")
    in_series = oracle().check_vtk(steps(context.folder / "a.pvd")[1.5], strip(), number=number)
    bare = oracle().check_vtk(context.folder / "bare.vtu", strip())
    require([it.cells[0].type for it in (in_series, bare)] == ["quad", "tetra"], "expected the dimension to decide")


def from_airfoil(program, context):
    """A restart carries the series on, and a fresh run replaces it."""

    def times(*arguments):
        context.launch(program, "--grid", "4x4", "--vtk", "flow.pvd", "--vtk-every", 2, *arguments).expect()
        return list(steps(context.folder / "flow.pvd"))

    require(times("--iters", 4, "--checkpoint", "c.h5") == [0, 2, 4], "expected three steps")
    require(times("--iters", 7, "--checkpoint", "c.h5", "--restart") == [0, 2, 4, 6, 7], "expected five steps")
    context.launch(program, "--grid", "4x4", "--iters", 7, "--out", "q", "--vtk", "last.vtu").expect()
    context.launch(program, "--grid", "4x4", "--write-mesh", "m.h5").expect()
    q, mesh = oracle().np.fromfile(context.folder / "q", offset=8), oracle().tables(context.folder / "m.h5")
    for file in context.folder / "last.vtu", steps(context.folder / "flow.pvd")[7]:
        oracle().check_vtk(file, mesh, p_q=q)
    require(times("--iters", 1) == [0, 1], "expected a new series")
    context.launch(program, "--vtk-every", 2).expect_error("--vtk-every needs")


def cases(build):
    def case(setup, name, body, program, long):
        made = setup.case(f"vtk/{name}", partial(body, program), [program], long)
        return needing_tools(build, made, uses_hdf5=body is from_airfoil)

    usual = setups(build, "untranslated", "emulated-soa serial")
    for setup in setups(build):
        yield case(setup, "series", series, setup.program("vtk"), setup not in usual)
    for setup in setups(build, "untranslated serial", "untranslated np3"):
        yield case(setup, "fortran", from_fortran, setup.program("fortran_vtk"), bool(setup.ranks))
        yield case(setup, "airfoil", from_airfoil, setup.app("airfoil"), bool(setup.ranks))
        yield case(setup, "airfoil-fortran", from_airfoil, setup.app("airfoil_fortran"), True)
    for setup in setups(build, "untranslated np2"):
        for name, words in MISTAKES.items():
            yield program_case(f"vtk/mistake/{name}", "vtk", setup, [name], error=words)
