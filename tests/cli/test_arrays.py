"""Training and predicting on LIBSVM text and NPZ."""

import gzip
import json
import lzma
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from shared_data import shared_file
from sklearn import datasets, metrics, svm
from sklearn.preprocessing import StandardScaler

import margrave
from margrave.cli.methods import METHODS


def numbers(result):
    return np.loadtxt(result.stdout.splitlines(), delimiter=",")


def test_adult_scores_as_published(run):
    run("train -o model -C 1 --gamma 0.05", shared_file("large/a9a.train.libsvm.xz"))
    result = run("predict model --metrics scores", shared_file("large/a9a.test.libsvm.xz"))
    assert json.loads(Path("scores").read_text())["accuracy"] == pytest.approx(0.8509, abs=5e-4)
    assert len(result.stdout.splitlines()) == 16_281


def test_predictions_and_scores_match_scikit_learn(run, blobs):
    X, y, X_test, y_test = blobs
    run("train train.txt -o model -C 3 --gamma 0.4 --tol 1e-6 --class-weight 1=2")
    result = run("predict model test.txt --metrics scores")
    expected = svm.SVC(C=3, gamma=0.4, tol=1e-6, class_weight={1: 2}).fit(X, y).predict(X_test)
    assert result.stdout.splitlines() == list(map(str, expected))
    scores = json.loads(Path("scores").read_text())
    assert scores["confusion_matrix"] == metrics.confusion_matrix(y_test, expected).tolist()
    balanced = metrics.balanced_accuracy_score(y_test, expected)
    assert scores["balanced_accuracy"] == pytest.approx(balanced)
    assert f"Accuracy {np.mean(expected == y_test):.2%}" in result.stderr


@pytest.mark.parametrize("name", METHODS)
def test_every_method_predicts_as_the_library_does(run, blobs, name):
    X, y, X_test, _ = blobs
    run("train train.txt -o model --method", name)
    model = margrave.load("model")
    assert type(model).__name__ == METHODS[name].estimator
    result = run("predict model test.txt")
    assert numbers(result) == pytest.approx(model.predict(X_test))
    metric = {"classify": "Accuracy", "regress": "R²", "one-class": "Outliers"}[METHODS[name].task]
    assert metric in result.stderr
    assert METHODS[name].task == "one-class" or model.score(X, y) > 0.5
    assert f"{name} (" in run("inspect model").stdout


def test_options_reach_the_estimators_inside_a_method(run, blobs):
    options = "--method edge-kmeans --size 90 --refine 0 -C 4 --set n_neighbors=3"
    run(f"train train.txt -o model {options}")
    model = margrave.load("model")
    assert (model.n_rows_, model.estimator_.C, model.reducer_.n_neighbors) == ([90], 4, 3)
    run("train train.txt -o model --method igepsvm --landmarks 30 --nu 0.5 --set whiten=false")
    model = margrave.load("model")
    assert (model.landmarks_.shape[0], model.nu_, model.whiten) == (30, 0.5, False)


def test_fractional_targets_are_regressed(run, blobs):
    X, *_ = blobs
    y = X[:, 0] + 1e6
    np.savez("data.npz", X=X, y=y)
    assert "Task: regress" in run("train data.npz -o model").stderr
    predicted = numbers(run("predict model data.npz --metrics scores"))
    scores = json.loads(Path("scores").read_text())
    assert scores["r2"] == pytest.approx(metrics.r2_score(y, predicted))
    assert scores["mae"] == pytest.approx(metrics.mean_absolute_error(y, predicted))


def test_probabilities_and_decision_values_follow_the_prediction(run, blobs):
    *_, X_test, _ = blobs
    run("train train.txt -o model --probability")
    model = margrave.load("model")
    expected = np.c_[
        model.predict(X_test), model.predict_proba(X_test), model.decision_function(X_test)
    ]
    result = run("predict model test.txt --probabilities --decision-values")
    assert numbers(result) == pytest.approx(expected)


def test_scaling_is_stored_in_the_model(run, blobs):
    X, y, X_test, _ = blobs
    stretch = np.array([1e-3, 1e4, 1, 1])
    np.savez("train.npz", X=X * stretch, y=np.array(["a", "b", "c"])[y])
    np.savez("test.npz", X=X_test * stretch)
    run("train train.npz -o model --scale --tol 1e-6")
    scaler = StandardScaler().fit(X)
    expected = svm.SVC(tol=1e-6).fit(scaler.transform(X), y).predict(scaler.transform(X_test))
    assert run("predict model test.npz").stdout.split() == ["abc"[code] for code in expected]


@pytest.mark.parametrize("kernel", ["rbf", "poly"])
def test_a_test_file_may_lack_columns_or_have_unseen_ones(run, blobs, kernel):
    X, y, X_test, y_test = blobs
    run("train train.txt -o model --gamma 0.3 --tol 1e-8 --kernel", kernel)
    oracle = svm.SVC(kernel=kernel, gamma=0.3, tol=1e-8).fit(np.c_[X, np.zeros((len(X), 2))], y)
    for rows in X_test[:, :3], np.c_[X_test, X_test[:, :2]]:
        margrave.write_libsvm(rows, y_test, "other.txt")
        result = run("predict model other.txt --decision-values")
        expected = oracle.decision_function(np.pad(rows, [(0, 0), (0, 6 - rows.shape[1])]))
        assert numbers(result)[:, 1:] == pytest.approx(expected, abs=1e-4)
        assert ("training saw only 4" in result.stderr) == (rows.shape[1] > 4)


