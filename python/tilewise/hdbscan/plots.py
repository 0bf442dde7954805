"""The three trees of a clustering, as arrays, frames, graphs and pictures."""

import importlib
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
from scipy.cluster.hierarchy import dendrogram

from .. import _hdbscan
from .._plots import axes_for, chosen_clusters

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Array = NDArray[Any]


def _optional(package: str) -> Any:
    try:
        return importlib.import_module(package)
    except ImportError as error:
        raise ImportError(f"this needs {package}: pip install {package}") from error


def _draw(axes: "Axes", shapes: Any, values: Any, cmap: str, legend: str | None) -> None:
    """Colours a collection by its values, or black with the `cmap` "none"."""
    if cmap == "none":
        shapes.set_color("black")
    else:
        shapes.set(array=np.asarray(values, float), cmap=cmap)
    axes.add_collection(shapes)
    axes.autoscale_view()
    if legend and cmap != "none":
        axes.figure.colorbar(shapes, ax=axes, label=legend)


class CondensedTree:
    """The clusters, and the density at which each row or cluster leaves its parent."""

    def __init__(self, fitted: _hdbscan.HDBSCAN) -> None:
        tree, self._labels = fitted.condensed_tree_, fitted.labels_
        kinds = [("parent", "i8"), ("child", "i8"), ("lambda_val", "f8"), ("child_size", "i8")]
        self._raw_tree = np.asarray(tree).astype(kinds)

    def _select_clusters(self) -> list[int]:
        """The chosen clusters in the order of their labels. The package's tutorials call this."""
        labels = chosen_clusters(self._raw_tree, self._labels)
        return sorted(labels, key=labels.__getitem__)

    def to_numpy(self) -> Array:
        """Records of `parent`, `child`, `lambda_val` and `child_size`."""
        return self._raw_tree.copy()

    def to_pandas(self) -> Any:
        return _optional("pandas").DataFrame(self._raw_tree)

    def to_networkx(self) -> Any:
        """Edges have the density as their `weight`, and nodes have a `size`."""
        graph = _optional("networkx").DiGraph()
        for parent, child, density, size in self._raw_tree.tolist():
            graph.add_edge(parent, child, weight=density)
            graph.nodes[child]["size"] = size
        return graph

    def plot(
        self,
        leaf_separation: float = 1,
        cmap: str = "viridis",
        select_clusters: bool = False,
        label_clusters: bool = False,
        selection_palette: Any = None,
        axis: "Axes | None" = None,
        colorbar: bool = True,
        log_size: bool = False,
        max_rectangles_per_icicle: int = 20,
    ) -> "Axes":
        """Each cluster as wide as its rows. `select_clusters` draws a ring around the chosen."""
        axes, root = axes_for(axis), len(self._labels)
        from matplotlib.collections import PolyCollection
        from matplotlib.patches import Ellipse

        tree = np.sort(self._raw_tree, order=["parent", "lambda_val"])
        densities = tree["lambda_val"]
        densities[:] = np.minimum(densities, densities[np.isfinite(densities)].max(initial=0) or 1)
        width_of = np.log1p if log_size else np.float64
        middles = _middles(tree, root, leaf_separation * float(width_of(root)))
        forks = tree[tree["child"] > root]
        births = {root: 0.0} | dict(forks[["child", "lambda_val"]].tolist())
        boxes, sizes, extents = [], [], {}
        for cluster, x in middles.items():
            own = tree[slice(*np.searchsorted(tree["parent"], [cluster, cluster + 1]))]
            staying = np.cumsum(own["child_size"][::-1])[::-1]
            depths = np.r_[births[cluster], own["lambda_val"]]
            steps = np.unique(np.linspace(0, len(own), max_rectangles_per_icicle + 1).astype(int))
            for first, last in zip(steps, steps[1:], strict=False):
                half, top, bottom = width_of(staying[first]) / 2, depths[first], depths[last]
                left, right = x - half, x + half
                boxes.append([(left, top), (right, top), (right, bottom), (left, bottom)])
                sizes.append(2 * half)
            extents[cluster] = (float(width_of(staying[0])), depths[0], depths[-1])
        ends = [[middles[it] for it in forks[side].tolist()] for side in ("parent", "child")]
        axes.hlines(forks["lambda_val"], ends[0], ends[1], color="black", linewidth=1)
        legend = "log(rows)" if log_size else "rows"
        _draw(axes, PolyCollection(boxes, lw=0), sizes, cmap, legend if colorbar else None)
        for label, cluster in enumerate(self._select_clusters() if select_clusters else []):
            width, top, bottom = extents[cluster]
            has_colour = selection_palette is not None and label < len(selection_palette)
            colour = selection_palette[label] if has_colour else "red"
            centre, width = (middles[cluster], (top + bottom) / 2), width + width_of(root) / 4
            axes.add_patch(Ellipse(centre, width, 1.2 * (bottom - top), fill=False, color=colour))
            if label_clusters:
                axes.annotate(str(label), (centre[0] + width / 2, centre[1]), color=colour)
        axes.set(xticks=[], ylabel="density, λ = 1 / distance", ylim=(1.05 * densities.max(), 0))
        return axes


