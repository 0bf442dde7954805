"""A progress bar."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

_UNITS = {"Choosing": "round", "Training": "round", "Spanning": "edge", "Scanning": "B"}


@contextmanager
def progress_bar(verbose: bool | int | None) -> Iterator[Callable[[str, int, int], None] | None]:
    """Gives a listener that draws a bar for each stage of a job, if `verbose` is above 0."""
    if not verbose or verbose < 0:
        yield None
        return
    from tqdm.auto import tqdm

    bars: dict[str, Any] = {}

    def listen(stage: str, done: int, total: int) -> None:
        if stage not in bars:
            close()
            bars[stage] = tqdm(desc=stage, total=total, unit=_UNITS.get(stage, "row"))
        bars[stage].update(done - bars[stage].n)

    def close() -> None:
        while bars:
            bars.popitem()[1].close()

    try:
        yield listen
    finally:
        close()
