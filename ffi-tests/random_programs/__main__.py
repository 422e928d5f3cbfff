"""Writes the program of a seed into a folder. For a program of chains, the seed is such as chains3."""

import sys
from pathlib import Path

from . import ChainProgram, generate

seed = sys.argv[1]
program = generate(int(seed)) if seed.isdigit() else ChainProgram(int(seed.removeprefix("chains")))
folder = Path(sys.argv[2])
folder.mkdir(parents=True, exist_ok=True)
for name, text in program.files().items():
    (folder / name).write_text(text)
