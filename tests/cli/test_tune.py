import numpy as np
import pandas as pd
import pytest
from shared_data import shared_file
from sklearn import svm
from sklearn.model_selection import GridSearchCV, StratifiedKFold

import margrave
from margrave.cli.trials import SUPERVISED


def test_raw_svmguide1_needs_no_option(run):
    result = run("tune -o m", shared_file("raw/svmguide1"))
    assert "Searching scaled" in result.stderr and "Searching unscaled" in result.stderr
    X, y = margrave.read_libsvm(shared_file("raw/svmguide1.t"))
    assert margrave.load("m").score(X, y) >= 0.965


def test_the_table_and_the_model_are_libsvm_s(run, blobs):
    X, y, X_test, _ = blobs
    result = run("tune train.txt -o m --no-scale --grid C=0.01,1,1000 --gamma 0.5 --tol 1e-6")
    cv = StratifiedKFold(5, shuffle=True, random_state=0)
    peer = GridSearchCV(svm.SVC(gamma=0.5, tol=1e-6), {"C": [0.01, 1, 1000]}, cv=cv).fit(X, y)
    scores = [float(line.split()[1]) for line in result.stdout.splitlines()[1:]]
    assert scores == sorted(peer.cv_results_["mean_test_score"].round(4), reverse=True)
    assert peer.best_params_["C"] == margrave.load("m").C
    assert (margrave.load("m").predict(X_test) == peer.predict(X_test)).all()


@pytest.mark.parametrize("loud, kind", [(0, margrave.SVC), (1, margrave.PreparedModel)])
def test_it_scales_only_where_that_helps(run, loud, kind):
    X = np.random.default_rng(0).normal(size=(200, 30))
    y = X[:, 0] > 0
    X[:, loud] *= 1000
    np.savez("data.npz", X=X, y=y)
    run("tune data.npz -o m --folds 3")
    assert type(margrave.load("m")) is kind
    assert margrave.load("m").score(X, y) > 0.9


def test_a_table_with_a_heat_map(run, people, tmp_path):
    pytest.importorskip("matplotlib")
    run("tune people.csv --target label -o m --plot map.png --scoring roc_auc --top 3")
    assert (tmp_path / "map.png").read_bytes().startswith(b"\x89PNG")
    assert margrave.load("m").score(people, people["label"]) > 0.85


def test_weighted_regression(run):
    x = np.linspace(0, 6, 120)
    table = pd.DataFrame({"x": x, "w": 1 + np.arange(120) % 2, "y": 5e4 + 1e3 * np.sin(x)})
    table.to_csv("wave.csv", index=False)
    assert "r2" in run("tune wave.csv --target y --weight w -o m --folds 3").stdout
    assert margrave.load("m").score(table, table["y"]) > 0.98


@pytest.mark.parametrize("method", [name for name in SUPERVISED if "svr" not in name])
def test_every_classifier(run, blobs, method):
    run(f"tune train.txt -o m --method {method} --folds 2 --grid gamma=0.1,0.3 --no-scale")
    assert margrave.load("m").score(*blobs[2:]) > 0.55


def test_halving_lists_the_last_round_first(run):
    X = np.random.default_rng(0).normal(size=(12_000, 2))
    np.savez("data.npz", X=X, y=X[:, 0] > X[:, 1] ** 2)
    table = run("tune data.npz -o m --halving --folds 2 --no-scale --gamma 1").stdout
    assert [line.split()[1] for line in table.splitlines()[1:]] == ["12,000"] * 2 + ["4,000"] * 4


def test_failures_and_edges_are_told_in_sentences(run, blobs):
    result = run("tune train.txt -o m --no-scale --gamma 1 --grid C=-1,0.01,1")
    assert result.stdout.splitlines()[-1].split()[:2] == ["-1", "failed"]
    assert "some candidates failed: The 'C' parameter" in result.stderr
    assert "The best C is the greatest tried" in result.stderr
    assert "Traceback" not in result.stderr


@pytest.mark.parametrize(
    "options, cause",
    [
        ("--grid C", "NAME=VALUE"),
        ("--grid cost=1,2", "no parameter cost"),
        ("--grid C=1,2 -C 3", "both"),
        ("--grid C=-1", "Error: The 'C' parameter"),
        ("--task one-class", "need a target"),
        ("--scoring r2", "does not go with"),
        ("--scoring roc_auc", "two classes"),
        ("--folds 1000", "1000"),
    ],
)
def test_refusals(refusal, blobs, tmp_path, options, cause):
    assert cause in refusal(f"tune train.txt -o m {options}")
    assert not (tmp_path / "m").exists()
