"""Untuned accuracy on real data."""

import numpy as np
import pytest
from shared_data import shared_file
from sklearn.preprocessing import StandardScaler

from margrave import GEPSVM, IGEPSVM, RSVM, LagrangianSVM, ProximalSVM, TwinSVM


@pytest.mark.parametrize(
    ("method", "least"),
    [(method, 0.77) for method in (IGEPSVM, GEPSVM, TwinSVM)]
    + [(method, 0.846) for method in (ProximalSVM, LagrangianSVM, RSVM)],
)
def test_magic(method, least):
    train, test = (np.load(shared_file(f"large/magic.{part}.npz")) for part in ("train", "test"))
    scaler = StandardScaler()
    model = method().fit(scaler.fit_transform(train["X"].astype(float)), train["y"])
    assert model.score(scaler.transform(test["X"].astype(float)), test["y"]) >= least


def test_checkerboard():
    X = np.random.default_rng(0).random((60_000, 2)) * 4
    y = np.floor(X).sum(axis=1) % 2
    model = IGEPSVM(gamma=2, n_landmarks=256).fit(X[:50_000], y[:50_000])
    assert model.score(X[50_000:], y[50_000:]) > 0.96
