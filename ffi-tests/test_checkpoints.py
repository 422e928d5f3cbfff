"""Checkpoints come back on any number of ranks, and a wrong or damaged one is refused by name."""

from __future__ import annotations

import re
import struct
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Callable

from harness import ROOT, Build, Case, Context, Result, Setup, require, setups
from test_hdf5 import Hdf5, expect_refusal

KEPT = ROOT / "tests/formats/checkpoint-1.h5"
KEPT_2 = KEPT.with_name("checkpoint-2.h5")
SERIAL, ON_RANKS = "test/checkpoint_seq", "test/checkpoint_mpi_seq"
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
ALSO_ON_RANKS = ("map", "null", "cut-short", "value")


def run(context: Context, ranks: int, *arguments: object, **env: str) -> Result:
    program = context.build.folder / (ON_RANKS if ranks else SERIAL)
    result = context.run(program, *arguments, ranks=ranks, env={**context.case.env, **env}, timeout=60)
    result.require("HDF5-DIAG" not in result.output, "HDF5 printed its error stack")
    return result


def changes_ranks(saved_on: int, loaded_on: int, context: Context) -> None:
    run(context, saved_on, "save", "state.h5", LOP2_RENUMBER="1").expect()
    run(context, loaded_on, "load", "state.h5", LOP2_RENUMBER="1").expect()
    require([path.name for path in context.folder.iterdir()] == ["state.h5"], "a draft was left behind")


def loads_the_kept_file(difference: str, words: Sequence[str], context: Context) -> None:
    run(context, context.case.ranks, "load", KEPT, difference).expect(*words)


def namesakes_need_a_list(context: Context) -> None:
    """Version 1 does not say how its dats were listed, so it still goes by the order of declaration."""
    run(context, context.case.ranks, "load", KEPT_2).expect()
    for way in ("all", "alone"):
        run(context, context.case.ranks, "load", KEPT, way).expect()
        expect_refusal(run(context, context.case.ranks, "load", KEPT_2, way), "ambiguous", '2 dats named "q"', "key")


def swapped_levels_need_keys(program: str, context: Context) -> None:
    """The program checks its own result, which is wrong if it has restarted from the older level."""
    for last in (3, 6, 9):
        context.launch(program, "keys.h5", last, "keys").expect()
    for way, cause in (("names", "time levels"), ("namesakes", 'named "u"'), ("all", "time levels")):
        context.launch(program, f"{way}.h5", 2, way).expect()
        context.launch(program, f"{way}.h5", 5, way).expect()
        expect_refusal(context.launch(program, f"{way}.h5", 8, way), "ambiguous", cause, "lop2_checkpoint_load_keyed")


def refuses_another_geometry(program: str, context: Context) -> None:
    """The coordinates are found by their name, or else by their shape. Another fixed dat may differ."""
    for way, name in (("keys", "p_x"), ("names", "where")):
        context.launch(program, f"{way}.h5", 2, way).expect()
        expect_refusal(context.launch(program, f"{way}.h5", 4, way, "moved"), "another mesh", f'dat "{name}"')
        context.launch(program, f"{way}.h5", 4, way, "drag").expect()
    context.launch(program, "keys.h5", 6, "keys", "moved", env={"LOP2_LENIENT": "1"}).expect("warning", "coordinates")


def refuses_another_program(difference: str, context: Context) -> None:
    result = run(context, context.case.ranks, "load", KEPT, difference)
    expect_refusal(result, "lop2_checkpoint_load", f'checkpoint "{KEPT}"', *DIFFERENCES[difference])


def names_a_mistake(mistake: str, words: Sequence[str], context: Context) -> None:
    run(context, context.case.ranks, "load", KEPT, mistake).expect_error("lop2_checkpoint_load", *words)


def refuses_damage(damage: str, context: Context) -> None:
    edit, words = DAMAGE[damage]
    (context.folder / "state.h5").write_bytes(edit(KEPT.read_bytes()))
    expect_refusal(run(context, context.case.ranks, "load", "state.h5"), '"state.h5"', *words)


