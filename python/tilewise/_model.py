"""Trained trees."""

import math
import os
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _core, _explanations, _labels, _settings, _tables
from ._device import Place, Size
from ._document import Document
from ._trees import Trees

Array = NDArray[Any]
Path = str | os.PathLike[str]

#: Fewer rows than this are predicted sooner than a GPU can be reached.
_FEW_ROWS = 256
_IMPORTANCES = {
    "gain": 0, "total_gain": 0, "splits": 1, "split": 1, "weight": 1, "cover": 2, "total_cover": 2,
}  # fmt: skip


class Model:
    """Trees, with all that is needed to predict from raw values. `train` makes one.

    It predicts where it was trained, or on the CPU if that device is not there; `on` chooses
    another. Tables are matched to its features by name, and arrays by place.
    """

    _parsed: Document

    def __init__(self, json: str) -> None:
        """Reads what `to_json` wrote, or a JSON model of XGBoost."""
        self._core = _core.Model(json)
        self._place = Place()
        #: For each set and metric, the score after each round of the run that made it.
        self.evals_result: dict[str, dict[str, list[float]]] = {}
        #: With a validation set, the best round by its last metric, counted from 0.
        self.best_iteration: int | None = None
        self.best_score: float | None = None
        #: The parameters that the run chose for itself. Given to another, they make the same model.
        self.chosen: dict[str, Any] = {}

    @classmethod
    def _wrap(cls, core: _core.Model, place: Place) -> "Model":
        model = cls.__new__(cls)
        model._core, model._place, model.evals_result = core, place, {}
        model.best_iteration = model.best_score = None
        model.chosen = {}
        return model

    @classmethod
    def _of(cls, source: Any) -> "Model":
        """From a model, a fitted estimator or a path."""
        source = getattr(source, "model_", source)
        return source if isinstance(source, Model) else cls.load(source)

    @classmethod
    def load(cls, path: Path, *, missing: float = math.nan) -> "Model":
        """Reads what `save` or the command wrote, XGBoost's JSON or UBJSON, or LightGBM's text.

        XGBoost's files seldom record its `missing`, so give the number that it was trained with.
        """
        return cls._wrap(_core.Model.load(os.fspath(path)).with_missing(missing), Place())

    def save(self, path: Path, *, format: str = "tilewise") -> None:
        """Writes the model in the `format` "tilewise" or "xgboost", which are JSON, or "onnx"."""
        if format not in ("tilewise", "xgboost", "onnx"):
            raise ValueError(f"the format must be tilewise, xgboost or onnx, but is {format!r}")
        self._core.save(os.fspath(path), format)

    def to_json(self) -> str:
        """Equal models give equal text."""
        return self._core.to_json()

    @property
    def objective(self) -> str:
        return self._core.objective()

    @property
    def rounds(self) -> int:
        return self._core.rounds()

    @property
    def stored_rounds(self) -> int:
        """More than `rounds` if XGBoost stopped early. `iteration_range` reaches the later ones."""
        return self._core.stored_rounds()

    def _labels(self) -> Array:
        """The classes in the type that they had in training."""
        are_text = self._core.classes_are_text()
        return np.array(self.classes) if are_text else _labels.parse(self.classes)

    @property
    def classes(self) -> list[str]:
        """In the order of the probabilities. Empty for regression."""
        return self._core.classes()

    @property
    def feature_names(self) -> list[str]:
        return self._core.features()

    def on(
        self, device: str | None = None, *, memory: Size = None, n_jobs: int | None = None
    ) -> "Model":
        """The same trees, to predict on another device."""
        moved = self._wrap(self._core, Place(device, memory, n_jobs))
        moved._parsed = self._document()
        return moved

    def first_rounds(self, rounds: int) -> "Model":
        """The model as it was after so many rounds."""
        return self._wrap(self._core.first_rounds(_settings.count("rounds", rounds)), self._place)

    def importances(self, kind: str = "gain") -> Array:
        """For each feature, the total "gain", "splits" or "cover" of its splits."""
        if kind not in _IMPORTANCES:
            raise ValueError(f"an importance is gain, splits or cover, not {kind!r}")
        return np.array(self._core.importances()[_IMPORTANCES[kind]])

    def predict(
        self,
        data: Any,
        *,
        base_margin: ArrayLike | None = None,
        output_margin: bool = False,
        iteration_range: tuple[int, int] | None = None,
        num_iteration: int | None = None,
    ) -> Array:
        """For each row a number, such as the second class's probability, or one for each output.

        `data` is any table, or a dict: one row of values, a list of such, or a dict of columns.

        `iteration_range=(a, b)` uses the starting margin and the rounds from a up to b, where a b
        of 0 is the end. `num_iteration=n` uses the first n. `base_margin` replaces the starting
        margin. The result is of `float32`, or of `float64` if the labels lay so far from 0 that
        digits would be lost.
        """
        if num_iteration is not None and num_iteration > 0:
            iteration_range = (0, num_iteration)
        if iteration_range is not None and tuple(iteration_range) != (0, 0):
            part = self._rounds_in(iteration_range)
            return part.predict(data, base_margin=base_margin, output_margin=output_margin)
        if base_margin is None:
            return _settings.squeezed(self._apply("margins" if output_margin else "predict", data))
        trees = self._wrap(self._document().without_base, self._place)
        if output_margin or self._core.origin() is not None:
            return _added(trees.predict(data, output_margin=True), base_margin)
        base = np.require(base_margin, np.float32, "A")
        base = base[:, None] if base.ndim == 1 else base
        return _settings.squeezed(trees._apply("predict", data, base))

    def _rounds_in(self, iteration_range: tuple[int, int]) -> "Model":
        if len(iteration_range) != 2:
            raise ValueError(f"an iteration_range is a start and an end, not {iteration_range!r}")
        start, end = (_settings.count("each end of iteration_range", it) for it in iteration_range)
        if not start <= (end := end or self.rounds) <= self.stored_rounds:
            raise ValueError(
                f"an iteration_range must rise, and end within the model's {self.stored_rounds} "
                f"rounds, but is {(start, end)}"
            )
        return self._wrap(self._document().rounds_between(start, end), self._place)

    def explain(self, data: Any) -> Any:
        """The `shap_values` with the rows' own values, as a `shap.Explanation` for shap's plots.

        Several outputs are the last axis, so `explanation[:, :, 0]` is that of the first.
        """
        return _explanations.explanation(self, data)

    def tree_text(self, tree: int = 0) -> str:
        """One tree with a line for each node. Trees count round by round, and then by output."""
        return Trees(self._document()).text(tree)

    def trees_frame(self) -> Any:
        """A frame of pandas with a row for each node of each tree.

        A row of the data goes to the node `yes` if it meets the `condition`, to `missing` if it has
        no value, and else to `no`. A leaf has a `value`, or `value_0` and so on for a vector.
        """
        return Trees(self._document()).frame()

    def _document(self) -> Document:
        known: Document | None = vars(self).get("_parsed")
        if known is None or known.core is not self._core:
            known = self._parsed = Document(self._core)
        return known

    def shap_values(self, data: Any) -> Array:
        """Exact TreeSHAP: what each feature adds to a row's margin, and last the mean margin.

        The shape is (rows, features + 1), or for several outputs (rows, outputs, features + 1).
        """
        return _settings.squeezed(self._apply("shap_values", data))

    def shap_interaction_values(self, data: Any) -> Array:
        """For each row a symmetric matrix, whose lines sum to its `shap_values`.

        What two features add together is shared by their two cells.
        """
        values = self._apply("shap_interactions", data)
        if (origin := self._core.origin()) is not None:
            values = values.astype(np.float64)
            values[..., -1, -1] += origin
        return _settings.squeezed(values)

    def leaves(self, data: Any) -> Array:
        """For each row and tree, the node that the row ends in."""
        return self._apply("leaves", data)

    def _apply(self, what: str, data: Any, base: Array | None = None) -> Array:
        source = _tables.read(data, model=self._core)
        table, place = source.matched(self.feature_names), self._place
        # SHAP values differ between devices in their last bits, and no size may change an answer.
        is_exact = not what.startswith("shap")
        if is_exact and place.device in (None, "auto") and _rows(table) < _FEW_ROWS:
            place = place._replace(device="cpu")
        result = self._core.apply(place.open_or_cpu(), table.data, what, base)
        source.notes()
        return result

    def __getstate__(self) -> dict[str, Any]:
        public = {name: value for name, value in vars(self).items() if not name.startswith("_")}
        return public | {"json": self.to_json(), "place": tuple(self._place)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        rest = dict(state)
        self._core, self._place = _core.Model(rest.pop("json")), Place(*rest.pop("place"))
        vars(self).update({"chosen": {}} | rest)

    def __repr__(self) -> str:
        return f"Model({self.objective}, {self.rounds} rounds, {len(self.feature_names)} features)"


def _added(margins: Array, base_margin: ArrayLike) -> Array:
    start = np.asarray(base_margin, np.float64)
    start = _settings.squeezed(start) if start.ndim == 2 else start
    if start.shape != margins.shape or not np.isfinite(start).all():
        raise ValueError(
            "base_margin must have one finite number for each row and output, in the shape "
            f"{margins.shape}"
        )
    total: Array = (margins + start).astype(margins.dtype)
    return total


def _rows(table: _tables.Table) -> float:
    if isinstance(table.data, np.ndarray):
        return len(table.data)
    return sum(map(len, table.data)) if isinstance(table.data, list) else float("inf")
