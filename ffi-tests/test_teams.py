"""Several GPU threads for an element, and kernels that are compiled for their counts."""

import json
from collections.abc import Iterator

from harness import Build, Case, Context, Setup, program_case, require, setups

TEAMS, UNCOLOURED = "device, teams", "device, teams, without colours"
LAUNCHES = {
    "volume": {TEAMS: 2},
    "by_columns": {TEAMS: 3},
    "limit": {TEAMS: 1},
    "shift": {TEAMS: 2},
    "add_traces": {TEAMS: 1},
    "write_traces": {TEAMS: 1, UNCOLOURED: 2},
    "tag": {TEAMS: 3, UNCOLOURED: 1},
    "at_step": {TEAMS: 30},
}
ALONE = ["in_turn", "exchange", "axpy"]


def by_default(setup: Setup) -> Case:
    def body(context: Context) -> None:
        context.launch(setup.program("teams"), env={"LOP2_PROFILE": "profile.json"}).expect()
        profile = json.loads((context.folder / "profile.json").read_text())
        found = {it["name"]: {path["body"]: path["launches"] for path in it["paths"]} for it in profile["kernels"]}
        require(all(it["processor"] == "gpu" for it in profile["kernels"]), f"a loop left the device: {found}")
        require(all(found[name] == launches for name, launches in LAUNCHES.items()), f"other launches: {found}")
        require(all(TEAMS not in found[name] for name in ALONE), f"teams where they cannot be: {found}")
        [compiles] = [it for it in profile["activities"] if (it["kind"], it["name"]) == ("compile", "at_step")]
        count = sum(record["count"] for record in compiles["records"])
        require(1 < count < 10, f"30 values of a count took {count} kernels")

    return setup.case("teams/default", body, [setup.program("teams")])


def in_fortran(setup: Setup) -> Case:
    def body(context: Context) -> None:
        context.launch(setup.program("fortran_teams"), env={"LOP2_PROFILE": "profile.json"}).expect()
        [kernel] = json.loads((context.folder / "profile.json").read_text())["kernels"]
        require([path["body"] for path in kernel["paths"]] == [TEAMS], f"other launches: {kernel['paths']}")

    return setup.case("teams/fortran", body, [setup.program("fortran_teams")])


def cases(build: Build) -> Iterator[Case]:
    yield from map(by_default, setups(build, "emulated-aos serial", "gpu serial"))
    yield from map(in_fortran, setups(build, "emulated-aos serial", "gpu serial"))
    quick = {(3, "emulated-soa/np3"), (0, "emulated-aos/serial")}
    for setup in setups(build, "device serial", "device np3"):
        for size in (0, 1, 3, 32):
            is_long = (size, setup.name) not in quick and "gpu" not in setup.tags
            yield program_case(f"teams/of-{size}", "teams", setup, env={"LOP2_GPU_TEAM": str(size)}, long=is_long)
        yield program_case("teams/reproducible", "teams", setup, env={"LOP2_REPRODUCIBLE": "1"}, long=True)
    [setup] = setups(build, "untranslated serial")
    bad = {"LOP2_GPU_TEAM": "33"}
    yield program_case("teams/bad-setting", "loops", setup, env=bad, error=["LOP2_GPU_TEAM", "33", "0 to 32"])
