"""A call that needs HDF5 says why there is none."""

import os

import pytest

from harness import HAS_HDF5, on

ABSENT = {"LOP2_HDF5_LIBRARY": "absent.so"}
REASON = "absent.so" if HAS_HDF5 else "built without HDF5"


@pytest.mark.program("hdf5")
@on("untranslated serial", "untranslated np3")
def test_a_mesh(program):
    program("read", "mesh.h5", env=ABSENT).expect_error("op_decl_set_hdf5", "mesh.h5", REASON)


@pytest.mark.program("checkpoint")
def test_a_checkpoint(program):
    for verb in ("save", "load"):
        program(verb, "state.h5", env=ABSENT).expect_error(f"lop2_checkpoint_{verb}", "state.h5", REASON)
    assert not os.listdir()
