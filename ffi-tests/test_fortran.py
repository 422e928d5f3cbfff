"""Fortran programs that need arguments or a second run, or whose output matters."""

import re
from functools import partial

from harness import Skip, program_case, setups

MISTAKES = {
    "zero-entry": ['map "ends"', "points to 0"],
    "declared-kind": ["op_decl_dat", '"single"', '"real(8)"', "holds real(4)"],
    "argument-kind": ["op_arg_dat", '"single" holds real(4)', '"real(8)"'],
    "array-kind": ["op_arg_dat", '"single" holds real(4)', '"real(8)"'],
    "global-kind": ["op_arg_gbl", '"real(8)"', "holds real(4)"],
    "fetched-kind": ["op_fetch_data", '"x" holds real(8)', "array holds real(4)"],
    "temporary-kind": ["op_decl_dat_temp", '"scratch"', '"real(wp)"'],
    "index-zero": ['map "ends" is 0', "1 to 2"],
    "index-high": ["op_arg_idx", 'map "ends" is 3', "1 to 2"],
    "dim": ['loop "kernel 1 on nodes"', '"x" has dim 1', "dim 2"],
    "unknown-dat": ["op_arg_dat", "no dat was declared with the array"],
    "unknown-map": ["op_arg_dat", "no map was declared with the array"],
    "undeclared": ["op_arg_dat", "dat is NULL"],
    "undeclared-fetch": ["op_fetch_data", "dat is NULL"],
    "base": ["op_init_base", "base is 2"],
    "OP_PART_SIZE=many": ["OP_PART_SIZE", "many"],
}
ALSO_UNDER_MPI = ("zero-entry", "declared-kind")


def reads_what_it_wrote(program, context):
    if not context.build.config["HAVE_HDF5"]:
        raise Skip("lop2 was built without HDF5")
    context.launch(program).expect()
    context.launch(program, "read").expect()


def prints_in_order(program, context):
    """The output is a file, for which Fortran and C each have a buffer."""
    result = context.launch(program).expect()
    table = r"before the table\n.*\n +7 +0\.250* .* pass_along\n.*after the table\n"
    result.require(re.search(table, result.stdout, re.DOTALL), "expected the table between the program's lines")


def cases(build):
    for setup in setups(build, "untranslated serial", "untranslated np3"):
        for mistake in ALSO_UNDER_MPI if setup.ranks else MISTAKES:
            name = f"fortran/mistakes/{mistake}"
            yield program_case(name, "fortran_mistakes", setup, [mistake], error=MISTAKES[mistake])
        hdf5 = setup.program("fortran_hdf5")
        yield setup.case("fortran/hdf5", partial(reads_what_it_wrote, hdf5), [hdf5])
    for setup in setups(build, "untranslated serial"):
        yield program_case("fortran/mistakes/none", "fortran_mistakes", setup)
        lenient = {"words": ["warning"], "env": {"LOP2_LENIENT": "1"}}
        yield program_case("fortran/mistakes/lenient", "fortran_mistakes", setup, ["declared-kind"], **lenient)
        own_loops = setup.program("fortran_own_loops")
        yield setup.case("fortran/output-order", partial(prints_in_order, own_loops), [own_loops])
