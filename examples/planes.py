"""Two classes that cross: no one line parts them, but a line through each does."""

import numpy as np
from matplotlib import pyplot

from margrave import IGEPSVM, SVC
from margrave.plot import DecisionDisplay

random = np.random.default_rng(0)
along, is_rising = random.uniform(-1, 1, 1300), random.random(1300) < 0.5
points = np.column_stack([along, along * np.where(is_rising, 1, -0.6)])
points += random.normal(0, 0.05, points.shape)
labels = np.where(is_rising, "rising", "falling")
X, y, X_test, y_test = points[:300], labels[:300], points[300:], labels[300:]

figure, axes = pyplot.subplots(1, 2, figsize=(12, 4.2), layout="constrained")
for model, ax in zip([SVC(kernel="linear"), IGEPSVM(kernel="linear")], axes, strict=True):
    title = (
        f"Linear {type(model).__name__}: {model.fit(X, y).score(X_test, y_test):.0%} on new rows"
    )
    print(title)
    DecisionDisplay.from_estimator(model, X, y, feature_names=["x₁", "x₂"], ax=ax)
    ax.set_title(title)
figure.savefig("planes.png")
