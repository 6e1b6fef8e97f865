import shlex

import numpy as np
import pytest
from sklearn import svm

import margrave
from margrave.cli import contest
from margrave.cli.contest import Entry
from margrave.cli.trials import SUPERVISED
from margrave.io.options import Reading, Roles
from margrave.io.training_set import read_training_set
from margrave.runtime.job import time_left


def table_of(result):
    lines = result.stdout.partition("\n\n")[0].splitlines()[1:]
    return {line.split()[0]: line.split()[1:] for line in lines}


def test_every_method_is_listed_and_svc_s_line_is_libsvm_s(run, blobs):
    table = table_of(run("compare train.txt -C 3 --tol 1e-6 --budget 9999"))
    assert set(table) == set(SUPERVISED) - {"nu-svc", "svr", "nu-svr"}
    assert all(float(cells[0]) > 0.5 for cells in table.values())
    training, held = contest.divided(read_training_set("train.txt", Reading(), Roles()), 0)
    X, X_held = training.X.toarray(), held.X.toarray()
    assert len(np.unique(np.r_[X, X_held], axis=0)) == 300
    peer = svm.SVC(C=3, tol=1e-6).fit(X, training.y)
    score, _, _, *sizes = table["svc"]
    assert float(score) == round(peer.score(X_held, held.y), 4)
    assert sizes == ["240", str(len(peer.support_))]


def test_the_last_line_trains_with_the_same_options(run, people):
    people.to_csv("my people.csv", sep=";", index=False)
    options = "--target label --ignore id,income --delimiter ; --no-scale --class-weight yes=2"
    result = run(f"compare {options} -C 3 --set shrinking=false --methods svc", "my people.csv")
    _, *words = shlex.split(result.stdout.splitlines()[-1])
    run("", *words)
    model = margrave.load("svc.model")
    assert (model.estimator.C, model.estimator.shrinking) == (3, False)
    assert model.estimator.class_weight == {1: 2}
    assert "income" not in [feature.name for feature in model.preparation.features]


def test_regression_and_its_picture(run, people, tmp_path):
    pytest.importorskip("matplotlib")
    result = run("compare people.csv --target Größe --task regress --plot out.svg")
    assert set(table_of(result)) == {"svr", "nu-svr"}
    assert "nu-svr" in (tmp_path / "out.svg").read_text()


def test_a_failing_method_does_not_stop_the_rest(run, blobs):
    table = table_of(run("compare train.txt --methods svc,nu-svc --nu 1"))
    assert "infeasible:" in table["nu-svc"] and float(table["svc"][0]) > 0.6


@pytest.mark.parametrize("obeys, remark", [(True, "cut short"), (False, "no result in time")])
def test_a_method_that_outlasts_its_turn_is_marked(run, blobs, monkeypatch, obeys, remark):
    fit = margrave.ProximalSVM.fit

    def slow_fit(model, X, y):
        fit(model, X, y)
        while time_left() > 0 or not obeys:
            pass

    run("compare train.txt --methods proximal,svc")  # compiles
    monkeypatch.setattr(margrave.ProximalSVM, "fit", slow_fit)
    table = table_of(run("compare train.txt --methods proximal,svc --budget 3"))
    assert " ".join(table["proximal"]).endswith(remark)
    assert (table["proximal"][0] != "-") == obeys
    assert len(table["svc"]) == 5


def test_the_recommendation():
    def choice(*entries):
        return contest.recommended([Entry(*each) for each in entries], 10_000)[0].name

    poor = "proximal", 0.8, 0.01, 0
    assert choice(("svc", 0.9, 30, 1), ("local", 0.899, 2, 1), poor) == "local"
    assert choice(("svc", 0.9, 30, 1), ("local", 0.89, 2, 1), poor) == "svc"
    assert choice(("local", 0.9, 0.1, 0), ("svc", 0.899, 0.2, 0)) == "svc"
    assert choice(("local", 0.9, 2, 0, (), True), ("cure", 0.899, 9, 0)) == "cure"


@pytest.mark.parametrize(
    "options, cause",
    [
        ("--methods forest", "not one of"),
        ("--methods svc,svr", "does not go with"),
        ("--methods svc --size 10", "takes size"),
        ("--max-time 5", "--budget"),
        ("--budget 1e-9", "no time was left"),
    ],
)
def test_refusals(refusal, blobs, options, cause):
    assert cause in refusal(f"compare train.txt {options}")
