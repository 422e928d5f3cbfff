"""The renumbering that happens by default: that it does, and that no program can tell."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from pathlib import Path

from harness import Build, Case, Context, Result, Setup, program_case, require, setups
from meshes import oracle

PROGRAM = "hidden_order"
GOES_BACK = "the mesh goes back to its declared order"


def run(context: Context, setup: Setup, folder: Path, *arguments: object, **settings: str) -> tuple[Result, int, bool]:
    """Also returns how often the mesh was renumbered, and whether it still was at the end."""
    folder.mkdir()
    env = {**context.case.env, "LOP2_PROFILE": "profile.json", **settings}
    program = context.build.folder / setup.program(PROGRAM)
    result = context.run(program, *arguments, ranks=setup.ranks, env=env, cwd=folder).expect()
    profile = json.loads((folder / "profile.json").read_text())
    (folder / "profile.json").unlink()
    records = [record for it in profile["activities"] if it["kind"] == "renumber" for record in it["records"]]
    last_rank = max(setup.ranks - 1, 0)
    return result, sum(record["count"] for record in records if record["rank"] == last_rank), profile["renumbered"]


def contents(file: Path) -> object:
    """HDF5 stamps its objects with the time, so only its datasets count."""
    if file.suffix != ".h5":
        return file.read_bytes()
    h5py = oracle().h5py
    with h5py.File(file) as root:
        names: list[str] = []
        root.visit(names.append)
        return {name: repr(root[name][...].tolist()) for name in names if isinstance(root[name], h5py.Dataset)}


def shows_nothing(setup: Setup, long: bool) -> Case:
    def body(context: Context) -> None:
        off, default = context.folder / "off", context.folder / "default"
        hdf5 = any(context.build.config[f"HDF5_{kind}"] for kind in ("SERIAL", "PARALLEL"))
        before, times, _ = run(context, setup, off, "all", *[off / "saved.h5"] * hdf5, LOP2_RENUMBER="0")
        require(times == 0, "LOP2_RENUMBER=0 has not turned it off")
        after, times, is_renumbered = run(context, setup, default, "all", *[off / "saved.h5"] * hdf5)
        require(times == 1 and is_renumbered, f"the mesh was renumbered {times} times, or has gone back")
        require(after.stdout == before.stdout, f"the output was {before.stdout}, and is {after.stdout}")
        require(after.stderr == before.stderr, f"the notices were {before.stderr}, and are {after.stderr}")
        for file in off.iterdir():
            require(contents(file) == contents(default / file.name), f"{file.name} differs")

    return setup.case("hidden-order/all", body, [setup.program(PROGRAM)], long)


def ends(setup: Setup, part: str, renumbered: bool, times: int = 1, words: Sequence[str] = (), **env: str) -> Case:
    def body(context: Context) -> None:
        result, *outcome = run(context, setup, context.folder / "run", *part.split(), **env)
        require(outcome == [times, renumbered], f"it was renumbered {outcome[0]} times, and at the end: {outcome[1]}")
        result.require(all(result.stderr.count(word) == 1 for word in words), f"expected {words}, once")
        result.require(bool(words) or "the mesh" not in result.stderr, "expected no notice")

    return setup.case(f"hidden-order/{'-'.join([*part.split(), *env])}", body, [setup.program(PROGRAM)])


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
    yield ends(threads, "none OP_NO_REALLOC", False, times=0, words=["the mesh is not renumbered", "OP_NO_REALLOC"])
    yield ends(untranslated, "all", False, times=0)
    yield program_case("hidden-order/error", PROGRAM, threads, ["bad-map"], error=['"bad" row 17 points to 1048576'])
