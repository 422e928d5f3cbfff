"""The HDF5 calls, with each HDF5 library that this machine has."""

from __future__ import annotations

import shutil
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Callable

from harness import ROOT, Build, Case, Context, Result, Setup, require, setups

SOURCES = ROOT / "ffi-tests/hdf5"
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


@dataclass(frozen=True)
class Hdf5:
    """An HDF5 that the build has found."""

    library: str
    flags: Sequence[str]

    @staticmethod
    def of(build: Build, kind: str) -> Hdf5 | None:
        words = build.config[f"HDF5_{kind}"].split()
        return Hdf5(words[0], words[1:]) if words else None


def other_files(context: Context, hdf5: Hdf5) -> Path:
    """The folder of the files that lop2 did not write."""

    def make(folder: Path) -> Path:
        context.run("c++", "-std=c++17", SOURCES / "make_files.cpp", *hdf5.flags, "-o", "make", cwd=folder).expect()
        context.run("./make", cwd=folder).expect()
        (folder / "not-hdf5.h5").write_text("23 40\n" * 200)
        (folder / "cut-short.h5").write_bytes((folder / "bare.h5").read_bytes()[:-100])
        # The last chunk of x is the last stream that deflate began.
        damaged = bytearray((folder / "compressed.h5").read_bytes())
        damaged[damaged.rindex(b"\x78\x9c") + 4] ^= 0xFF
        (folder / "damaged.h5").write_bytes(damaged)
        return folder

    return context.once("hdf5-files", make)


def launch(context: Context, setup: Setup, *arguments: object) -> Result:
    result = context.launch(setup.program("hdf5"), *arguments)
    result.require("HDF5-DIAG" not in result.output, "HDF5 printed its error stack")
    return result


def expect_refusal(result: Result, *words: str) -> None:
    result.expect_error(*words)
    result.require(result.status == 2, "expected upstream's status, 2")


def round_trip(setup: Setup, context: Context) -> None:
    launch(context, setup, "write", "declared.h5").expect('"x_2"')
    files = ["declared.h5", "halos.h5", "moved.h5"]
    launch(context, setup, "read-dump", *files).expect("absent_map", "absent/group/dat")
    context.run(context.build.folder / "test/hdf5_seq", "read-dump", *files, env={"LOP2_RENUMBER": "1"}).expect()
    require({path.name for path in context.folder.iterdir()} == {*files, "results.h5"}, "a draft was left behind")


def reads_the_kept_file(setup: Setup, context: Context) -> None:
    launch(context, setup, "read-dump", ROOT / "tests/formats/mesh.h5").expect()


def reads_other_tools_files(hdf5: Hdf5, setup: Setup, context: Context) -> None:
    files = [other_files(context, hdf5) / f"{name}.h5" for name in FROM_OTHER_TOOLS]
    launch(context, setup, "read", *files).expect("converting 4-byte floats to 8-byte floats")


def refuses(fault: str, hdf5: Hdf5, setup: Setup, context: Context) -> None:
    file, (dataset, words) = other_files(context, hdf5) / f"{fault}.h5", FAULTS[fault]
    result = launch(context, setup, "table" if "hollow" in fault else "read", file)
    expect_refusal(result, f'dataset "{dataset}" of "{file}"', words)


def overwrites_only_its_like(hdf5: Hdf5, setup: Setup, context: Context) -> None:
    file = Path(shutil.copy(other_files(context, hdf5) / "compressed.h5", context.folder))
    expect_refusal(launch(context, setup, "rewrite", file.name, "tag"), '"tag" of "compressed.h5"', "(40, 1)")
    launch(context, setup, "rewrite", file.name, "x").expect()


def failed_writes_lose_nothing(setup: Setup, context: Context) -> None:
    notes, mesh = context.folder / "notes.txt", Path(shutil.copy(ROOT / "tests/formats/mesh.h5", context.folder))
    notes.write_text("mine")
    expect_refusal(launch(context, setup, "add", notes.name), "notes.txt", "not an HDF5 file")
    expect_refusal(launch(context, setup, "write", "absent/mesh.h5"), "absent/mesh.h5", "folder does not exist")
    # The limit counts blocks of 512 bytes.
    limited = ["sh", "-c", 'ulimit -f 40; exec "$@"', "sh", context.build.folder / setup.program("hdf5")]
    for mode in ("add", "write"):
        expect_refusal(context.run(*limited, mode, mesh.name), '"mesh.h5"', "20480 bytes")
    require(notes.read_text() == "mine" and set(context.folder.iterdir()) == {notes, mesh}, "the files have changed")
    launch(context, setup, "read-dump", mesh.name).expect()


def huge_dat(setup: Setup, context: Context) -> None:
    result = launch(context, setup, "huge", "huge.h5")
    (context.folder / "huge.h5").unlink(missing_ok=True)
    result.expect().require(result.peak_bytes < 2.5 * 2**30, f"one copy of the dat took {result.peak_bytes} bytes")


