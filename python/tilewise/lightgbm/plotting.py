"""Plots of importances, scores and trees."""

from collections.abc import Sequence
from typing import Any

from .. import _tree_plot
from .._switch import drawing
from .basic import Booster

Limits = tuple[float, float] | None


def _booster(model: Any) -> Booster:
    booster = getattr(model, "booster_", model)
    if not isinstance(booster, Booster):
        raise TypeError(f"the model must be a Booster or an LGBMModel, not {type(model).__name__}")
    return booster


def plot_importance(
    booster: Any,
    ax: Any = None,
    height: float = 0.2,
    xlim: Limits = None,
    ylim: Limits = None,
    title: str | None = "Feature importance",
    xlabel: str | None = "Feature importance",
    ylabel: str | None = "Features",
    importance_type: str = "auto",
    max_num_features: int | None = None,
    ignore_zero: bool = True,
    figsize: Any = None,
    dpi: int | None = None,
    grid: bool = True,
    precision: int | None = 3,
    **kwargs: Any,
) -> Any:
    kind = (
        getattr(booster, "importance_type", "split")
        if importance_type == "auto"
        else importance_type
    )
    model = _booster(booster)
    pairs = zip(model.feature_name(), model.feature_importance(kind).tolist(), strict=True)
    shown = "{v}" if kind == "split" or precision is None else f"{{v:.{precision}f}}"
    ax, values = drawing.axes(ax, figsize, dpi), [it for it in pairs if it[1] or not ignore_zero]
    drawing.bars(ax, values, max_num_features, shown, height=height, **kwargs)
    xlabel = xlabel and xlabel.replace("@importance_type@", kind)
    return drawing.frame(ax, grid, title=title, xlabel=xlabel, ylabel=ylabel, xlim=xlim, ylim=ylim)


def plot_metric(
    booster: Any,
    metric: str | None = None,
    dataset_names: Sequence[str] | None = None,
    ax: Any = None,
    xlim: Limits = None,
    ylim: Limits = None,
    title: str | None = "Metric during training",
    xlabel: str | None = "Iterations",
    ylabel: str | None = "@metric@",
    figsize: Any = None,
    dpi: int | None = None,
    grid: bool = True,
) -> Any:
    """`booster` is an estimator, or the dict of `record_evaluation`."""
    history = getattr(booster, "evals_result_", booster)
    if not isinstance(history, dict):
        raise TypeError("plot_metric takes an LGBMModel, or the dict of record_evaluation")
    if not history:
        raise ValueError("there are no scores, since training had no validation set")
    names = list(dataset_names or history)
    metric = metric or list(history[names[0]])[-1]
    ax = drawing.axes(ax, figsize, dpi)
    for name in names:
        ax.plot(history[name][metric], label=name)
    ax.legend()
    ylabel = ylabel and ylabel.replace("@metric@", metric)
    return drawing.frame(ax, grid, title=title, xlabel=xlabel, ylabel=ylabel, xlim=xlim, ylim=ylim)


def plot_split_value_histogram(
    booster: Any,
    feature: int | str,
    bins: int | str | None = None,
    ax: Any = None,
    width_coef: float = 0.8,
    xlim: Limits = None,
    ylim: Limits = None,
    title: str | None = "Split value histogram for feature with @index/name@ @feature@",
    xlabel: str | None = "Feature split value",
    ylabel: str | None = "Count",
    figsize: Any = None,
    dpi: int | None = None,
    grid: bool = True,
    **kwargs: Any,
) -> Any:
    counts, ends = _booster(booster).get_split_value_histogram(feature, bins)
    if not counts.any():
        raise ValueError(f"no tree splits on the feature {feature!r}")
    ax = drawing.axes(ax, figsize, dpi)
    ax.bar((ends[1:] + ends[:-1]) / 2, counts, width_coef * (ends[1] - ends[0]), **kwargs)
    kind = "name" if isinstance(feature, str) else "index"
    title = title and title.replace("@index/name@", kind).replace("@feature@", str(feature))
    return drawing.frame(ax, grid, title=title, xlabel=xlabel, ylabel=ylabel, xlim=xlim, ylim=ylim)


def create_tree_digraph(
    booster: Any, tree_index: int = 0, *, orientation: str = "horizontal", **options: Any
) -> Any:
    """A `graphviz.Digraph`, which takes the `options` that are not about what a node shows."""
    for name in ("show_info", "precision", "example_case", "max_category_values"):
        options.pop(name, None)
    tree = drawing.tree_at(_booster(booster)._in_use().nodes, tree_index)
    return drawing.digraph(tree, orientation == "horizontal", **options)


def plot_tree(
    booster: Any,
    ax: Any = None,
    tree_index: int = 0,
    figsize: Any = None,
    dpi: int | None = None,
    **style: Any,
) -> Any:
    """Draws as `tilewise.plot_tree` does, without Graphviz. Its options have no effect."""
    ax = drawing.axes(ax, figsize, dpi) if figsize or dpi else ax
    return _tree_plot.plot_tree(_booster(booster), tree_index, ax)
