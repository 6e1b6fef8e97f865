"""svm-train, svm-predict and svm-scale, against LIBSVM's own programs."""

import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

import margrave

pytestmark = pytest.mark.skipif(not shutil.which("svm-train"), reason="needs LIBSVM's tools")

NUMBER = re.compile(r"-?\d+\.?\d*(?:e[-+]?\d+)?")


def theirs(line):
    return subprocess.run(line.split(), capture_output=True, text=True, check=True).stdout


def write(labels=(7, -2, 3, 0), kernel=2, regress=False):
    """Labels in no order, and test rows with a column that training lacks."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 5)).round(3) * (rng.random((400, 5)) < 0.8)
    X[:120, 4] = 0
    score = X[:, 0] + X[:, 1] + rng.normal(size=400)
    cuts = np.quantile(score, np.linspace(0, 1, len(labels) + 1)[1:-1])
    y = score if regress else np.array(labels)[np.digitize(score, cuts)]
    if kernel != 4:
        margrave.write_libsvm(X[:120], y[:120], "train")
        margrave.write_libsvm(X[120:], y[120:], "test")
        return X[120:]
    serials = np.r_[rng.permutation(120), np.zeros(280, int)] + 1
    gram = (1 + X @ X[np.argsort(serials[:120])].T) ** 2 / 10
    rows = [
        " ".join([str(label), f"0:{serial}", *(f"{j}:{k}" for j, k in enumerate(row, 1))]) + "\n"
        for label, serial, row in zip(y, serials, gram, strict=True)
    ]
    Path("train").write_text("".join(rows[:120]))
    Path("test").write_text("".join(rows[120:]))
    return gram[120:]


def assert_same_lines(ours, expected, **tolerance):
    """The same words, and close numbers. The iterations and their dots are each solver's own."""
    ours, expected = (re.sub(r"(?m)^[.*]+\n|#iter = \d+", "", text) for text in (ours, expected))
    assert NUMBER.sub("#", ours) == NUMBER.sub("#", expected)
    found, wanted = (list(map(float, NUMBER.findall(text))) for text in (ours, expected))
    assert found == pytest.approx(wanted, **tolerance)


def assert_read_alike(run, model, options="", **tolerance):
    said = run(f"svm-predict {options} test {model} ours").stdout
    assert said == theirs(f"svm-predict {options} test {model} theirs")
    assert_same_lines(*(Path(name).read_text() for name in ("ours", "theirs")), **tolerance)


@pytest.mark.parametrize("kernel", range(5))
@pytest.mark.parametrize("svm_type", range(5))
def test_each_reads_the_others_models(run, svm_type, kernel):
    write(kernel=kernel, regress=svm_type > 2)
    shape = {1: "-d 2 -r 1", 3: "-g 0.01 -r -0.5"}.get(kernel, "")
    options = f"-s {svm_type} -t {kernel} {shape} -c 2 -n 0.8 -p 0.2 -e 1e-7 -q train"
    run(f"svm-train {options} our.model")
    theirs(f"svm-train {options} their.model")
    for model in "our.model", "their.model":
        assert_read_alike(run, model, abs=1e-9)


@pytest.mark.parametrize(
    ("options", "labels"),
    [
        ("-s 0 -c 4", (7, -2, 3, 0)),
        ("-s 0 -w1 3 -w-1 0.5 -h 0 -m 10", (-1, 1)),
        ("-s 0 -t 4", (5, 2)),
        ("-s 1 -n 0.7", (2, 5, 1)),
        ("-s 2 -n 0.3", (1,)),
        ("-s 3 -p 0.3", ()),
        ("-s 4 -n 0.4", ()),
    ],
)
def test_training_prints_the_same_lines_and_header(run, options, labels):
    write(labels, 4 if "-t 4" in options else 2, regress=not labels)
    said = run(f"svm-train {options} -e 1e-7 train").stdout
    assert_same_lines(said, theirs(f"svm-train {options} -e 1e-7 train their.model"), abs=1e-3)
    headers = (
        Path(name).read_text().partition("\nSV")[0] for name in ("train.model", "their.model")
    )
    assert_same_lines(*headers, abs=1e-4)


@pytest.mark.parametrize("labels", [(1, -1), (2, 9), (9, 2), (7, -2, 3, 0), ()])
def test_probabilities_travel_both_ways(run, labels):
    write(labels, regress=not labels)
    options = f"-s {0 if labels else 3} -b 1 -q train"
    run(f"svm-train {options} our.model")
    theirs(f"svm-train {options} their.model")
    for model in "our.model", "their.model":
        assert_read_alike(run, model, "-b 0", abs=1e-9)
        assert_read_alike(run, model, "-b 1", abs=2e-6)  # six digits are written
    if not labels:
        scales = [
            margrave.load_libsvm_model(f"{who}.model").laplace_scale_ for who in ("our", "their")
        ]
        assert scales[0] == pytest.approx(scales[1], rel=0.1)


@pytest.mark.parametrize("options", ["-s 0", "-s 0 -t 4", "-s 2", "-s 3"])
def test_leaving_one_out_gives_the_same_score(run, options):
    write((1, -1), 4 if "-t 4" in options else 2, regress=options == "-s 3")
    line = f"svm-train {options} -e 1e-7 -v 120 -q train"
    assert_same_lines(run(line).stdout, theirs(line), abs=1e-4)
    assert not Path("train.model").exists()


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_the_library_reads_and_writes_the_format(run, kernel):
    X_test = write()
    model = margrave.SVC(kernel=kernel).fit(*margrave.read_libsvm("train", n_features=5))
    margrave.save_libsvm_model(model, "our.model")
    theirs("svm-predict test our.model out")
    assert (np.loadtxt("out") == model.predict(X_test)).all()
    theirs("svm-train train their.model")
    theirs("svm-predict test their.model out")
    loaded = margrave.load_libsvm_model("their.model", n_features=5)
    assert (np.loadtxt("out") == loaded.predict(X_test)).all()


def test_a_model_with_no_support_vectors(run):
    write(regress=True)
    run("svm-train -s 3 -p 100 train our.model")
    run("svm-predict test our.model ours")
    theirs("svm-predict test our.model theirs")
    assert Path("ours").read_text() == Path("theirs").read_text()


@pytest.mark.parametrize("options", ["", "-l 0", "-l -3 -u 0.5 -y -1 1"])
def test_scaling_writes_the_same_bytes(run, options):
    write(regress=True)
    with Path("train").open("a") as file:
        file.write("0.5 2:0 9:1e-3\n1\n")
    ours = run(f"svm-scale {options} -s our.range train").stdout
    assert ours == theirs(f"svm-scale {options} -s their.range train")
    assert Path("our.range").read_text() == Path("their.range").read_text()
    result = run("svm-scale -r their.range test")
    assert result.stdout == theirs("svm-scale -r our.range test")
    assert "feature index 5" in result.stderr


def test_faults_are_named(run, refusal):
    write(regress=True)
    assert "whole numbers" in refusal("svm-train train")
    assert "0:serial_number" in refusal("svm-train -s 3 -t 4 train")
    assert "lower limit" in refusal("svm-scale -l 1 train")
    assert "not a range file" in refusal("svm-scale -r test train")
    assert "line 1" in refusal("svm-predict test train out")
    run("svm-train -s 3 train")
    assert "does not support probability" in refusal("svm-predict -b 1 test train.model out")
    Path("cut").write_text("".join(Path("train.model").read_text().splitlines(True)[:-1]))
    assert "support vectors, not" in refusal("svm-predict test cut out")
    assert not Path("out").exists()
