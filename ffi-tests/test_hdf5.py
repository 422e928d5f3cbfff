"""The HDF5 calls, with each HDF5 library that this machine has."""

import os
import shutil
from pathlib import Path

import pytest

from harness import (
    BUILD,
    CONFIG,
    FORMATS,
    PARALLEL_HDF5,
    PLAIN,
    SERIAL_HDF5,
    TESTS,
    case,
    needs_checkout,
    needs_hdf5,
    needs_parallel_hdf5,
    needs_serial_hdf5,
    on,
    run,
    setups,
)
from harness.compilers import CXX, INCLUDE, LIB

SOURCES = TESTS / "hdf5"
FROM_OTHER_TOOLS = ("bare", "h5py", "matlab", "big-endian", "narrow", "wide", "compressed", "external", "virtual")
# For each faulty file, the dataset that the message names and what it says.
FAULTS = {
    "absent": ("nodes", "does not exist"),
    "not-hdf5": ("nodes", "not an HDF5 file"),
    "cut-short": ("nodes", "cut short"),
    "damaged": ("x", "cannot read"),
    "no-set": ("edges", "no such dataset"),
    "no-constant": ("qinf", "no such dataset"),
    "unwritten-constant": ("qinf", "never written"),
    "unwritten-set": ("edges", "never written"),
    "unwritten-map": ("edge_nodes", "never written"),
    "negative-set": ("edges", "-4"),
    "vast-set": ("edges", "1000000000000"),
    "few-rows": ("x", "(22, 2)"),
    "flat-map": ("edge_nodes", "(80)"),
    "short-constant": ("qinf", "(3)"),
    "stray-entry": ("edge_nodes", "row 39 points to 9001"),
    "wide-entry": ("edge_nodes", "row 39 has 4294967297"),
    "fraction": ("tag", "row 39 has 2.5"),
    "text": ("x", "text"),
    "hollow": ("x", "claims more than the file holds"),
    "hollow-external": ("x", "claims more than the file holds"),
    "hollow-virtual": ("x", "claims more than the file holds"),
}
# These show on one rank, or after the ranks have exchanged something.
FAULTS_ON_RANKS = ("absent", "cut-short", "damaged", "few-rows", "stray-entry", "wide-entry", "no-constant")
BOTH = ("untranslated serial", "untranslated np3")
SERIAL = PLAIN.program("hdf5")
MAKE_FILES = BUILD / "test/make_hdf5_files"

pytestmark = [needs_hdf5, pytest.mark.program("hdf5")]


@pytest.fixture(scope="module")
def other_files(tmp_path_factory):
    """The folder of the files that lop2 did not write."""
    folder = tmp_path_factory.mktemp("files")
    run(MAKE_FILES, cwd=folder).expect()
    (folder / "not-hdf5.h5").write_text("23 40\n" * 200)
    (folder / "cut-short.h5").write_bytes((folder / "bare.h5").read_bytes()[:-100])
    # The last chunk of x is the last stream that deflate began.
    damaged = bytearray((folder / "compressed.h5").read_bytes())
    damaged[damaged.rindex(b"\x78\x9c") + 4] ^= 0xFF
    (folder / "damaged.h5").write_bytes(damaged)
    return folder


def check_round_trip(program, env):
    program("write", "declared.h5", env=env).expect('"x_2"')
    files = ["declared.h5", "halos.h5", "moved.h5"]
    program("read-dump", *files, env=env).expect("absent_map", "absent/group/dat")
    run(SERIAL, "read-dump", *files, env={"LOP2_RENUMBER": "1"}).expect()
    assert set(os.listdir()) == {*files, "results.h5"}


@pytest.mark.needs(SERIAL)
@on("untranslated", "threads np2", "device serial", "device np2")
def test_round_trip(program):
    check_round_trip(program, {})


@needs_serial_hdf5
@pytest.mark.needs(SERIAL)
@on("untranslated np5")
def test_round_trip_with_the_serial_library(program):
    check_round_trip(program, {"LOP2_HDF5_LIBRARY": SERIAL_HDF5[0]})


def test_reads_the_kept_file(program):
    program("read-dump", FORMATS / "mesh.h5").expect()


