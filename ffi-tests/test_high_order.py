"""The bodies that kernels with dense loops run, and that timing them leaves a run's bits alone."""

import pytest

from harness import on
from harness.outputs import PROFILED, kernels_of, read_profile

pytestmark = pytest.mark.program("high_order")


@on("threads serial", "threads np2")
def test_names_its_bodies(program):
    first = program(env=PROFILED).expect("bits")
    paths = {name: kernel["paths"] for name, kernel in kernels_of(read_profile()).items()}
    bodies = {name: [path["body"] for path in ways] for name, ways in paths.items()}
    for name in ("one order", "own orders", "apart"):
        assert bodies[name] == ["vectors"]
    assert "scalar" not in bodies["differentiate"]
    assert "are one dat" in paths["same"][0]["why_not_faster"]
    launches = {path["body"]: path["launches"] for path in paths["exchange"]}
    on_trial = launches.pop("several, on trial")
    assert 0 < on_trial <= sum(launches.values())
    for _ in range(2):
        assert program().expect().stdout == first.stdout


@on("threads serial")
@pytest.mark.parametrize("order", [0, 1, 4])
def test_other_orders(program, order):
    program(order).expect()


@on("threads serial")
@pytest.mark.parametrize("mode", ["LOP2_REPRODUCIBLE", "LOP2_CHECK"])
def test_passes_in_a_mode(program, mode):
    program(env={mode: "1"}).expect()