def test_the_model_remembers_that_its_columns_count_from_zero(run, blobs):
    X, y, X_test, y_test = blobs
    X_test[:, 0] = 0
    datasets.dump_svmlight_file(X, y, "train.txt", zero_based=True)
    datasets.dump_svmlight_file(X_test, y_test, "test.txt", zero_based=True)
    run("train train.txt -o model")
    assert (numbers(run("predict model test.txt")) == margrave.load("model").predict(X_test)).all()


def test_compression_goes_by_content(run, blobs):
    run("train train.txt -o model")
    expected, text = run("predict model test.txt").stdout, Path("test.txt").read_bytes()
    for name, content in (
        ("a.txt", gzip.compress(text)),
        ("b.gz", lzma.compress(text)),
        ("c.xz", text),
    ):
        Path(name).write_bytes(content)
        assert run("predict model", name).stdout == expected


def test_the_real_process_reads_standard_input(run, blobs):
    run("train train.txt -o model")
    process = subprocess.run(
        [sys.executable, "-m", "margrave", "predict", "model", "-"],
        input=gzip.compress(Path("test.txt").read_bytes()),
        capture_output=True,
        check=True,
    )
    assert process.stdout.decode() == run("predict model test.txt").stdout


@pytest.mark.filterwarnings("default::sklearn.exceptions.ConvergenceWarning")
def test_a_fit_that_ran_out_of_time_warns_and_resumes_to_the_optimum(run):
    X, y = datasets.make_classification(4000, flip_y=0.2, random_state=0)
    np.savez("data.npz", X=X, y=y)
    assert "Warning: " in run("train data.npz -o model -C 3 --tol 1e-6 --max-time 1e-9 -q").stderr
    assert margrave.load("model").kkt_gap_ > 1e-3
    run("train data.npz -o model --resume model")
    model, whole = margrave.load("model"), margrave.SVC(C=3, tol=1e-6).fit(X, y)
    assert model.kkt_gap_ <= 1e-6
    assert model.decision_function(X) == pytest.approx(whole.decision_function(X), abs=1e-4)
    run("train data.npz -o model --resume model")
    assert margrave.load("model").n_iter_ < whole.n_iter_  # a cold start would equal it


@pytest.mark.parametrize(
    ("content", "options", "cause"),
    [
        (b"1 1:1\n-1 1:nan\n", "", "line 2: expected a number, but found '1:nan'"),
        (b"1 1:1\n\n-1 2\n", "", "line 3: expected index:value"),
        (b"1 1:1\n1 1:2\n", "", "class"),
        (b"", "", "no rows"),
        (b"# only a comment\n", "", "no rows"),
        (gzip.compress(b"1 1:1\n-1 1:2\n", mtime=0)[:-9], "", "damaged or cut short"),
        (b"1 1:1\n-1 1:2\n", "-C -1", "'C'"),
        (b"1 1:1\n-1 1:2\n", "--gamma wide", "'gamma'"),
        (b"1 1:1\n-1 1:2\n", "--epsilon 1", "svc has no parameter epsilon"),
        (b"1 1:1\n-1 1:2\n", "--class-weight 7=2", "The labels are: -1, 1"),
        (b"1 1:1\n-1 1:2\n", "--target y", "are for tables"),
        (b"1 1:1\n-1 1:2\n", "--method svr --task classify", "does not go with"),
        (None, "", "does not exist"),
    ],
)
def test_bad_input_names_its_cause_and_spares_the_old_model(refusal, content, options, cause):
    Path("model").write_text("old")
    if content is not None:
        Path("data").write_bytes(content)
    assert cause in refusal(f"train data -o model {options}")
    assert Path("model").read_text() == "old"


def test_bad_arrays_and_bad_outputs_are_refused(run, refusal, blobs):
    X, y, *_ = blobs
    run("train train.txt -o model")
    np.savez("narrow.npz", X=X[:, :3], y=y)
    assert "has 3 columns, but the model needs 4" in refusal("predict model narrow.npz")
    np.savez("nan.npz", X=np.where(X > 2, np.nan, X), y=y)
    assert "NaN" in refusal("train nan.npz -o model")
    assert "would replace an input" in refusal("train train.txt -o train.txt")
    assert "there is no folder" in refusal("train train.txt -o nowhere/model")
    assert "not a margrave model" in refusal("predict train.txt test.txt")
    assert "train it with --probability" in refusal("predict model test.txt --probabilities")


def test_the_demo_shows_both_models_at_the_optimum(run):
    rows = [line.split() for line in run("demo --rows 500").stdout.splitlines()[1:3]]
    assert [row[0] for row in rows] == ["margrave", "scikit-learn"]
    assert all(0 < float(row[-1]) <= 1.5e-3 for row in rows)


def test_help_and_completion_import_no_numerics():
    script = """if True:
        import sys
        from click.shell_completion import BashComplete
        from margrave.cli import command
        for name in None, *command.commands:
            command([*filter(None, [name]), "--help"], standalone_mode=False)
        offered = BashComplete(command, {}, "margrave", "_").get_completions(["train"], "--ta")
        assert [item.value for item in offered] == ["--target", "--task"]
        assert not {"numpy", "sklearn", "numba", "pyarrow"} & set(sys.modules)
    """
    subprocess.run([sys.executable, "-c", script], check=True, capture_output=True)


def test_a_reduced_model_shows_its_gap(run, blobs):
    run("train train.txt -o model --method cure --refine exact")
    gap = margrave.load("model").estimator_.kkt_gap_
    assert f"gap on its rows: {gap:.3g}\n" in run("inspect model").stdout


def test_a_class_weight_must_be_a_number(refusal, blobs):
    assert "not LABEL=WEIGHT" in refusal("train train.txt -o model --class-weight 1=none")
