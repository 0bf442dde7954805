"""A trained model, with what another library's interface has to know beside its trees."""

import dataclasses
import re
import zlib
from functools import cached_property
from typing import Any

import numpy as np

from .. import _core
from .._document import _model_of
from .._model import Model
from .._settings import squeezed
from .._tables import Table
from .columns import Columns
from .nodes import Node, trees_of
from .recipe import LINKS, link_of
from .rows import Array, Rows, as_table

_BASE_MARGINS = re.compile(r'"base_margins":\[[^]]*\]')


def _header(model: Model) -> dict[str, Any]:
    """The fields of its file, without the cost of reading all trees."""
    return model.first_rounds(1)._document().fields


def start_of(model: Model) -> Array:
    """Each output's margin before the first tree."""
    return np.asarray(np.add(_header(model)["base_margins"], model._core.origin() or 0))


def keeps_start(model: Model) -> bool:
    """Whether base margins add to its start. So they do if it counted from them, far from 0."""
    return model._core.origin() == 0


def with_start(model: Model, start: Any) -> Model:
    """It edits the text of the file, since parsing a large model takes Python seconds."""
    margins = np.broadcast_to(start, model._core.outputs()) - (model._core.origin() or 0)
    text = model.to_json().rpartition(',"checksum":')[0]
    text = _BASE_MARGINS.sub(f'"base_margins":{margins.tolist()}', text, count=1)
    core = _core.Model(f'{text},"checksum":"{zlib.crc32(text.encode()):08x}"}}')
    return Model._wrap(core, model._place)


def with_rounds(model: Model, rounds: list[int], factor: float = 1.0) -> Model:
    """Only these rounds, with their leaves multiplied."""
    fields, each = model._document().fields, model._core.trees_per_round()
    trees = [fields["trees"][at * each + it] for at in rounds for it in range(each)]
    changes = {
        "trees": [it | {"value": [value * factor for value in it["value"]]} for it in trees],
        "settings": fields["settings"] | {"rounds": len(rounds)},
        "later_trees": [],
        "dropouts": [],
    }
    return Model._wrap(_model_of(fields | changes), model._place)


