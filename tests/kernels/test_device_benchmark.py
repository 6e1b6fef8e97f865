"""benchmarks/gpu.py, on tiny problems, with scikit-learn's estimators in place of cuML's."""

import re
import runpy
import subprocess
import sys
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from sklearn import svm

SCRIPT = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks/gpu.py"))


@pytest.fixture
def pytest_run(monkeypatch):
    """Stands for the run of the tests, which would include this one."""
    run = SimpleNamespace(returncode=0, words=None)
    monkeypatch.setattr(subprocess, "run", lambda words, **_: vars(run).update(words=words) or run)
    return run


def test_it_runs_the_tests_and_times_every_contestant(
    gpu, pytest_run, monkeypatch, tmp_path, capsys
):
    monkeypatch.setitem(sys.modules, "cuml", SimpleNamespace(__spec__=ModuleSpec("cuml", None)))
    monkeypatch.setitem(sys.modules, "cuml.svm", svm)
    table = np.random.default_rng(0).integers(1, 4, (300, 55))
    np.savetxt(tmp_path / "covtype.data.gz", table, "%d", ",")
    SCRIPT["main"](["--share", "0.002", "--covtype", str(tmp_path / "covtype.data.gz")])
    assert pytest_run.words[-2:] == ["-k", "real_gpu"]
    out = capsys.readouterr().out
    assert len(re.findall(r"cuda fits at [\d.]+x cpu", out)) == 7 and out.count("x cuML") == 5
    results = [re.findall(rf"{who} +fit .*(score \S+|kept \S+)", out) for who in ("cuda", "cpu")]
    assert len(results[0]) == 7 and results[0] == results[1]


def test_it_times_nothing_if_a_test_fails(gpu, pytest_run):
    pytest_run.returncode = 1
    with pytest.raises(SystemExit, match="tests failed"):
        SCRIPT["main"]([])


def test_it_does_not_pass_without_a_gpu(monkeypatch):
    monkeypatch.setitem(sys.modules, "cupy", None)
    with pytest.raises(SystemExit, match="needs CuPy"):
        SCRIPT["main"]([])
