"""Random programs print what they do untranslated on one rank, however they are translated and wherever they run."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import random_programs
from harness import Build, Case, Context, Result, Setup, setups
from random_programs import Ranks, Step

QUICK_SEED, SEEDS, GPU_SEEDS = 1, range(1, 7), range(1, 4)
QUICK = {"together threads/serial", "apart threads/serial", "together emulated-aos/serial", "together threads/np3"}
SETUPS = ("threads serial", "threads np3", "emulated-aos serial", "emulated-soa np2", "gpu-aos serial", "gpu-soa np2")


def compare(result: Result, expected: Result) -> None:
    result.expect("end:")
    for line, expected_line in zip(result.stdout.splitlines(), expected.stdout.splitlines()):
        result.require(line == expected_line, f"untranslated, it prints\n{expected_line}\nin the place of\n{line}")


def stop_of(step: Step) -> str:
    return f'op_par_loop: loop "{step.loop}": argument'


def case(seed: int, way: str, setup: Setup) -> Case:
    plain = f"test/random_{seed}_plain"
    program = f"test/random_{seed}_{'mpi_' if setup.ranks else ''}{way}"

    def run(context: Context, steps: Sequence[Step]) -> tuple[Result, Result]:
        numbers = [step.number for step in steps]
        return context.launch(program, *numbers), context.run(context.build.folder / plain, *numbers).expect("end:")

    def body(context: Context) -> None:
        # Only a translator that has read a kernel knows that ranks must stop for it.
        worst = Ranks.DIFFER if setup.ranks < 2 else Ranks.MAY_STOP if way == "together" else Ranks.AGREE
        steps = [step for step in random_programs.generate(seed).steps if step.ranks <= worst]
        # Each stop takes its step out, so the last run has all that ranks can do.
        while True:
            result, expected = run(context, steps)
            may_stop = (step for step in steps if step.ranks == worst == Ranks.MAY_STOP)
            stopper = next((step for step in may_stop if stop_of(step) in result.stderr), None)
            if result.status == 0 or stopper is None:
                return compare(result, expected)
            result.expect_error(stop_of(stopper))
            steps.remove(stopper)

    is_quick = seed == QUICK_SEED and f"{way} {setup.name}" in QUICK
    return setup.case(f"random/{seed}/{way}", body, [plain, program], long=not is_quick and "gpu" not in setup.tags)


def cases(build: Build) -> Iterator[Case]:
    for seed in SEEDS:
        yield case(seed, "plain", setups(build, "untranslated np3")[0])
        for setup in setups(build, *SETUPS):
            if seed in GPU_SEEDS or "gpu" not in setup.tags:
                yield from (case(seed, way, setup) for way in ("together", "apart"))
