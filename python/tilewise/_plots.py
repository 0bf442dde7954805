"""Plots, with Matplotlib."""

from typing import TYPE_CHECKING, Any

import numpy as np

from ._hdbscan import HDBSCAN
from ._model import Model
from ._text import for_matplotlib

if TYPE_CHECKING:
    from matplotlib.axes import Axes

#: A cluster's outline has at most this many steps.
_STEPS = 200


def axes_for(given: "Axes | None", inches: tuple[float, float] | None = None) -> "Axes":
    if given is not None:
        return given
    try:
        from matplotlib import pyplot
    except ImportError as error:
        raise ImportError("plots need Matplotlib: pip install 'tilewise[plot]'") from error
    return pyplot.subplots(figsize=inches, layout="constrained")[1]


def model_in(given: Any) -> Model:
    model = given._fitted() if hasattr(given, "_fitted") else given
    if not isinstance(model, Model):
        raise TypeError(f"give a Model or an estimator with trees, not {type(given).__name__}")
    return model


def plot_importance(
    model: Any,
    *,
    importance_type: str = "gain",
    max_num_features: int = 20,
    ax: "Axes | None" = None,
) -> "Axes":
    """A bar for each of the most important features of a `Model` or a fitted estimator."""
    trees = model_in(model)
    totals, names = trees.importances(importance_type), np.array(trees.feature_names)
    shown = np.argsort(-totals, kind="stable")[:max_num_features][::-1]
    axes = axes_for(ax)
    axes.barh([for_matplotlib(str(it)) for it in names[shown]], totals[shown])
    axes.set_xlabel(importance_type.replace("_", " "))
    return axes


def plot_condensed_tree(clustering: HDBSCAN, *, ax: "Axes | None" = None) -> "Axes":
    """Each cluster as wide as its rows, down the density at which they leave it.

    The chosen clusters are in colour and have their labels.
    """
    tree, labels = clustering.condensed_tree_, clustering.labels_
    root = len(labels)
    tree = tree[np.lexsort([tree["lambda_val"], tree["parent"]])]
    finite = tree["lambda_val"][np.isfinite(tree["lambda_val"])]
    deepest = float(finite.max(initial=0)) or 1.0
    chosen = chosen_clusters(tree, labels)
    axes = axes_for(ax)
    # Each cluster with its birth, its left edge, and the label of the chosen one above it.
    waiting: list[tuple[int, float, float, int | None]] = [(root, 0.0, 0.0, None)]
    while waiting:
        cluster, birth, left, label = waiting.pop()
        lines = tree[slice(*np.searchsorted(tree["parent"], [cluster, cluster + 1]))]
        if not len(lines):
            continue
        exits, size = np.minimum(lines["lambda_val"], deepest), float(lines["child_size"].sum())
        depths = np.r_[birth, exits]
        widths = size - np.r_[0, np.cumsum(lines["child_size"])]
        steps = np.unique(np.linspace(0, len(depths) - 1, _STEPS).astype(int))
        middle, half = left + size / 2, widths[steps] / 2
        if cluster in chosen:
            label = chosen[cluster]
            axes.annotate(str(label), (middle, birth), ha="center", va="top")
        colour = "0.75" if label is None else f"C{label % 10}"
        axes.fill_betweenx(depths[steps], middle - half, middle + half, step="post", color=colour)
        children = lines[lines["child"] > root]
        left = middle - float(children["child_size"].sum()) / 2
        for child in children:
            waiting.append((int(child["child"]), min(child["lambda_val"], deepest), left, label))
            left += child["child_size"]
    axes.set(xticks=[], xlabel="rows", ylabel="density, λ = 1 / distance", ylim=(deepest, 0))
    return axes


def chosen_clusters(tree: Any, labels: Any) -> dict[int, int]:
    """For each chosen cluster, its label. It is the lowest that has all rows of that label."""
    is_row = tree["child"] < len(labels)
    parents = dict(
        zip(tree["child"][~is_row].tolist(), tree["parent"][~is_row].tolist(), strict=True)
    )
    pairs = np.column_stack([labels[tree["child"][is_row]], tree["parent"][is_row]])
    holders: dict[int, set[int]] = {}
    for label, cluster in np.unique(pairs[pairs[:, 0] >= 0], axis=0).tolist():
        holders.setdefault(label, set()).add(cluster)
    for clusters in holders.values():
        # A parent's number is below its children's.
        while len(clusters) > 1:
            clusters.remove(last := max(clusters))
            clusters.add(parents[last])
    return {clusters.pop(): label for label, clusters in holders.items()}
