"""Trying a device on known answers."""

import json
from dataclasses import dataclass

from . import _core
from ._device import Place


@dataclass(frozen=True, repr=False)
class Check:
    """What `check` found. It prints as a report, and is true if every answer is right."""

    holds: bool
    #: For each case that failed, what came of it.
    failures: dict[str, str]
    report: str

    def __bool__(self) -> bool:
        return self.holds

    def __repr__(self) -> str:
        return self.report


def check(device: str = "auto") -> Check:
    """Runs every kernel on small made data, and compares with the recorded answers."""
    report, facts = _core.Device(*Place(device).arguments(), check_first=False).check()
    failures = {it["name"]: it["outcome"] for it in json.loads(facts)["cases"] if not it["holds"]}
    return Check(not failures, failures, report)