@dataclasses.dataclass(eq=False)
class Forest:
    """The fields after `columns` are those of the `Recipe` that made it."""

    #: It has the sum of the rounds, also if `is_average`.
    trees: Model
    columns: Columns
    link: str
    parallel: int = 1
    is_average: bool = False
    hessian_scale: float = 1.0

    @classmethod
    def adopt(cls, model: Model, prefix: str, absent_is_missing: bool = False) -> "Forest":
        """For a model from a file. Features without names are `prefix` and their place."""
        names = model.feature_names
        made_up = [[f"{it}{at}" for at in range(len(names))] for it in (prefix, "x")]
        features = _header(model)["features"]
        columns = Columns(
            names if names not in made_up else made_up[0],
            is_named=names not in made_up,
            categorical=[at for at, it in enumerate(features) if not {"cuts", "words"} & set(it)],
            text=[at for at, it in enumerate(features) if "words" in it],
            absent_is_missing=absent_is_missing or model._core.absent_is_missing(),
        )
        return cls(model.first_rounds(model.stored_rounds), columns, link_of(model.objective))

    def but(self, **changes: Any) -> "Forest":
        return dataclasses.replace(self, **changes)

    def __getstate__(self) -> dict[str, Any]:
        return {it.name: getattr(self, it.name) for it in dataclasses.fields(self)}

    def to_state(self) -> dict[str, Any]:
        """For JSON."""
        parts = {"trees": self.trees.to_json(), "columns": dataclasses.asdict(self.columns)}
        return self.__getstate__() | parts

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> "Forest":
        levels = {int(at): it for at, it in state["columns"]["levels"].items()}
        columns = Columns(**state["columns"] | {"levels": levels})
        parts: dict[str, Any] = {"trees": Model(state["trees"]), "columns": columns}
        return cls(**state | parts)

    @property
    def rounds(self) -> int:
        return self.trees.rounds // self.parallel

    @property
    def outputs(self) -> int:
        return self.trees._core.outputs()

    @cached_property
    def start(self) -> Array:
        return start_of(self.trees)

    @property
    def replaced_start(self) -> Array:
        """What base margins take the place of."""
        return self.start * (not keeps_start(self.trees))

    @cached_property
    def model(self) -> Model:
        """The one whose margins are the library's."""
        if not self.is_average:
            return self.trees
        return with_rounds(self.trees, list(range(self.rounds)), 1 / self.rounds)

    @cached_property
    def nodes(self) -> list[list[Node]]:
        """Those of each tree, with gains and covers by the library's hessians."""
        return trees_of(self.model, self.hessian_scale)

    def only(self, rounds: range, keeps_start: bool = True) -> "Forest":
        """Unless `keeps_start`, the starting margins count as a part of the first round."""
        if not rounds or rounds[0] < 0 or rounds[-1] >= self.rounds:
            raise ValueError(
                f"the rounds from {rounds.start} to {rounds.stop} are not among the model's "
                f"{self.rounds}"
            )
        if len(rounds) == self.rounds:
            return self
        if rounds == range(len(rounds)):
            return self.but(trees=self.trees.first_rounds(len(rounds) * self.parallel))
        own = [at * self.parallel + it for at in rounds for it in range(self.parallel)]
        trees = with_rounds(self.trees, own)
        is_kept = keeps_start or self.is_average or rounds[0] == 0
        return self.but(trees=trees if is_kept else with_start(trees, 0.0))

    def margins(self, rows: Rows) -> Array:
        """The base margins of the rows replace the model's start."""
        table, base = self.columns.table(rows, self.trees), rows.margins(self.outputs)
        # Where it can, the crate adds the trees to the base margins in order, as training does.
        has_link = base is None or link_of(self.trees.objective) != "identity"
        sums = self.trees.predict(table, output_margin=has_link, base_margin=base).astype(float)
        if not self.is_average:
            return sums
        start = self.start if base is None else squeezed(base)
        return np.asarray(start + (sums - start) / self.rounds)

    def predict(self, rows: Rows) -> Array:
        return LINKS[self.link](self.margins(rows))

    def contributions(self, rows: Rows) -> Array:
        """SHAP values, and last the mean margin."""
        values = self.model.shap_values(self.columns.table(rows, self.trees)).astype(np.float64)
        values[..., -1] += self._shift(rows)
        return values

    def interactions(self, rows: Rows) -> Array:
        table = self.columns.table(rows, self.trees)
        values = self.model.shap_interaction_values(table).astype(np.float64)
        values[..., -1, -1] += self._shift(rows)
        return values

    def _shift(self, rows: Rows) -> Any:
        if (base := rows.margins(self.outputs)) is None:
            return 0.0
        return squeezed(base - self.replaced_start)

    def leaves(self, rows: Rows) -> Array:
        """For each row and tree, the number of the node that the row ends in."""
        return self.trees.leaves(self.columns.table(rows, self.trees))

    def leaf_numbers(self, rows: Rows) -> Array:
        """The same, where only the leaves are numbered."""
        ends = self.leaves(rows).astype(np.int32)
        for at, tree in enumerate(self.nodes):
            ends[:, at] = (np.cumsum([it.is_leaf for it in tree]) - 1)[ends[:, at]]
        return ends

    def importances(self, kind: str) -> Array:
        """Each feature's total "gain", "splits" or "cover"."""
        scale = {"gain": 1 / self.hessian_scale, "splits": 1.0, "cover": self.hessian_scale}[kind]
        return self.trees.importances(kind) * scale

    def thresholds(self, feature: int) -> Array:
        """Those of all splits on a numeric feature."""
        if feature in self.columns.categorical:
            raise ValueError(
                f"{self.columns.names[feature]!r} is categorical, so it has no thresholds"
            )
        found = [it.threshold for tree in self.nodes for it in tree if it.feature == feature]
        return np.array([it for it in found if it is not None and np.isfinite(it)])


class Explained:
    """Lets `tilewise.TreeExplainer` and `tilewise.plot_tree` take a booster or an estimator."""

    def _in_use(self) -> Forest:
        """The rounds that it predicts with by default."""
        raise NotImplementedError

    def _rows_of(self, X: Any) -> Rows:
        return X._rows if hasattr(X, "_rows") else Rows(as_table(X))

    def _fitted(self) -> Model:
        return self._in_use().model

    def _model_for(self, X: Any) -> tuple[Model, Table]:
        forest = self._in_use()
        return forest.model, forest.columns.table(self._rows_of(X), forest.trees)
