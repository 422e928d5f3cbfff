"""Operators agree with dense matrices, on every back end and count of ranks."""

from harness import program_case, setups

# The emulated device is slow to launch.
QUICK = {"threads/np1", "threads/np3", "threads/np5", "emulated-soa/np2"}
WORDS = ["operators agree"]


def cases(build):
    for setup in setups(build):
        rounds = 1 if "emulated" in setup.tags else 3
        is_quick = setup.name in QUICK or "gpu" in setup.tags
        yield program_case("operators/dense", "operators", setup, [rounds], words=WORDS, long=not is_quick)
    for setup in setups(build, "threads np3"):
        mode = {"LOP2_REPRODUCIBLE": "1"}
        yield program_case("operators/dense/reproducible", "operators", setup, [2], words=WORDS, env=mode)
        yield program_case("operators/dense/many", "operators", setup, [30], words=WORDS, long=True)
