"""op_partition's methods, with the real libraries where they are installed and without them."""

from functools import partial

from harness import Case, Skip, program_case, require, setups

PREFIXES = {name: f"{name}_INSTALL_PATH" for name in ("PARMETIS", "PTSCOTCH", "KAHIP")}
NO_LIBRARIES = dict.fromkeys(PREFIXES.values(), ".")
FALLBACK = "uses the built-in partitioner instead of"
GOOD = "balanced compact"

# A method, the setup's ranks, and the traits of partition.cpp.
WITH_LIBRARIES = [
    *(
        (f"{name} KWAY", ranks, traits)
        for name in PREFIXES
        for ranks, traits in [(2, GOOD), (3, f"{GOOD} lopsided"), (5, f"{GOOD} isolated"), (5, "balanced tiny")]
    ),
    ("PARMETIS GEOM", 2, "balanced float"),
    ("PARMETIS GEOM", 3, "balanced lopsided 3d"),
    ("PARMETIS GEOM", 5, "balanced tiny"),
    ("PARMETIS GEOMKWAY", 2, f"{GOOD} float 3d"),
    ("PARMETIS GEOMKWAY", 5, f"{GOOD} lopsided isolated"),
]
OUR_OWN = [
    ("INERTIAL any", 1, "blocks"),
    ("INERTIAL any", 2, "balanced straight"),
    ("INERTIAL any", 3, "balanced straight float 3d lopsided"),
    ("INERTIAL any", 5, "balanced isolated"),
    ("INERTIAL any", 5, "balanced tiny"),
    ("INERTIAL any", 3, "forced"),
    ("RANDOM any", 3, "balanced lopsided"),
    ("RANDOM any", 5, "forced by-array"),
    ("EXTERNAL any", 3, "lopsided"),
    ("EXTERNAL any", 2, "by-call"),
    ("BLOCK any", 2, "blocks"),
    (" ", 2, "blocks null"),
]
WARNINGS = [
    ("METIS KWAY", "blocks", '"METIS"'),
    ("PTSCOTCH GEOM", "blocks", '"GEOM"'),
    ("PARMETIS KWAY", "blocks null", "needs a map"),
    ("INERTIAL any", "blocks null", "needs a dat"),
    ("EXTERNAL any", "blocks null", "needs a dat"),
]


def partitions(setup, arguments, says, env, context):
    """It passes its own checks, and prints one line with `says`, or none."""
    result = context.launch(setup.program("partition"), *arguments, env=env).expect()
    lines = result.output.splitlines()
    # The library is missing, or is for another MPI.
    is_unusable = any(FALLBACK in line and ("_INSTALL_PATH" in line or "is built for" in line) for line in lines)
    if not says and len(lines) == 1 and is_unusable:
        raise Skip(lines[0].partition(f"{arguments[0]}: ")[2])
    result.require(len(lines) == bool(says) and says in result.output, f"expected {says or 'silence'}")


def case(setup, group, method, traits, says="", env=None):
    arguments = [*method.split(" "), *traits.split()]
    name = f"partition/{group}/{'-'.join(filter(None, arguments))}"
    return setup.case(name, partial(partitions, setup, arguments, says, env), [setup.program("partition")])


def keeps_its_metis_private(context):
    symbols = context.run("nm", "-D", context.build.folder / "lib/liblop2.so").expect("op_partition").stdout
    require("metis" not in symbols.lower() and " gk_" not in symbols, "liblop2.so shares symbols with METIS")


def moves_a_huge_dat(setup, context):
    """It needs about 9 GB of memory."""
    context.launch(setup.program("huge_dat"), timeout=900).expect()


def cases(build):
    on = {setup.ranks: setup for setup in setups(build, "untranslated mpi")}
    for method, ranks, traits in WITH_LIBRARIES:
        yield case(on[ranks], "library", method, traits)
    for method, ranks, traits in OUR_OWN:
        yield case(on[ranks], "own", method, traits)
    for method in ("PARMETIS KWAY", "PARMETIS GEOM", "PARMETIS GEOMKWAY", "PTSCOTCH KWAY", "KAHIP KWAY"):
        yield case(on[3], "missing", method, f"{GOOD} lopsided", FALLBACK, NO_LIBRARIES)
    for method, traits, says in WARNINGS:
        yield case(on[2], "warning", method, traits, says)
    yield case(on[1], "warning", "PARMETS KWAY", "blocks", '"PARMETS"')
    for method in ("PTSCOTCH KWAY", "BLOCK any", " "):
        yield case(on[1], "alone", method, "blocks null")

    (hybrid,) = setups(build, "emulated-aos np3")
    for method in ("PARMETIS KWAY", "PARMETIS GEOM", "PTSCOTCH KWAY", "INERTIAL any", "RANDOM any"):
        yield case(hybrid, "hybrid", method, "weighted balanced")
    yield case(hybrid, "hybrid", "KAHIP KWAY", "weighted balanced", FALLBACK)

    bad_rank, bad_point = ["EXTERNAL", "", "out-of-range"], ["INERTIAL", "", "nan"]
    yield program_case("partition/bad-rank", "partition", on[3], bad_rank, error=['"owners"', "77", "rank 41"])
    yield program_case("partition/bad-point", "partition", on[3], bad_point, error=['"x"', "77", "NaN"])
    yield Case("partition/private-metis", keeps_its_metis_private)
    yield on[2].case("partition/huge-dat", partial(moves_a_huge_dat, on[2]), [on[2].program("huge_dat")], long=True)
