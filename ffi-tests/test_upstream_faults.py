"""A loop that upstream's generated code gets wrong is refused, and its near neighbours run."""

import pytest

from harness import on

# A template, its arguments, and words of the error.
REFUSED = [
    ("openmp", "long-sum", ['"step"', "argument 1", "dim 65", "64"]),
    ("legacy-openmp", "long-sum", ["argument 1", "dim 65"]),
    ("openmp", "two-extremes", ["argument 2", "op_arg_info"]),
    ("fortran-openmp", "scratch", ['"step"', "argument 1", "all threads"]),
    ("cuda", "info", ["argument 2", "discard op_arg_info"]),
    ("cuda", "update", ['"step"', '"height"', "color2"]),
    ("c_cuda", "update", ['"step"', '"height"', "color2"]),
    ("v1.1.0-cuda", "second-slot", ["argument 0", "v1.1.0"]),
]
# The same, with words of the output.
ACCEPTED = [
    ("openmp", "sum", ["blocks are long"]),
    ("openmp", "info", []),
    ("openmp", "unchanged", []),
    ("openmp", "update", ["blocks are scalar"]),
    ("legacy-openmp", "update", ["blocks are long"]),
    ("fortran-openmp", "long-sum", []),
    ("legacy-seq", "long-sum", []),
    ("c_cuda", "info", []),
    ("cuda", "unchanged", []),
    ("cuda", "update-unshared", []),
    ("legacy-cuda", "second-slot", []),
    ("v1.1.0-cuda", "sum", []),
    ("cuda-color2", "update", []),
]

pytestmark = pytest.mark.program("upstream_faults")


@pytest.fixture
def imitate(program):
    """Takes the steps that a template of upstream's translator would."""

    def run_template(template, arguments, **env):
        device = "emulated" if "cuda" in template else None
        return program(template, arguments, env={"OMP_NUM_THREADS": "2", "LOP2_DEVICE": device, **env})

    return run_template


@pytest.mark.parametrize(("template", "arguments", "words"), REFUSED)
def test_is_refused(imitate, template, arguments, words):
    imitate(template, arguments).expect_error(*words)


@pytest.mark.parametrize(("template", "arguments", "words"), ACCEPTED)
def test_is_accepted(imitate, template, arguments, words):
    imitate(template, arguments).expect(*words)


def test_one_thread_may_share_scratch(imitate):
    imitate("openmp", "scratch", OMP_NUM_THREADS="1").expect()


def test_lenient_mode_warns(imitate):
    imitate("cuda", "info", LOP2_LENIENT="1").expect("warning", "discard op_arg_info")


@on("untranslated np3")
def test_a_sum_over_the_exec_halo_is_refused(imitate):
    imitate("legacy-seq", "sum").expect_error("argument 1", "exec halo")


@on("untranslated np3")
@pytest.mark.parametrize("template", ["legacy-openmp", "own"])
def test_a_sum_on_ranks_is_accepted(imitate, template):
    imitate(template, "sum").expect()
