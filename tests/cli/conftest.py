import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import margrave
from margrave.cli import command


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Runs the command in an empty folder, and checks that it succeeds."""
    monkeypatch.chdir(tmp_path)

    def run(line, *more, succeeds=True):
        result = CliRunner().invoke(
            command, [*line.split(), *map(str, more)], catch_exceptions=False
        )
        assert (result.exit_code == 0) == succeeds, result.output
        assert "--traceback" not in result.stderr, "an error that nobody foresaw"
        return result

    return run


@pytest.fixture
def refusal(run):
    """Runs a command that must fail, and returns what it said."""
    return lambda *line: run(*line, succeeds=False).stderr


@pytest.fixture
def blobs(run):
    """Three overlapping classes, in train.txt and test.txt."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 4)).round(3)
    y = np.digitize(X[:, 0] + X[:, 1] + 0.5 * rng.normal(size=400), [-0.7, 0.7])
    margrave.write_libsvm(X[:300], y[:300], "train.txt")
    margrave.write_libsvm(X[300:], y[300:], "test.txt")
    return X[:300], y[:300], X[300:], y[300:]


@pytest.fixture
def people(run):
    """A table of every kind of column, in people.csv."""
    rng = np.random.default_rng(0)
    count = 150
    table = pd.DataFrame(
        {
            "id": np.arange(count) + 1,
            "age": rng.integers(18, 80, count),
            "Größe": rng.normal(1.7, 0.1, count).round(2),
            "country": rng.choice(["NA", "Côte d'Ivoire", "Korea, South", "Peru"], count),
            "joined": np.datetime64("2020-01-01") + rng.integers(0, 900, count),
            "income": rng.lognormal(9, 1, count).round(2),
            "remark": [f"note {number} of many" for number in rng.permutation(count)],
        }
    )
    score = (table["age"] - 50) / 15 + (table["country"] == "NA") + (table["Größe"] - 1.7) * 8
    table["label"] = np.where(score + 0.3 * rng.normal(size=count) > 0.2, "yes", "NA")
    table.loc[[3, 40], "Größe"] = np.nan
    table.to_csv("people.csv", index=False)
    return table
