"""Lets BERTopic ask our HDBSCAN for probabilities.

BERTopic has no protocol for them. It asks only the classes of the hdbscan package and of cuML, and
with any other it silently ignores `calculate_probabilities`. So its two functions that tell those
classes apart are wrapped. For every other model they do what they did.
"""

import sys
from typing import Any

#: Our classes that have been fitted or loaded. Each has the methods that BERTopic names.
_KINDS: set[type] = set()


def introduce(kind: type) -> None:
    """Imports nothing: if BERTopic is not loaded, it is not the caller."""
    _KINDS.add(kind)
    module: Any = sys.modules.get("bertopic._bertopic")
    is_supported = getattr(module, "is_supported_hdbscan", None)
    delegate = getattr(module, "hdbscan_delegator", None)
    if is_supported is None or delegate is None or delegate.__module__ == __name__:
        return

    def is_supported_hdbscan(model: object) -> bool:
        return isinstance(model, tuple(_KINDS)) or bool(is_supported(model))

    def hdbscan_delegator(model: object, func: str, embeddings: Any = None) -> Any:
        if not isinstance(model, tuple(_KINDS)):
            return delegate(model, func, embeddings)
        return getattr(model, func)(*([] if embeddings is None else [embeddings]))

    module.is_supported_hdbscan, module.hdbscan_delegator = is_supported_hdbscan, hdbscan_delegator
