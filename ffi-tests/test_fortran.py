"""Fortran programs that need arguments or a second run, or whose output matters."""

import re

import pytest

from harness import needs_hdf5, on


@needs_hdf5
@pytest.mark.program("fortran_hdf5")
@on("untranslated serial", "untranslated np3")
def test_reads_the_hdf5_that_it_wrote(program):
    program().expect()
    program("read").expect()


@pytest.mark.program("fortran_own_loops")
def test_prints_in_order(program):
    """The output is a file, for which Fortran and C each have a buffer."""
    table = r"before the table\n.*\n +7 +0\.250* .* pass_along\n.*after the table\n"
    assert re.search(table, program().expect().stdout, re.DOTALL)
