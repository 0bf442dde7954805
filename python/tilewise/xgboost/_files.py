"""Model files. They are XGBoost's, with one more field from which we restore the model exactly.

XGBoost passes over that field, and leaves it out of the files that it writes.
"""

import json
import os
import re
import struct
import tempfile
import warnings
from typing import Any

import scipy.special

from .._model import Model
from .._switch.forest import Forest

_FIELD = "tilewise"
#: That attribute, in JSON or in UBJSON.
_BEST_SCORE = re.compile(rb'best_score(?:":\s*"|SL.{8})(-?\d[-+.e\d]*)', re.DOTALL)
_LINKED = ("binary:logitraw", "binary:hinge", "multi:softmax", "reg:squaredlogerror")


def _size(count: int) -> bytes:
    return b"L" + struct.pack(">q", count)


def _binary(value: Any) -> bytes:
    """Universal Binary JSON, in the subset that XGBoost reads."""
    if isinstance(value, dict):
        return b"{" + b"".join(_binary(key)[1:] + _binary(it) for key, it in value.items()) + b"}"
    if isinstance(value, list):
        return b"[#" + _size(len(value)) + b"".join(map(_binary, value))
    if isinstance(value, str):
        return b"S" + _size(len(value.encode())) + value.encode()
    if isinstance(value, bool) or value is None:
        return {True: b"T", False: b"F", None: b"Z"}[value]
    return _size(value) if isinstance(value, int) else b"d" + struct.pack(">f", value)


def _theirs(forest: Forest, objective: str, attributes: dict[str, str]) -> dict[str, Any]:
    with tempfile.TemporaryDirectory(prefix="tilewise-") as folder:
        forest.model.save(path := os.path.join(folder, "model.json"), format="xgboost")
        with open(path, encoding="utf-8") as file:
            document: dict[str, Any] = json.load(file)
    learner = document["learner"]
    learner["attributes"] = attributes
    learner["feature_names"] = forest.columns.names if forest.columns.is_named else []
    if objective in _LINKED:
        if objective == "binary:logitraw":
            own = learner["learner_model_param"]
            own["base_score"] = str(
                float(scipy.special.logit(float(own["base_score"].strip("[]"))))
            )
        learner["objective"]["name"] = objective
    if forest.parallel > 1 and "best_iteration" in attributes:
        # To XGBoost, each of the parallel trees is a round.
        last = (int(attributes["best_iteration"]) + 1) * forest.parallel - 1
        learner["attributes"] = attributes | {"best_iteration": str(last)}
    return document


def encoded(forest: Forest, state: dict[str, Any], objective: str, is_json: bool) -> bytes:
    try:
        document = _theirs(forest, objective, state["attributes"])
    except ValueError as error:
        warnings.warn(f"only tilewise.xgboost will read this model, since {error}", stacklevel=3)
        document = {}
    document[_FIELD] = json.dumps(state | {"forest": forest.to_state()}, default=str)
    return json.dumps(document).encode() if is_json else _binary(document)


def decoded(data: bytes) -> tuple[Forest, dict[str, Any]]:
    """Takes our files, XGBoost's, and those of `tilewise.Model`."""
    mark, is_binary = _binary(_FIELD)[1:] + b"S", data.startswith((b"{L", b"{i", b"{U"))
    document: dict[str, Any] = {}
    if is_binary and mark in data:
        document = {_FIELD: data[data.rindex(mark) + len(mark) + len(_size(0)) : -1]}
    elif not is_binary and f'"{_FIELD}":'.encode() in data:
        document = json.loads(data)
    if _FIELD in document:
        state = json.loads(document[_FIELD])
        return Forest.from_state(state.pop("forest")), state
    with tempfile.TemporaryDirectory(prefix="tilewise-") as folder:
        with open(path := os.path.join(folder, "model"), "wb") as file:
            file.write(data)
        model = Model.load(path)
    return _imported(model, data)


def _imported(model: Model, data: bytes) -> tuple[Forest, dict[str, Any]]:
    forest = Forest.adopt(model, "f", absent_is_missing=True)
    theirs = model.first_rounds(1)._document().fields["imported"]
    by_link = {"logistic": "binary:logistic", "softmax": "multi:softprob"}
    params = {"objective": theirs or by_link.get(forest.link, "reg:squarederror")}
    if forest.link == "softmax":
        params["num_class"] = forest.outputs
    attributes = {}
    if best := _BEST_SCORE.search(data):
        attributes["best_score"] = best[1].decode()
    if best or model.rounds < model.stored_rounds:
        attributes["best_iteration"] = str(model.rounds - 1)
    return forest, {"params": params, "attributes": attributes, "types": None}
