"""Checkpoints come back on any number of ranks, and a wrong or damaged one is refused by name."""

import os
import struct
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Callable

import pytest

from harness import BUILD, FORMATS, PLAIN, SERIAL_HDF5, case, needs_hdf5, needs_serial_hdf5, on, run, setups
from harness.outputs import airfoil_bits

KEPT = FORMATS / "checkpoint-1.h5"
KEPT_2 = FORMATS / "checkpoint-2.h5"
SERIAL = BUILD / "test/checkpoint_seq"
ON_RANKS = BUILD / "test/checkpoint_mpi_seq"
# How the program that loads differs from the one that saved, and what it is told.
DIFFERENCES = {
    "size": ["another mesh", 'set "nodes" (number 2 of that name) has 7 elements there, and 8 here'],
    "map": ["another mesh", 'map "next" from set "nodes" (number 2 of that name)'],
    "dim": ['dat "q" on set "nodes" (number 2 of that name) has dim 2', "dim 3"],
    "type": ['dat "q" on set "nodes" has', '"double"', '"ll"'],
    "name": ['has no dat "other" on set "nodes"'],
    "scalar": ['has no scalar "stage"'],
    "scalar-dim": ['scalar "times/last" has dim 3', "dim 2"],
}
MISTAKES = {"twice": ['scalar "step" is given twice'], "null": ['scalar "step"', "NULL"]}


def flipped(file: bytes, at: int, bit: int = 0) -> bytes:
    return file[:at] + bytes([file[at] ^ 1 << bit]) + file[at + 1 :]


def flip_within(part: bytes, offset: int = 0) -> Callable[[bytes], bytes]:
    return lambda file: flipped(file, file.index(part) + offset)


def as_version_3(file: bytes) -> bytes:
    """The version is the last of the small datasets, which HDF5 lays one after another."""
    at = file.rindex(struct.pack("<Q", 1))
    return file[:at] + struct.pack("<Q", 3) + file[at + 8 :]


# The last row of the first dat, as checkpoint.c fills it.
LAST_ROW = bytes(at * 2654435761 >> 11 & 0xFF for at in range(20 * 16, 21 * 16))
DAMAGE: dict[str, tuple[Callable[[bytes], bytes], Sequence[str]]] = {
    "empty": (lambda file: b"", ["empty"]),
    "cut-short": (lambda file: file[:-1], ["cut short"]),
    "not-hdf5": (lambda file: b"23 40\n" * 200, ["not an HDF5 file"]),
    "a-mesh": (lambda file: (KEPT.parent / "mesh.h5").read_bytes(), ["not a checkpoint"]),
    "later-version": (as_version_3, ["version 3", "only up to 2"]),
    "value": (flip_within(LAST_ROW, 15), ['dat "q" on set "nodes" is damaged']),
    "scalar-value": (flip_within(struct.pack("<d", 1e300)), ['scalar "times/last" is damaged']),
    "index": (flip_within(b'"size":21', 8), ["index is damaged"]),
    "hdf5-record": (flip_within(b"OHDR", 12), ["damaged"]),
}
QUICK_ON_RANKS = ("map", "null", "cut-short", "value")
GRID = ("--grid", "7x9", "--shuffle")
RENUMBERED = {"LOP2_RENUMBER": "1"}
BOTH = ("untranslated serial", "untranslated np3")

pytestmark = [needs_hdf5, pytest.mark.program("checkpoint")]


def each_of(table):
    rows = [
        case(setup, name, long=setup != PLAIN and name not in QUICK_ON_RANKS)
        for setup in setups(*BOTH)
        for name in table
    ]
    return pytest.mark.parametrize(("setup", "name"), rows)


def expect_refusal(result, *words):
    result.expect_error(*words, status=2)


def save_and_load(saved_on, loaded_on, env):
    for verb, ranks in ("save", saved_on), ("load", loaded_on):
        result = run(ON_RANKS if ranks else SERIAL, verb, "state.h5", ranks=ranks, env={**RENUMBERED, **env})
        assert "HDF5-DIAG" not in result.expect().output
    assert os.listdir() == ["state.h5"]


@pytest.mark.needs(SERIAL)
def test_round_trip():
    save_and_load(0, 0, {})


@pytest.mark.mpi
@pytest.mark.needs(SERIAL, ON_RANKS)
@pytest.mark.parametrize(("saved_on", "loaded_on"), [(3, 2), (2, 0), case(0, 5, long=True), case(5, 3, long=True)])
def test_changes_ranks(saved_on, loaded_on):
    save_and_load(saved_on, loaded_on, {})


@needs_serial_hdf5
@pytest.mark.mpi
@pytest.mark.needs(ON_RANKS)
def test_changes_ranks_with_serial_hdf5():
    save_and_load(3, 2, {"LOP2_HDF5_LIBRARY": SERIAL_HDF5[0]})


@on(*BOTH)
def test_loads_the_kept_file(program):
    program("load", KEPT, "unpartitioned").expect()


@on(*BOTH, quick=["serial"])
def test_mentions_an_extra_map(program):
    program("load", KEPT, "extra-map").expect('without map "coarsen"')


@on(*BOTH, quick=["serial"])
def test_namesakes_need_a_list(program):
    """Version 1 does not say how its dats were listed, so it still goes by the order of declaration."""
    program("load", KEPT_2).expect()
    for way in ("all", "alone"):
        program("load", KEPT, way).expect()
        expect_refusal(program("load", KEPT_2, way), "ambiguous", '2 dats named "q"', "key")


@each_of(DIFFERENCES)
def test_refuses_another_program(program, name):
    expect_refusal(program("load", KEPT, name), "lop2_checkpoint_load", f'checkpoint "{KEPT}"', *DIFFERENCES[name])


