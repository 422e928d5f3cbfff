"""The applications give the known answers on every variant and rank count."""

import hashlib
import math
import re
import struct
from array import array
from functools import partial

from harness import Case, require, setups

REFERENCE = "bin/airfoil_seq"
# After 1000 iterations on 45,000 cells, from a separate implementation of the method.
RMS_45K = 5.1029673364e-05
# Of that mesh's file, as the benchmark's own generator writes it.
MESH_45K_SHA256 = "0c4165988d6c89a934f29e83e1400d1ff73fb5d3fc144a704b44e59861db89c9"
# Their flags, and the setups that a quick run has time for. The short runs cover all.
FULL_RUNS = {
    "45k": ((), {"untranslated/np2", "seq/serial", "threads/serial", "threads/np3", "threads/np5"}),
    "45k-shuffled": (("--shuffle",), {"seq/np2", "threads/np2"}),
}
SMALL_MESH = ("--grid", "7x9", "--shuffle")
# Three cells, so some of five ranks own nothing. The wing is flat: the fluxes cancel if each is counted once.
TINY_MESH = ("--grid", "1x1")


def final_rms(result):
    last_lines = re.search(r"^rms (\d\.\d{16}e[-+]\d+)\nsolve_seconds \d+\.\d+\n\Z", result.stdout, re.MULTILINE)
    result.expect().require(last_lines, "expected the last lines to be rms and solve_seconds")
    return float(last_lines[1])


def solve(context, setup, *arguments, **env):
    # The variant itself must choose its target.
    return context.launch(setup.app("airfoil"), *arguments, env={"LOP2_TARGET": None, **env}, timeout=300)


def read_flow(path):
    data = path.read_bytes()
    cells, dim = struct.unpack_from("ii", data)
    require(dim == 4 and len(data) == 8 + cells * dim * 8, f"{len(data)} bytes do not hold {cells} x {dim} doubles")
    return array("d", data[8:])


def gives_known_rms(setup, flags, context):
    # With the library's own choice of threads: more than there are cores would make these long runs crawl.
    result = solve(context, setup, *flags, OMP_NUM_THREADS=None)
    result.require(math.isclose(final_rms(result), RMS_45K, rel_tol=1e-8), f"expected rms {RMS_45K}")
    result.require(len(re.findall(r"^iteration ", result.stdout, re.MULTILINE)) == 10, "expected 10 progress lines")


def writes_the_reference_flow(setup, mesh, context):
    """From a file, it matches the untranslated serial run on the mesh made in memory, cell for cell."""

    def reference(folder):
        airfoil = context.build.folder / REFERENCE
        context.run(airfoil, *mesh, "--write-mesh", folder / "mesh.dat").expect()
        result = context.run(airfoil, *mesh, "--iters", 5, "--out", folder / "q.bin")
        return folder / "mesh.dat", result, read_flow(folder / "q.bin")

    mesh_file, expected, expected_flow = context.once(f"airfoil-{mesh[1]}", reference)
    result = solve(context, setup, "--mesh", mesh_file, "--iters=5", "--out", "q.bin")
    close = math.isclose(final_rms(result), final_rms(expected), rel_tol=1e-10, abs_tol=1e-15)
    result.require(close, f"expected\n{expected}")
    flow = read_flow(context.folder / "q.bin")
    require(len(flow) == len(expected_flow), f"--out has {len(flow)} values, not {len(expected_flow)}")
    wrong = [i for i, value in enumerate(flow) if not abs(value - expected_flow[i]) < 1e-12]
    require(not wrong, f"{len(wrong)} values of --out differ from the reference, from {wrong[:1]}")
    if mesh != TINY_MESH:
        require(len(set(flow)) > len(flow) // 4, "the flow is too uniform to show its order")
        result.expect(re.search(r"largest change \S+", expected.stdout)[0])


def finds_the_cell_of_the_largest_change(setup, context):
    """One iteration's last update moves q from the free stream, so --out shows where it moved most."""
    result = solve(context, setup, "--grid", "5x4", "--shuffle", "--iters", 1, "--out", "q.bin").expect()
    gamma, mach = array("f", [1.4, 0.4])
    speed = mach * math.sqrt(gamma)
    free_stream = (1, speed, 0, 1 / (gamma - 1) + speed**2 / 2)
    changes = [abs(value - free_stream[i % 4]) for i, value in enumerate(read_flow(context.folder / "q.bin"))]
    cell = int(re.search(r"in cell (\d+)", result.stdout)[1])
    # The wing is symmetric, so two cells tie.
    result.require(math.isclose(max(changes[4 * cell : 4 * cell + 4]), max(changes), rel_tol=1e-9), "wrong cell")


def writes_the_standard_mesh(context):
    context.launch(REFERENCE, "--write-mesh", "mesh.dat").expect()
    digest = hashlib.sha256((context.folder / "mesh.dat").read_bytes()).hexdigest()
    require(digest == MESH_45K_SHA256, f"the mesh has SHA-256 {digest}")


def shuffles_every_table(context):
    tables = []
    for flags in ((), ("--shuffle",)):
        context.launch(REFERENCE, "--grid", "4x5", *flags, "--write-mesh", "mesh.dat").expect()
        lines = (context.folder / "mesh.dat").read_text().splitlines()
        nodes, cells, edges, _ = map(int, lines.pop(0).split())
        x = lines[:nodes]
        corners = [tuple(x[int(node)] for node in line.split()) for line in lines[nodes : nodes + cells]]
        ends = [tuple(x[int(node)] for node in line.split()[:2]) for line in lines[nodes + cells :][:edges]]
        tables.append((x, corners, ends))
    for ordered, shuffled in zip(*tables):
        require(sorted(ordered) == sorted(shuffled), "the shuffled mesh has other elements")
        require(sum(a == b for a, b in zip(ordered, shuffled)) < len(ordered) / 5, "many elements stayed in place")


def heat_evens_out(setup, context):
    context.launch(setup.app("heat"), env={"LOP2_TARGET": None}).expect("total heat 100.000, hottest node 2.500")


def cases(build):
    for setup in setups(build):
        needs = [setup.app("airfoil")]
        if "emulated" not in setup.tags:
            for name, (flags, quick) in FULL_RUNS.items():
                long = setup.name not in quick and "gpu" not in setup.tags
                yield setup.case(f"airfoil/{name}", partial(gives_known_rms, setup, flags), needs, long)
        yield setup.case("airfoil/out", partial(writes_the_reference_flow, setup, SMALL_MESH), [*needs, REFERENCE])
        if setup.ranks in (0, 5):
            yield setup.case("airfoil/tiny", partial(writes_the_reference_flow, setup, TINY_MESH), [*needs, REFERENCE])
        if not setup.ranks:
            yield setup.case("airfoil/largest-change", partial(finds_the_cell_of_the_largest_change, setup), needs)
    yield Case("airfoil/standard-mesh", writes_the_standard_mesh, [REFERENCE])
    yield Case("airfoil/shuffled-mesh", shuffles_every_table, [REFERENCE])
    for setup in setups(build, "untranslated serial", "untranslated np3", "gpu-aos serial"):
        yield setup.case("heat", partial(heat_evens_out, setup), [setup.app("heat")])
