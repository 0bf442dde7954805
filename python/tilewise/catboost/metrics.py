"""Objectives and metrics as objects: `metrics.Quantile(alpha=0.9)` is `"Quantile:alpha=0.9"`."""

from collections.abc import Callable
from typing import Any


def __getattr__(name: str) -> Callable[..., str]:
    if not name[0].isupper():
        raise AttributeError(f"there is no metric {name}")

    def spelled(**options: Any) -> str:
        texts = [
            f"{key}={str(it).lower() if isinstance(it, bool) else it}"
            for key, it in options.items()
        ]
        return f"{name}:{';'.join(texts)}".removesuffix(":")

    return spelled
