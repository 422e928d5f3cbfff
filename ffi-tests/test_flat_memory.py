"""Loops on temporary dats leave memory flat, however many there are."""

from functools import partial

from harness import program_case, setups

MILLION = 1_000_000
# Enough to fill all that the library remembers in the first half, and then to show 30 bytes lost with each dat.
FEW = 40_000
# The least that does, since the emulated device takes milliseconds for a launch.
FEWEST = 10_000
NAMES = {"one-name": [], "new-names": ["new-names"]}


def stays_flat(program, arguments, context):
    context.launch(program, *arguments, timeout=1800).expect("grew by")


def cases(build):
    for setup in setups(build, "untranslated serial"):
        yield program_case("flat-memory/few", "flat_memory", setup, [FEW, "new-names"], words=["grew by"])
    on_hosts = ("untranslated serial", "untranslated np2", "threads serial")
    for setup in setups(build, *on_hosts, "emulated-aos serial", "emulated-soa np2", "gpu-aos serial", "gpu-soa np2"):
        program, calls = setup.program("flat_memory"), FEWEST if "emulated" in setup.tags else MILLION
        for name, arguments in NAMES.items():
            body = partial(stays_flat, program, [calls, *arguments])
            yield setup.case(f"flat-memory/{name}", body, [program], long=True)
