"""Airfoil reads meshes as users save them, and answers each mistake with one clear error."""

import os
import re
from pathlib import Path

import pytest

from harness import PLAIN, on, run

# The 3x2 grid: a line of counts, then 30 nodes, 18 cells, 28 edges and 16 boundary edges.
GRID = ("--grid", "3x2")
FIRST_NODE = 2
FIRST_CELL = 32
FIRST_EDGE = 50
LAST_LINE = 93


def with_line(number, text):
    def edit(mesh):
        lines = mesh.splitlines()
        lines[number - 1] = text
        return "\n".join(lines) + "\n"

    return edit


SPELLINGS = {
    "crlf": lambda mesh: mesh.replace("\n", "\r\n"),
    "cr": lambda mesh: mesh.replace("\n", "\r"),
    "tabs": lambda mesh: mesh.replace(" ", "\t"),
    "padding": lambda mesh: "  " + mesh.replace(" ", " \t ").replace("\n", " \n  "),
    "blank-lines": lambda mesh: "\n" + mesh.replace("\n", "\n\n \t\r\n"),
    "no-last-newline": lambda mesh: mesh.rstrip(),
    "byte-order-mark": lambda mesh: "\ufeff" + mesh,
    "comments": lambda mesh: "# a wing\n" + mesh + "# the end",
    "exponents": lambda mesh: re.sub(r"\S+", lambda number: f"{float(number[0]):+.18e}", mesh),
    "fortran-exponents": lambda mesh: re.sub(r"\.\d+", r"\g<0>D+00", mesh),
    # Enough padding that line ends fall on every side of the reader's buffer boundaries.
    "many-buffers": lambda mesh: mesh.replace("\n", "\r\n" + " \r\n" * 9001),
}

BAD_MESHES = {
    "empty": (lambda mesh: "", ["mesh.dat", "empty"]),
    "cut-between-rows": (lambda mesh: "\n".join(mesh.splitlines()[:55]), ["cut short", "6 of the 28 edges"]),
    "cut-within-a-row": (lambda mesh: mesh[:-3], [f"mesh.dat:{LAST_LINE}", "expected 4 numbers"]),
    "extra-rows": (lambda mesh: mesh + "0 1 2 2\n", [f"mesh.dat:{LAST_LINE + 1}", "more rows"]),
    "huge-counts": (lambda mesh: "2000000000 2000000000 2000000000 0\n0 0\n", ["1 of the 2000000000 nodes"]),
    "overflowing-count": (with_line(1, "30 99999999999999999999 28 16"), ["99999999999999999999", "out of range"]),
    "negative-count": (with_line(1, "30 18 -28 16"), ["mesh.dat:1", "edge count -28"]),
    "node-too-high": (with_line(FIRST_EDGE - 1, "0 1 30 2"), [f"mesh.dat:{FIRST_EDGE - 1}", "node 30", "0 to 29"]),
    "negative-cell": (with_line(FIRST_EDGE, "0 1 -1 2"), [f"mesh.dat:{FIRST_EDGE}", "cell -1", "0 to 17"]),
    "fractional-index": (with_line(FIRST_EDGE, "0 1.5 1 2"), ['"1.5"', "whole number"]),
    "unknown-kind": (with_line(LAST_LINE, "0 7 0 3"), [f"mesh.dat:{LAST_LINE}", "boundary kind 3"]),
    "decimal-comma": (with_line(FIRST_NODE, "9,0 0,0"), [f"mesh.dat:{FIRST_NODE}", '"9,0"']),
    "not-a-number": (with_line(FIRST_NODE, "nan 0"), ['"nan"', "finite"]),
    "not-text": (lambda mesh: "\x00\x1b" * 50, ["mesh.dat:1", '"???']),
    "one-endless-line": (lambda mesh: "1 " * 200_000, ["mesh.dat:1", "longer than"]),
    "collapsed-cell": (with_line(FIRST_CELL, "0 0 0 0"), ["not finite by iteration 3"]),
}

