"""The bodies that kernels with dense loops run, and that timing them leaves a run's bits alone."""

import json
from collections.abc import Iterator

from harness import Build, Case, Context, Setup, program_case, require, setups

PROGRAM = "high_order"


def names_its_bodies(setup: Setup) -> Case:
    def body(context: Context) -> None:
        file = context.folder / "profile.json"
        first = context.launch(setup.program(PROGRAM), env={"LOP2_PROFILE": str(file)}).expect("bits")
        paths = {kernel["name"]: kernel["paths"] for kernel in json.loads(file.read_text())["kernels"]}
        bodies = {name: [path["body"] for path in ways] for name, ways in paths.items()}
        for name in ("one order", "own orders", "apart"):
            require(bodies[name] == ["vectors"], f"{name} ran as {bodies[name]}")
        require("scalar" not in bodies["differentiate"], "differentiate ran as scalar code")
        require("are one dat" in paths["same"][0]["why_not_faster"], f"same ran as {paths['same']}")
        launches = {path["body"]: path["launches"] for path in paths["exchange"]}
        on_trial = launches.pop("several, on trial", 0)
        require(0 < on_trial <= sum(launches.values()), f"exchange ran as {paths['exchange']}")
        for _ in range(2):
            again = context.launch(setup.program(PROGRAM)).expect()
            require(again.stdout == first.stdout, f"one run gave {first.stdout}, and another {again.stdout}")

    return setup.case("high_order/bodies", body, [setup.program(PROGRAM)])


def cases(build: Build) -> Iterator[Case]:
    yield from map(names_its_bodies, setups(build, "threads serial", "threads np2"))
    for setup in setups(build, "threads serial"):
        for order in (0, 1, 4):
            yield program_case(f"high_order/order-{order}", PROGRAM, setup, [order])
        yield program_case("high_order/reproducible", PROGRAM, setup, env={"LOP2_REPRODUCIBLE": "1"})
        yield program_case("high_order/checked", PROGRAM, setup, env={"LOP2_CHECK": "1"})
