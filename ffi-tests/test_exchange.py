"""The options of the halo exchange, and jobs with GPU ranks and CPU ranks, change no result."""

import re

from harness import program_case, setups

OPTIONS = ("OP_PARTIAL_EXCHANGE", "OP_TEST_FREQ=100", "-gpudirect")
HYBRID = {"OP_HYBRID_BALANCE": "4", "CUDA_VISIBLE_DEVICES": "0"}


def hybrid_airfoil(setup):
    def body(context):
        small = ("--grid", "10x12", "--iters", 5) if "emulated" in setup.tags else ()
        serial = context.run(context.build.folder / "bin/airfoil_genseq", *small).expect()
        hybrid = context.launch(setup.app("airfoil"), *small, env=HYBRID).expect()
        expected, rms = (float(re.findall(r"^rms (\S+)", run.stdout, re.MULTILINE)[0]) for run in (serial, hybrid))
        hybrid.require(abs(rms / expected - 1) < 1e-8, f"expected rms {expected}")

    return setup.case("exchange/hybrid-airfoil", body, [setup.app("airfoil"), "bin/airfoil_genseq"])


def cases(build):
    usual = setups(build, "untranslated np2", "threads np3", "emulated-soa np3", "gpu np3")
    for setup in setups(build, "np2", "np3", "np5"):
        yield program_case("exchange/options", "loops", setup, OPTIONS, long=setup not in usual)
    for setup in setups(build, "emulated-aos np3", "gpu-aos np3"):
        for program in ("loops", "reductions"):
            yield program_case(f"exchange/hybrid-{program}", program, setup, env=HYBRID)
        yield program_case("exchange/hybrid-shares", "habits", setup, ["hybrid"], env=HYBRID)
        yield hybrid_airfoil(setup)
