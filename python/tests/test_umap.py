import pickle
import subprocess

import numpy as np
import pandas as pd
import pytest
import tilewise
from conftest import BUILT
from sklearn.datasets import load_digits
from sklearn.manifold import trustworthiness
from sklearn.neighbors import KNeighborsClassifier

X, y = load_digits(return_X_y=True)


def test_digits_are_mapped_as_well_as_by_umap_learn():
    """umap-learn 0.6.1 has a trustworthiness of 0.988, and keeps 0.534 of the neighbours."""
    places = tilewise.UMAP(device="cpu").fit_transform(X)
    assert trustworthiness(X, places, n_neighbors=15) > 0.988 - 0.01
    near = [tilewise.nearest_neighbors(it, 16, device="cpu").indices[:, 1:] for it in (X, places)]
    assert np.mean([np.isin(a, b) for a, b in zip(*near, strict=True)]) > 0.534 - 0.01


def test_new_rows_land_among_their_kind_after_saving(tmp_path):
    mapper = tilewise.UMAP(n_epochs=100, device="cpu").fit(X[:1000])
    places = mapper.transform(X[1000:])
    assert KNeighborsClassifier().fit(mapper.embedding_, y[:1000]).score(places, y[1000:]) > 0.9
    mapper.save(tmp_path / "map.bin")
    for loaded in (tilewise.UMAP.load(tmp_path / "map.bin"), pickle.loads(pickle.dumps(mapper))):
        assert loaded.n_epochs == 100
        np.testing.assert_array_equal(loaded.transform(X[1000:1050]), places[:50])


def test_the_command_gives_the_same_map(device, tmp_path):
    table = pd.DataFrame(X[:200]).add_prefix("pixel")
    table.assign(digit=y[:200]).to_csv(tmp_path / "digits.csv", index=False)
    command = [BUILT / "tilewise", "embed", "digits.csv", "--keep", "digit", "--device", device]
    fit = "--epochs 20 --save map.bin --plot map.png --output first.csv".split()
    subprocess.run([*command, *fit], cwd=tmp_path, check=True)
    subprocess.run([*command, "--map", "map.bin", "--output", "new.csv"], cwd=tmp_path, check=True)
    mapper = tilewise.UMAP(n_epochs=20, device="cpu").fit(table)
    for name, expected in [("first", mapper.embedding_), ("new", mapper.transform(table))]:
        found = pd.read_csv(tmp_path / f"{name}.csv")
        assert list(found.pop("digit")) == list(y[:200])
        np.testing.assert_array_equal(found.to_numpy(np.float32), expected)


def test_every_refusal_is_in_one_message():
    with pytest.raises(ValueError, match="densmap can only be.*no parameter 'neighbours'.*init is"):
        tilewise.UMAP(densmap=True, neighbours=3, init="tsne").fit(X)
