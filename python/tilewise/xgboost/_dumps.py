"""Trees in the forms that XGBoost shows them in."""

import json
from typing import Any

import numpy as np

from .._switch.forest import Forest
from .._switch.nodes import Node


def _single(value: float) -> float:
    """The shortest number that is this `float32`."""
    return float(str(np.float32(value)))


def _entry(node: Node, forest: Forest, names: list[str]) -> dict[str, Any]:
    """Categories are their codes, and those that are listed say yes and go right."""
    if node.is_leaf:
        values = [_single(it) for it in node.values]
        return {"nodeid": node.number, "leaf": values[0] if len(values) == 1 else values}
    feature = node.feature or 0
    test: Any = node.condition
    yes, no = node.yes, node.left + node.right - node.yes
    if node.sides is not None:
        codes = {str(it): at for at, it in enumerate(forest.columns.levels.get(feature, ()))}
        test = [codes.get(it, int(it) if it.isdecimal() else it) for it in node.sides[1]]
        test, yes, no = (
            sorted(test, key=lambda it: (isinstance(it, str), it)),
            node.right,
            node.left,
        )
    elif node.threshold is not None:
        # A cut lies where rounding to `float32` changes.
        test = _single(np.nextafter(node.threshold, np.inf))
    entry = {"nodeid": node.number, "depth": node.depth, "split": names[feature]}
    missing = node.left + node.missing_right
    return entry | {"split_condition": test, "yes": yes, "no": no, "missing": missing}


def _statistics(node: Node) -> dict[str, float]:
    return ({} if node.is_leaf else {"gain": _single(node.gain)}) | {"cover": _single(node.cover)}


def as_text(
    tree: list[Node], forest: Forest, names: list[str], with_stats: bool, at: int = 0
) -> str:
    node = tree[at]
    it = _entry(node, forest, names)
    if node.is_leaf:
        line = f"leaf={it['leaf']}"
    else:
        test = it["split_condition"]
        test = f":{{{','.join(map(str, test))}}}" if isinstance(test, list) else f"<{test}"
        line = f"[{it['split']}{test}] yes={it['yes']},no={it['no']},missing={it['missing']}"
    if with_stats:
        line += "".join(f",{name}={value}" for name, value in _statistics(node).items())
    children = () if node.is_leaf else (node.left, node.right)
    below = "".join(as_text(tree, forest, names, with_stats, it) for it in children)
    return "\t" * node.depth + f"{at}:{line}\n{below}"


def as_json(tree: list[Node], forest: Forest, names: list[str], with_stats: bool) -> str:
    def nested(node: Node) -> dict[str, Any]:
        entry = _entry(node, forest, names) | (_statistics(node) if with_stats else {})
        if not node.is_leaf:
            entry["children"] = [nested(tree[node.left]), nested(tree[node.right])]
        return entry

    return json.dumps(nested(tree[0]))


def as_frame(forest: Forest, names: list[str]) -> Any:
    """A leaf has its value under `Gain`."""
    import pandas as pd

    rows = []
    for index, tree in enumerate(forest.nodes):
        for node in tree:
            it = _entry(node, forest, names)
            row = {"Tree": index, "Node": node.number, "ID": f"{index}-{node.number}"}
            row |= {"Feature": it.get("split", "Leaf"), "Cover": node.cover}
            row["Gain"] = it["leaf"] if node.is_leaf else node.gain
            if isinstance(test := it.get("split_condition"), list):
                row["Category"] = [str(code) for code in test]
            elif not node.is_leaf:
                row["Split"] = test
            links = [] if node.is_leaf else ["yes", "no", "missing"]
            rows.append(row | {name.title(): f"{index}-{it[name]}" for name in links})
    columns = "Tree Node ID Feature Split Yes No Missing Gain Cover Category".split()
    return pd.DataFrame(rows, columns=columns)