def shares_hdf5_with_the_program(hdf5: Hdf5, setup: Setup, context: Context) -> None:
    build = context.build
    compiler = [build.config["MPICXX"], "-DUSE_MPI"] if setup.ranks else ["c++"]
    flags = ["-std=c++17", "-DOMPI_SKIP_MPICXX", f"-I{build.folder}/include", f"-L{build.folder}/lib"]
    libraries = ["-lop2_mpi"] if setup.ranks else ["-lop2_seq", "-lop2_hdf5"]
    context.run(*compiler, *flags, SOURCES / "own_code.cpp", *libraries, *hdf5.flags, "-o", "own").expect()
    # Ours must not even be loaded.
    context.run("./own", ROOT / "tests/formats/mesh.h5", ranks=setup.ranks, env={"LOP2_HDF5_LIBRARY": "none"}).expect()


def airfoil_reads_what_it_writes(setup: Setup, context: Context) -> None:
    airfoil, grid = setup.app("airfoil"), ("--grid", "6x5", "--shuffle")
    context.launch(airfoil, *grid, "--write-mesh", "mesh.h5").expect()
    context.launch(airfoil, *grid, "--iters", 5, "--out", "made.bin").expect()
    context.launch(airfoil, "--mesh", "mesh.h5", "--iters", 5, "--out", "read.bin").expect("90 cells")
    made, read = ((context.folder / name).read_bytes() for name in ("made.bin", "read.bin"))
    require(made == read, "the flow on the mesh that was read is not the flow on the one that was made")
    mesh = context.folder / "mesh.h5"
    mesh.write_bytes(mesh.read_bytes().replace(b"p_x\0", b"p_y\0"))
    context.launch(airfoil, "--mesh", mesh.name).expect_error("airfoil: ", "mesh.h5", '"p_x"')


def says_that_hdf5_is_missing(setup: Setup, context: Context) -> None:
    reason = "absent.so" if context.build.config["HAVE_HDF5"] else "built without HDF5"
    result = context.launch(setup.program("hdf5"), "read", "mesh.h5", env={"LOP2_HDF5_LIBRARY": "absent.so"})
    result.expect_error("op_decl_set_hdf5", "mesh.h5", reason)


def cases(build: Build) -> Iterator[Case]:
    serial, parallel = Hdf5.of(build, "SERIAL"), Hdf5.of(build, "PARALLEL")
    usual = serial or parallel
    lacking = None if build.config["HAVE_HDF5"] else "lop2 was built without HDF5"

    def each(name: str, body: Callable[[Setup, Context], None], *tags: str, long: bool = False) -> Iterator[Case]:
        for setup in setups(build, *tags):
            case = setup.case(f"hdf5/{name}", partial(body, setup), [setup.program("hdf5"), "test/hdf5_seq"], long)
            yield replace(case, skip=case.skip or lacking)

    def each_with(hdf5: Hdf5 | None, name: str, body: Callable[..., None], *tags: str) -> Iterator[Case]:
        for case in each(name, partial(body, hdf5), *tags):
            yield replace(case, skip=case.skip or (None if hdf5 else "the build has not found this kind of HDF5"))

    both = ("untranslated serial", "untranslated np3")
    yield from each("round-trip", round_trip, "untranslated", "threads np2", "device serial", "device np2")
    yield from each("kept-file", reads_the_kept_file, "untranslated serial")
    yield from each("failed-writes", failed_writes_lose_nothing, "untranslated serial")
    yield from each("huge", huge_dat, "untranslated serial", "untranslated np2", long=True)
    yield from each_with(usual, "other-tools", reads_other_tools_files, *both)
    yield from each_with(usual, "overwrite", overwrites_only_its_like, *both)
    for fault in FAULTS:
        tags = both if fault in FAULTS_ON_RANKS else both[:1]
        yield from each_with(usual, f"refuses/{fault}", partial(refuses, fault), *tags)
    yield from each_with(parallel, "own-parallel-code", shares_hdf5_with_the_program, *both)
    yield from each_with(serial, "own-serial-code", shares_hdf5_with_the_program, *both)
    for case in each_with(serial, "serial-library", lambda _, *rest: round_trip(*rest), "untranslated np5"):
        yield replace(case, env={**case.env, "LOP2_HDF5_LIBRARY": serial.library if serial else ""})
    for setup in setups(build, *both):
        case = setup.case("hdf5/airfoil", partial(airfoil_reads_what_it_writes, setup), [setup.app("airfoil")])
        yield replace(case, skip=case.skip or lacking)
        yield setup.case("hdf5/missing", partial(says_that_hdf5_is_missing, setup), [setup.program("hdf5")])
