"""Seeded random programs of several files, made of all that a translator could take for granted.

A program runs the steps whose numbers are its arguments, and prints checksums of its dats. All values are whole numbers
that a double holds exactly, so every right way to run it prints the same. To see one:

    PYTHONPATH=ffi-tests python3 -m random_programs SEED FOLDER
"""

from __future__ import annotations

from . import arrays, loops, misuse
from .chains import ChainProgram
from .program import Program, Ranks, Step

__all__ = ["ChainProgram", "Program", "Ranks", "Step", "generate"]


def generate(seed: int) -> Program:
    """It has each kind of step, but every third program never looks at the library's arrays. Every second is rich in
    misdeclared arguments."""
    program = Program(seed)
    kinds = [*loops.KINDS, *misuse.KINDS * (1 if seed % 2 else 6), *arrays.DECLARATIONS]
    if seed % 3:
        kinds += arrays.LOOKS
    program.dice.shuffle(kinds)
    for kind in kinds:
        program.add_step(kind.__name__, kind)
    return program
