"""The renumbering that happens by default: that it does, and that no program can tell."""

from __future__ import annotations

import importlib
import json
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from harness import ROOT, Build, Case, Context, Result, Setup, program_case, require, setups

PROGRAM = "hidden_order"
GOES_BACK = "the mesh goes back to its declared order"
NOT_RENUMBERED = "the mesh is not renumbered"


def run(context: Context, program: Path, folder: Path, *arguments: object, **settings: str) -> tuple[Result, int, bool]:
    """Also returns how often the mesh was renumbered, and whether it still was at the end."""
    folder.mkdir(exist_ok=True)
    ranks, file = context.case.ranks, context.folder / "profile.json"
    env = {**context.case.env, "LOP2_PROFILE": str(file), **settings}
    result = context.run(program, *arguments, ranks=ranks, env=env, cwd=folder).expect()
    profile = json.loads(file.read_text())
    records = [record for it in profile["activities"] if it["kind"] == "renumber" for record in it["records"]]
    return result, sum(it["count"] for it in records if it["rank"] == max(ranks - 1, 0)), profile["renumbered"]


def expect(outcome: tuple[Result, int, bool], times: int, renumbered: bool, words: Sequence[str]) -> None:
    result, *course = outcome
    result.require(course == [times, renumbered], f"it was renumbered {course[0]} times, and at the end: {course[1]}")
    result.require(all(result.output.count(word) == 1 for word in words), f"expected {words}, once")
    result.require(any("the mesh" in it for it in words) or "the mesh" not in result.stderr, "expected no notice")


def contents(file: Path) -> object:
    """HDF5 stamps its objects with the time, so only its datasets count."""
    if file.suffix != ".h5":
        return file.read_bytes()
    h5py = importlib.import_module("h5py")
    with h5py.File(file) as root:
        names: list[str] = []
        root.visit(names.append)
        return {name: repr(root[name][...].tolist()) for name in names if isinstance(root[name], h5py.Dataset)}


def shows_nothing(setup: Setup, long: bool) -> Case:
    def body(context: Context) -> None:
        program = context.build.folder / setup.program(PROGRAM)
        off, default = context.folder / "off", context.folder / "default"
        hdf5 = any(context.build.config[f"HDF5_{kind}"] for kind in ("SERIAL", "PARALLEL"))
        before, times, _ = run(context, program, off, "all", *[off / "saved.h5"] * hdf5, LOP2_RENUMBER="0")
        require(times == 0, "LOP2_RENUMBER=0 has not turned it off")
        after, times, is_renumbered = run(context, program, default, "all", *[off / "saved.h5"] * hdf5)
        require(times == 1 and is_renumbered, f"the mesh was renumbered {times} times, or has gone back")
        loops = json.loads((context.folder / "profile.json").read_text())["kernels"]
        paths = [json.dumps(it["paths"]) for it in loops if it["name"] == "pick_peak" and it["processor"] == "cpu"]
        require(
            "untranslated" in setup.tags or all("lanes" in it for it in paths), f"ties have cost the lanes: {paths}"
        )
        require(after.stdout == before.stdout, f"the output was {before.stdout}, and is {after.stdout}")
        require(after.stderr == before.stderr, f"the notices were {before.stderr}, and are {after.stderr}")
        for file in off.iterdir():
            require(contents(file) == contents(default / file.name), f"{file.name} differs")

    return setup.case("hidden-order/all", body, [setup.program(PROGRAM)], long)


def ends(setup: Setup, part: str, renumbered: bool, times: int = 1, words: Sequence[str] = (), **env: str) -> Case:
    def body(context: Context) -> None:
        program = context.build.folder / setup.program(PROGRAM)
        expect(run(context, program, context.folder, *part.split(), **env), times, renumbered, words)

    return setup.case(f"hidden-order/{'-'.join([*part.split(), *env])}", body, [setup.program(PROGRAM)])


