"""SHAP values in the forms that the shap package works with."""

import functools
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import scipy.sparse
from numpy.typing import NDArray

from . import _tables
from ._text import for_matplotlib, printable, shortened
from ._trees import output_names

if TYPE_CHECKING:
    from ._model import Model

Array = NDArray[Any]

#: The characters of a text that a plot shows beside its feature's name.
_SHOWN = 40


class TreeExplainer:
    """Stands in for `shap.TreeExplainer(model)`, which knows only other libraries' models.

    The values are exact, weighted by cover, and in the unit of the margin. They have shap's shapes,
    with the outputs last. Only calling the explainer needs the shap package.
    """

    def __init__(
        self,
        model: Any,
        data: Any = None,
        model_output: str = "raw",
        feature_perturbation: str = "auto",
    ) -> None:
        by_cover = feature_perturbation in ("auto", "tree_path_dependent")
        if data is not None or model_output != "raw" or not by_cover:
            raise ValueError(
                "these SHAP values explain the margin by the trees' covers, and take no background "
                "data; for other values use shap.Explainer(model.predict, data)"
            )
        self.model = model
        self._trees: Model = model._fitted() if hasattr(model, "_fitted") else model
        if not hasattr(self._trees, "_document"):
            raise TypeError(f"the model must be one of Tilewise, not {type(model).__name__}")

    def _model_for(self, X: Any) -> tuple["Model", Any]:
        return (self._trees, X) if self.model is self._trees else self.model._model_for(X)

    def __call__(self, X: Any) -> Any:
        """A `shap.Explanation`."""
        return explanation(*self._model_for(X))

    @functools.cached_property
    def expected_value(self) -> Any:
        """The mean margin, or an array with that of each output."""
        starts = self._trees._document().fields["base_margin_columns"]
        row = dict.fromkeys(self._trees.feature_names) | dict.fromkeys(starts, 0.0)
        return self._trees.shap_values(row)[0, ..., -1].astype(np.float64)[()]

    def shap_values(self, X: Any, check_additivity: bool = True) -> Array:
        """Of the shape (rows, features) or (rows, features, outputs). They always add up."""
        model, table = self._model_for(X)
        return _outputs_last(model.shap_values(table)[..., :-1], 3)

    def shap_interaction_values(self, X: Any) -> Array:
        """Of the shape (rows, features, features), with the outputs last if there are several."""
        model, table = self._model_for(X)
        return _outputs_last(model.shap_interaction_values(table)[..., :-1, :-1], 4)


def _outputs_last(values: Array, dimensions_with_outputs: int) -> Array:
    return np.moveaxis(values, 1, -1) if values.ndim == dimensions_with_outputs else values


def explanation(model: "Model", data: Any) -> Any:
    try:
        import shap
    except ImportError as error:
        raise ImportError(
            "an Explanation needs the shap package: pip install 'tilewise[shap]'. "
            "shap_values gives the numbers without it"
        ) from error
    table = _tables.read(data, model=model._core)
    values, fields = model.shap_values(table).astype(np.float64), model._document().fields
    numbers, shown = _cells(table.matched(model.feature_names), fields["features"])
    # One dollar sign starts no formula, so such a name still finds its column.
    names = [(for_matplotlib if it.count("$") > 1 else printable)(it) for it in model.feature_names]
    return shap.Explanation(
        _outputs_last(values[..., :-1], 3),
        base_values=values[..., -1],
        data=numbers,
        display_data=shown,
        feature_names=names,
        output_names=output_names(fields) if values.ndim == 3 else None,
    )


def _cells(
    table: _tables.Table, features: list[dict[str, Any]]
) -> tuple[Array | None, Array | None]:
    """The features' values as numbers, and as they are to be shown if some are no numbers."""
    data = table.by_cells().data
    if isinstance(data, _tables.Sparse):
        parts = (data.values, data.indices.astype(np.int64), data.starts.astype(np.int64))
        entries = scipy.sparse.csr_array(parts, (len(data.starts) - 1, data.columns)).tocoo()
        absent = np.nan if data.absent_is_missing else 0.0
        data = np.full(entries.shape, absent)
        data[entries.row, entries.col] = entries.data
    if isinstance(data, np.ndarray):
        columns = [pa.array(it) for it in data.T.astype(np.float64)]
    elif isinstance(data, list):
        rows = pa.Table.from_batches(data)
        folded = {name.casefold(): name for name in rows.column_names}
        names = [it["name"] for it in features]
        columns = [rows[it if it in rows.column_names else folded[it.casefold()]] for it in names]
    else:
        return None, None
    both = [_column(*it) for it in zip(columns, features, strict=True)]
    numbers = np.column_stack([own for own, _ in both])
    if all(texts is None for _, texts in both):
        return numbers, None
    shown = numbers.astype(object)
    for index, (_, texts) in enumerate(both):
        if texts is not None:
            shown[:, index] = texts
    return numbers, shown


def _column(column: Any, feature: dict[str, Any]) -> tuple[Array, list[str] | None]:
    """A value that is no number has its rank among the column's values for one."""
    if pa.types.is_dictionary(column.type):
        # Arrow cannot decode a dictionary of string views, which Polars has, in one step.
        kind = column.type.value_type
        kind = pa.large_string() if pa.types.is_string_view(kind) else kind
        parts = [it.dictionary.cast(kind).take(it.indices) for it in column.chunks]
        column = pa.chunked_array(parts, kind)
    tests = (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal, pa.types.is_boolean)
    if pa.types.is_null(column.type) or any(test(column.type) for test in tests):
        numbers = column.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
        return np.where(np.isin(numbers, feature.get("missing", [])), np.nan, numbers), None
    if pa.types.is_string_view(column.type):
        column = column.cast(pa.large_string())
    distinct = column.unique().drop_null().sort()
    ranks = pc.index_in(column, distinct)
    texts = [for_matplotlib(shortened(str(it), _SHOWN)) for it in distinct.to_pylist()]
    shown = ["missing" if it is None else texts[it] for it in ranks.to_pylist()]
    return ranks.cast(pa.float64()).to_numpy(zero_copy_only=False), shown
