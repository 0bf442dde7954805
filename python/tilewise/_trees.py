"""The nodes of a model's trees, in the terms of its features, as text and as a frame."""

import dataclasses
import datetime
import json
import math
import numbers
from collections.abc import Iterator
from typing import Any

import numpy as np

from ._document import Document
from ._text import printable

#: A condition's text names at most this many categories.
_NAMED = 6


@dataclasses.dataclass(frozen=True)
class Split:
    #: "number", "presence", "category", "statistic", "combination", "word" or "bayes".
    kind: str
    #: A name, or for a combination a pair of them.
    feature: str | tuple[str, str]
    condition: str
    #: Whether the rows that meet the condition go to the right child.
    yes_is_right: bool
    #: Whether a missing value meets it. None for a combination, where that depends on the pair.
    missing_is_yes: bool | None
    threshold: float = math.nan
    #: The categories, or pairs of them, that meet it.
    categories: tuple[Any, ...] | None = None
    word: str | None = None


@dataclasses.dataclass(frozen=True)
class Node:
    number: int
    depth: int
    cover: float
    #: A leaf has a value for each of its tree's outputs.
    values: tuple[float, ...] = ()
    split: Split | None = None
    gain: float = math.nan
    yes: int = 0
    no: int = 0

    @property
    def missing(self) -> int | None:
        if self.split is None or self.split.missing_is_yes is None:
            return None
        return self.yes if self.split.missing_is_yes else self.no


class Trees:
    def __init__(self, document: Document) -> None:
        self._fields, self._per_round = document.fields, document.core.trees_per_round()
        self._features: list[dict[str, Any]] = self._fields["features"]
        self._derived_splits: dict[tuple[int, int], Split] = {}

    def __len__(self) -> int:
        return len(self._fields["trees"])

    def nodes(self, index: int) -> list[Node]:
        """Those of one tree, by their numbers."""
        if not isinstance(index, numbers.Integral) or not -len(self) <= index < len(self):
            raise ValueError(f"a tree's number is from 0 to {len(self) - 1}, but is {index!r}")
        tree = self._fields["trees"][index]
        count = len(tree["left"])
        width, depths, nodes = len(tree["value"]) // count, [0] * count, []
        for at, (left, cover) in enumerate(zip(tree["left"], tree["cover"], strict=True)):
            if left == 0:
                values = tuple(tree["value"][at * width : (at + 1) * width])
                nodes.append(Node(at, depths[at], cover, values))
                continue
            depths[left] = depths[left + 1] = depths[at] + 1
            split = self._split(tree, at)
            yes, no = (left + 1, left) if split.yes_is_right else (left, left + 1)
            nodes.append(Node(at, depths[at], cover, (), split, tree["gain"][at], yes, no))
        return nodes

    def title(self, index: int) -> str:
        round, output = divmod(index % len(self), self._per_round)
        title = f"tree {index % len(self)}, round {round}"
        names = [printable(it) for it in output_names(self._fields)]
        if self._per_round > 1:
            return f"{title}, for {names[output]}"
        return f"{title}, for {_listing(names, '[]')}" if len(names) > 1 else title

    def text(self, index: int) -> str:
        nodes = self.nodes(index)
        lines = [self.title(index)]
        for node, answer in walk(nodes):
            if node.split is None:
                said = f"leaf {leaf_text(node.values, 8)} (cover {node.cover:g})"
            else:
                said = f"{node.split.condition} (gain {node.gain:g}, cover {node.cover:g})"
            lines.append(f"{'  ' * node.depth}{answer and answer + ': '}[{node.number}] {said}")
        return "\n".join(lines)

    def frame(self) -> Any:
        try:
            import pandas as pd
        except ImportError as error:
            raise ImportError("trees_frame needs pandas: pip install pandas") from error
        outputs = len(self._fields["base_margins"])
        has_vectors = outputs > self._per_round
        values = [f"value_{it}" for it in range(outputs)] if has_vectors else ["value"]
        rows = []
        for index in range(len(self)):
            round, output = divmod(index, self._per_round)
            for node in self.nodes(index):
                row = {"tree": index, "round": round, "output": None if has_vectors else output}
                row |= {"node": node.number, "depth": node.depth}
                rows.append(row | _cells(node, values))
        types: dict[str, Any] = {
            **dict.fromkeys(["tree", "round"], "int64"),
            "output": "Int64",
            **dict.fromkeys(["node", "depth"], "int64"),
            **dict.fromkeys(["kind", "feature", "condition"], object),
            "threshold": "float64",
            **dict.fromkeys(["categories", "word"], object),
            **dict.fromkeys(["yes", "no", "missing"], "Int64"),
            **dict.fromkeys(["gain", "cover", *values], "float64"),
        }
        return pd.DataFrame(
            {name: pd.Series([it.get(name) for it in rows], dtype=types[name]) for name in types}
        )

    def _split(self, tree: dict[str, Any], at: int) -> Split:
        signal, test = tree["feature"][at], tree["test"][at]
        missing_right = bool(tree["missing_right"][at])
        if signal >= len(self._features):
            if (signal, test) not in self._derived_splits:
                derived = self._fields["derived"][signal - len(self._features)]
                self._derived_splits[signal, test] = self._derived_split(derived, test)
            return self._derived_splits[signal, test]
        feature = self._features[signal]
        name, shown = feature["name"], printable(feature["name"])
        if "categories" in feature:
            chosen = tuple(feature["categories"][it] for it in tree["category_sets"][test])
            condition = f"{shown} in {_listing(chosen)}"
            return Split("category", name, condition, True, missing_right, categories=chosen)
        if test == len(feature["cuts"]):
            return Split("presence", name, f"{shown} is present", False, not missing_right)
        cut = feature["cuts"][test]
        condition = f"{shown} < {_cut_text(cut, feature.get('holds'))}"
        return Split("number", name, condition, False, not missing_right, cut)

    def _derived_split(self, derived: dict[str, Any], test: int) -> Split:
        """A derived signal is never missing: a missing input has a value like any other."""
        ((kind, source),) = derived["source"].items()
        cut = [*derived["cuts"], math.inf][test]
        if kind in ("word", "bayes"):
            feature = self._features[source["feature"]]
            name, shown = feature["name"], printable(feature["name"])
            if kind == "bayes":
                condition = f"word score of {shown} < {cut:g}"
                return Split(kind, name, condition, False, cut > 0, cut)
            word = feature["words"][source["word"]]
            return Split(kind, name, f"{shown} has {_quoted(word)}", True, False, word=word)
        # The last value is that of whatever is not listed, so the other side is the one to name.
        is_right = np.array(source["values"], np.float32).astype(np.float64) >= cut
        listed, yes_is_right = np.flatnonzero(is_right != is_right[-1]), not is_right[-1]
        if kind == "statistic":
            feature = self._features[source["feature"]]
            known = _categories(feature)
            chosen: tuple[Any, ...] = tuple(known[it] for it in listed)
            condition = f"{printable(feature['name'])} in {_listing(chosen)}"
            return Split(kind, feature["name"], condition, yes_is_right, False, categories=chosen)
        first, second = (self._features[it] for it in source["features"])
        firsts, seconds = ([*_categories(it), None] for it in (first, second))
        pairs = (source["pairs"][it] for it in listed)
        chosen, names = tuple((firsts[a], seconds[b]) for a, b in pairs), (first, second)
        condition = f"({', '.join(printable(it['name']) for it in names)}) in {_listing(chosen)}"
        both = (first["name"], second["name"])
        return Split(kind, both, condition, yes_is_right, None, categories=chosen)