def _middles(tree: Array, root: int, gap: float) -> dict[int, float]:
    """Where each cluster stands: the leaves `gap` apart, and a parent amid its children."""
    children: dict[int, list[int]] = {}
    for parent, child in tree[tree["child"] > root][["parent", "child"]].tolist():
        children.setdefault(parent, []).append(child)
    middles: dict[int, float] = {}
    waiting = [root]
    while waiting:
        if (cluster := waiting.pop()) in children:
            waiting += children[cluster]
        else:
            middles[cluster] = gap * len(middles)
    for cluster in sorted(children, reverse=True):
        middles[cluster] = float(np.mean([middles[it] for it in children[cluster]]))
    return middles


class SingleLinkageTree:
    """The order in which rows join, by mutual reachability."""

    def __init__(self, fitted: _hdbscan.HDBSCAN) -> None:
        self._fitted = fitted

    def get_clusters(self, cut_distance: float, min_cluster_size: int = 5) -> Array:
        """The labels of DBSCAN* at that radius."""
        return np.maximum(self._fitted.dbscan_clustering(cut_distance, min_cluster_size), -1)

    def to_numpy(self) -> Array:
        """In the format of `scipy.cluster.hierarchy.linkage`."""
        return self._fitted.single_linkage_tree_

    def to_pandas(self) -> Any:
        joins = self.to_numpy()
        names = ["left_child", "right_child", "distance", "size"]
        parents = {"parent": len(joins) + 1 + np.arange(len(joins))}
        return _optional("pandas").DataFrame(parents | dict(zip(names, joins.T, strict=True)))

    def to_networkx(self) -> Any:
        """Edges have the distance as their `weight`, and the joins have a `size`."""
        graph, joins = _optional("networkx").DiGraph(), self.to_numpy()
        for parent, (left, right, distance, size) in enumerate(joins.tolist(), len(joins) + 1):
            graph.add_node(parent, size=size)
            graph.add_weighted_edges_from((parent, int(it), distance) for it in (left, right))
        return graph

    def plot(
        self,
        axis: "Axes | None" = None,
        truncate_mode: str | None = None,
        p: int = 0,
        vary_line_width: bool = True,
        cmap: str = "viridis",
        colorbar: bool = True,
    ) -> "Axes":
        """A dendrogram. `truncate_mode` and `p` are those of SciPy's."""
        axes, joins = axes_for(axis), self.to_numpy()
        from matplotlib.collections import LineCollection

        if truncate_mode in (None, "none"):
            links, sizes = _links(joins), joins[:, 3]
        else:
            # SciPy asks for each link's colour by its number, which tells its size too.
            drawn = dendrogram(joins, p, truncate_mode, no_plot=True, link_color_func=str)
            links = np.stack([drawn["icoord"], drawn["dcoord"]], axis=-1)
            sizes = joins[np.array(drawn["color_list"], int) - len(joins) - 1, 3]
        levels = np.log2(sizes)
        lines = LineCollection(list(links), linewidths=levels / 2 if vary_line_width else 1)
        _draw(axes, lines, levels, cmap, "log2(rows)" if colorbar else None)
        axes.set(xticks=[], ylabel="distance")
        return axes


