"""The programs that check themselves, and pass by exiting with 0."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from .setups import Setup, setups

EVERYWHERE = ["host", "device"]
# Each program, and the setups that it runs in.
SETUPS = {
    "argument_data": ["emulated-aos serial", "gpu-aos serial"],
    "blocks": ["untranslated serial", "threads np3", "emulated-aos serial", "gpu-aos serial", "gpu-soa np2"],
    "disabled_device": ["device serial"],
    "exceptions": [
        *["untranslated serial", "untranslated np2", "seq serial", "threads"],
        *["emulated-aos serial", "gpu-aos serial", "gpu-aos np3"],
    ],
    "f2c_prelude": ["untranslated serial"],
    "full_device": ["gpu serial", "emulated-aos serial"],
    "high_order": ["threads", "emulated-aos serial", "gpu serial"],
    "long_rows": ["threads serial", "emulated-aos serial", "emulated-soa np3", "gpu serial", "gpu np3"],
    "looks": ["device serial", "threads serial"],
    "loops": EVERYWHERE,
    "own_loops": ["untranslated"],
    "plans": ["untranslated"],
    "reductions": EVERYWHERE,
    "shared_rows": ["threads", "emulated-aos serial", "gpu serial"],
    "teams": [],
    "upstream_bugs": ["untranslated serial", "untranslated np3"],
    "fortran_api": EVERYWHERE,
    "fortran_coupled": ["untranslated np3"],
    "fortran_fixed_form": ["host serial"],
    "fortran_globals": [
        "untranslated serial",
        "threads serial",
        "threads np3",
        "emulated-aos serial",
        "gpu-aos serial",
    ],
    "fortran_operators": ["untranslated serial", "untranslated np3"],
    "fortran_own_loops": ["untranslated"],
    "fortran_upstream_bugs": EVERYWHERE,
}
# A long run takes these through every other setup too.
EVERYWHERE_IF_LONG = {"blocks", "high_order", "long_rows", "shared_rows", "teams", "fortran_operators"}
# The emulated device is slow, so in a quick run its two layouts share the rank counts between them.
SLOW = ["emulated-aos np1", "emulated-aos np3", "emulated-soa np2", "emulated-soa np5"]


class Run(NamedTuple):
    program: str
    setup: Setup
    long: bool


def runs() -> Iterator[Run]:
    for program, usual in SETUPS.items():
        for setup in setups() if program in EVERYWHERE_IF_LONG else setups(*usual):
            yield Run(program, setup, long=not setup.has(*usual) or setup.has(*SLOW))