@each_of(MISTAKES)
def test_names_a_mistake(program, name):
    program("load", KEPT, name).expect_error("lop2_checkpoint_load", *MISTAKES[name])


@on("untranslated np3")
@pytest.mark.parametrize(
    ("mistake", "words"), [("list", "rank 1 passes other dats"), case("absent-rank", "op_exit", long=True)]
)
def test_names_one_ranks_mistake(program, mistake, words):
    program("load", KEPT, mistake).expect_error("lop2_checkpoint_load", words)


@each_of(DAMAGE)
def test_refuses_damage(program, name):
    edit, words = DAMAGE[name]
    Path("state.h5").write_bytes(edit(KEPT.read_bytes()))
    expect_refusal(program("load", "state.h5"), '"state.h5"', *words)


def test_refuses_a_missing_file(program):
    expect_refusal(program("load", "absent.h5"), 'checkpoint "absent.h5"', "does not exist")


@pytest.mark.long
def test_survives_any_flipped_bit(program):
    """A load either gives every value as it was saved, where the byte was padding, or refuses the file."""
    file = Path("state.h5")
    program("save", file).expect()
    whole = file.read_bytes()
    # Most of so small a file is padding.
    offsets = [at for at in range(0, len(whole), 7) if any(whole[at : at + 8])]
    refused = 0
    for at in offsets:
        file.write_bytes(flipped(whole, at, at % 8))
        result = program("load", file)
        if result.status:
            expect_refusal(result, '"state.h5"')
            assert len(result.output.splitlines()) == 1, f"byte {at}"
            refused += 1
    assert refused > 0.9 * len(offsets)


@pytest.mark.program("checkpoint_loops")
@on("serial", "np3", quick=["threads np3", "emulated-soa np3", "gpu np3"])
def test_loops_go_on(program):
    program(env=RENUMBERED).expect()


@pytest.mark.program("time_levels")
@on(*BOTH, "emulated-soa serial", quick=["untranslated serial"])
def test_swapped_time_levels_need_keys(program):
    """The program checks its own result, which is wrong if it has restarted from the older level."""
    for last in (3, 6, 9):
        program("keys.h5", last, "keys").expect()
    for way, cause in (("names", "time levels"), ("namesakes", 'named "u"'), ("all", "time levels")):
        program(f"{way}.h5", 2, way).expect()
        program(f"{way}.h5", 5, way).expect()
        expect_refusal(program(f"{way}.h5", 8, way), "ambiguous", cause, "lop2_checkpoint_load_keyed")


@pytest.mark.program("time_levels")
@on(*BOTH, "emulated-soa serial", quick=["untranslated serial"])
def test_refuses_another_geometry(program):
    """The coordinates are found by their name, or else by their shape. Another fixed dat may differ."""
    for way, name in (("keys", "p_x"), ("names", "where")):
        program(f"{way}.h5", 2, way).expect()
        expect_refusal(program(f"{way}.h5", 4, way, "moved"), "another mesh", f'dat "{name}"')
        program(f"{way}.h5", 4, way, "drag").expect()
    program("keys.h5", 6, "keys", "moved", env={"LOP2_LENIENT": "1"}).expect("warning", "coordinates")


@pytest.mark.program("fortran_checkpoint")
@pytest.mark.needs(PLAIN.program("fortran_checkpoint"))
@on(*BOTH, quick=["serial"])
def test_fortran_loads_what_it_saved(program):
    run(PLAIN.program("fortran_checkpoint")).expect()
    program().expect("loaded")


@pytest.mark.parametrize(
    ("name", "setup"),
    [
        case(name, setup, long=not setup.has("untranslated serial", *quick), marks=[pytest.mark.app(name)])
        for name, quick in [("airfoil", ["threads np2", "gpu serial"]), ("airfoil_fortran", [])]
        for setup in setups("serial", "np2")
    ],
)
def test_airfoil_restarts(app, name, setup):
    # Otherwise a device changes the order of its sums from launch to launch.
    env = {"LOP2_TARGET": None, "LOP2_REPRODUCIBLE": "1" if setup.has("device") else None}

    def solve(iterations, *flags):
        Path("q.bin").unlink(missing_ok=True)
        return app(*GRID, "--iters", iterations, "--out", "q.bin", *flags, env=env)

    restart = ("--checkpoint", "state.h5", "--every", 2, "--restart")
    expected = airfoil_bits(solve(6))
    solve(3, *restart).expect("no checkpoint state.h5 yet")
    for done in (3, 6):
        result = solve(6, *restart).expect(f"after iteration {done}", f"timed_iterations {6 - done}")
        assert airfoil_bits(result) == expected


@pytest.mark.app("airfoil")
def test_airfoil_refuses_another_runs_checkpoint(app):
    restart = partial(app, "--checkpoint", "state.h5", "--restart")
    restart(*GRID, "--iters", 3).expect()
    saved = Path("state.h5").read_bytes()
    restart(*GRID, "--iters", 2).expect_error("state.h5", "iteration 3", "--iters is 2")
    restart("--grid", "7x8").expect_error("state.h5", "another mesh", 'set "nodes"')
    restart("--grid", "7x9").expect_error("state.h5", "another mesh", 'map "pcell"')
    app(*GRID, "--write-mesh", "mesh.dat").expect()
    counts, _, rest = Path("mesh.dat").read_text().split("\n", 2)
    Path("mesh.dat").write_text(f"{counts}\n9 9\n{rest}")
    restart("--mesh", "mesh.dat").expect_error("state.h5", "another mesh", "coordinates")
    assert Path("state.h5").read_bytes() == saved
