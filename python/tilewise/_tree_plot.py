"""One tree as a picture, with Matplotlib alone."""

import collections
import textwrap
from typing import TYPE_CHECKING, Any

import numpy as np

from . import _settings
from ._plots import axes_for, model_in
from ._text import shortened
from ._trees import Node, Trees, leaf_text, walk

if TYPE_CHECKING:
    from matplotlib.axes import Axes

#: Without `max_depth`, a picture has as many levels as keep it to this many ends.
_MOST_ENDS = 64
#: The room of a node in inches, at a font of `_POINTS`, and its text's size in characters.
_WIDTH, _HEIGHT, _POINTS = 2.9, 0.42, 9
_LINE, _LINES = 26, 3
#: The share of a node's room that its box may take. The answers stand in the rest.
_BOX = 0.68
_MOST_VALUES = 3


def plot_tree(
    model: Any, tree: int = 0, ax: "Axes | None" = None, *, max_depth: int | None = None
) -> "Axes":
    """Draws a tree of a `Model` or a fitted estimator, with the root at the left.

    Levels past `max_depth` are summed up in a box. By default those are the levels that would
    bring the picture past 64 ends. A leaf is red if it raises the margin, and blue if it lowers it.
    """
    trees = Trees(model_in(model)._document())
    nodes = trees.nodes(tree)
    depth = _fitting_depth(nodes) if max_depth is None else _settings.count("max_depth", max_depth)
    shown = list(walk(nodes, depth))
    ends = [node.number for node, _ in shown if node.split is None or node.depth == depth]
    heights = {number: float(line) for line, number in enumerate(ends)}
    for node, _ in reversed(shown):
        if node.number not in heights:
            heights[node.number] = (heights[node.yes] + heights[node.no]) / 2

    columns, lines = max(node.depth for node, _ in shown) + _BOX + 0.1, len(ends) + 0.6
    axes = axes_for(ax, (max(columns * _WIDTH, 4), lines * _HEIGHT + 0.5))
    room = np.array(axes.get_window_extent().size) / axes.figure.dpi
    scale = 1 if ax is None else min(room[0] / columns / _WIDTH, room[1] / lines / _HEIGHT, 1.3)
    plain: dict[str, Any] = {"fontsize": _POINTS * scale, "parse_math": False, "usetex": False}
    small: dict[str, Any] = plain | {"fontsize": 0.8 * _POINTS * scale, "color": "0.3"}
    answers = {node.number: answer for node, answer in shown}
    for node, _ in shown:
        x, y, is_cut = node.depth, heights[node.number], node.depth == depth
        if node.split is not None and not is_cut:
            fork = x + _BOX + 0.02
            for child in (node.yes, node.no):
                to = heights[child]
                axes.plot([x, fork, fork, x + 1], [y, y, to, to], color="0.55", linewidth=0.8)
                axes.text(fork + 0.015, to - 0.04, answers[child], va="bottom", **small)
        text, colour = _box(node, nodes, is_cut)
        box = {"boxstyle": "round,pad=0.3", "facecolor": colour, "edgecolor": "0.5", "lw": 0.6}
        axes.text(x, y, text, va="center", bbox=box, **plain)
    axes.set(xlim=(-0.05, columns - 0.05), ylim=(lines - 0.8, -0.8))
    axes.set_title(trees.title(tree), loc="left", **plain)
    axes.set_axis_off()
    return axes


def _fitting_depth(nodes: list[Node]) -> int:
    splits = collections.Counter(it.depth for it in nodes if it.split is not None)
    depth, ends = 0, 1
    while splits[depth] and ends + splits[depth] <= _MOST_ENDS:
        depth, ends = depth + 1, ends + splits[depth]
    return depth


def _box(node: Node, nodes: list[Node], is_cut: bool) -> tuple[str, str]:
    """Its text and its colour."""
    if node.split is None:
        text = leaf_text(node.values[:_MOST_VALUES], 4 if len(node.values) == 1 else 2)
        if len(node.values) > 1:
            return (text[:-1] + ", …]" if len(node.values) > _MOST_VALUES else text), "#e6f2e0"
        return text, "#fbdcd6" if node.values[0] > 0 else "#d8e6f7"
    if is_cut:
        waiting, leaves = [node], 0
        while waiting:
            if (last := waiting.pop()).split is None:
                leaves += 1
            else:
                waiting += [nodes[last.yes], nodes[last.no]]
        return f"… {leaves:,} leaves", "0.92"
    condition, name = node.split.condition, node.split.feature
    # A long name gives way, so that the test stays in view.
    if isinstance(name, str):
        condition = condition.replace(name, shortened(name, _LINE), 1)
    lines = textwrap.wrap(condition, _LINE, max_lines=_LINES, placeholder=" …")
    return "\n".join(lines), "white"
