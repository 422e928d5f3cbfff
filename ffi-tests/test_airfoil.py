"""Airfoil, in C++ and in Fortran, and heat give the known answers on every variant and rank count."""

import hashlib
import math
import re
from array import array
from pathlib import Path

import pytest

from harness import PLAIN, needs_hdf5, on, run
from harness.outputs import printed, read_flow

REFERENCE = PLAIN.app("airfoil")
# After 1000 iterations on 45,000 cells, from a separate implementation of the method.
RMS_45K = 5.1029673364e-05
# Of that mesh's file, as the benchmark's own generator writes it.
MESH_45K_SHA256 = "0c4165988d6c89a934f29e83e1400d1ff73fb5d3fc144a704b44e59861db89c9"
SMALL_MESH = ("--grid", "7x9", "--shuffle")
# Three cells, so some of five ranks own nothing. The wing is flat: the fluxes cancel if each is counted once.
TINY_MESH = ("--grid", "1x1")
# The variant itself must choose its target.
OWN_TARGET = {"LOP2_TARGET": None}
# And the library its threads: more than there are cores would make a long run crawl.
DEFAULTS = {**OWN_TARGET, "OMP_NUM_THREADS": None}

pytestmark = pytest.mark.app("airfoil")
in_fortran = pytest.mark.app("airfoil_fortran")
needs_reference = pytest.mark.needs(REFERENCE)


def final_rms(result):
    assert re.search(r"\nrms \d\.\d{16}e[-+]\d+\nsolve_seconds \d+\.\d+\n\Z", result.expect().stdout)
    return printed(result, "rms")


def expect_known_rms(result):
    assert final_rms(result) == pytest.approx(RMS_45K, rel=1e-8, abs=0)


def solve_like_the_reference(app, grid, file="mesh.dat"):
    """From a file, it matches the untranslated serial run on the mesh made in memory, cell for cell."""
    run(REFERENCE, *grid, "--write-mesh", file).expect()
    expected = run(REFERENCE, *grid, "--iters", 5, "--out", "expected.bin")
    result = app("--mesh", file, "--iters=5", "--out", "q.bin", env=OWN_TARGET)
    assert final_rms(result) == pytest.approx(final_rms(expected), rel=1e-10, abs=1e-15)
    assert read_flow("q.bin") == pytest.approx(read_flow("expected.bin"), abs=1e-12)
    return result, expected


@on("host", "gpu", quick=["untranslated np2", "seq serial", "threads serial", "threads np3", "threads np5", "gpu"])
def test_gives_the_known_rms(app):
    result = app(env=DEFAULTS)
    expect_known_rms(result)
    assert len(re.findall(r"^iteration ", result.stdout, re.MULTILINE)) == 10


@on("host", "gpu", quick=["seq np2", "threads np2", "gpu"])
def test_gives_the_known_rms_on_a_shuffled_mesh(app):
    expect_known_rms(app("--shuffle", env=DEFAULTS))


@needs_reference
@on()
def test_writes_the_reference_flow(app):
    result, expected = solve_like_the_reference(app, SMALL_MESH)
    flow = read_flow("q.bin")
    assert len(set(flow)) > len(flow) // 4, "the flow is too uniform to show its order"
    result.expect(re.search(r"largest change \S+", expected.stdout)[0])


@needs_reference
@on("serial", "np5")
def test_solves_a_tiny_mesh(app):
    solve_like_the_reference(app, TINY_MESH)


@on("serial")
def test_finds_the_cell_of_the_largest_change(app):
    """One iteration's last update moves q from the free stream, so --out shows where it moved most."""
    result = app("--grid", "5x4", "--shuffle", "--iters", 1, "--out", "q.bin", env=OWN_TARGET).expect()
    gamma, mach = array("f", [1.4, 0.4])
    speed = mach * math.sqrt(gamma)
    free_stream = (1, speed, 0, 1 / (gamma - 1) + speed**2 / 2)
    changes = [abs(value - free_stream[i % 4]) for i, value in enumerate(read_flow("q.bin"))]
    cell = int(re.search(r"in cell (\d+)", result.stdout)[1])
    # The wing is symmetric, so two cells tie.
    assert max(changes[4 * cell : 4 * cell + 4]) == pytest.approx(max(changes), rel=1e-9)


def test_writes_the_standard_mesh(app):
    app("--write-mesh", "mesh.dat").expect()
    assert hashlib.sha256(Path("mesh.dat").read_bytes()).hexdigest() == MESH_45K_SHA256


def test_shuffles_every_table(app):
    def tables_with(*flags):
        app("--grid", "4x5", *flags, "--write-mesh", "mesh.dat").expect()
        lines = Path("mesh.dat").read_text().splitlines()
        nodes, cells, edges, _ = map(int, lines.pop(0).split())
        x = lines[:nodes]
        corners = [tuple(x[int(node)] for node in line.split()) for line in lines[nodes : nodes + cells]]
        ends = [tuple(x[int(node)] for node in line.split()[:2]) for line in lines[nodes + cells :][:edges]]
        return x, corners, ends

    for ordered, shuffled in zip(tables_with(), tables_with("--shuffle")):
        assert sorted(ordered) == sorted(shuffled)
        assert sum(a == b for a, b in zip(ordered, shuffled)) < len(ordered) / 5, "many elements stayed in place"


@in_fortran
@on("host", "gpu", quick=["translated serial", "translated np3"])
def test_fortran_gives_the_known_rms(app):
    result = app(env=DEFAULTS)
    expect_known_rms(result)
    assert "lop2:" not in result.stderr.replace("lop2: op_partition", ""), "a loop has fallen back"


@in_fortran
@needs_reference
@on(quick=["serial", "np3"])
def test_fortran_writes_the_reference_flow(app):
    result, expected = solve_like_the_reference(app, SMALL_MESH)
    result.expect(expected.stdout.splitlines()[0])


@in_fortran
@needs_reference
@needs_hdf5
@on("untranslated serial", "untranslated np3")
def test_fortran_reads_an_hdf5_mesh(app):
    solve_like_the_reference(app, SMALL_MESH, "mesh.h5")


@in_fortran
@needs_reference
@on("untranslated np5")
def test_fortran_solves_a_tiny_mesh(app):
    solve_like_the_reference(app, TINY_MESH)


@in_fortran
@on("untranslated serial", "untranslated np3")
def test_fortran_refuses_a_missing_mesh(app):
    app("--mesh", "nowhere.dat").expect_error("airfoil: ", "nowhere.dat")


@pytest.mark.app("heat")
@on("untranslated serial", "untranslated np3", "gpu-aos serial")
def test_heat_evens_out(app):
    app(env=OWN_TARGET).expect("total heat 100.000, hottest node 2.500")
