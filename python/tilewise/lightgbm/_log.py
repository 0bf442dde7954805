"""Where messages go, and the error for what cannot be done."""

from collections.abc import Callable
from typing import Any


class LightGBMError(ValueError):
    """A parameter or a table that cannot be used."""


_SINKS: dict[str, Callable[[str], Any]] = {}


def register_logger(
    logger: Any, info_method_name: str = "info", warning_method_name: str = "warning"
) -> None:
    """Sends the messages to these methods of `logger`, which are otherwise printed."""
    methods = [getattr(logger, it, None) for it in (info_method_name, warning_method_name)]
    if not all(map(callable, methods)):
        raise TypeError(
            f"the logger needs the methods {info_method_name} and {warning_method_name}"
        )
    _SINKS.update(
        info=getattr(logger, info_method_name), warning=getattr(logger, warning_method_name)
    )


def log(message: str, level: str = "info") -> None:
    _SINKS.get(level, print)(message)
