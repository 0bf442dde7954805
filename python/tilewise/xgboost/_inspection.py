"""What a booster tells of its trees: importances, dumps and thresholds."""

from typing import Any

import numpy as np

from .._switch.forest import Explained
from . import _dumps
from ._config import XGBoostError

#: Each is a total, and whether it is divided by the number of splits.
_IMPORTANCES = {
    "weight": ("splits", False),
    "gain": ("gain", True),
    "cover": ("cover", True),
    "total_gain": ("gain", False),
    "total_cover": ("cover", False),
}


class Inspected(Explained):
    def _names(self, fmap: Any) -> list[str]:
        """A feature map has a line of a place, a name and a type for each feature."""
        if not fmap:
            return self._in_use().columns.names
        with open(fmap, encoding="utf-8") as file:
            return [line.split("\t" if "\t" in line else None)[1] for line in file if line.strip()]

    def get_score(self, fmap: Any = "", importance_type: str = "weight") -> dict[str, float]:
        """For the features that have splits. `gain` and `cover` are means over those."""
        if importance_type not in _IMPORTANCES:
            raise XGBoostError(
                f"importance_type is {', '.join(_IMPORTANCES)}, not {importance_type!r}"
            )
        kind, is_mean = _IMPORTANCES[importance_type]
        totals, splits = (self._in_use().importances(it) for it in (kind, "splits"))
        return {
            name: float(total / count if is_mean else total)
            for name, total, count in zip(self._names(fmap), totals, splits, strict=True)
            if count
        }

    def get_fscore(self, fmap: Any = "") -> dict[str, float]:
        return self.get_score(fmap)

    def get_dump(
        self, fmap: Any = "", with_stats: bool = False, dump_format: str = "text"
    ) -> list[str]:
        if dump_format not in ("text", "json"):
            raise XGBoostError(f"dump_format is text or json, not {dump_format!r}; see to_graphviz")
        forest, names = self._in_use(), self._names(fmap)
        dump = _dumps.as_json if dump_format == "json" else _dumps.as_text
        return [dump(tree, forest, names, with_stats) for tree in forest.nodes]

    def dump_model(
        self, fout: Any, fmap: Any = "", with_stats: bool = False, dump_format: str = "text"
    ) -> None:
        trees = self.get_dump(fmap, with_stats, dump_format)
        text = "".join(f"booster[{at}]:\n{tree}" for at, tree in enumerate(trees))
        text = "[\n" + ",\n".join(trees) + "\n]" if dump_format == "json" else text
        if hasattr(fout, "write"):
            fout.write(text)
        else:
            with open(fout, "w", encoding="utf-8") as file:
                file.write(text)

    def trees_to_dataframe(self, fmap: Any = "") -> Any:
        return _dumps.as_frame(self._in_use(), self._names(fmap))

    def get_split_value_histogram(
        self, feature: str, fmap: Any = "", bins: int | None = None, as_pandas: bool = True
    ) -> Any:
        """The upper end and the count of each bin that has a split."""
        names = self._names(fmap)
        values = self._in_use().thresholds(names.index(feature) if feature in names else -1)
        distinct = len(np.unique(values))
        counts, ends = np.histogram(
            values, max(distinct if bins is None else min(distinct, bins), 1)
        )
        table = np.column_stack([ends[1:], counts])[counts > 0]
        if not as_pandas:
            return table
        import pandas as pd

        return pd.DataFrame(table, columns=["SplitValue", "Count"])
