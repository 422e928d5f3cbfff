"""Long rows and reductions in each mode of a GPU, and at ten times the length."""

import pytest

from harness import on

pytestmark = pytest.mark.program("long_rows")

QUICK_ON_A_GPU = ["gpu serial", "gpu-aos np3"]


@on("emulated-aos serial", "gpu-aos serial")
def test_only_one_loop_leaves_the_device(program):
    assert program().expect('"weigh" runs on the CPU').output.count("runs on the CPU") == 1


@on("translated serial", "translated np3", quick=["emulated-soa serial", *QUICK_ON_A_GPU])
def test_reproducible(program):
    program(env={"LOP2_REPRODUCIBLE": "1"}).expect()


@on("translated serial", "translated np3", quick=QUICK_ON_A_GPU)
def test_ten_times_the_length(program):
    program(100_000).expect()


@on("device serial", "device np3", quick=QUICK_ON_A_GPU)
def test_by_colours(program):
    program(env={"LOP2_GPU_INC": "colour"}).expect()