BAD_FLAGS = {
    "missing-mesh": (["--mesh", "nowhere.dat"], ["nowhere.dat", "No such file"]),
    "mesh-is-a-folder": (["--mesh", "."], ["cannot read .", "directory"]),
    "unknown": (["--iterations", "5"], ['"--iterations"', "--help"]),
    "no-value": (["--mesh", "--iters", "5"], ["--mesh needs a value"]),
    "needless-value": (["--shuffle=no"], ["--shuffle takes no value"]),
    "iters-not-a-number": (["--iters", "1e3"], ["--iters", '"1e3"']),
    "iters-negative": (["--iters", "-5"], ["--iters", '"-5"']),
    "grid-misspelt": (["--grid", "100"], ["--grid", "IxJ"]),
    "grid-too-large": (["--grid", "90000x90000"], ["90000x90000", "32-bit"]),
    "grid-and-mesh": (["--mesh", "a.dat", "--shuffle"], ["--mesh cannot go with"]),
    "out-has-no-folder": (["--iters", "2000000000", "--out", "no/q.bin"], ["no/q.bin", "No such file"]),
    "out-is-a-folder": (["--iters", "2000000000", "--out", "."], ["cannot write .", "directory"]),
    "disk-full": (["--write-mesh", "/dev/full"], ["/dev/full", "No space"]),
    "restart-from-nothing": (["--restart"], ["--restart needs --checkpoint"]),
    "checkpoint-has-no-folder": (["--checkpoint", "no/state.h5"], ["no/state.h5", "No such file"]),
    "out-is-the-checkpoint": (["--checkpoint", "a.h5", "--out", "./a.h5"], ["would overwrite the checkpoint"]),
    "aliased-arrays": (["OP_NO_REALLOC"], ["OP_NO_REALLOC"]),
}

REFERENCE = PLAIN.app("airfoil")

pytestmark = [pytest.mark.app("airfoil"), pytest.mark.needs(REFERENCE), pytest.mark.timeout(60)]
alone_and_on_ranks = on("untranslated serial", "untranslated np3")


@pytest.fixture(scope="module")
def clean_mesh():
    return run(REFERENCE, *GRID, "--write-mesh", "/dev/stdout").expect().stdout


def solve(app, mesh_text, *flags):
    Path("mesh.dat").write_bytes(mesh_text.encode())
    return app("--mesh", "mesh.dat", "--iters", 3, *flags)


@alone_and_on_ranks
@pytest.mark.parametrize("spelling", SPELLINGS)
def test_reads(app, clean_mesh, spelling):
    expected = re.search(r"iteration +3: rms [^,]*", run(REFERENCE, *GRID, "--iters", 3).stdout)[0]
    solve(app, SPELLINGS[spelling](clean_mesh)).expect(expected)


@alone_and_on_ranks
@pytest.mark.parametrize(("edit", "words"), BAD_MESHES.values(), ids=BAD_MESHES)
def test_refuses_a_bad_mesh(app, clean_mesh, edit, words):
    Path("q.bin").write_text("an earlier result")
    solve(app, edit(clean_mesh), "--out", "q.bin").expect_error("airfoil: ", *words).expect_error("airfoil: ")
    assert Path("q.bin").read_text() == "an earlier result"


@alone_and_on_ranks
@pytest.mark.parametrize(("flags", "words"), BAD_FLAGS.values(), ids=BAD_FLAGS)
def test_refuses_bad_flags(app, flags, words):
    app(*flags).expect_error("airfoil: ", *words)
    assert not os.listdir()


@alone_and_on_ranks
def test_keeps_the_mesh(app, clean_mesh):
    solve(app, clean_mesh, "--out", "./mesh.dat").expect_error("would overwrite the mesh")
    assert Path("mesh.dat").read_text() == clean_mesh


@alone_and_on_ranks
def test_explains_itself_once(app):
    assert app("--help").expect("--mesh FILE", "--iters N", "--out FILE").stdout.count("usage:") == 1


@on("emulated-aos serial", "emulated-aos np3")
def test_a_gpu_variant_needs_a_gpu(app):
    hidden = {"CUDA_VISIBLE_DEVICES": "", "LOP2_TARGET": None, "LOP2_DEVICE": None}
    app(*GRID, "--iters", 1, env=hidden).expect_error("lop2:", "GPU")
