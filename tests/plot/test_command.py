import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from sklearn.datasets import load_iris, make_moons

import margrave
from margrave.cli import command, plotting

X, y = make_moons(200, noise=0.2, random_state=0)
TABLE = pd.DataFrame({"$ in $": 5000 + 1000 * X[:, 0], "age": 40 + 9 * X[:, 1]})
TABLE["band"] = np.array(["$1-$5", "more"])[y]


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    TABLE.to_csv("table.csv", index=False)
    margrave.write_libsvm(*load_iris(return_X_y=True), "iris.txt")
    margrave.write_libsvm(X, y, "moons.txt")
    return lambda line: CliRunner().invoke(command, line.split())


@pytest.mark.parametrize(
    ("line", "name", "start"),
    [
        ("train iris.txt --method twin", "a.png", b"\x89PNG"),
        ("train moons.txt --scale --method one-class", "a.PDF", b"%PDF"),
        ("train table.csv --target age --task regress", "a.svg", b"<?xml"),
        ("reduce iris.txt --method cure", "a.png", b"\x89PNG"),
        ("reduce moons.txt --scale --method random-subset", "a.png", b"\x89PNG"),
    ],
)
def test_a_picture_is_saved(run, line, name, start):
    result = run(f"{line} -o out --plot {name}")
    assert result.exit_code == 0, result.output
    assert Path(name).read_bytes().startswith(start)


@pytest.mark.parametrize("name", ["train", "reduce"])
def test_a_table_is_drawn_in_its_own_words_and_units(run, name, monkeypatch, words):
    drawn = []
    monkeypatch.setattr(plotting, "save_plot", lambda display, _: drawn.append(display))
    assert run(f"{name} table.csv --target band -o out --plot a.png").exit_code == 0
    np.testing.assert_allclose(drawn[0].rows.points, TABLE.iloc[:, :2])
    assert {"$ in $", "age", "$1-$5", "more"} <= set(words(drawn[0]))


@pytest.mark.parametrize("name", ["train", "reduce"])
@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--plot a.doc", "must end in .png"),
        ("--plot nowhere/a.png", "there is no folder"),
        ("--plot out.png", "would replace"),
        ("--plot a.png --ignore age", "at least two features"),
    ],
)
def test_refusals_come_before_the_work(run, name, options, cause):
    assert cause in run(f"{name} table.csv --target band -o out.png {options}").stderr
    assert not Path("out.png").exists()


def test_without_matplotlib(run, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    assert "pip install 'margrave[plot]'" in run("train iris.txt -o out --plot a.png").stderr
    assert not Path("out").exists()
    assert run("train iris.txt -o out").exit_code == 0
