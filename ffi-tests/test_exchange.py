"""The options of the halo exchange, and jobs with GPU ranks and CPU ranks, change no result."""

import pytest

from harness import BUILD, case, on, run
from harness.outputs import printed

HYBRID = {"OP_HYBRID_BALANCE": "4", "CUDA_VISIBLE_DEVICES": "0"}
SERIAL_AIRFOIL = BUILD / "bin/airfoil_genseq"

on_hybrid_jobs = on("emulated-aos np3", "gpu-aos np3")


@pytest.mark.program("loops")
@on("np2", "np3", "np5", quick=["untranslated np2", "threads np3", "emulated-soa np3", "gpu np3"])
def test_options_change_nothing(program):
    program("OP_PARTIAL_EXCHANGE", "OP_TEST_FREQ=100", "-gpudirect").expect()


@on_hybrid_jobs
@pytest.mark.parametrize("name", [case(name, marks=[pytest.mark.program(name)]) for name in ("loops", "reductions")])
def test_a_hybrid_job_passes(program, name):
    program(env=HYBRID).expect()


@pytest.mark.program("habits")
@on_hybrid_jobs
def test_gpu_ranks_get_larger_shares(program):
    program("hybrid", env=HYBRID).expect()


@pytest.mark.app("airfoil")
@pytest.mark.needs(SERIAL_AIRFOIL)
@on_hybrid_jobs
def test_a_hybrid_airfoil_gives_the_serial_answer(app, setup):
    small = ("--grid", "10x12", "--iters", 5) if setup.has("emulated") else ()
    expected = printed(run(SERIAL_AIRFOIL, *small), "rms")
    assert printed(app(*small, env=HYBRID), "rms") == pytest.approx(expected, rel=1e-8, abs=0)
