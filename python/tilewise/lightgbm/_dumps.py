"""Trees in the forms that LightGBM shows and saves them in.

A saved model is LightGBM's text, with one more line from which we restore it exactly. LightGBM
passes over that line, and leaves it out of the files that it writes.
"""

import json
import math
import warnings
from typing import Any

import numpy as np

from .._model import Model
from .._switch.forest import Forest
from .._switch.nodes import Node

_MARK = "\ntilewise:"
_LEVELS = "\npandas_categorical:"
#: The bits of a `decision_type`.
_IS_CATEGORICAL, _MISSING_LEFT, _ZERO_IS_MISSING, _NAN_IS_MISSING = 1, 2, 4, 8
_LARGEST = 1e300


def _structure(forest: Forest, index: int) -> dict[str, Any]:
    """Nested, as by `dump_model`. The first round holds the starting margins."""
    tree = forest.nodes[index]
    shift = forest.start[index] if index < forest.outputs else 0.0
    # LightGBM takes the mean of a random forest's trees by itself.
    scale = forest.rounds if forest.is_average else 1
    shift = forest.start[index % forest.outputs] if forest.is_average else shift
    leaves_before = np.cumsum([False] + [it.is_leaf for it in tree]).tolist()

    def entry(node: Node) -> dict[str, Any]:
        value, leaves = node.values[0] * scale + float(shift), leaves_before[node.number]
        if node.is_leaf:
            return {"leaf_index": leaves, "leaf_value": value, "leaf_weight": node.cover}
        children = [entry(tree[node.left]), entry(tree[node.right])]
        test: dict[str, Any]
        if node.sides is not None:
            # The listed categories go left, and all else right.
            listed = node.sides[0 if node.missing_right else 1]
            children = children if node.missing_right else children[::-1]
            test = {
                "threshold": "||".join(sorted(listed, key=lambda it: (len(it), it))),
                "decision_type": "==",
            }
            test |= {"default_left": False, "missing_type": "NaN"}
        elif node.threshold is not None:
            test = {"threshold": min(math.nextafter(node.threshold, -math.inf), _LARGEST)}
            test |= {"decision_type": "<=", "default_left": not node.missing_right}
            test["missing_type"] = "Zero" if forest.columns.zero_is_missing else "NaN"
        else:
            raise ValueError(f"LightGBM has no test such as {node.condition}")
        split = {"split_index": node.number - leaves, "split_feature": node.feature}
        split |= {
            "split_gain": node.gain,
            **test,
            "internal_value": value,
            "internal_weight": node.cover,
        }
        return split | {"left_child": children[0], "right_child": children[1]}

    return entry(tree[0])


def _entries(
    entry: dict[str, Any], depth: int = 1, parent: Any = None
) -> list[tuple[dict[str, Any], int, Any]]:
    """Depth first, each with its depth and its parent."""
    children = [entry[it] for it in ("left_child", "right_child") if it in entry]
    return [
        (entry, depth, parent),
        *(it for child in children for it in _entries(child, depth + 1, entry)),
    ]


def as_dict(forest: Forest, objective: str) -> dict[str, Any]:
    if forest.trees._core.trees_per_round() != forest.outputs:
        raise ValueError("LightGBM has no leaves with several values")
    names, trees = forest.columns.names, []
    for index, tree in enumerate(forest.nodes):
        counts = {
            "num_leaves": sum(it.is_leaf for it in tree),
            "num_cat": sum(bool(it.sides) for it in tree),
        }
        trees.append(
            {
                "tree_index": index,
                **counts,
                "shrinkage": 1,
                "tree_structure": _structure(forest, index),
            }
        )
    splits = forest.importances("splits")
    return {
        "name": "tree",
        "version": "v4",
        "num_class": forest.outputs,
        "num_tree_per_iteration": forest.outputs,
        "label_index": 0,
        "max_feature_idx": len(names) - 1,
        **({} if objective == "custom" else {"objective": _spelled(objective, forest.outputs)}),
        "average_output": forest.is_average,
        "feature_names": names,
        "tree_info": trees,
        "feature_importances": {
            name: int(it) for name, it in zip(names, splits, strict=True) if it
        },
        "pandas_categorical": list(forest.columns.levels.values()),
    }


def _spelled(objective: str, classes: int) -> str:
    count = f" num_class:{classes}" * objective.startswith("multiclass")
    return objective + count + " sigmoid:1" * (objective in ("binary", "multiclassova"))


