"""What upstream's generated GPU code needs. Little of it needs a GPU."""

import os
import shutil
from pathlib import Path

import pytest

from harness import TESTS, needs_tools, run
from harness.compilers import INCLUDE, LIB

SOURCE = TESTS / "generated_gpu.cu"
DEVICE = {"LOP2_DEVICE": "emulated"}
AT_ONCE = {"OP_JIT_SEQ_COMPILE": "1", "OP_JIT_DEBUG": "1"}
# The part of device_globals.cpp, its settings, and words of its output.
PARTS = {
    "globals": ("globals", {}, []),
    "globals-without-compiler": ("globals", {"CXX": "false"}, ["reductions finish on the host"]),
    "jit": ("jit", AT_ONCE, ["3 specialised", 'compiled "scale"', "not a finite number"]),
    "jit-background": ("background", {}, []),
    "jit-off": ("jit", {**AT_ONCE, "OP_JIT_ENABLE": "0"}, ["0 specialised"]),
    "jit-failing": ("broken", AT_ONCE, ["0 specialised", 'cannot compile "scale"']),
}

pytestmark = pytest.mark.program("device_globals")


def toolkit_command(name, variable):
    """From the toolkit that the variable names, or else from the PATH."""
    return shutil.which(f"{os.environ.get(variable, '')}/bin/{name}") or shutil.which(name) or name


NVCC = toolkit_command("nvcc", "CUDA_HOME")
HIPCC = toolkit_command("hipcc", "ROCM_PATH")


@pytest.mark.parametrize(("part", "env", "words"), PARTS.values(), ids=PARTS)
def test_the_library_serves_it(program, part, env, words):
    program(part, env={**DEVICE, **env}).expect(*words)


def test_refuses_too_many_constants(program):
    program("overrun", env=DEVICE).expect_error("mvConstArraysToDevice", "1048576")


def test_refuses_a_bad_setting(program):
    program("jit", env={**DEVICE, "OP_JIT_MAX_THREADS": "many"}).expect_error("OP_JIT_MAX_THREADS", '"many"')


def build_with_nvcc():
    libraries = [f"-L{Path(NVCC).parents[1]}/lib", f"-L{LIB}", "-llop2", f"-Xlinker=-rpath={LIB}"]
    flags = ["-std=c++17", "-arch=sm_75", "-Werror=all-warnings", "-Xcompiler=-Wall,-Werror", INCLUDE]
    run(NVCC, *flags, SOURCE, *libraries, "-o", "program").expect()


@needs_tools(NVCC)
def test_builds_with_nvcc():
    build_with_nvcc()


@pytest.mark.gpu
@needs_tools(NVCC)
def test_runs_on_a_gpu():
    build_with_nvcc()
    run("./program").expect("all passed")
    run("./program", env=AT_ONCE).expect("all passed", 'compiled "weigh"')


@needs_tools(HIPCC)
def test_builds_with_hipcc():
    flags = ["-std=c++17", "--offload-arch=gfx90a", "-O1", "-Wall", "-Werror", INCLUDE]
    run(HIPCC, *flags, "-x", "hip", "-c", SOURCE, "-o", "program.o").expect()
    run(HIPCC, "--offload-arch=gfx90a", "program.o", f"-L{LIB}", "-lop2_hip", "-o", "program").expect()
    if not Path("/dev/kfd").exists():
        run("./program").expect_error("op_init", "no GPU found")
