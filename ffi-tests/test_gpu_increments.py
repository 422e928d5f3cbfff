"""LOP2_GPU_INC=colour gives the same answers without atomics, and so the same bits in every run."""

from harness import program_case, require, setups

COLOUR = {"LOP2_GPU_INC": "colour"}


def repeats_exactly(setup):
    def body(context):
        flows = []
        for _ in range(2):
            context.launch(setup.app("airfoil"), "--iters", 50, "--out", "q.bin", env=COLOUR).expect("rms")
            flows.append((context.folder / "q.bin").read_bytes())
        require(flows[0] == flows[1], "two runs by colours gave different flows")

    return setup.case("gpu-colour/repeatable", body, [setup.app("airfoil")])


def cases(build):
    usual = {
        "loops": setups(build, "emulated-aos serial", "gpu serial", "gpu-aos np3"),
        "reductions": setups(build, "emulated-aos np3", "gpu-aos serial", "gpu-soa np3"),
    }
    for setup in setups(build, "device"):
        for program, quick in usual.items():
            yield program_case(f"gpu-colour/{program}", program, setup, env=COLOUR, long=setup not in quick)
    for setup in setups(build, "gpu serial"):
        yield program_case("gpu-colour/full_device", "full_device", setup, env=COLOUR)
        yield repeats_exactly(setup)
    [setup] = setups(build, "untranslated serial")
    bad = {"LOP2_GPU_INC": "locks"}
    yield program_case("gpu-colour/bad-setting", "loops", setup, env=bad, error=["LOP2_GPU_INC", '"locks"', "colour"])
