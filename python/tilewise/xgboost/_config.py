"""The global configuration, of which only the verbosity and the threads have an effect."""

import contextlib
from collections.abc import Iterator
from typing import Any


class XGBoostError(ValueError):
    """A parameter that cannot be honoured."""


_CONFIG: dict[str, Any] = {
    "verbosity": 1,
    "nthread": 0,
    "use_rmm": False,
    "use_cuda_async_pool": False,
}


def get_config() -> dict[str, Any]:
    return dict(_CONFIG)


def set_config(**new_config: Any) -> None:
    if unknown := sorted(new_config.keys() - _CONFIG.keys()):
        raise XGBoostError(f"the global configuration has no {', '.join(unknown)}")
    _CONFIG.update({name: it for name, it in new_config.items() if it is not None})


@contextlib.contextmanager
def config_context(**new_config: Any) -> Iterator[None]:
    before = get_config()
    set_config(**new_config)
    try:
        yield
    finally:
        _CONFIG.update(before)
