"""The speed-ups as an SVG bar chart: a panel for each kind of run, and in it a bar for each solver and mesh."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from html import escape

from summary import Standing

COLUMNS = 2
PANEL_WIDTH = 420
LABEL_WIDTH = 150
VALUE_WIDTH = 50
MARGIN = 16
HEADING = 30
BAR_PITCH = 19
BAR_HEIGHT = 13
STYLE = """
  text { font: 12px sans-serif; fill: #24292f }
  .heading { font-weight: bold; font-size: 14px }
  .faster { fill: #2f6fb3 } .slower { fill: #c8553d }
  line { stroke: #24292f; stroke-dasharray: 3 2 }
"""


def text(x: float, y: float, words: str, attributes: str = "") -> str:
    return f'<text x="{x:g}" y="{y:g}"{attributes}>{escape(words)}</text>'


def panel(rows: Sequence[Standing], left: int, top: int, scale: float) -> Iterator[str]:
    zero = left + LABEL_WIDTH
    yield text(left, top + 16, f"{rows[0].ours.on}, {rows[0].ours.machine}", ' class="heading"')
    for place, row in enumerate(rows):
        y = top + HEADING + place * BAR_PITCH
        length = round(row.speed_up * scale)
        yield text(zero - 6, y + 11, row.ours.case, ' text-anchor="end"')
        kind = "faster" if row.speed_up >= 1 else "slower"
        yield f'<rect class="{kind}" x="{zero}" y="{y}" width="{length}" height="{BAR_HEIGHT}"/>'
        yield text(zero + max(length, round(scale)) + 5, y + 11, f"{row.speed_up:.1f}x")
    par = zero + round(scale)
    bottom = top + HEADING + len(rows) * BAR_PITCH
    yield f'<line x1="{par}" x2="{par}" y1="{top + HEADING - 4}" y2="{bottom}"/>'


def plot(rows: Sequence[Standing]) -> str:
    """Of the rows that have a peer. All panels have one scale."""
    rows = [row for row in rows if row.peer]
    panels = [[row for row in rows if row.ours.on == on] for on in dict.fromkeys(row.ours.on for row in rows)]
    scale = (PANEL_WIDTH - LABEL_WIDTH - VALUE_WIDTH) / max([1.0, *(row.speed_up for row in rows)])
    shapes = [text(MARGIN, MARGIN + 10, "Speed-up over upstream OP2's fastest variant. The dashed line is its speed.")]
    top = MARGIN + 20
    for first in range(0, len(panels), COLUMNS):
        side_by_side = panels[first : first + COLUMNS]
        for column, bars in enumerate(side_by_side):
            shapes += panel(bars, MARGIN + column * PANEL_WIDTH, top, scale)
        top += HEADING + max(map(len, side_by_side)) * BAR_PITCH + MARGIN
    size = f'width="{2 * MARGIN + COLUMNS * PANEL_WIDTH}" height="{top}"'
    head = [
        f'<svg xmlns="http://www.w3.org/2000/svg" {size}>',
        f"<style>{STYLE}</style>",
        f'<rect {size} fill="#fff"/>',
    ]
    return "\n".join([*head, *shapes, "</svg>\n"])
