"""Shrink a checkerboard of 100,000 rows to its edges, then win back what that lost."""

import numpy as np
from matplotlib import pyplot

from margrave import SVC, ReducedSVC
from margrave.plot import DecisionDisplay, ReductionDisplay
from margrave.reduce import EdgeKMeans

points = 4 * np.random.default_rng(0).random((120_000, 2))
squares = np.where(points.astype(int).sum(axis=1) % 2, "light", "dark")
X, y, X_test, y_test = points[:100_000], squares[:100_000], points[100_000:], squares[100_000:]

reducer = EdgeKMeans(random_state=0)
for refine in 0, "auto":
    model = ReducedSVC(reducer, SVC(C=10, gamma=2), refine=refine).fit(X, y)
    print(f"refine={refine!r}: {model.score(X_test, y_test):.2%}, rows by round {model.n_rows_}")

figure, (left, right) = pyplot.subplots(1, 2, figsize=(12, 4.2), layout="constrained")
ReductionDisplay.from_reducer(reducer, X, y, feature_names=["x₁", "x₂"], ax=left)
DecisionDisplay.from_estimator(model, X, y, feature_names=["x₁", "x₂"], ax=right)
left.set_title("What EdgeKMeans keeps")
right.set_title("The refined SVM")
figure.savefig("reduce.png")
