"""What upstream's generated GPU code needs, and our own kernels on the vendors' compilers. Little of it needs a GPU."""

import os
import shutil
from functools import partial
from pathlib import Path

from harness import ROOT, Case, Skip, program_case, setups
from harness.programs import program_cases

EMULATED = {"LOP2_DEVICE": "emulated"}
AT_ONCE = {"OP_JIT_SEQ_COMPILE": "1", "OP_JIT_DEBUG": "1"}
ARCHITECTURES = {"sm_90": "libnvrtc", "gfx90a": "libhiprtc", "gfx1030": "libhiprtc"}
# Wavefronts of 32 matter only to our own helpers, which any kernel has.
FOR_EVERY_KERNEL = ("sm_90", "gfx90a")
SLOW_TO_COMPILE = {"sm_90": ("reproducible/",), "gfx90a": ("reductions/", "reproducible/", "loops/", "fortran")}


def library_cases(build):
    [setup] = setups(build, "untranslated serial")

    def case(name, part, env=None, **expected):
        env = {**EMULATED, **(env or {})}
        return program_case(f"generated-gpu/{name}", "device_globals", setup, [part], env=env, **expected)

    yield case("globals", "globals")
    yield case("globals-without-compiler", "globals", {"CXX": "false"}, words=["reductions finish on the host"])
    yield case("overrun", "overrun", error=["mvConstArraysToDevice", "1048576"])
    yield case("jit", "jit", AT_ONCE, words=["3 specialised", 'compiled "scale"', "not a finite number"])
    yield case("jit-background", "background")
    yield case("jit-off", "jit", {**AT_ONCE, "OP_JIT_ENABLE": "0"}, words=["0 specialised"])
    yield case("jit-failing", "broken", AT_ONCE, words=["0 specialised", 'cannot compile "scale"'])
    yield case("jit-bad-setting", "jit", {"OP_JIT_MAX_THREADS": "many"}, error=["OP_JIT_MAX_THREADS", '"many"'])


def require_compiler(context, architecture):
    """Skips unless the library finds the compiler; returns the setting that passes kernels through it."""
    env = {**EMULATED, "LOP2_TEST_ARCHITECTURES": architecture}

    def probe(_):
        return context.run(context.build.folder / "test/device_globals_seq", "jit", env={**env, **AT_ONCE})

    result = context.once(f"compiler-{architecture}", probe)
    if f"cannot load {ARCHITECTURES[architecture]}" in result.output:
        raise Skip(f"{ARCHITECTURES[architecture]} is missing")
    result.expect("3 specialised")
    return env


def compiles_helpers(architecture, airfoil, context):
    env = require_compiler(context, architecture)
    result = context.run(context.build.folder / "test/device_globals_seq", "globals", env=env).expect()
    result.require("on the host" not in result.output, "expected reductions to finish on the device")
    context.launch(airfoil, "--grid", "2x2", "--iters", "1", env=env).expect("rms")


def compiles_program(architecture, case, context):
    context.case.env["LOP2_TEST_ARCHITECTURES"] = require_compiler(context, architecture)["LOP2_TEST_ARCHITECTURES"]
    case.body(context)


def compiler_cases(build):
    probe = "test/device_globals_seq"
    for architecture in ARCHITECTURES:
        for setup in setups(build, "emulated np2"):
            airfoil = setup.app("airfoil")
            body = partial(compiles_helpers, architecture, airfoil)
            long = architecture not in FOR_EVERY_KERNEL and "emulated-soa" in setup.tags
            yield setup.case(f"gpu-compilers/{architecture}/airfoil", body, [probe, airfoil], long)
    reproducible = [
        program_case("reproducible", "reproducible", setup, ["once"], env={"LOP2_REPRODUCIBLE": "1"})
        for setup in setups(build, "emulated serial")
    ]
    for case in [*program_cases(build), *reproducible]:
        for architecture in (
            FOR_EVERY_KERNEL if case.name.endswith(("emulated-aos/serial", "emulated-soa/serial")) else ()
        ):
            body = partial(compiles_program, architecture, case)
            is_slow = case.name.startswith(SLOW_TO_COMPILE[architecture])
            long = case.long or "emulated-soa" in case.name or is_slow
            name = f"gpu-compilers/{architecture}/{case.name}"
            yield Case(name, body, [probe, *case.needs], long=long, env=dict(case.env))


def find_tool(name, *variables):
    folders = [str(Path(os.environ[variable]) / "bin") for variable in variables if variable in os.environ]
    found = shutil.which(name, path=os.pathsep.join([*folders, os.environ["PATH"]]))
    if not found:
        raise Skip(f"{name} is missing")
    return found


def build_with_nvcc(context):
    nvcc, folder = find_tool("nvcc", "CUDA_HOME"), context.build.folder

    def work(into):
        libraries = [f"-L{Path(nvcc).parents[1]}/lib", f"-L{folder}/lib", "-llop2", f"-Xlinker=-rpath={folder}/lib"]
        flags = ["-std=c++17", "-arch=sm_75", "-Werror=all-warnings", "-Xcompiler=-Wall,-Werror", f"-I{folder}/include"]
        context.run(nvcc, *flags, ROOT / "ffi-tests/generated_gpu.cu", *libraries, "-o", into / "program").expect()
        return into / "program"

    return context.once("nvcc", work)


def runs_on_gpu(context):
    program = build_with_nvcc(context)
    context.run(program).expect("all passed")
    context.run(program, env=AT_ONCE).expect("all passed", 'compiled "weigh"')


def builds_with_hipcc(context):
    hipcc, folder = find_tool("hipcc", "ROCM_PATH"), context.build.folder
    flags = ["-std=c++17", "--offload-arch=gfx90a", "-O1", "-Wall", "-Werror", f"-I{folder}/include"]
    context.run(hipcc, *flags, "-x", "hip", "-c", ROOT / "ffi-tests/generated_gpu.cu", "-o", "program.o").expect()
    context.run(hipcc, "--offload-arch=gfx90a", "program.o", f"-L{folder}/lib", "-lop2_hip", "-o", "program").expect()
    if not Path("/dev/kfd").exists():
        context.run("./program").expect_error("op_init", "no GPU found")


def cases(build):
    yield from library_cases(build)
    yield from compiler_cases(build)
    yield Case("generated-gpu/nvcc", build_with_nvcc)
    yield Case("generated-gpu/hipcc", builds_with_hipcc)
    yield Case("generated-gpu/run", runs_on_gpu, skip=build.why_no_gpu, gpu=True)
