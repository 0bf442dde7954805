"""Runs each script of `switching/` with its real library, and then with only the import changed.

A script leaves a `loss` or a `score`, and `facts` that must be the same both times.
"""

import os
import re
from pathlib import Path

import pytest

SCRIPTS = sorted(Path(__file__).with_name("switching").glob("*.py"))
LIBRARY = "(xgboost|lightgbm|catboost)"


def switched(code):
    code = re.sub(rf"^import {LIBRARY}$", r"from tilewise import \1", code, flags=re.M)
    return re.sub(rf"^(import|from) {LIBRARY}\b", r"\1 tilewise.\2", code, flags=re.M)


@pytest.mark.skipif("TILEWISE_DATA" not in os.environ, reason="TILEWISE_DATA is not set")
@pytest.mark.parametrize("path", SCRIPTS, ids=lambda it: it.stem)
def test_a_script_does_as_well_as_with_its_library(path, tmp_path, monkeypatch, record_property):
    def run(code, folder):
        (tmp_path / folder).mkdir()
        monkeypatch.chdir(tmp_path / folder)
        exec(compile(code, path, "exec"), names := {"__name__": "__main__"})
        return names

    code = path.read_text()
    assert switched(code) != code
    # The CPU build of the real library stands in where a script asks for a GPU.
    theirs = run(code.replace('"cuda"', '"cpu"').replace('"GPU"', '"CPU"'), "theirs")
    ours = run(switched(code), "ours")
    assert ours["facts"] == theirs["facts"]
    ratio = ours["loss"] / theirs["loss"] if "loss" in ours else theirs["score"] / ours["score"]
    record_property("ratio", ratio)
    assert 0 < ratio <= 1.02