def as_frame(forest: Forest) -> Any:
    """No node knows its `count` of rows."""
    import pandas as pd

    rows = []
    for index in range(len(forest.nodes)):

        def label(entry: Any, index: int = index) -> str | None:
            if entry is None:
                return None
            is_split = "split_index" in entry
            return (
                f"{index}-S{entry['split_index']}"
                if is_split
                else f"{index}-L{entry['leaf_index']}"
            )

        for it, depth, parent in _entries(_structure(forest, index)):
            is_split = "split_index" in it
            kind = "internal" if is_split else "leaf"
            rows.append(
                {
                    "tree_index": index,
                    "node_depth": depth,
                    "node_index": label(it),
                    "left_child": label(it.get("left_child")),
                    "right_child": label(it.get("right_child")),
                    "parent_index": label(parent),
                    "split_feature": forest.columns.names[it["split_feature"]]
                    if is_split
                    else None,
                    **{name: it.get(name) for name in ("split_gain", "threshold", "decision_type")},
                    "missing_direction": ("right", "left")[it["default_left"]]
                    if is_split
                    else None,
                    "missing_type": it.get("missing_type"),
                    "value": it[f"{kind}_value"],
                    "weight": it[f"{kind}_weight"],
                    "count": math.nan,
                }
            )
    return pd.DataFrame(rows)


def _bit_set(listed: str) -> list[int]:
    codes = listed.split("||") if listed else []
    if not all(it.isdecimal() for it in codes):
        raise ValueError("LightGBM's categories are whole numbers from 0")
    words = [0] * (max(map(int, codes), default=0) // 32 + 1)
    for code in map(int, codes):
        words[code // 32] |= 1 << (code % 32)
    return words


def _tree_text(tree: dict[str, Any]) -> str:
    entries = [it for it, _, _ in _entries(tree["tree_structure"])]
    splits = sorted((it for it in entries if "split_index" in it), key=lambda it: it["split_index"])
    leaves = sorted((it for it in entries if "leaf_index" in it), key=lambda it: it["leaf_index"])
    lines: dict[str, list[Any]] = {name: [tree[name]] for name in ("num_leaves", "num_cat")}
    for name in ("split_feature", "split_gain", "threshold", "internal_value", "internal_weight"):
        lines[name] = [it[name] for it in splits]
    for name in ("left_child", "right_child"):
        lines[name] = [it[name].get("split_index", ~it[name].get("leaf_index", 0)) for it in splits]
    for name in ("leaf_value", "leaf_weight"):
        lines[name] = [it[name] for it in leaves]
    lines["decision_type"], borders, words = [], [0], []
    for at, it in enumerate(splits):
        kind = _ZERO_IS_MISSING if it["missing_type"] == "Zero" else _NAN_IS_MISSING
        if it["decision_type"] == "==":
            kind, lines["threshold"][at] = kind | _IS_CATEGORICAL, len(borders) - 1
            words += _bit_set(it["threshold"])
            borders.append(len(words))
        lines["decision_type"].append(kind | _MISSING_LEFT * it["default_left"])
    if words:
        lines |= {"cat_boundaries": borders, "cat_threshold": words}
    lines |= {"is_linear": [0], "shrinkage": [1]}
    body = "".join(f"{name}={' '.join(map(str, values))}\n" for name, values in lines.items())
    return f"Tree={tree['tree_index']}\n{body}\n\n"


def _theirs(forest: Forest, objective: str) -> str:
    model = as_dict(forest, objective)
    fields = (
        "version num_class num_tree_per_iteration label_index max_feature_idx objective".split()
    )
    lines = ["tree", *(f"{name}={model[name]}" for name in fields if name in model)]
    lines += ["average_output"] * forest.is_average
    lines.append(f"feature_names={' '.join(model['feature_names'])}")
    lines.append(f"feature_infos={' '.join(['none'] * len(model['feature_names']))}")
    return "\n".join(lines) + f"\n\n{''.join(map(_tree_text, model['tree_info']))}end of trees\n"


def as_text(forest: Forest, objective: str) -> str:
    try:
        text = _theirs(forest, objective)
    except ValueError as error:
        warnings.warn(f"only tilewise.lightgbm will read this model, since {error}", stacklevel=3)
        text = ""
    state = json.dumps({"objective": objective, "forest": forest.to_state()}, default=str)
    levels = json.dumps(list(forest.columns.levels.values()), default=str)
    return f"{text}{_MARK}{state}\n{_LEVELS}{levels}\n"


def from_text(text: str) -> tuple[Forest, str]:
    """The trees and the objective, from our text, LightGBM's, or that of a `tilewise.Model`."""
    if _MARK in text:
        state = json.loads(text.partition(_MARK)[2].partition("\n")[0])
        return Forest.from_state(state["forest"]), state["objective"]
    forest = Forest.adopt(Model(text), "Column_")
    by_link = {"logistic": "binary", "softmax": "multiclass", "exp": "poisson"}
    stated = text.partition("\nobjective=")[2][:100].split()
    return forest, stated[0] if stated else by_link.get(forest.link, "regression")
