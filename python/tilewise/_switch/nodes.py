"""The nodes of a model's trees, from which each library's dumps, frames and plots are made."""

import dataclasses
import math

from .._model import Model
from .._trees import Split, Trees


@dataclasses.dataclass
class Node:
    number: int
    depth: int
    parent: int | None
    cover: float
    #: One for each output of the tree. Those of a split are the means of its leaves', by cover.
    values: list[float]
    #: The right child is the next node. A leaf has 0.
    left: int = 0
    feature: int | None = None
    gain: float = 0.0
    missing_right: bool = False
    #: A number goes right if it is at least this. None for a test of anything else.
    threshold: float | None = None
    #: The categories that go left, and those that go right.
    sides: tuple[list[str], list[str]] | None = None
    #: The test in words, and the child of the rows that meet it.
    condition: str = ""
    yes: int = 0

    @property
    def is_leaf(self) -> bool:
        return not self.left

    @property
    def right(self) -> int:
        return self.left + 1

    @property
    def value(self) -> float | list[float]:
        return self.values[0] if len(self.values) == 1 else self.values


def trees_of(model: Model, hessian_scale: float) -> list[list[Node]]:
    trees, features = Trees(model._document()), model._document().fields["features"]
    places = {it["name"]: at for at, it in enumerate(features)}
    known = [it.get("categories") or it.get("many_categories") or [] for it in features]
    result = []
    for index in range(len(trees)):
        found = trees.nodes(index)
        nodes = [
            Node(it.number, it.depth, None, it.cover * hessian_scale, [*it.values]) for it in found
        ]
        for node, own in zip(reversed(nodes), reversed(found), strict=True):
            if (split := own.split) is None:
                continue
            node.left, node.yes, node.gain = min(own.yes, own.no), own.yes, own.gain / hessian_scale
            node.feature = places[
                split.feature if isinstance(split.feature, str) else split.feature[0]
            ]
            _read_test(node, split, known[node.feature])
            left, right = nodes[node.left], nodes[node.right]
            left.parent = right.parent = node.number
            share = left.cover / (left.cover + right.cover) if left.cover else 0.0
            pairs = zip(left.values, right.values, strict=True)
            node.values = [share * a + (1 - share) * b for a, b in pairs]
        result.append(nodes)
    return result


def _read_test(node: Node, split: Split, categories: list[str]) -> None:
    node.condition = split.condition
    node.missing_right = bool(split.missing_is_yes) == split.yes_is_right
    if split.kind in ("number", "presence"):
        node.threshold = split.threshold if split.kind == "number" else math.inf
    elif split.kind in ("category", "statistic"):
        chosen = set(split.categories or ())
        yes, no = ([it for it in categories if (it in chosen) == way] for way in (True, False))
        node.sides = (no, yes) if split.yes_is_right else (yes, no)
