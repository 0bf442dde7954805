"""The plots that the three libraries have in common."""

import importlib
from collections.abc import Sequence
from typing import Any

from .nodes import Node


def axes(ax: Any, figsize: Any = None, dpi: Any = None) -> Any:
    if ax is not None:
        return ax
    try:
        from matplotlib import pyplot
    except ImportError as error:
        raise ImportError("plots need Matplotlib: pip install 'tilewise[plot]'") from error
    return pyplot.subplots(figsize=figsize, dpi=dpi)[1]


def frame(ax: Any, grid: bool, **settings: Any) -> Any:
    """Sets the title, the labels and the limits that are not None."""
    ax.set(**{name: it for name, it in settings.items() if it is not None})
    ax.grid(grid)
    return ax


def bars(
    ax: Any, values: Sequence[tuple[str, float]], most: int | None, shown: str | None, **style: Any
) -> None:
    """The largest is at the top. `shown` formats the number `v` beside a bar."""
    if not values:
        raise ValueError("no feature has any importance, since the trees have no splits")
    names, sizes = zip(*sorted(values, key=lambda it: it[1])[-(most or 0) :], strict=True)
    drawn = ax.barh(range(len(sizes)), sizes, **style)
    ax.set_yticks(range(len(sizes)), names)
    ax.set(xlim=(0, 1.1 * max(sizes) or 1), ylim=(-1, len(sizes)))
    if shown is not None:
        ax.bar_label(drawn, [shown.format(v=it) for it in sizes], padding=2)


def graphviz() -> Any:
    try:
        return importlib.import_module("graphviz")
    except ImportError as error:
        raise ImportError("this needs Graphviz: pip install graphviz") from error


def digraph(tree: list[Node], is_sideways: bool, **attributes: Any) -> Any:
    """A tree as a graph of the package `graphviz`."""
    graph = graphviz().Digraph(**attributes)
    graph.attr(rankdir="LR" if is_sideways else "TB")
    for node in tree:
        if node.is_leaf:
            label = ", ".join(f"{it:.6g}" for it in node.values)
            graph.node(str(node.number), f"leaf = {label}", shape="box")
            continue
        graph.node(str(node.number), graphviz().escape(node.condition))
        for child, answer in ((node.yes, "yes"), (node.left + node.right - node.yes, "no")):
            takes_gaps = node.missing_right == (child == node.right)
            graph.edge(str(node.number), str(child), answer + ", missing" * takes_gaps)
    return graph


def tree_at(trees: list[list[Node]], index: int) -> list[Node]:
    if not 0 <= index < len(trees):
        raise IndexError(f"there is no tree {index}, since the model has {len(trees)}")
    return trees[index]
