"""The cubed sphere and the multigrid solver converge, and agree with their hand-written versions on every variant."""

import re

import pytest

from harness import BUILD, case, run, setups
from harness.outputs import printed

# A small run of each, and the line that must agree.
SMALL = {
    "cubed_sphere": (("--size", 17, "--iters", 4), "error"),
    "multigrid": (("--size", 16, "--levels", 3, "--iters", 3), "residual"),
}
# One executable of each is enough for a quick run, as one translation serves every target.
QUICK = ["threads mpi", "emulated-soa np2"]
SPHERE = BUILD / "bin/cubed_sphere_mpi_openmp"
MULTIGRID = BUILD / "bin/multigrid_mpi_openmp"
ONE_THREAD = {"OMP_NUM_THREADS": "1"}


def by_hand(solver):
    return BUILD / f"bin/{solver}_by_hand"


def executable(solver, setup):
    return BUILD / f"bin/{solver}_mpi_openmp" if setup.has(*QUICK) else setup.app(solver)


@pytest.mark.parametrize(
    ("solver", "setup"),
    [
        case(
            solver,
            setup,
            long=not setup.has(*QUICK, "gpu serial", "gpu np2", "gpu np3", "gpu np5"),
            marks=[pytest.mark.needs(executable(solver, setup), by_hand(solver))],
        )
        for solver in SMALL
        for setup in setups()
    ],
)
def test_agrees_with_the_hand_written(solver, setup):
    flags, word = SMALL[solver]
    expected = printed(run(by_hand(solver), *flags), word)
    assert printed(setup.run(executable(solver, setup), *flags), word) == pytest.approx(expected, rel=1e-7, abs=0)


@pytest.mark.mpi
@pytest.mark.needs(by_hand("cubed_sphere"))
@pytest.mark.parametrize("ranks", [case(ranks, long=ranks != 5) for ranks in (2, 3, 5, 8)])
def test_hand_written_sphere_runs_on_ranks(ranks):
    flags, word = SMALL["cubed_sphere"]
    alone, shared = (printed(run(by_hand("cubed_sphere"), *flags, ranks=count), word) for count in (0, ranks))
    assert shared == pytest.approx(alone, rel=1e-7, abs=0)


@pytest.mark.parametrize(
    "setup",
    [
        case(
            setup,
            long=not setup.has(*QUICK, "gpu-aos serial", "gpu-aos np2"),
            marks=[pytest.mark.needs(setup.app("cubed_sphere"))],
        )
        for setup in setups("host", "gpu")
        if setup.ranks != 3
    ],
)
def test_sphere_is_of_high_order(setup):
    result = setup.run(setup.app("cubed_sphere"))
    assert len(re.findall(r"depth error \S+", result.stdout)) == 3
    assert re.search(r"\norder \S+\n\Z", result.stdout)
    assert 3.5 <= printed(result, "order") < 6.5, "the scheme's order is 5"


@pytest.mark.mpi
@pytest.mark.needs(SPHERE)
@pytest.mark.parametrize(("size", "days"), [(12, 50), case(16, 1000, long=True)])
def test_sphere_is_stable(size, days):
    """Only the scheme's damping wears the flow down, so the error grows in step with the time."""

    def error_after(days):
        return printed(run(SPHERE, "--size", size, "--iters", 3 * size * days, env=ONE_THREAD), "error")

    early = error_after(days // 10)
    assert early < error_after(days) < 12 * early


@pytest.mark.mpi
@pytest.mark.needs(MULTIGRID)
def test_multigrid_converges_at_any_size():
    def iterations(size, levels):
        result = run(MULTIGRID, "--size", size, "--levels", levels, env=ONE_THREAD)
        assert printed(result, "residual") < 1e-10
        assert printed(result, "error") < 1e-7
        return printed(result, "timed_iterations")

    # The coarsest levels of the small and the large one have one unknown.
    large = iterations(32, 5)
    assert large <= iterations(8, 3) + 2
    assert 2 * large < iterations(32, 1)


@pytest.mark.mpi
@pytest.mark.parametrize(
    ("solver", "variant", "ranks_and_threads"),
    [
        case(
            solver,
            variant,
            jobs,
            marks=[*marks, pytest.mark.needs(BUILD / f"bin/{solver}_{variant}")],
            id=f"{solver}_{variant}",
        )
        for solver in SMALL
        for variant, jobs, marks in [
            ("mpi_openmp", [(0, 1), (0, 3), (3, 2)], []),
            ("mpi_cuda", [(1, 1), (1, 1), (3, 1)], [pytest.mark.gpu]),
        ]
    ],
)
def test_reproducible_mode_gives_the_same_bits(solver, variant, ranks_and_threads):
    flags, word = SMALL[solver]

    def answer(ranks, threads):
        env = {"LOP2_REPRODUCIBLE": "1", "OMP_NUM_THREADS": str(threads)}
        return printed(run(BUILD / f"bin/{solver}_{variant}", *flags, ranks=ranks, env=env), word)

    assert len({answer(*job) for job in ranks_and_threads}) == 1


@pytest.mark.mpi
@pytest.mark.needs(SPHERE, MULTIGRID)
def test_refuses_bad_flags():
    run(SPHERE, "--size", 7).expect_error("--size", '"7"', "from 8 to")
    run(SPHERE, "--iters", 7, ranks=2).expect_error("--iters needs --size")
    run(MULTIGRID, "--size", 20, ranks=2).expect_error("--size 20", "--levels 4", "multiple of 8")
