"""Fortran programs that need arguments or a second run, or whose output matters."""

import re
from functools import partial

from harness import Skip, setups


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
        hdf5 = setup.program("fortran_hdf5")
        yield setup.case("fortran/hdf5", partial(reads_what_it_wrote, hdf5), [hdf5])
    for setup in setups(build, "untranslated serial"):
        own_loops = setup.program("fortran_own_loops")
        yield setup.case("fortran/output-order", partial(prints_in_order, own_loops), [own_loops])