def refuses_a_missing_file(context: Context) -> None:
    expect_refusal(run(context, 0, "load", "absent.h5"), 'checkpoint "absent.h5"', "does not exist")


def survives_any_flipped_bit(context: Context) -> None:
    """A load either gives every value as it was saved, where the byte was padding, or refuses the file."""
    run(context, 0, "save", "state.h5").expect()
    file, refused = context.folder / "state.h5", 0
    whole = file.read_bytes()
    # Most of so small a file is padding.
    places = [at for at in range(0, len(whole), 7) if any(whole[at : at + 8])]
    for at in places:
        file.write_bytes(flipped(whole, at, at % 8))
        result = run(context, 0, "load", file.name)
        context.log.clear()
        if result.status:
            expect_refusal(result, '"state.h5"')
            result.require(len(result.output.splitlines()) == 1, f"expected only one line, for byte {at}")
            refused += 1
    require(refused > 0.9 * len(places), f"only {refused} of {len(places)} flips were noticed")


def says_that_hdf5_is_missing(context: Context) -> None:
    reason = "absent.so" if context.build.config["HAVE_HDF5"] else "built without HDF5"
    for verb in ("save", "load"):
        result = run(context, 0, verb, "state.h5", LOP2_HDF5_LIBRARY="absent.so")
        result.expect_error(f"lop2_checkpoint_{verb}", "state.h5", reason)
    require(not list(context.folder.iterdir()), "the failed run left a file")


def loops_go_on(program: str, context: Context) -> None:
    context.launch(program, env={"LOP2_RENUMBER": "1"}).expect()


def fortran_loads_what_it_saved(program: str, context: Context) -> None:
    context.run(context.build.folder / "test/fortran_checkpoint_seq").expect()
    context.launch(program).expect("loaded")


GRID = ("--grid", "7x9", "--shuffle")


def outcome(result: Result, out: Path) -> tuple[list[str], bytes]:
    """An airfoil run's rms line and --out file."""
    return re.findall(r"^rms .*", result.expect("\nrms ").stdout, re.MULTILINE), out.read_bytes()


def airfoil_restarts(airfoil: str, context: Context) -> None:
    # Otherwise a device changes the order of its sums from launch to launch.
    reproducible = "1" if airfoil.endswith("cuda") else None

    def solve(iterations: int, *flags: object) -> Result:
        (context.folder / "q.bin").unlink(missing_ok=True)
        flags = (*GRID, "--iters", iterations, "--out", "q.bin", *flags)
        return context.launch(airfoil, *flags, env={"LOP2_TARGET": None, "LOP2_REPRODUCIBLE": reproducible})

    restart = ("--checkpoint", "state.h5", "--every", 2, "--restart")
    expected = outcome(solve(6), context.folder / "q.bin")
    solve(3, *restart).expect("no checkpoint state.h5 yet")
    for done in (3, 6):
        result = solve(6, *restart).expect(f"after iteration {done}", f"timed_iterations {6 - done}")
        result.require(outcome(result, context.folder / "q.bin") == expected, "the restarted run ends otherwise")


def airfoil_refuses(airfoil: str, context: Context) -> None:
    restart = partial(context.launch, airfoil, "--checkpoint", "state.h5", "--restart")
    restart(*GRID, "--iters", 3).expect()
    saved = (context.folder / "state.h5").read_bytes()
    restart(*GRID, "--iters", 2).expect_error("state.h5", "iteration 3", "--iters is 2")
    restart("--grid", "7x8").expect_error("state.h5", "another mesh", 'set "nodes"')
    restart("--grid", "7x9").expect_error("state.h5", "another mesh", 'map "pcell"')
    context.launch(airfoil, *GRID, "--write-mesh", "mesh.dat").expect()
    mesh = context.folder / "mesh.dat"
    counts, _, rest = mesh.read_text().split("\n", 2)
    mesh.write_text(f"{counts}\n9 9\n{rest}")
    restart("--mesh", mesh.name).expect_error("state.h5", "another mesh", "coordinates")
    require((context.folder / "state.h5").read_bytes() == saved, "a refused run changed the checkpoint")


