"""Random solvers print what they do untranslated, on random meshes, wherever their chains run."""

import pytest

from harness import BUILD, PLAIN, case, run, setups

SEEDS = range(1, 7)
GPU_SEEDS = range(1, 3)
MESHES = range(1, 6)
# Enough for chains to be planned, and then to run by their plans many times.
ITERATIONS = 40
ON_A_CPU = ("threads", "seq serial", "seq np3", "emulated-aos serial", "emulated-soa np2")
ON_A_GPU = ("gpu serial", "gpu-aos np2", "gpu-soa np3")
QUICK = {
    1: ["threads serial", "threads np1", "threads np2"],
    2: ["threads np3"],
    3: ["threads serial"],
    4: ["threads np5"],
}


def executable(seed, way, setup=PLAIN):
    return BUILD / f"test/random_chains{seed}_{'mpi_' if setup.ranks else ''}{way}"


def each_run():
    for seed in SEEDS:
        way = "apart" if seed % 5 == 0 else "together"
        for setup in setups(*ON_A_CPU, *(ON_A_GPU if seed in GPU_SEEDS else ())):
            needs = pytest.mark.needs(executable(seed, "plain"), executable(seed, way, setup))
            for mesh in MESHES if setup.has("threads", "gpu-aos serial") else [1 + seed % 5]:
                is_quick = setup.has("gpu") or (seed == 1 and setup.has(*QUICK.get(mesh, [])))
                yield case(seed, way, mesh, setup, long=not is_quick, marks=[needs])


@pytest.mark.parametrize(("seed", "way", "mesh", "setup"), list(each_run()))
def test_prints_what_it_does_untranslated(seed, way, mesh, setup):
    expected = run(executable(seed, "plain"), mesh, ITERATIONS).expect("end:").stdout
    # A short run would end before a device had timed its fused kernels, so half of them are told to gather.
    env = {"LOP2_GPU_FUSION": "gather"} if (seed + mesh) % 2 else {}
    result = setup.run(executable(seed, way, setup), mesh, ITERATIONS, env=env)
    assert result.expect().stdout == expected
    assert "runs on" not in result.stderr, "a loop has lost its fast path"


def each_fused_run():
    for seed in GPU_SEEDS:
        for setup in setups("emulated-aos serial", "emulated-soa np2", *ON_A_GPU):
            needs = pytest.mark.needs(executable(seed, "plain"), executable(seed, "together", setup))
            for fusion, reproducible in [("sets", "0"), ("gather", "0"), ("gather", "1")]:
                yield case(seed, fusion, reproducible, setup, long=not setup.has("gpu serial"), marks=[needs])


@pytest.mark.parametrize(("seed", "fusion", "reproducible", "setup"), list(each_fused_run()))
def test_prints_the_same_whichever_kernels_timing_picks(seed, fusion, reproducible, setup):
    arguments = (1 + seed, ITERATIONS // 4)
    expected = run(executable(seed, "plain"), *arguments).expect("end:").stdout
    env = {"LOP2_GPU_FUSION": fusion, "LOP2_REPRODUCIBLE": reproducible}
    assert setup.run(executable(seed, "together", setup), *arguments, env=env).expect().stdout == expected
