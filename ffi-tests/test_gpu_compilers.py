"""The vendors' run-time compilers accept our kernels, which then run on the emulated device."""

from functools import cache

import pytest

from harness import PLAIN, case, on, run, setups
from harness.programs import runs

PROBE = PLAIN.program("device_globals")
LIBRARIES = {"sm_90": "libnvrtc", "gfx90a": "libhiprtc", "gfx1030": "libhiprtc"}
# Wavefronts of 32 matter only to our own helpers, which any kernel has.
FOR_EVERY_KERNEL = ("sm_90", "gfx90a")
SLOW_TO_COMPILE = {"sm_90": (), "gfx90a": ("reductions", "loops", "fortran")}

pytestmark = pytest.mark.needs(PROBE)


@cache
def compiling_for(architecture):
    """The settings that pass kernels through a vendor's compiler. Skips unless the library finds it."""
    env = {"LOP2_DEVICE": "emulated", "LOP2_TEST_ARCHITECTURES": architecture}
    result = run(PROBE, "jit", env={**env, "OP_JIT_SEQ_COMPILE": "1", "OP_JIT_DEBUG": "1"})
    if f"cannot load {LIBRARIES[architecture]}" in result.output:
        pytest.skip(f"{LIBRARIES[architecture]} is missing")
    result.expect("3 specialised")
    return env


@pytest.mark.app("airfoil")
@pytest.mark.parametrize(
    ("architecture", "setup"),
    [
        case(architecture, setup, long=architecture not in FOR_EVERY_KERNEL and setup.has("emulated-soa"))
        for architecture in LIBRARIES
        for setup in setups("emulated np2")
    ],
)
def test_helpers_compile(app, architecture):
    env = compiling_for(architecture)
    assert "on the host" not in run(PROBE, "globals", env=env).expect().output
    app("--grid", "2x2", "--iters", 1, env=env).expect("rms")


@pytest.mark.parametrize(
    ("architecture", "name", "setup"),
    [
        case(
            architecture,
            name,
            setup,
            long=long or setup.has("emulated-soa") or name.startswith(SLOW_TO_COMPILE[architecture]),
            marks=[pytest.mark.program(name)],
        )
        for architecture in FOR_EVERY_KERNEL
        for name, setup, long in runs()
        if setup.has("emulated serial")
    ],
)
def test_kernels_compile(program, architecture, name):
    program(env=compiling_for(architecture)).expect()


@pytest.mark.long
@pytest.mark.program("reproducible")
@on("emulated serial")
@pytest.mark.parametrize("architecture", FOR_EVERY_KERNEL)
def test_reproducible_kernels_compile(program, architecture):
    program("once", env={**compiling_for(architecture), "LOP2_REPRODUCIBLE": "1"}).expect()
