"""Writes the program of a seed into a folder."""

import sys
from pathlib import Path

from . import generate

seed = int(sys.argv[1])
folder = Path(sys.argv[2])
folder.mkdir(parents=True, exist_ok=True)
for name, text in generate(seed).files().items():
    (folder / name).write_text(text)
