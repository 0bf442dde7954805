"""A table that is binned once, and trained on many times."""

import copy
from typing import Any, NoReturn

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _core, _labels, _settings, _tables
from ._aliases import BOOSTING, Parameters
from ._device import size_text, thread_count
from ._model import Model
from ._progress import progress_bar

#: The parameters that decide how a table is binned.
BINNING = (
    "max_bin", "cat_features", "text_features", "ignored_features", "subset_categories",
    "absent_is_missing", "_missing",
)  # fmt: skip


class Dataset:
    """Training rows at about a byte a value. The table itself is not kept.

    `data` is an array, a sparse matrix, a pandas, Polars or Arrow table, one or more paths, or an
    iterator of batches or of pairs of a batch and its labels. `label`, `weight` and `qid` are
    arrays, or names of columns; a `label` with several columns has several targets. For ranking,
    give each row's `qid` or the sizes in `group`, and a `weight` for each row or for each query.

    A validation set takes the training set as `reference`. Among the other `parameters`,
    `max_bin`, `cat_features`, `text_features`, `ignored_features`, `subset_categories`,
    `absent_is_missing`, `missing`, `init_model`, `host_memory`, `n_jobs` and `verbose` count here.
    """

    _core: _core.Dataset
    _labels: NDArray[Any] | None

    def __init__(
        self,
        data: Any,
        label: Any = None,
        *,
        weight: Any = None,
        base_margin: ArrayLike | None = None,
        group: ArrayLike | None = None,
        qid: Any = None,
        reference: "Dataset | None" = None,
        **parameters: Any,
    ) -> None:
        # Estimators give these two: the classes of all rows, and the other workers.
        self._classes: NDArray[Any] | None = parameters.pop("_classes", None)
        across = parameters.pop("_across", None)
        given = BOOSTING.translate(parameters)
        self._binning = {name: given[name] for name in BINNING if name in given}
        #: The same object in all sets whose bins mean the same.
        self._scale: object = object()
        if reference is not None:
            self._classes, self._binning = reference._classes, reference._binning
            self._scale = reference._scale
        earlier = earlier_than(given) if reference is None else reference._core
        absent_is_missing = self._binning.get("absent_is_missing", False)
        table = _tables.read(data, model=earlier, absent_is_missing=absent_is_missing)
        #: All columns of the training table.
        self._columns: list[str] = table.columns if reference is None else reference._columns
        source, table = table, table.matched(self._columns)
        roles = {it for it in (label, weight, qid) if isinstance(it, str)}
        has_names = {"cat_features", "text_features"} & set(self._binning)
        if has_names or not table.keeps_spelling(roles):
            table = table.by_cells()
        #: The columns by which places count: the features, with the ignored ones.
        self._places: list[str] = [it for it in table.columns if it not in roles]
        if reference is not None:
            self._places = reference._places

        settings = _columns(self._binning, self._places) | _sides(weight, base_margin, group, qid)
        settings |= self._target(source.labels if label is None else label)
        if earlier is None:
            settings["category_codes"] = table.category_codes()
        else:
            settings["continuing" if reference is None else "like"] = earlier
        optional = {
            "host_memory": size_text(given.get("host_memory")),
            "threads": thread_count(given.get("n_jobs")),
            "across": across,
        }
        settings |= {name: value for name, value in optional.items() if value is not None}
        with progress_bar(given.get("verbose")) as listener:
            self._core = _core.Dataset(table.data, settings, listener)
        source.notes()

    def _target(self, label: Any) -> Parameters:
        if label is None:
            raise ValueError("a Dataset needs a label: an array, or the name of a column")
        self._labels = None
        if isinstance(label, str):
            return {"target": label}
        if (several := _labels.matrix(label)) is not None:
            self._labels = several
            return {"label_matrix": several}
        self._labels = labels = _labels.vector(label)
        if self._classes is None and len(labels) and isinstance(labels[0], str):
            self._classes = _labels.classes(labels)
        if self._classes is None:
            return {"labels": _labels.numbers(labels)}
        return {
            "labels": _labels.places(labels, self._classes),
            "classes": self._class_names(),
            "classes_are_text": _labels.are_text(self._classes),
        }

    def _class_names(self) -> list[str]:
        return [] if self._classes is None else [_labels.spell(it) for it in self._classes]

    def _names_of_classes(self) -> dict[Any, str]:
        """Empty where they are known only to the crate."""
        classes = self._classes
        if classes is None:
            is_plain = self._labels is not None and self._labels.ndim == 1
            classes = _labels.distinct(np.asarray(self._labels)) if is_plain else np.empty(0)
        # The crate reads truth values as numbers, unless it is given their names.
        are_numbers = classes.dtype == bool and (self._classes is None or self._labels is None)
        return {it: _labels.spell(int(it) if are_numbers else it) for it in classes.tolist()}

    @property
    def feature_names(self) -> list[str]:
        """Those of an array are `x0`, `x1` and so on."""
        return self._core.features()

    def subset(self, rows: ArrayLike) -> "Dataset":
        """A copy of some rows, by numbers or by a mask, to validate a model of the others."""
        chosen = copy.copy(self)
        numbers = np.arange(len(self), dtype=np.uint64)[np.asarray(rows)]
        chosen._core = self._core.select(numbers)
        chosen._labels = None if self._labels is None else self._labels[numbers]
        return chosen

    def __len__(self) -> int:
        return self._core.rows()

    def __copy__(self) -> "Dataset":
        twin = object.__new__(Dataset)
        twin.__dict__.update(self.__dict__)
        return twin

    def __reduce__(self) -> NoReturn:
        raise TypeError("a Dataset cannot be pickled; build one in each process, or use threads")

    def __repr__(self) -> str:
        return f"Dataset({len(self):,} rows, {len(self.feature_names):,} features)"