def output_names(fields: dict[str, Any]) -> list[str]:
    """What each output of a model stands for: a class, a quantile or a target."""
    count = len(fields["base_margins"])
    targets = [fields.get("target"), *fields.get("more_targets", [])]
    for names in (fields["classes"], fields["settings"].get("quantiles") or [], targets):
        if len(names) == count and None not in names:
            return [str(it) for it in names]
    return [f"output {it}" for it in range(count)]


def walk(nodes: list[Node], max_depth: float = math.inf) -> Iterator[tuple[Node, str]]:
    """Depth first, each node with the answer that leads to it."""
    waiting = [(nodes[0], "")]
    while waiting:
        node, answer = waiting.pop()
        yield node, answer
        if node.split is not None and node.depth < max_depth:
            for child, word in ((node.no, "no"), (node.yes, "yes")):
                waiting.append(
                    (nodes[child], f"{word}, missing" if child == node.missing else word)
                )


def leaf_text(values: tuple[float, ...], digits: int) -> str:
    texts = [f"{it:.{digits}g}" for it in values]
    return texts[0] if len(texts) == 1 else f"[{', '.join(texts)}]"


def _cells(node: Node, value_columns: list[str]) -> dict[str, Any]:
    if (split := node.split) is None:
        values = dict(zip(value_columns, node.values, strict=True))
        return {"kind": "leaf", "cover": node.cover, **values}
    own = ("kind", "feature", "condition", "threshold", "categories", "word")
    links = ("yes", "no", "missing", "gain", "cover")
    return {it: getattr(split, it) for it in own} | {it: getattr(node, it) for it in links}


def _categories(feature: dict[str, Any]) -> list[str]:
    return list(feature.get("categories") or feature.get("many_categories") or [])


def _quoted(item: str | tuple[str | None, ...] | None) -> str:
    if isinstance(item, tuple):
        return f"({', '.join(map(_quoted, item))})"
    return "missing" if item is None else printable(json.dumps(item, ensure_ascii=False))


def _listing(items: Any, brackets: str = "{}") -> str:
    named = [_quoted(it) for it in items[:_NAMED]]
    if len(items) > _NAMED:
        named[-1] = f"and {len(items) - _NAMED + 1:,} more"
    return brackets[0] + ", ".join(named) + brackets[1]


def _cut_text(cut: float, holds: str | None) -> str:
    """A cut that lies where rounding to f32 changes is shown as the f32 above it."""
    try:
        if holds == "dates":
            return str(datetime.datetime(1970, 1, 1) + datetime.timedelta(seconds=cut))
        if holds == "times":
            return str(datetime.timedelta(seconds=cut))
    except OverflowError:
        return f"{cut!r} s"
    with np.errstate(over="ignore"):
        below, above = np.float32(math.nextafter(cut, -math.inf)), np.float32(cut)
    return (repr(float(str(above))) if below != above else repr(cut)).removesuffix(".0")
