"""Kernels that write rows which their elements share run in lanes."""

import json
from collections.abc import Iterator

from harness import Build, Case, Context, Setup, program_case, require, setups

PROGRAM = "shared_rows"


def runs_in_lanes(setup: Setup) -> Case:
    def body(context: Context) -> None:
        file = context.folder / "profile.json"
        # On so small a mesh, a hidden renumbering would have writes through maps run in their former order.
        context.launch(setup.program(PROGRAM), env={"LOP2_PROFILE": str(file), "LOP2_RENUMBER": "0"}).expect()
        kernels = json.loads(file.read_text())["kernels"]
        bodies = {kernel["name"]: {path["body"] for path in kernel["paths"]} for kernel in kernels}
        for name in ("write", "raise"):
            require(bodies[name] == {"lanes"}, f"{name} ran as {bodies[name]}")
        # These time lanes against other bodies. Their first calls are the trial, whichever body wins it.
        for name in ("update", "add", "copy"):
            require(bool(bodies[name] & {"lanes", "several, on trial"}), f"{name} ran as {bodies[name]}")

    return setup.case("shared_rows/bodies", body, [setup.program(PROGRAM)])


def cases(build: Build) -> Iterator[Case]:
    yield from map(runs_in_lanes, setups(build, "threads serial", "threads np2"))
    for setup in setups(build, "threads serial"):
        yield program_case("shared_rows/reproducible", PROGRAM, setup, env={"LOP2_REPRODUCIBLE": "1"})
