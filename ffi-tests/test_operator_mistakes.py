"""Each mistake with a block or an operator stops all ranks, with one message that names the object and the value."""

import pytest

from harness import PLAIN, case, on, setups

FILL = 'operator "fill"'
MISTAKES = {
    "zero-step": ("lop2_region_box", "axis 1", "step 0"),
    "five-axes": ("lop2_region_box", "axes", "5"),
    "mixed-axes": ("lop2_region_union", "2 axes", "has 1"),
    "list-and-box": ("lop2_region_difference", "list"),
    "data-outside": ('block "grid"', "(5, 0)"),
    "stencil-outside": ('stencil "cross"', "(2, 0)", 'block "grid"'),
    "csr-column": (FILL, "column 10", '"nodes" has 10'),
    "negative-column": (FILL, "column -2"),
    "ell-column": (FILL, "column 77", '"nodes" has 10'),
    "row-column": (FILL, "column 48", '"grid" has 48'),
    "row-point": (FILL, "(0, 40)"),
    "falling-starts": (FILL, "from 1 to 0"),
    "short-matrix": (FILL, "9 entries", "has 4"),
    "row-count": (FILL, "1 rows", "has 4"),
    "nan-weight": (FILL, "NaN"),
    "offset-outside": (FILL, "(5, 0)"),
    "region-outside": (FILL, "(0, 7)"),
    "listed-outside": (FILL, "48", "out of range"),
    "partner-outside": (FILL, "48", "out of range"),
    "map-outside": (FILL, "(8, 0)"),
    "map-shape": (FILL, "2 numbers", "needs 3"),
    "weight-count": (FILL, "2 offsets", "1 weights"),
    "mix-size": (FILL, "3 values", "2 rows of 2"),
    "fold-axis": (FILL, "axis 2"),
    "undefined-ghost": (FILL, 'stencil "cross"', "(4, 0)", "no piece"),
    "missing-input": (FILL, "input"),
    "y-set": (FILL, 'dat "x"', '"nodes"', '"grid"'),
    "input-set": (FILL, 'dat "u"', '"nodes"', '"grid"'),
    "y-dim": (FILL, 'dat "thin"', "dim 1"),
    "y-type": (FILL, 'dat "counts"', "int"),
    "write-through-stencil": ('loop "add_to"', '"up"'),
    "product-reads-y": ('operator "twice"', "input 1 is y itself"),
    "freed-operator": ("lop2_apply", "operator"),
}
QUICK_ON_RANKS = ("zero-step", "csr-column", "row-point", "undefined-ghost", "y-set")
# What the last rank alone does.
ALONE = {"other-block": ('"grid"',), "other-factor": (FILL, "different"), "y-set": MISTAKES["y-set"]}
BOTH = ("untranslated serial", "untranslated np3")

pytestmark = pytest.mark.program("operator_mistakes")


@on(*BOTH)
def test_no_mistake(program):
    program("none").expect("no mistake")


@pytest.mark.parametrize(
    ("name", "setup"),
    [
        case(name, setup, long=setup != PLAIN and name not in QUICK_ON_RANKS)
        for name in MISTAKES
        for setup in setups(*BOTH)
    ],
)
def test_mistake(program, name):
    program(name).expect_error(*MISTAKES[name])


@pytest.mark.long
@on("untranslated np3")
@pytest.mark.parametrize("name", ALONE)
def test_one_ranks_mistake(program, name):
    program(name, "alone").expect_error(*ALONE[name])