def needing_hdf5(case: Case, build: Build) -> Case:
    return replace(case, skip=case.skip or (None if build.config["HAVE_HDF5"] else "lop2 was built without HDF5"))


def file_cases(setup: Setup) -> Iterator[Case]:
    checks: dict[str, Callable[[Context], None]] = {
        "kept-file": partial(loads_the_kept_file, "unpartitioned", []),
        "namesakes": namesakes_need_a_list,
        "extra-map": partial(loads_the_kept_file, "extra-map", ['without map "coarsen"']),
        **{name: partial(refuses_another_program, name) for name in DIFFERENCES},
        **{name: partial(names_a_mistake, name, words) for name, words in MISTAKES.items()},
        **{name: partial(refuses_damage, name) for name in DAMAGE},
    }
    if setup.ranks:
        checks["list"] = partial(names_a_mistake, "list", ["rank 1 passes other dats"])
        checks["absent-rank"] = partial(names_a_mistake, "absent-rank", ["op_exit"])
    else:
        checks["absent"] = refuses_a_missing_file
    for name, check in checks.items():
        long = bool(setup.ranks) and name not in (*ALSO_ON_RANKS, "kept-file", "list")
        yield setup.case(f"checkpoints/{name}", check, [setup.program("checkpoint")], long)


def cases_with_hdf5(build: Build) -> Iterator[Case]:
    alone, on_three = setups(build, "untranslated serial", "untranslated np3")
    yield from file_cases(alone)
    yield from file_cases(on_three)
    yield alone.case("checkpoints/any-flipped-bit", survives_any_flipped_bit, [SERIAL], long=True)
    yield alone.case("checkpoints/round-trip", partial(changes_ranks, 0, 0), [SERIAL])
    for pair in ((3, 2), (2, 0), (0, 5), (5, 3)):
        name, needs = "checkpoints/from-{}-to-{}".format(*pair), [SERIAL, ON_RANKS]
        yield on_three.case(name, partial(changes_ranks, *pair), needs, long=5 in pair)
    serial = Hdf5.of(build, "SERIAL")
    case = on_three.case("checkpoints/serial-hdf5", partial(changes_ranks, 3, 2), [ON_RANKS])
    lacking = None if serial else "the build has not found a serial HDF5"
    yield replace(case, skip=case.skip or lacking, env={"LOP2_HDF5_LIBRARY": serial.library if serial else ""})

    for setup in setups(build, "serial", "np3"):
        program, usual = setup.program("checkpoint_loops"), setups(build, "threads np3", "emulated-soa np3", "gpu np3")
        yield setup.case("checkpoints/loops", partial(loops_go_on, program), [program], long=setup not in usual)
    for setup in setups(build, "untranslated serial", "untranslated np3", "emulated-soa serial"):
        program = setup.program("time_levels")
        for name, check in (("time-levels", swapped_levels_need_keys), ("geometry", refuses_another_geometry)):
            yield setup.case(f"checkpoints/{name}", partial(check, program), [program], long=setup != alone)
    for setup in (alone, on_three):
        program = setup.program("fortran_checkpoint")
        needs = [program, "test/fortran_checkpoint_seq"]
        yield setup.case("checkpoints/fortran", partial(fortran_loads_what_it_saved, program), needs, setup is on_three)
    for app, quick in (("airfoil", ["threads np2", "gpu serial"]), ("airfoil_fortran", [])):
        for setup in setups(build, "serial", "np2"):
            long = setup not in setups(build, "untranslated serial", *quick)
            yield setup.case(f"checkpoints/{app}", partial(airfoil_restarts, setup.app(app)), [setup.app(app)], long)
    airfoil = alone.app("airfoil")
    yield alone.case("checkpoints/airfoil-refuses", partial(airfoil_refuses, airfoil), [airfoil])


def cases(build: Build) -> Iterator[Case]:
    yield from (needing_hdf5(case, build) for case in cases_with_hdf5(build))
    yield Case("checkpoints/without-hdf5", says_that_hdf5_is_missing, [SERIAL])
