"""Plots of importances and of trees."""

from typing import Any

from .. import _tree_plot
from .._switch import drawing
from .core import Booster


def _booster(model: Any) -> Booster:
    booster = model.get_booster() if hasattr(model, "get_booster") else model
    if not isinstance(booster, Booster):
        raise ValueError(f"the model must be a Booster or an estimator, not {type(model).__name__}")
    return booster


def plot_importance(
    booster: Any,
    ax: Any = None,
    height: float = 0.2,
    xlim: tuple[float, float] | None = None,
    ylim: tuple[float, float] | None = None,
    title: str | None = "Feature importance",
    xlabel: str | None = "Importance score",
    ylabel: str | None = "Features",
    fmap: Any = "",
    importance_type: str = "weight",
    max_num_features: int | None = None,
    grid: bool = True,
    show_values: bool = True,
    values_format: str = "{v}",
    **kwargs: Any,
) -> Any:
    """`booster` can be an estimator, or a dict of importances."""
    is_dict = isinstance(booster, dict)
    scores = booster if is_dict else _booster(booster).get_score(fmap, importance_type)
    ax, shown = drawing.axes(ax), values_format if show_values else None
    drawing.bars(ax, list(scores.items()), max_num_features, shown, height=height, **kwargs)
    return drawing.frame(ax, grid, title=title, xlabel=xlabel, ylabel=ylabel, xlim=xlim, ylim=ylim)


def to_graphviz(
    booster: Any,
    num_trees: int | None = None,
    rankdir: str | None = None,
    tree_idx: int = 0,
    **style: Any,
) -> Any:
    """A `graphviz.Source`. Options for colours and shapes have no effect."""
    tree = drawing.tree_at(_booster(booster)._in_use().nodes, num_trees or tree_idx)
    return drawing.graphviz().Source(drawing.digraph(tree, rankdir == "LR").source)


def plot_tree(
    booster: Any, num_trees: int | None = None, ax: Any = None, tree_idx: int = 0, **style: Any
) -> Any:
    """Draws as `tilewise.plot_tree` does, without Graphviz. Its options have no effect."""
    return _tree_plot.plot_tree(_booster(booster), num_trees or tree_idx, ax)
