"""Random programs print what they do untranslated on one rank, however they are translated and wherever they run."""

from itertools import product

import pytest

import random_programs
from harness import BUILD, PLAIN, case, run, setups
from random_programs import Ranks

SEEDS = range(1, 7)
GPU_SEEDS = range(1, 4)
QUICK = {(1, "together"): ["threads serial", "emulated-aos serial", "threads np3"], (1, "apart"): ["threads serial"]}
ON_A_CPU = ("threads serial", "threads np3", "emulated-aos serial", "emulated-soa np2")
ON_A_GPU = ("gpu-aos serial", "gpu-soa np2")


def executable(seed, way, setup=PLAIN):
    return BUILD / f"test/random_{seed}_{'mpi_' if setup.ranks else ''}{way}"


def each_run():
    for seed in SEEDS:
        translated = setups(*ON_A_CPU, *(ON_A_GPU if seed in GPU_SEEDS else ()))
        for way, setup in [("plain", *setups("untranslated np3")), *product(("together", "apart"), translated)]:
            needs = pytest.mark.needs(executable(seed, "plain"), executable(seed, way, setup))
            yield case(seed, way, setup, long=not setup.has("gpu", *QUICK.get((seed, way), [])), marks=[needs])


def stop_of(step):
    return f'op_par_loop: loop "{step.loop}": argument'


@pytest.mark.parametrize(("seed", "way", "setup"), list(each_run()))
def test_prints_what_it_does_untranslated(seed, way, setup):
    # Only a translator that has read a kernel knows that ranks must stop for it.
    worst = Ranks.DIFFER if setup.ranks < 2 else Ranks.MAY_STOP if way == "together" else Ranks.AGREE
    steps = [step for step in random_programs.generate(seed).steps if step.ranks <= worst]
    # Each stop takes its step out, so the last run has all that ranks can do.
    while True:
        numbers = [step.number for step in steps]
        result = setup.run(executable(seed, way, setup), *numbers)
        may_stop = (step for step in steps if step.ranks == worst == Ranks.MAY_STOP)
        stopper = next((step for step in may_stop if stop_of(step) in result.stderr), None)
        if result.status == 0 or stopper is None:
            break
        result.expect_error(stop_of(stopper))
        steps.remove(stopper)
    assert result.expect().stdout == run(executable(seed, "plain"), *numbers).expect("end:").stdout