def _links(joins: Array) -> Array:
    """The four corners of each join. SciPy's dendrogram would recurse as deep as the tree."""
    rows, pairs = len(joins) + 1, joins[:, :2].astype(np.int64)
    sizes, starts = np.r_[np.ones(rows), joins[:, 3]], np.zeros(2 * rows - 1)
    for node, (left, right) in reversed(list(enumerate(pairs.tolist(), rows))):
        starts[left], starts[right] = starts[node], starts[node] + sizes[left]
    for node, (left, right) in enumerate(pairs.tolist(), rows):
        starts[node] = (starts[left] + starts[right]) / 2
    feet = np.r_[np.zeros(rows), joins[:, 2]][pairs]
    heights = np.column_stack([feet[:, 0], joins[:, 2], joins[:, 2], feet[:, 1]])
    return np.stack([starts[pairs].repeat(2, axis=1), heights], axis=-1)


class MinimumSpanningTree:
    """The lightest edges, by mutual reachability, that connect all rows."""

    def __init__(self, fitted: _hdbscan.HDBSCAN, points: Array | None) -> None:
        self._edges, self._points = fitted.minimum_spanning_tree_, points

    def to_numpy(self) -> Array:
        """A line for each edge: its two rows and its weight."""
        return np.column_stack(self._edges)

    def to_pandas(self) -> Any:
        names = ["from", "to", "distance"]
        return _optional("pandas").DataFrame(dict(zip(names, self._edges, strict=True)))

    def to_networkx(self) -> Any:
        """Edges have a `weight`, and nodes have their point as `data`."""
        graph = _optional("networkx").Graph()
        graph.add_weighted_edges_from(zip(*(it.tolist() for it in self._edges), strict=True))
        if self._points is not None:
            graph.add_nodes_from((it, {"data": tuple(self._points[it])}) for it in list(graph))
        return graph

    def plot(
        self,
        axis: "Axes | None" = None,
        node_size: float = 40,
        node_color: Any = "k",
        node_alpha: float = 0.8,
        edge_alpha: float = 0.5,
        edge_cmap: str = "viridis_r",
        edge_linewidth: float = 2,
        vary_line_width: bool = True,
        colorbar: bool = True,
    ) -> "Axes":
        """The points and their edges. More than two dimensions are shown by t-SNE."""
        if self._points is None:
            raise ValueError("this plot needs the points, and precomputed distances have none")
        axes, (first, second, weights) = axes_for(axis), self._edges
        from matplotlib.collections import LineCollection

        is_finite = np.isfinite(self._points).all(axis=1)
        places = np.full((len(self._points), 2), np.nan)
        places[is_finite] = _in_plane(self._points[is_finite])
        shares = weights / (weights.max(initial=0) or 1)
        widths = edge_linewidth * (1.5 - shares if vary_line_width else 1)
        segments = list(np.stack([places[first], places[second]], axis=1))
        lines = LineCollection(segments, linewidths=widths, alpha=edge_alpha)
        _draw(axes, lines, weights, edge_cmap, "mutual reachability" if colorbar else None)
        axes.scatter(places[:, 0], places[:, 1], s=node_size, c=node_color, alpha=node_alpha)
        axes.set(xticks=[], yticks=[])
        return axes


def _in_plane(points: Array) -> Array:
    if points.shape[1] <= 2:
        return np.pad(points, [(0, 0), (0, 2 - points.shape[1])])
    from sklearn.manifold import TSNE

    embedding = TSNE(perplexity=min(30, len(points) - 1), random_state=0)
    return np.asarray(embedding.fit_transform(points))
