#!/usr/bin/env python3
"""usage: expand.py TEMPLATE OUTPUT GFORTRAN_VERSION

Writes a Fortran module from its template, in which:

    #:for NAMES in EXPRESSION    repeats the lines up to its #:endfor
    #:include FILE               stands for a file, named from this script's folder
    ${EXPRESSION}                stands for its value

Expressions are Python's, over the names in TABLES and those of the enclosing loops.
"""

from __future__ import annotations

import re
import sys
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path

FOLDER = Path(__file__).parent


@dataclass(frozen=True)
class Kind:
    type: str  # as Fortran declares it
    name: str  # as in the names of specifics
    short: str  # as in the names of op_reset_data_ptr's
    c_type: str
    bytes: int


@dataclass(frozen=True)
class Rank:
    number: int

    def __str__(self) -> str:
        return str(self.number)

    @property
    def shape(self) -> str:
        """Assumed size takes any array of rank 1, another of assumed size included."""
        return "(*)" if self.number == 1 else self.deferred

    @property
    def deferred(self) -> str:
        """The shape of a pointer."""
        return f"({', '.join(':' * self.number)})" if self.number else ""

    @property
    def packed(self) -> str:
        """The attribute that has the compiler copy a section with gaps."""
        return ", contiguous" if self.number > 1 else ""

    def size(self, array: str, unit: int = 1) -> str:
        """An expression for `unit` times the size of an array, or for -1 if that is assumed."""
        return f"{unit} * size({array}, kind=c_int64_t)" if self.number > 1 else "-1_c_int64_t"

    def first_but(self, axis: int, subscript: str) -> str:
        """The subscripts of an array's first element, with another along one axis."""
        return ", ".join(subscript if other + 1 == axis else "1" for other in range(self.number))

    @property
    def suffix(self) -> str:
        return f"_{self.number}" if self.number > 1 else ""


KINDS = (
    Kind("integer(4)", "integer_4", "i4", "int", 4),
    Kind("integer(8)", "integer_8", "i8", "ll", 8),
    Kind("real(4)", "real_4", "r4", "float", 4),
    Kind("real(8)", "real_8", "r8", "double", 8),
    Kind("logical", "logical", "l", "bool", 4),
)
RANKS = [Rank(number) for number in range(6)]


def arguments(count: int) -> str:
    """`arg1, arg2, ...`, on lines that Fortran allows."""
    return " &\n        ".join(textwrap.wrap(", ".join(f"arg{position + 1}" for position in range(count)), 70))


TABLES = {
    "KINDS": KINDS,
    "RANKS": RANKS,
    "VARIABLES": list(product(KINDS, RANKS)),
    "ARRAYS": list(product(KINDS, RANKS[1:])),
    "ARRAYS_WITH_MAPS": list(product(KINDS, RANKS[1:], RANKS[1:3])),
    "ARGUMENT_COUNTS": range(1, 44),
    # Each function of a set, and the kind of its result.
    "SET_QUERIES": [
        *((f"op_get_{name}", "c_long_long") for name in ("size", "global_set_offset", "g_index")),
        *((f"op_get_size_local{part}", "c_int") for part in ("", "_core", "_exec", "_full")),
    ],
    "arguments": arguments,
}


def loop_body(lines: Iterator[str]) -> list[str]:
    body: list[str] = []
    depth = 1
    for line in lines:
        depth += line.startswith("#:for ") - (line == "#:endfor")
        if depth == 0:
            return body
        body.append(line)
    raise ValueError("a #:for has no #:endfor")


def expand(template: Sequence[str], names: dict[str, object]) -> Iterator[str]:
    lines = iter(template)
    for line in lines:
        if loop := re.fullmatch(r"#:for (.+?) in (.+)", line):
            targets, body = loop[1].split(", "), loop_body(lines)
            for item in eval(loop[2], dict(names)):
                yield from expand(body, {**names, **dict(zip(targets, item if len(targets) > 1 else [item]))})
        elif line.startswith("#:include "):
            yield from expand((FOLDER / line.split()[1]).read_text().splitlines(), names)
        else:
            yield re.sub(r"\$\{(.+?)\}", lambda found: str(eval(found[1], dict(names))), line)


def main() -> None:
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    template, output = map(Path, sys.argv[1:3])
    # Only for a procedure with C's descriptors does gfortran leave `points(:)%x` in place. It has them from version 12.
    in_place = " bind(c, name='')" if int(sys.argv[3].split(".")[0]) >= 12 else ""
    names = {**TABLES, "IN_PLACE": in_place}
    heading = f"! Generated from lop2's fortran-bindings/{template.name}. Do not edit."
    output.write_text("\n".join([heading, *expand(template.read_text().splitlines(), names), ""]))


if __name__ == "__main__":
    main()
