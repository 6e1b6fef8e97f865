"""Saves a small model of each kind, with its answers, for later releases to open.

    python tests/io/make_fixtures.py

Run it for each release. It writes tests/io/fixtures/VERSION, and a released folder never changes.
"""

import json
import tempfile
from pathlib import Path
from tomllib import loads

import numpy as np
import pandas as pd
from scipy import sparse

import margrave
from margrave.cli import command
from margrave.cli.methods import METHODS, configure
from margrave.reduce import CURE

HERE = Path(__file__).parent

rng = np.random.default_rng(0)
X = rng.normal(size=(36, 3)).round(2)
value = X[:, 0] + X[:, 1] + 0.3 * rng.normal(size=len(X))
y = np.array(["low", "middle", "high"])[np.digitize(value, [-0.6, 0.6])]
rows = rng.normal(size=(5, 3)).round(2)


def table(X):
    days = np.datetime64("2024-01-01") + (100 * X[:, 2]).astype(int)
    sizes = [None if size > 1 else size for size in X[:, 0].tolist()]
    colours = np.where(X[:, 1] > 0, "grün", "NA")
    return {"size": sizes, "colour": colours.tolist(), "day": days.astype(str).tolist()}


def trained(folder, *options):
    path = folder / "trained.model"
    command(["train", *map(str, options), "-o", str(path), "-q"], standalone_mode=False)
    return margrave.load(path)


def models(folder):
    """Each kind's name, a fitted model, and rows for it."""
    for name, method in METHODS.items():
        estimator = method.build()
        if name == "local":
            configure(estimator, {"cell_size": 12})
        yield name, estimator.fit(X, value if method.task == "regress" else y), rows.tolist()
    others = {
        "svc-probability": margrave.SVC(probability=True, class_weight={"low": 2}).fit(X, y),
        "svc-linear": margrave.SVC(kernel="linear").fit(X, value > 0),
        "svc-sparse": margrave.SVC(kernel="poly").fit(sparse.csr_array(X), y),
        "proximal-linear": margrave.ProximalSVM(kernel="linear").fit(X, y),
        "igepsvm-partial": margrave.IGEPSVM(n_landmarks=8).partial_fit(X, y, np.unique(y)),
    }
    for name, model in others.items():
        yield name, model, rows.tolist()
    yield (
        "svc-precomputed",
        margrave.SVC(kernel="precomputed").fit(X @ X.T, y),
        (rows @ X.T).tolist(),
    )
    yield "reducer", CURE(random_state=0).fit(X, y), None

    np.savez(folder / "data.npz", X=X, y=y)
    yield "scaled", trained(folder, folder / "data.npz", "--scale"), rows.tolist()
    for name, target in ("table", y), ("table-regression", 1000 * value):
        pd.DataFrame(table(X)).assign(y=target).to_csv(folder / "data.csv", index=False)
        yield name, trained(folder, folder / "data.csv", "--target", "y"), table(rows)


def answers(model, rows):
    if rows is None:
        return {"sample_indices_": model.sample_indices_.tolist()}
    methods = ["predict", "decision_function", "predict_proba"]
    return {name: getattr(model, name)(rows).tolist() for name in methods if hasattr(model, name)}


def main():
    version = loads((HERE.parents[1] / "pyproject.toml").read_text())["project"]["version"]
    target = HERE / "fixtures" / version
    target.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as folder:
        for name, model, rows in models(Path(folder)):
            margrave.save(model, target / f"{name}.model")
            expected = {"rows": rows, "answers": answers(model, rows)}
            (target / f"{name}.json").write_text(json.dumps(expected) + "\n")


if __name__ == "__main__":
    main()