def looking(setup: Setup, looks: int, when: str, times: int, renumbered: bool, *words: str) -> Case:
    """Runs looking/main.cpp, which says what `looks` and `when` are."""

    def body(context: Context) -> None:
        prefix, sources = context.build.folder, ROOT / "ffi-tests/looking"
        compiler = [os.environ.get("CXX", "c++"), "-Wall", "-Wextra", "-Werror", f"-I{prefix}/include"]
        libraries = [f"-L{prefix}/lib", "-llop2", "-ldl", f"-Wl,-rpath,{prefix}/lib"]

        def build(folder: Path) -> Path:
            macro = f"-DLOOKS={looks}"
            context.run(prefix / "bin/lop2", "translate", macro, "-o", folder, sources / "main.cpp").expect()
            context.run(*compiler, macro, "main.cpp", *libraries, "-o", "main", cwd=folder).expect()
            plugin = ["-shared", "-fPIC", sources / "plugin.cpp", "-o", "libplugin.so"]
            context.run(*compiler, *plugin, *libraries, cwd=folder).expect()
            return folder

        folder = context.once(f"looking-{looks}", build)
        expect(run(context, folder / "main", folder, when), times, renumbered, words)

    return setup.case(f"hidden-order/looking-{looks}/{when}", body, [])


def cases(build: Build) -> Iterator[Case]:
    quick = setups(build, "threads", "seq serial", "seq np2", "emulated-aos serial", "emulated-soa np3", "gpu")
    for setup in setups(build, "translated"):
        yield shows_nothing(setup, long=setup not in quick)
    for setup in setups(build, "translated serial"):
        yield ends(setup, "many-to-one", True)
        yield ends(setup, "overlay", True)
        yield ends(setup, "shorten", False, words=[GOES_BACK, 'size of set "edges"'])
    [threads], [untranslated] = setups(build, "threads serial"), setups(build, "untranslated serial")
    yield ends(threads, "stages", True, times=2)
    yield ends(threads, "mostly-in-turn", False, words=[GOES_BACK, 'loops such as "count_calls"'])
    yield ends(threads, "all", False, words=[GOES_BACK, "LOP2_REPRODUCIBLE is set"], LOP2_REPRODUCIBLE="1")
    yield ends(threads, "none OP_NO_REALLOC", False, times=0, words=[NOT_RENUMBERED, "OP_NO_REALLOC"])
    for setup in setups(build, "threads serial", "emulated-aos serial", "gpu-soa serial"):
        yield looking(setup, 0, "last", 1, False, GOES_BACK, "has not read", "plugin.cpp")
        yield looking(setup, 1, "first", 1, True)
        yield looking(setup, 1, "last", 1, False)
        yield looking(setup, 2, "never", 1, True)
        yield looking(setup, 2, "in-a-kernel", 1, False, GOES_BACK, "looks at the library's arrays")
    yield looking(threads, 1, "once", 2, True)
    yield looking(threads, 1, "often", 1, False, NOT_RENUMBERED, "main.cpp:")
    yield looking(threads, 2, "first", 0, False, NOT_RENUMBERED, "main.cpp:")
    yield looking(threads, 2, "keeps", 1, False, NOT_RENUMBERED, "op_fetch_data")
    yield looking(threads, 0, "addresses", 1, False, GOES_BACK, '"lower_end" compares the addresses')
    for setup in setups(build, "seq serial"):
        yield looking(setup, 0, "printing", 1, True, "0 1000 2000 3000 4000 5000 ")
    for setup in setups(build, "seq serial", "threads serial", "threads np3", "emulated-aos np2", "gpu-soa serial"):
        yield program_case("hidden-order/temporaries", PROGRAM, setup, ["temporaries"])
    yield ends(untranslated, "all", False, times=0)
    yield program_case("hidden-order/error", PROGRAM, threads, ["bad-map"], error=['"bad" row 17 points to 1048576'])
