"""Solve an SVM on 100,000 rows exactly, and draw its margins and support vectors."""

import time

import numpy as np

from margrave import SVC
from margrave.plot import DecisionDisplay


def spirals(rows, seed):
    random = np.random.default_rng(seed)
    y, turn = random.integers(2, size=rows), 3 * np.pi * np.sqrt(random.uniform(0.01, 1, rows))
    X = turn[:, None] * np.column_stack([np.cos(turn + np.pi * y), np.sin(turn + np.pi * y)])
    return X + random.normal(0, 0.55, X.shape), np.array(["first arm", "second arm"])[y]


X, y = spirals(100_000, seed=0)
started = time.perf_counter()
model = SVC(C=1, gamma=0.3).fit(X, y)
print(f"Trained in {time.perf_counter() - started:.2f} s to a KKT gap of {model.kkt_gap_:.1e}")
print(f"Accuracy on new rows: {model.score(*spirals(10_000, seed=1)):.2%}")

display = DecisionDisplay.from_estimator(model, X, y, feature_names=["x₁", "x₂"])
display.figure_.savefig("exact.png")
