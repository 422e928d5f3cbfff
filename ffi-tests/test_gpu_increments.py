"""LOP2_GPU_INC=colour gives the same answers without atomics, and so the same bits in every run."""

from pathlib import Path

import pytest

from harness import on

COLOUR = {"LOP2_GPU_INC": "colour"}


@pytest.mark.program("loops")
@on("device", quick=["emulated-aos serial", "gpu serial", "gpu-aos np3"])
def test_loops(program):
    program(env=COLOUR).expect()


@pytest.mark.program("reductions")
@on("device", quick=["emulated-aos np3", "gpu-aos serial", "gpu-soa np3"])
def test_reductions(program):
    program(env=COLOUR).expect()


@pytest.mark.program("full_device")
@on("gpu serial")
def test_a_full_device(program):
    program(env=COLOUR).expect()


@pytest.mark.app("airfoil")
@on("gpu serial")
def test_repeats_exactly(app):
    def flow():
        app("--iters", 50, "--out", "q.bin", env=COLOUR).expect("rms")
        return Path("q.bin").read_bytes()

    assert flow() == flow()


@pytest.mark.program("loops")
def test_refuses_a_bad_setting(program):
    program(env={"LOP2_GPU_INC": "locks"}).expect_error("LOP2_GPU_INC", '"locks"', "colour")
