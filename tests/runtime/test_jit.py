"""Compilation, seen from fresh processes."""

import os
import subprocess
import sys

import pytest

COUNT_COMPILES = """
from numba.core import event
with event.install_recorder("numba:compile") as recorder:
    {}
print(len(recorder.buffer))
"""


def run(code, folder=None, stderr=None, **environment):
    environment = os.environ | environment | {"PYTHONDONTWRITEBYTECODE": "1"}
    command = [sys.executable, "-c", code]
    return subprocess.check_output(command, cwd=folder, env=environment, stderr=stderr, text=True)


@pytest.fixture
def package(tmp_path):
    """One compiled function that calls another in a second file."""
    (tmp_path / "toy").mkdir()
    header = "from margrave.runtime.jit import compiled, inlined\n"
    (tmp_path / "toy/inner.py").write_text(header + "@inlined\ndef part():\n    return 1\n")
    outer = "from toy.inner import part\n@compiled\ndef whole():\n    return part() + 1\n"
    (tmp_path / "toy/outer.py").write_text(header + outer)
    return tmp_path


CALL = "from toy.outer import whole; print(whole())"


def test_importing_compiles_nothing(tmp_path):
    code = COUNT_COMPILES.format("from margrave import *")
    assert run(code, NUMBA_CACHE_DIR=str(tmp_path)).split() == ["0"]


def test_a_later_process_loads_a_fit_from_the_cache():
    fit = "import margrave, numpy; X = numpy.random.default_rng(0).random((3000, 2)); "
    fit += "margrave.SVC().fit(X, X[:, 0] > 0.5).predict(X)"
    run(fit)
    assert run(COUNT_COMPILES.format(fit)).split() == ["0"]


FIT = """
import numpy, margrave
from scipy import sparse
rng = numpy.random.default_rng(1)
for X, gamma in {}:
    y = X @ rng.normal(size=X.shape[1]) + rng.normal(size=X.shape[0]) > 0
    margrave.SVC(gamma=gamma, cache_size=50).fit(X[:{}], y[:{}]).predict(X[:1024])
"""
CROWDED = "(rng.normal(size=(30_000, 3)).round(1), 20),"
WIDE = "(rng.normal(size=(5000, 400)), 'scale'),"
TEXT = "(sparse.random_array((9000, 8000), density=0.004, format='csr', rng=rng), 'scale'),"


@pytest.mark.parametrize("data", [CROWDED, TEXT + WIDE], ids=["short", "long"])
def test_a_trial_on_a_sample_compiles_for_large_fits_too(tmp_path, data):
    run(FIT.format(data, 1500, 1500), NUMBA_CACHE_DIR=str(tmp_path))
    large = COUNT_COMPILES.format(f"exec({FIT.format(data, None, None)!r})")
    assert run(large, NUMBA_CACHE_DIR=str(tmp_path)).split() == ["0"]


@pytest.mark.parametrize("switch", ["enable", "disable"])
def test_compiling_leaves_the_collector_as_it_was(tmp_path, switch):
    code = f"import gc, numpy; from margrave.kernels.rows import column_moments as f; gc.{switch}()"
    code += "; f(numpy.eye(2), numpy.arange(2), numpy.ones(2)); print(gc.isenabled())"
    assert run(code, NUMBA_CACHE_DIR=str(tmp_path)).split() == [str(switch == "enable")]


def test_the_cache_notices_a_change_in_a_called_file(package):
    assert run(CALL, package).split() == ["2"]
    assert run(COUNT_COMPILES.format(CALL), package).split() == ["2", "0"]
    inner = package / "toy/inner.py"
    inner.write_text(inner.read_text().replace("return 1", "return 5"))
    assert run(CALL, package).split() == ["6"]


def test_an_upgrade_may_rename_the_types_in_the_cache(package):
    source = """from collections import namedtuple
from margrave.runtime.jit import compiled
{0} = namedtuple("{0}", "size")
@compiled
def size(shape):
    return shape.size
print(size({0}(3)))
"""
    for name in "Old", "New":
        (package / "toy/shapes.py").write_text(source.format(name))
        assert run("import toy.shapes", package).split() == ["3"]


def test_works_with_nowhere_to_write(package):
    blocked = package / "toy/__pycache__"
    blocked.touch()  # a file in the way stops even root
    folders = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], str(blocked / "x"))
    assert run(CALL, package, **folders).split() == ["2"]


@pytest.mark.skipif(not hasattr(os, "openpty"), reason="needs a terminal")
def test_a_terminal_is_told_of_compiling_once(tmp_path):
    code = "import numpy; from margrave.kernels.rows import column_moments as f; "
    code += "f(numpy.eye(2), numpy.arange(2), numpy.ones(2))"
    screen, terminal = os.openpty()
    run(code, stderr=terminal, NUMBA_CACHE_DIR=str(tmp_path))
    os.write(terminal, b"end")
    assert os.read(screen, 1000).count(b"compiling") == 1