def earlier_than(given: Parameters) -> _core.Model | None:
    """The model that training continues from. Its table says how a new one is read."""
    return Model._of(given["init_model"])._core if "init_model" in given else None


def _columns(binning: Parameters, columns: list[str]) -> Parameters:
    roles = {"cat_features": "categorical", "text_features": "text", "ignored_features": "ignore"}
    sizes = {"max_bin": "bins", "subset_categories": "subset_categories"}
    settings: Parameters = {}
    for name, value in binning.items():
        # With these two words, other libraries go by the types of the columns, as we always do.
        is_by_type = isinstance(value, str) and value in {"auto", "from_dtype"} - set(columns)
        if name in roles and not is_by_type:
            settings[roles[name]] = _tables.column_names(value, columns)
        elif name in sizes:
            settings[sizes[name]] = _settings.count(name, value)
        elif name == "_missing":
            settings["missing"] = value
    return settings


def _sides(weight: Any, base_margin: Any, group: Any, qid: Any) -> Parameters:
    settings: Parameters = {}
    if isinstance(weight, str):
        settings["weight_column"] = weight
    elif weight is not None:
        settings["weights"] = _labels.weights(weight)
    if base_margin is not None:
        margins = np.require(base_margin, np.float64, "A")
        settings["base_margins"] = margins[:, None] if margins.ndim == 1 else margins
    if group is not None and qid is not None:
        raise ValueError("give either group or qid")
    if isinstance(qid, str):
        settings["query_column"] = qid
    elif qid is not None:
        settings["query_sizes"] = _labels.query_sizes(qid)
    elif group is not None:
        settings["query_sizes"] = [_settings.count("a group", it) for it in _labels.vector(group)]
    sizes = settings.get("query_sizes", ())
    if sizes and len(settings.get("weights", ())) == len(sizes) != sum(sizes):
        settings["weights"] = np.repeat(settings["weights"], sizes)
    return settings
