"""The examples, the code in the docs, and a tiny run of each of the papers' experiments."""

import csv
import doctest
import importlib
import lzma
import re
import runpy
from pathlib import Path

import matplotlib
import numpy as np
import pandas
import pytest
from click.testing import CliRunner
from matplotlib import pyplot
from sklearn import svm
from sklearn.datasets import load_iris
from sklearn.model_selection import GridSearchCV, StratifiedKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler

import margrave
from margrave.cli import command

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]

matplotlib.use("agg")


@pytest.fixture(autouse=True)
def _empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(ROOT)
    yield
    pyplot.close("all")


def blocks(page, language):
    """Each block of code, padded so that an error gives the page's own line number."""
    text = page.read_text(encoding="utf-8")
    found = re.finditer(rf"^```{language}\n(.*?)^```", text, re.DOTALL | re.MULTILINE)
    return ["\n" * text.count("\n", 0, match.start(1)) + match[1] for match in found]


def run(name, options):
    importlib.import_module(f"papers.{name}").main([".", *options.split()])


def results(name):
    with Path("results", name).open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


@pytest.fixture
def iris():
    X, y = load_iris(return_X_y=True)
    np.savetxt("iris.csv", np.c_[X, y], "%g", ",", header="a,b,c,d,class", comments="")
    return X, y


@pytest.fixture
def readers_files():
    """The files that the docs take the reader to have."""
    X, y = load_iris(return_X_y=True, as_frame=True)
    X.assign(income=y).to_csv("new.csv", index=False)
    CliRunner().invoke(command, ["train", "new.csv", "--target", "income", "-o", "income.model"])
    margrave.write_libsvm(X, y, "train")
    Path("train.xz").write_bytes(lzma.compress(Path("train").read_bytes()))


@pytest.mark.parametrize("script", sorted(ROOT.glob("examples/*.py")), ids=lambda path: path.name)
def test_example(script):
    runpy.run_path(str(script))
    assert Path(f"{script.stem}.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page, "py(?:thon|con)")], ids=lambda path: path.name
)
def test_code_in_the_docs(page, readers_files):
    """A page's blocks run in order, and share their variables."""
    variables = {"__name__": "__main__", "margrave": margrave, "pandas": pandas}
    for code in blocks(page, "python"):
        exec(compile(code, page, "exec"), variables)
    for code in blocks(page, "pycon"):
        session = doctest.DocTestParser().get_doctest(code, variables, page.name, str(page), 0)
        assert not doctest.DocTestRunner().run(session).failed


def test_the_api_reference_is_current():
    made = runpy.run_path(str(ROOT / "docs/make_api.py"))["page"]()
    assert (ROOT / "docs/api.md").read_text(encoding="utf-8") == made, "run python docs/make_api.py"


@pytest.mark.parametrize("nested", [False, True])
def test_chen_wu_scores_the_svm_as_scikit_learn_does(iris, nested):
    run("chen_wu", "--sets iris --folds 3 --tables 3 --methods SVM" + " --nested" * nested)
    [row] = results(f"chen_wu{'_nested' * nested}_table_3.csv")
    folds = StratifiedKFold(3, shuffle=True, random_state=0)
    pipeline = make_pipeline(MinMaxScaler(), svm.SVC(kernel="linear"))
    search = GridSearchCV(pipeline, {"svc__C": 2.0 ** np.arange(-4, 9, 2)}, cv=folds)
    scores = cross_val_score(search, *iris, cv=folds) if nested else search.fit(*iris).best_score_
    assert float(row["accuracy"]) == pytest.approx(100 * np.mean(scores), abs=0.01)
    assert float(row["printed accuracy"]) == 95.33


def test_chen_wu_runs_every_method(iris, capsys):
    run("chen_wu", "--sets iris --folds 2")
    rows = results("chen_wu_table_3.csv") + results("chen_wu_table_4.csv")
    assert len(rows) == 17 and all(float(row["accuracy"]) > 80 for row in rows)
    assert "(1-0-0)" in capsys.readouterr().out  # as printed, IGEPSVM beats GEPSVM on iris


def test_li_wang_hu(iris):
    X = np.random.default_rng(0).random((400, 54))
    np.savetxt("covtype.data", np.c_[X * 9, 1 + X[:, 0] * 7], "%d", ",")
    run("li_wang_hu", "--repeats 1 --sizes 200 400 --neighbours 4 8 --forest-rows 150")
    board = {row["method"]: row for row in results("li_wang_hu.csv")[:6]}
    assert board["edges"]["rows"] == board["random, as many as edges"]["rows"]
    assert float(board["edges + centres"]["rows"]) == float(board["edges"]["rows"]) + 100
    assert len(list(Path("results").glob("*.png"))) == 2


def test_svm_hc():
    for name in "a9a", "a9a.t", "w7a", "w7a.t":
        X = 1.0 * (np.random.default_rng(len(name)).random((150, 30)) < 0.4)
        margrave.write_libsvm(X, X[:, 0], name)
    run("svm_hc", "--repeats 1 --sizes 100 150")
    rows = [row for row in results("svm_hc.csv") if row["varied"] == "rows"]
    empty = {row["method"] for row in rows if float(row["rows"]) == 0}
    assert empty == {"SVM-DC as printed"}  # no two of these rows are within its radius


def test_a_missing_data_set_is_named():
    with pytest.raises(SystemExit, match="has no a9a"):
        run("svm_hc", "")
