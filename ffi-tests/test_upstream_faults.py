"""A loop that upstream's generated code gets wrong is refused, and its near neighbours run."""

from collections.abc import Iterator

from harness import Build, Case, program_case, setups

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


def cases(build: Build) -> Iterator[Case]:
    [serial], [ranks] = setups(build, "untranslated serial"), setups(build, "untranslated np3")

    def case(template: str, arguments: str, words: list[str], error: list[str], note: str = "", **env: str) -> Case:
        env = {"OMP_NUM_THREADS": "2", **({"LOP2_DEVICE": "emulated"} if "cuda" in template else {}), **env}
        name, setup = f"upstream_faults/{template}-{arguments}{note}", ranks if note == "-on-ranks" else serial
        return program_case(name, "upstream_faults", setup, [template, arguments], words=words, error=error, env=env)

    for template, arguments, error in REFUSED:
        yield case(template, arguments, [], error)
    for template, arguments, words in ACCEPTED:
        yield case(template, arguments, words, [])
    yield case("openmp", "scratch", [], [], "-alone", OMP_NUM_THREADS="1")
    yield case("cuda", "info", ["warning", "discard op_arg_info"], [], "-lenient", LOP2_LENIENT="1")
    yield case("legacy-seq", "sum", [], ["argument 1", "exec halo"], "-on-ranks")
    for template in ("legacy-openmp", "own"):
        yield case(template, "sum", [], [], "-on-ranks")
