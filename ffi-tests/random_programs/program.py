"""A program as it is put together: its files, and its steps."""

from __future__ import annotations

import enum
import random
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Callable, TypeVar

T = TypeVar("T")

HEADER = "shared.h"
LOOP_FILES = ("main.cpp", "first.cpp", "second.cpp")
SOURCES = (*LOOP_FILES, "helpers.cpp")
# As in mesh.h.
NODE_DATS = 4
EDGE_DATS = 3


class Ranks(enum.IntEnum):
    """What a step does on several ranks, from the best to the worst."""

    AGREE = enum.auto()
    MAY_STOP = enum.auto()  # or agrees
    DIFFER = enum.auto()  # even untranslated, as each process has its own state


@dataclass
class Step:
    number: int
    title: str
    file: str
    ranks: Ranks = Ranks.AGREE
    before: str = ""  # statements that its kernel's helpers need first

    @property
    def loop(self) -> str:
        """The name of its kernel and of its loop."""
        return f"kernel{self.number}"

    def limit(self, ranks: Ranks) -> None:
        self.ranks = max(self.ranks, ranks)


class Program:
    def __init__(self, seed: int) -> None:
        self.dice = random.Random(seed)
        self.steps: list[Step] = []
        self._parts: dict[str, list[str]] = {file: [] for file in (HEADER, *SOURCES)}
        self._decks: dict[str, list[object]] = {}
        self._partitioner = self.dice.choice(["PARMETIS", "RANDOM"])
        self._names = 0
        self._defined: set[str] = set()

    def deal(self, deck: str, cards: Sequence[T]) -> T:
        """One of `cards`. None comes twice until all have come, so that a short program has them all."""
        if not self._decks.get(deck):
            self._decks[deck] = list(self.dice.sample(cards, len(cards)))
        card = self._decks[deck].pop()
        return next(it for it in cards if it == card)

    def name(self, stem: str) -> str:
        self._names += 1
        return f"{stem}{self._names}"

    def is_new(self, name: str) -> bool:
        """Whether this is the first time that anything asks for a name."""
        is_new = name not in self._defined
        self._defined.add(name)
        return is_new

    def add(self, file: str, text: str) -> None:
        self._parts[file].append(text)

    def home(self, step: Step) -> str:
        """The file for something that a step uses: its own, the header, or any other."""
        return self.dice.choice([step.file, HEADER, "helpers.cpp", self.dice.choice(SOURCES)])

    def function(self, file: str, signature: str, body: str, namespace: str = "") -> None:
        """Defines a function that all files can call."""
        scope = f"namespace {namespace} {{{{ {{}} }}}}" if namespace else "{}"
        if file == HEADER:
            self.add(HEADER, scope.format(f"inline {signature} {{ {body} }}"))
        else:
            self.add(HEADER, scope.format(f"{signature};"))
            self.add(file, scope.format(f"{signature} {{ {body} }}"))

    def variable(self, file: str, declaration: str, value: str) -> None:
        """Defines a variable that all files can use."""
        if file == HEADER:
            self.add(HEADER, f"inline {declaration} = {value};")
        else:
            self.add(HEADER, f"extern {declaration};")
            self.add(file, f"{declaration} = {value};")

    def nodes(self, count: int) -> list[str]:
        """Different dats on the nodes, which have dim 2."""
        return [f"on_nodes[{at}]" for at in self.dice.sample(range(NODE_DATS), count)]

    def edges(self, count: int) -> list[str]:
        """Different dats on the edges, which have dim 1."""
        return [f"on_edges[{at}]" for at in self.dice.sample(range(EDGE_DATS), count)]

    def add_step(self, title: str, write: Callable[[Program, Step], str]) -> None:
        """`write` defines what the step needs, and returns its statements."""
        step = Step(len(self.steps), title, self.dice.choice(LOOP_FILES))
        statements = write(self, step)
        # A checksum brings every dat to the host, which would hide a stale copy if it came after each step.
        checksums = f'print_checksums("{step.number} {title}");' if self.dice.random() < 0.4 else ""
        self.function(step.file, f"void step{step.number}()", f"\n  {step.before}\n  {statements}\n  {checksums}\n")
        self.steps.append(step)

    def files(self) -> dict[str, str]:
        steps = ", ".join(f"step{step.number}" for step in self.steps)
        main = f"""
int main(int argc, char **argv) {{
  op_init(argc, argv, 0);
  declare_mesh("{self._partitioner}");
  void (*const steps[])() = {{{steps}}};
  for (int at = 1; at < argc; ++at) steps[atoi(argv[at])]();
  print_checksums("end");
  op_exit();
}}
"""
        starts = {file: f'#include "{HEADER}"\n' for file in SOURCES}
        starts[HEADER] = '#pragma once\n#include "mesh.h"\n'
        starts["main.cpp"] += '#include "mesh_definitions.h"\n'
        files = {file: "\n".join([starts[file], *parts, ""]) for file, parts in self._parts.items()}
        files["main.cpp"] += main
        return files
