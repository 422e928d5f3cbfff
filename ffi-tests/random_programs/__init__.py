"""Seeded random programs of several files, made of all that a translator could take for granted.

A program runs the steps whose numbers are its arguments, and prints checksums of its dats. All values are whole numbers
that a double holds exactly, so every right way to run it prints the same. To see one:

    PYTHONPATH=ffi-tests python3 -m random_programs SEED FOLDER
"""

from __future__ import annotations

from . import arrays, loops
from .program import Program, Ranks, Step

__all__ = ["Program", "Ranks", "Step", "generate"]


def generate(seed: int) -> Program:
    """Each kind of step comes at least once. Every third program never looks at the library's arrays."""
    program = Program(seed)
    kinds = [*loops.KINDS, *arrays.DECLARATIONS, *(arrays.LOOKS if seed % 3 else ())]
    program.dice.shuffle(kinds)
    for kind in kinds:
        program.add_step(kind.__name__, kind)
    return program
