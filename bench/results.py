"""The one format of results: a list of rows, each for one program on one case."""

from __future__ import annotations

import json
import sys
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path

OURS = "lop2"


@dataclass(frozen=True)
class Row:
    table: str  # its title, which says what `seconds` are for
    case: str  # such as "airfoil 720k"
    on: str  # such as "2 threads" or "GPU"
    program: str  # "lop2", with default settings; "lop2, " and another way; or a peer's name
    machine: str = ""
    seconds: float = 0.0  # 0 in a row of counts, or one that failed
    baseline_seconds: float = 0.0  # with the build that --baseline names
    figures: Mapping[str, float] = field(default_factory=dict)  # by their headings
    failure: str = ""

    @property
    def key(self) -> tuple[str, ...]:
        return self.table, self.case, self.on, self.program


def save(rows: Sequence[Row], path: Path) -> None:
    """A row to a line, with four digits, and without its empty fields."""

    def brief(value: object) -> object:
        if isinstance(value, dict):
            return {key: brief(it) for key, it in value.items()}
        return float(f"{value:.4g}") if isinstance(value, float) else value

    lines = (json.dumps({name: brief(value) for name, value in asdict(row).items() if value}) for row in rows)
    path.write_text("[\n" + ",\n".join(lines) + "\n]\n")


def load(path: Path) -> list[Row]:
    try:
        return [Row(**fields) for fields in json.loads(path.read_text())]
    except (OSError, ValueError, TypeError) as error:
        sys.exit(f"cannot take results from {path}: {error}")
