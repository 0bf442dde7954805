import os
import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

ROOT = Path(__file__).parents[2]
BUILT = Path(os.environ.get("CARGO_TARGET_DIR", ROOT / "target")) / "debug"
PENGUINS = ROOT / "examples/data/penguins.csv"
os.environ["MPLBACKEND"] = "agg"


@pytest.fixture(params=["cpu", "gpu"])
def device(request):
    return request.param


@pytest.fixture
def penguins():
    table = pd.read_csv(PENGUINS)
    return table.drop(columns="species"), table["species"]


@pytest.fixture
def numbers():
    """Values that every type of NumPy's holds exactly, and a target."""
    X = np.random.default_rng(0).integers(0, 100, (600, 5)) * (
        np.arange(3000).reshape(600, 5) % 3 > 0
    )
    return X.astype(np.float64), X[:, 0] * 2.0 - X[:, 1] + 0.1 * X[:, 2]


def shop(rows, seed=0):
    """A table with gaps, few and many categories and text, and a price."""
    random = np.random.default_rng(seed)
    seller, size = random.integers(0, 200, rows), random.normal(size=rows)
    colour, state = (
        random.choice(["red", "green", "blue"], rows),
        random.choice(["new", "worn"], rows),
    )
    price = (
        3 * size
        + seller % 5
        + 2 * (colour == "red")
        + 4 * (state == "new")
        + random.normal(size=rows)
    )
    table = pd.DataFrame(
        {
            "size": np.where(random.random(rows) < 0.05, np.nan, size),
            "seller": seller,
            "colour": colour,
            "title": [f"a {it} thing" for it in state],
        }
    )
    return table, price


@pytest.fixture
def script(tmp_path):
    """Runs code in a new interpreter, and returns what it has printed."""

    def run(code, **environment):
        (tmp_path / "script.py").write_text(textwrap.dedent(code))
        done = subprocess.run(
            [sys.executable, "script.py"],
            cwd=tmp_path,
            env=os.environ | environment,
            capture_output=True,
            text=True,
            timeout=200,
        )
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    return run
