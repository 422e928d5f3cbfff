"""Long rows and reductions in each mode of a GPU, and at ten times the length."""

from collections.abc import Iterator

from harness import Build, Case, Context, Setup, program_case, setups

MODES = {"reproducible": {"LOP2_REPRODUCIBLE": "1"}, "colour": {"LOP2_GPU_INC": "colour"}}


def stays_on_the_device(setup: Setup) -> Case:
    def body(context: Context) -> None:
        result = context.launch(setup.program("long_rows")).expect('"weigh" runs on the CPU')
        result.require(result.output.count("runs on the CPU") == 1, "expected the other loops on the device")

    return setup.case("long_rows/on-the-device", body, [setup.program("long_rows")])


def cases(build: Build) -> Iterator[Case]:
    yield from map(stays_on_the_device, setups(build, "emulated-aos serial", "gpu-aos serial"))
    quick = setups(build, "emulated-soa serial", "gpu serial", "gpu-aos np3")
    for setup in setups(build, "translated serial", "translated np3"):
        is_long = setup not in quick
        yield program_case("long_rows/reproducible", "long_rows", setup, env=MODES["reproducible"], long=is_long)
        only_on_a_gpu = is_long or "gpu" not in setup.tags
        yield program_case("long_rows/100000", "long_rows", setup, [100_000], long=only_on_a_gpu)
        if "device" in setup.tags:
            yield program_case("long_rows/colour", "long_rows", setup, env=MODES["colour"], long=only_on_a_gpu)
