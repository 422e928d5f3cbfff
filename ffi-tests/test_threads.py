"""Stacks, signals, forks and floating-point modes on the library's threads, and what ThreadSanitizer makes of them."""

import resource
from pathlib import Path

import pytest

from harness import TESTS, case, on, run
from harness.compilers import LINK_SHARED, compile_cxx, sanitizer_launcher, translate
from harness.outputs import PROFILED

pytestmark = pytest.mark.program("threads")
on_threads = on("threads serial")
needs_a_soft_stack_limit = pytest.mark.skipif(
    resource.getrlimit(resource.RLIMIT_STACK)[1] != resource.RLIM_INFINITY, reason="the stack has a hard limit"
)


def use_the_stack(program, limits, **env):
    return program.setup.run("bash", "-c", f'{limits} exec "$0" stack', program.path, env=env)


def expect_refusal(result, *words):
    assert "panick" not in result.expect_error(*words).output


@on_threads
@pytest.mark.parametrize(
    ("limits", "env"),
    [
        case("", {"OMP_STACKSIZE": " 100 m"}, id="omp"),
        case("", {"GOMP_STACKSIZE": "102400"}, id="gomp"),
        case("ulimit -s 102400;", {}, marks=[needs_a_soft_stack_limit], id="ulimit"),
        case("ulimit -s unlimited;", {"OMP_STACKSIZE": "1M"}, marks=[needs_a_soft_stack_limit], id="unlimited"),
    ],
)
def test_stacks_are_as_large_as_asked(program, limits, env):
    use_the_stack(program, limits, **env).expect()


@on_threads
def test_refuses_a_misspelt_stack_size(program):
    expect_refusal(program("stack", env={"OMP_STACKSIZE": "1 GB"}), "OMP_STACKSIZE", '"1 GB"')


@on("threads serial", "threads np3")
def test_refuses_too_large_a_stack(program):
    expect_refusal(program("stack", env={"OMP_STACKSIZE": "9000000G"}), "cannot start", "OMP_NUM_THREADS")


@on_threads
def test_refuses_too_many_stacks(program):
    expect_refusal(
        use_the_stack(program, "ulimit -v 2000000;", OMP_NUM_THREADS="200"), "cannot start 200 threads", "ulimit"
    )


@on_threads
def test_a_child_runs_loops(program):
    program("fork").expect()


@on("threads np3")
def test_a_ranks_child_may_not(program):
    program("fork-without-loops").expect("a process forked from a rank")


@on("emulated-aos serial", "gpu-aos serial")
def test_forks_while_compiling(program, setup, tmp_path):
    """The cache starts empty, and must end with nothing but entries."""
    env = {"LOP2_CACHE_DIR": str(tmp_path / "cache")}
    if setup.has("gpu"):
        program("fork-without-loops", env=env).expect("cannot use its parent's GPU")
    else:
        program("fork", env=env).expect()
    assert {file.suffix for file in Path("cache").iterdir()} == {".kernel"}


@on("threads serial", "gpu-aos serial")
def test_signals(program):
    program("signals").expect()


@on_threads
def test_floating_point_flags(program):
    program("flags").expect()


@on_threads
def test_is_reproducible_when_rounding_up(program):
    settings = ({"LOP2_REPRODUCIBLE": "1", "OMP_NUM_THREADS": threads} for threads in "125")
    assert len({program("sum", env=env).expect("0x").stdout for env in settings}) == 1


@on_threads
@pytest.mark.parametrize("part", ["usual-stack", "fork", "modes", "flags", "spare"])
def test_on_the_programs_openmp_team(program, part):
    program(part, "openmp", env={"OMP_NUM_THREADS": "2", "OMP_WAIT_POLICY": "active"}).expect()


def notices_of(setup):
    return ["run on the CPU while"] if setup.has("device") else []


@on("threads serial", "threads np2", "emulated-aos serial", "gpu-aos serial", "gpu-aos np3")
def test_rounding_modes(program, setup):
    program("modes").expect(*notices_of(setup))


@on("threads serial", "emulated-aos serial", "gpu-aos serial")
def test_traps(program, setup):
    program("traps").expect(*notices_of(setup), "so far\ntrapped")


@pytest.fixture(scope="module")
def races(tmp_path_factory):
    """Runs races.cpp, which alone is instrumented."""
    folder = tmp_path_factory.mktemp("races")
    launcher = sanitizer_launcher("thread", folder)
    translate(TESTS / "races.cpp", cwd=folder)
    compile_cxx("-O1", "-fsanitize=thread", "generated/races.cpp", *LINK_SHARED, cwd=folder)
    return lambda *arguments, **env: run(*launcher, folder / "a.out", *arguments, env={"OMP_NUM_THREADS": "3", **env})


@pytest.mark.xdist_group("races")
class TestThreadSanitizer:
    def test_finds_a_race(self, races):
        races("overrun").expect("ThreadSanitizer: data race", status=66)

    @pytest.mark.parametrize(
        "env",
        [{}, {"LOP2_REPRODUCIBLE": "1"}, {"LOP2_RENUMBER": "1", **PROFILED}],
        ids=["usual", "reproducible", "renumbered-and-profiled"],
    )
    def test_is_otherwise_silent(self, races, env):
        assert "ThreadSanitizer" not in races(**env).expect().output
