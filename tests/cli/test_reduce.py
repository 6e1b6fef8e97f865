"""Reduced files, for other tools."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_svmlight_file

import margrave
from margrave.cli.methods import METHODS
from margrave.reduce import ClusterCenters


@pytest.mark.parametrize("name", [name for name, method in METHODS.items() if method.reducer])
def test_the_file_holds_what_the_reducer_returns(run, blobs, name):
    X, y, *_ = blobs
    reducer = METHODS[name].build_reducer().set_params(size=60, random_state=0)
    expected, labels = reducer.fit_resample(X, y)
    run("reduce train.txt -o few --weights-output weights --size 60 --method", name)
    found, found_labels = load_svmlight_file("few")
    assert found.toarray() == pytest.approx(expected)
    assert (found_labels == labels).all()
    assert np.loadtxt("weights") == pytest.approx(reducer.sample_weight_)


def test_scaling_guides_the_reducer_but_stays_out_of_the_file(run, blobs):
    X, y, *_ = blobs
    X = X * [1, 1e4, 1, 1] + 50
    np.savez("data.npz", X=X, y=y)
    run("reduce data.npz -o few.npz --scale --size 30 --method cluster-centers")
    reducer = ClusterCenters(size=30, random_state=0)
    centres, _ = reducer.fit_resample((X - X.mean(0)) / X.std(0), y)
    found = np.load("few.npz")
    assert found["X"] == pytest.approx(centres * X.std(0) + X.mean(0))
    assert found["sample_weight"] == pytest.approx(reducer.sample_weight_)


def test_a_table_keeps_its_own_rows_and_gains_made_ones_in_its_own_terms(run, people):
    people.to_csv("local.csv", index=False, sep=";", decimal=",", date_format="%d.%m.%Y")
    run("reduce local.csv --target label -o few.csv --set n_neighbors=1 --set n_clusters=6")
    few = pd.read_csv("few.csv", keep_default_na=False, na_values=[""])
    few["joined"] = pd.to_datetime(few["joined"], format="ISO8601")
    kept, made = few[few["id"].notna()], few[few["id"].isna()]
    expected = people.iloc[kept["id"] - 1].reset_index(drop=True)
    pd.testing.assert_frame_equal(kept, expected, check_dtype=False)
    assert 0 < len(made) < len(kept) < len(people)
    assert made["age"].between(18, 80).all() and made["country"].isin(people["country"]).all()
    run("train few.csv --target label --ignore id,remark -o model")


def test_a_misleading_name_is_refused(refusal, blobs):
    assert "plain LIBSVM" in refusal("reduce train.txt -o few.csv")
    assert not Path("few.csv").exists()


def test_a_model_of_the_reduced_table_suits_the_whole_table(run, people):
    signs = np.where(people["label"] == "yes", "+ve", "-ve")
    people.assign(site="north", label=signs).to_csv("people.csv", index=False)
    run("reduce people.csv --target label -o few.csv")
    run("train few.csv --target label -o model")
    model = margrave.load("model")
    used = [feature.name for feature in model.preparation.features]
    assert used == ["age", "Größe", "country", "joined", "income"]
    run("predict model people.csv --metrics scores")
    assert json.loads(Path("scores").read_text())["accuracy"] > 0.85
