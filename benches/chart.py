"""Draws what `python/benches/boosting.py --results FILE` wrote, as SVG on standard output."""

import json
import sys
from pathlib import Path
from typing import TypedDict
from xml.sax.saxutils import escape

WIDTH, LEFT, LONGEST, BAR, GAP, TOP = 720, 80, 440, 15, 10, 66
OURS = "Tilewise"
COLOURS = {OURS: "#0072b2", "XGBoost": "#8a93a0", "CatBoost": "#c9ced6"}


class Line(TypedDict):
    workload: str
    library: str
    seconds: float


def text(x: float, y: float, content: str, style: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" {style}>{escape(content)}</text>'


def box(x: float, y: float, width: float, height: float, colour: str) -> str:
    return f'<rect x="{x:.0f}" y="{y:.0f}" width="{width:.1f}" height="{height}" fill="{colour}"/>'


def draw(device: str, lines: list[Line]) -> str:
    title = f"Time from a table in Python to a model, on {device}"
    shapes = [text(16, 24, title, 'font-size="15" font-weight="600"')]
    for at, (library, colour) in enumerate(COLOURS.items()):
        shapes += [
            box(LEFT + 110 * at, 38, 12, 12, colour),
            text(LEFT + 110 * at + 18, 49, library),
        ]
    workloads: dict[str, dict[str, float]] = {}
    for line in lines:
        workloads.setdefault(line["workload"], {})[line["library"]] = line["seconds"]
    y = TOP
    for workload, seconds in workloads.items():
        shapes.append(text(LEFT - 10, y + 12, workload, 'text-anchor="end"'))
        for library, taken in seconds.items():
            width = LONGEST * taken / max(seconds.values())
            ratio = f", {taken / seconds[OURS]:.1f} times as long" if library != OURS else ""
            shapes.append(box(LEFT, y, width, BAR - 2, COLOURS[library]))
            shapes.append(text(LEFT + width + 6, y + 11, f"{taken:.2f} s{ratio}"))
            y += BAR
        y += GAP
    head = (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {y}" width="{WIDTH}" '
        'font-family="sans-serif" font-size="13" fill="#1c2430">'
    )
    return "\n".join([head, box(0, 0, WIDTH, y, "#fff"), *shapes, "</svg>"])


if __name__ == "__main__":
    results = json.loads(Path(sys.argv[1]).read_text(encoding="utf-8"))
    print(draw(results["device"], results["lines"]))
