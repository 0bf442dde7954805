"""A model's JSON, which `docs/model-format.md` describes, and the models that are parts of it."""

import functools
import json
import zlib
from typing import Any

from . import _core


class Document:
    """Parses the JSON once, and only if it is asked for."""

    def __init__(self, core: _core.Model) -> None:
        self.core = core

    @functools.cached_property
    def fields(self) -> dict[str, Any]:
        fields: dict[str, Any] = json.loads(self.core.to_json())
        del fields["checksum"]
        return fields

    def rounds_between(self, start: int, end: int) -> _core.Model:
        """The base margins, and the trees of the rounds from `start` up to `end`."""
        if start == 0:
            return self.core.first_rounds(end)
        # DART's later rounds have rescaled the earlier ones, and `first_rounds` undoes that.
        is_rescaled = self.fields.get("dropouts") and end < self.core.rounds()
        fields = Document(self.core.first_rounds(end)).fields if is_rescaled else self.fields
        trees, width = fields["trees"] + fields.get("later_trees", []), self.core.trees_per_round()
        kept = trees[start * width : end * width]
        if not kept:
            # A model has at least one round, so it gets one that adds nothing.
            kept = [it | {"value": [0.0] * len(it["value"])} for it in trees[:width]]
        part = {
            "settings": fields["settings"] | {"rounds": len(kept) // width},
            "trees": kept,
            "later_trees": [],
            "dropouts": [],
        }
        return _model_of(fields | part)

    @functools.cached_property
    def without_base(self) -> _core.Model:
        """The same trees, with margins that start from 0."""
        changes: dict[str, Any] = {"base_margin_columns": []}
        # An origin of 0 marks a model that was trained from base margins, and adds its own to them.
        if (origin := self.core.origin()) != 0:
            changes["base_margins"] = [0.0] * self.core.outputs()
        if origin:
            changes["origin"] = self.fields["origin"] | {"value": 0.0}
        is_same = all(self.fields[name] == it for name, it in changes.items())
        return self.core if is_same else _model_of(self.fields | changes)


def _model_of(fields: dict[str, Any]) -> _core.Model:
    text = json.dumps(fields, separators=(",", ":")).removesuffix("}")
    return _core.Model(f'{text},"checksum":"{zlib.crc32(text.encode()):08x}"}}')