@pytest.mark.needs(MAKE_FILES)
@on(*BOTH)
def test_reads_other_tools_files(program, other_files):
    files = [other_files / f"{name}.h5" for name in FROM_OTHER_TOOLS]
    program("read", *files).expect("converting 4-byte floats to 8-byte floats")


@pytest.mark.needs(MAKE_FILES)
@pytest.mark.parametrize(
    ("setup", "fault"),
    [(setup, fault) for setup in setups(*BOTH) for fault in (FAULTS_ON_RANKS if setup.ranks else FAULTS)],
)
def test_refuses(program, other_files, fault):
    file = other_files / f"{fault}.h5"
    dataset, words = FAULTS[fault]
    result = program("table" if "hollow" in fault else "read", file)
    result.expect_error(f'dataset "{dataset}" of "{file}"', words, status=2)


@pytest.mark.needs(MAKE_FILES)
@on(*BOTH)
def test_overwrites_only_its_like(program, other_files):
    shutil.copy(other_files / "compressed.h5", ".")
    program("rewrite", "compressed.h5", "tag").expect_error('"tag" of "compressed.h5"', "(40, 1)", status=2)
    program("rewrite", "compressed.h5", "x").expect()


def test_failed_writes_lose_nothing(program):
    shutil.copy(FORMATS / "mesh.h5", ".")
    Path("notes.txt").write_text("mine")
    program("add", "notes.txt").expect_error("notes.txt", "not an HDF5 file", status=2)
    program("write", "absent/mesh.h5").expect_error("absent/mesh.h5", "folder does not exist", status=2)
    # The limit counts blocks of 512 bytes.
    limited = ["sh", "-c", 'ulimit -f 40; exec "$@"', "sh", SERIAL]
    for mode in ("add", "write"):
        run(*limited, mode, "mesh.h5").expect_error('"mesh.h5"', "20480 bytes", status=2)
    assert Path("notes.txt").read_text() == "mine"
    assert sorted(os.listdir()) == ["mesh.h5", "notes.txt"]
    program("read-dump", "mesh.h5").expect()


@pytest.mark.long
@pytest.mark.xdist_group("gigabytes")
@on("untranslated serial", "untranslated np2")
def test_a_huge_dat_is_not_copied(program):
    assert program("huge", "huge.h5").expect().peak_bytes < 2.5 * 2**30


@on(*BOTH)
@pytest.mark.parametrize(
    "hdf5",
    [
        case(SERIAL_HDF5, marks=[needs_serial_hdf5], id="serial"),
        case(PARALLEL_HDF5, marks=[needs_parallel_hdf5], id="parallel"),
    ],
)
@needs_checkout
def test_shares_hdf5_with_the_program(setup, hdf5):
    compiler = [CONFIG["MPICXX"], "-DUSE_MPI"] if setup.ranks else CXX
    flags = ["-std=c++17", "-DOMPI_SKIP_MPICXX", INCLUDE, f"-L{LIB}"]
    libraries = ["-lop2_mpi"] if setup.ranks else ["-lop2_seq", "-lop2_hdf5"]
    run(*compiler, *flags, SOURCES / "own_code.cpp", *libraries, *hdf5[1:]).expect()
    # Ours must not even be loaded.
    setup.run("./a.out", FORMATS / "mesh.h5", env={"LOP2_HDF5_LIBRARY": "none"}).expect()


@pytest.mark.app("airfoil")
@on(*BOTH)
def test_airfoil_reads_what_it_writes(app):
    grid = ("--grid", "6x5", "--shuffle")
    file = Path("mesh.h5")
    app(*grid, "--write-mesh", file).expect()
    app(*grid, "--iters", 5, "--out", "made.bin").expect()
    app("--mesh", file, "--iters", 5, "--out", "read.bin").expect("90 cells")
    assert Path("read.bin").read_bytes() == Path("made.bin").read_bytes()
    file.write_bytes(file.read_bytes().replace(b"p_x\0", b"p_y\0"))
    app("--mesh", file).expect_error("airfoil: ", "mesh.h5", '"p_x"')
