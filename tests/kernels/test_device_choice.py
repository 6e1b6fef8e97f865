"""How the choice of a device travels, and what happens on a machine without one."""

import pickle
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from click.testing import CliRunner
from sklearn.base import clone

import margrave
from margrave.cli import command
from margrave.io.prepared_model import unwrapped
from margrave.reduce import ClusterCenters, DensityEdges, EdgeKMeans

X = np.random.default_rng(0).normal(size=(60, 3))
y = (X[:, 0] > 0) * 1
FIXTURES = sorted((Path(__file__).parents[1] / "io/fixtures/0.1.0").glob("*.model"))
KINDS = [
    *(margrave.SVC, margrave.NuSVC, margrave.SVR, margrave.NuSVR, margrave.OneClassSVM),
    *(margrave.IGEPSVM, margrave.GEPSVM, margrave.TwinSVM, margrave.ProximalSVM),
    *(margrave.LagrangianSVM, margrave.RSVM, margrave.LocalSVC, margrave.ReducedSVC),
    *(EdgeKMeans, DensityEdges, ClusterCenters),
]


@pytest.fixture
def no_cupy(monkeypatch):
    monkeypatch.setitem(sys.modules, "cupy", None)


@pytest.mark.parametrize("kind", KINDS)
def test_without_cupy_a_fit_says_what_to_install(kind, no_cupy):
    with pytest.raises(ValueError, match=r"needs CuPy.*margrave\[cuda\]"):
        kind(device="cuda").fit(X, y)
    with pytest.raises(ValueError, match="'device' parameter"):
        kind(device="gpu").fit(X, y)


def test_a_part_that_asks_for_the_gpu_is_heard(no_cupy):
    for model in (
        margrave.LocalSVC(margrave.SVC(device="cuda")),
        margrave.ReducedSVC(EdgeKMeans(device="cuda")),
        margrave.SearchCV(margrave.ProximalSVM(device="cuda"), {"C": [1, 2]}),
    ):
        with pytest.raises(ValueError, match="needs CuPy"):
            model.fit(X, y)


def test_without_a_gpu_a_fit_says_so(monkeypatch):
    def current():
        raise RuntimeError("cudaErrorNoDevice")

    cupy = SimpleNamespace(cuda=SimpleNamespace(Device=current))
    monkeypatch.setitem(sys.modules, "cupy", cupy)
    monkeypatch.setitem(sys.modules, "array_api_compat", SimpleNamespace(cupy=cupy))
    with pytest.raises(ValueError, match=r"needs an NVIDIA GPU.*cudaErrorNoDevice"):
        margrave.SVC(device="cuda").fit(X, y)


@pytest.mark.parametrize(
    "line", ["train F -o out", "tune F -o out", "reduce F -o out", "compare F", "predict F F"]
)
def test_a_command_refuses_before_it_reads(line, no_cupy, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("F").write_bytes(b"\0 neither data nor a model")
    result = CliRunner().invoke(command, [*line.split(), "--device", "cuda"])
    assert result.exit_code == 1
    assert result.stderr.startswith("Error: The device 'cuda' needs CuPy")


@pytest.mark.parametrize("path", FIXTURES, ids=lambda path: path.stem)
def test_a_model_older_than_the_parameter_is_on_the_cpu(path):
    model, *_ = unwrapped(margrave.load(path))
    assert model.device == clone(model).device == "cpu"


def test_a_pickle_older_than_the_parameter_is_on_the_cpu():
    model = margrave.SVC().fit(X, y)
    del model.device
    model = pickle.loads(pickle.dumps(model))
    assert model.get_params()["device"] == "cpu" and model.score(X, y) > 0.9
