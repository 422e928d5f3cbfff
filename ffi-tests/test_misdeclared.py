"""What a kernel does outranks what its call declares."""

from __future__ import annotations

from collections.abc import Iterator

from harness import Build, Case, program_case, setups

MODES = {"usual": {}, "renumbered": {"LOP2_RENUMBER": "1"}, "reproducible": {"LOP2_REPRODUCIBLE": "1"}}
# Each loop that ranks cannot run, with the argument at fault.
IMPOSSIBLE = {
    "largest_and_place": "argument 1: a global is passed as OP_MAX",
    "largest_magnitude": "argument 1: a global is passed as OP_MAX",
    "last": "argument 1: a global is passed as OP_MIN",
    "number": "argument 1: a global is passed as OP_READ",
    "take_turns": 'argument 0: dat "x" is passed as OP_INC',
}
UNTRANSLATED = {"number": IMPOSSIBLE["number"], "bump": 'argument 0: dat "x" is passed as OP_READ'}
QUICK = ("threads/np1", "threads/np3", "emulated-soa/np1", "emulated-aos/np2")


def cases(build: Build) -> Iterator[Case]:
    for setup in setups(build, "translated mpi"):
        for mode, env in MODES.items():
            is_quick = setup.name in QUICK and (mode == "usual" or "threads" in setup.tags)
            yield program_case(f"misdeclared/{mode}", "misdeclared", setup, env=env, long=not is_quick)
    for setup in setups(build, "untranslated mpi"):
        yield program_case("misdeclared/types", "misdeclared", setup, ["types"], long=setup.ranks != 3)
    for tags, loops in ("threads np3", IMPOSSIBLE), ("untranslated np3", UNTRANSLATED):
        for setup in setups(build, tags):
            for loop, argument in loops.items():
                error = [f'loop "{loop}"', argument, "several ranks"]
                yield program_case(f"misdeclared/stops/{loop}", "misdeclared", setup, [loop], error=error)
