"""Draws what `scripts/bench boost --baseline --results FILE` wrote, as SVG on standard output."""

import json
import sys
from pathlib import Path
from typing import TypedDict
from xml.sax.saxutils import escape

WIDTH, LEFT, LONGEST, BAR, GAP, TOP = 720, 80, 480, 17, 14, 66
OURS, BASELINE = "Tilewise", "Tilewise, baseline"


class Line(TypedDict):
    workload: str
    library: str
    ingest: float
    train: float


def text(x: float, y: float, content: str, style: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" {style}>{escape(content)}</text>'


def box(x: float, y: float, width: float, height: float, colour: str) -> str:
    return f'<rect x="{x:.0f}" y="{y:.0f}" width="{width:.1f}" height="{height}" fill="{colour}"/>'


def draw(device: str, lines: list[Line]) -> str:
    seconds = {(it["workload"], it["library"]): it["ingest"] + it["train"] for it in lines}
    workloads = list(dict.fromkeys(it["workload"] for it in lines))
    peer = next(it["library"] for it in lines if not it["library"].startswith(OURS))
    series = [
        (OURS, OURS, "#0072b2"),
        (BASELINE, "within WebGPU's default limits", "#7fbce0"),
        (peer, peer, "#aab2bd"),
    ]
    title = f"Time to a model on {device}"
    shapes = [text(16, 24, title, 'font-size="15" font-weight="600"')]
    for x, (_, label, colour) in zip((LEFT, LEFT + 100, LEFT + 340), series, strict=True):
        shapes += [box(x, 38, 12, 12, colour), text(x + 18, 49, label)]
    y = TOP
    for workload in workloads:
        shapes.append(text(LEFT - 10, y + 1.75 * BAR, workload, 'text-anchor="end"'))
        for library, _, colour in series:
            taken = seconds[workload, library]
            share = taken / seconds[workload, peer]
            gain = f", {1 / share:.1f} times as fast" if library != peer else ""
            shapes.append(box(LEFT, y, LONGEST * share, BAR - 2, colour))
            shapes.append(text(LEFT + LONGEST * share + 6, y + 12, f"{taken:.2f} s{gain}"))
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
