"""The cubed sphere and the multigrid solver converge, and agree with their hand-written versions on every variant."""

import math
import re
from functools import partial

from harness import Case, require, setups

# A small run of each, and the line that must agree.
SMALL = {
    "cubed_sphere": (("--size", 17, "--iters", 4), "error"),
    "multigrid": (("--size", 16, "--levels", 3, "--iters", 3), "residual"),
}
# One executable of each is enough for a quick run, as one translation serves every target.
QUICK = {"threads/np1", "threads/np2", "threads/np3", "threads/np5", "emulated-soa/np2"}
QUICK_VARIANT = "mpi_openmp"


def printed(result, word):
    found = re.search(rf"^{word} (\S+)$", result.expect().stdout, re.MULTILINE)
    result.require(found, f"expected a line with {word}")
    return float(found[1])


def by_hand(context, solver, *flags, ranks=0):
    return context.run(context.build.folder / f"bin/{solver}_by_hand", *flags, ranks=ranks)


def quick_run(context, solver, *flags, ranks=0, **env):
    program = context.build.folder / f"bin/{solver}_{QUICK_VARIANT}"
    return context.run(program, *flags, ranks=ranks, env={"OMP_NUM_THREADS": "1", **env})


def require_close(result, expected, word):
    is_close = math.isclose(printed(result, word), printed(expected, word), rel_tol=1e-7)
    result.require(is_close, f"expected the {word} of\n{expected}")


def agrees_with_the_hand_written(solver, program, context):
    flags, word = SMALL[solver]
    expected = context.once(f"{solver}_by_hand", lambda _: by_hand(context, solver, *flags))
    require_close(context.launch(program, *flags, timeout=400), expected, word)


def hand_written_sphere_runs_on(ranks, context):
    flags, word = SMALL["cubed_sphere"]
    alone, shared = (by_hand(context, "cubed_sphere", *flags, ranks=count) for count in (0, ranks))
    require_close(shared, alone, word)


def sphere_is_of_high_order(program, context):
    result = context.launch(program)
    result.require(len(re.findall(r"depth error \S+", result.stdout)) == 3, "expected three resolutions")
    result.require(re.search(r"\norder \S+\n\Z", result.stdout), "wrong last line")
    result.require(3.5 <= printed(result, "order") < 6.5, "expected an order near the scheme's, which is 5")


def sphere_is_stable(size, days, context):
    """Only the scheme's damping wears the flow down, so the error grows in step with the time."""
    runs = (quick_run(context, "cubed_sphere", "--size", size, "--iters", 3 * size * it) for it in (days // 10, days))
    early, late = (printed(run, "error") for run in runs)
    require(early < late < 12 * early, f"the error went from {early} to {late}")


def multigrid_converges_at_any_size(context):
    def iterations(size, levels):
        result = quick_run(context, "multigrid", "--size", size, "--levels", levels)
        result.require(printed(result, "residual") < 1e-10 and printed(result, "error") < 1e-7, "it did not converge")
        return printed(result, "timed_iterations")

    # The coarsest levels of the first two have one unknown.
    small, large, one_level = iterations(8, 3), iterations(32, 5), iterations(32, 1)
    require(large <= small + 2 and 2 * large < one_level, f"it took {small}, {large} and {one_level} iterations")


def same_bits(solver, variant, runs, context):
    flags, word = SMALL[solver]

    def answer(ranks, threads):
        env = {"LOP2_REPRODUCIBLE": "1", "OMP_NUM_THREADS": str(threads)}
        return printed(
            context.run(context.build.folder / f"bin/{solver}_{variant}", *flags, ranks=ranks, env=env), word
        )

    answers = [answer(*run) for run in runs]
    require(len(set(answers)) == 1, f"the ranks and threads {runs} gave {answers}")


def refuses_bad_flags(context):
    quick_run(context, "cubed_sphere", "--size", 7).expect_error("--size", '"7"', "from 8 to")
    quick_run(context, "cubed_sphere", "--iters", 7, ranks=2).expect_error("--iters needs --size")
    quick_run(context, "multigrid", "--size", 20, ranks=2).expect_error("--size 20", "--levels 4", "multiple of 8")


def setup_cases(build):
    for setup in setups(build):
        is_gpu = "gpu" in setup.tags
        for solver in SMALL:
            program = f"bin/{solver}_{QUICK_VARIANT}" if setup.name in QUICK else setup.app(solver)
            body = partial(agrees_with_the_hand_written, solver, program)
            is_quick = setup.name in QUICK or (is_gpu and setup.ranks != 1)
            yield setup.case(f"{solver}/small", body, [program, f"bin/{solver}_by_hand"], long=not is_quick)
        if "emulated" not in setup.tags and setup.ranks != 3:
            program = setup.app("cubed_sphere")
            is_quick = setup.name in QUICK or (setup.backend.name == "gpu-aos" and setup.ranks in (0, 2))
            body = partial(sphere_is_of_high_order, program)
            yield setup.case("cubed_sphere/order", body, [program], long=not is_quick)


def cases(build):
    yield from setup_cases(build)
    no_mpi = build.why_no_mpi
    sphere, multigrid = (f"bin/{solver}_{QUICK_VARIANT}" for solver in SMALL)
    for solver in SMALL:
        on_cpu = partial(same_bits, solver, QUICK_VARIANT, [(0, 1), (0, 3), (3, 2)])
        yield Case(f"reproducible/{solver}/cpu", on_cpu, [f"bin/{solver}_{QUICK_VARIANT}"], no_mpi, cores=2)
        on_gpu = partial(same_bits, solver, "mpi_cuda", [(1, 1), (1, 1), (3, 1)])
        yield Case(
            f"reproducible/{solver}/gpu", on_gpu, [f"bin/{solver}_mpi_cuda"], build.why_no_gpu or no_mpi, gpu=True
        )
    for ranks in (2, 3, 5, 8):
        body = partial(hand_written_sphere_runs_on, ranks)
        yield Case(
            f"cubed_sphere/by-hand/np{ranks}", body, ["bin/cubed_sphere_by_hand"], no_mpi, ranks != 5, cores=ranks
        )
    yield Case("cubed_sphere/stable/50-days", partial(sphere_is_stable, 12, 50), [sphere], no_mpi)
    yield Case("cubed_sphere/stable/1000-days", partial(sphere_is_stable, 16, 1000), [sphere], no_mpi, long=True)
    yield Case("multigrid/convergence", multigrid_converges_at_any_size, [multigrid], no_mpi)
    yield Case("block-solvers/flags", refuses_bad_flags, [sphere, multigrid], no_mpi)
