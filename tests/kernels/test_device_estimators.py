"""The estimators with device="cuda", from end to end."""

import pickle
import sys

import numpy as np
import pytest
from click.testing import CliRunner
from optimality import dual_objectives, kkt_gap
from scipy import sparse
from sklearn import svm
from sklearn.base import clone
from sklearn.datasets import make_classification

import margrave
from margrave.cli import command
from margrave.reduce import ClusterCenters, DensityEdges, EdgeKMeans
from margrave.runtime import device as devices
from margrave.runtime.job import running, side_by_side

pytestmark = pytest.mark.usefixtures("downloads")

X = np.random.default_rng(0).normal(size=(300, 4))
y = (X[:, 0] > X[:, 1] ** 2 - 1) * 1
MACHINES = ["SVC", "NuSVC", "SVR", "NuSVR", "OneClassSVM"]
PLANES = ["IGEPSVM", "GEPSVM", "TwinSVM", "ProximalSVM", "LagrangianSVM", "RSVM"]


@pytest.fixture
def downloads(gpu, monkeypatch):
    """The shape of each result that comes from the device."""
    shapes, download = [], gpu.download
    _ = gpu.keeps_float32  # asked now, as its probe is no result
    monkeypatch.setattr(
        gpu, "download", lambda array: shapes.append(array.shape) or download(array)
    )
    return shapes


def values(model, rows):
    return getattr(model, "decision_function", model.predict)(rows)


@pytest.mark.parametrize("name", MACHINES)
@pytest.mark.parametrize("kernel", ["rbf", "linear", "poly", "sigmoid"])
def test_the_machines_agree_with_libsvm(name, kernel, downloads):
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(240, 150)) * (rng.random((240, 150)) < 0.2)  # wide: one optimum
    train, test, target = rows[:120], rows[120:], rows[:120, :20].sum(axis=1) / 2
    target = np.digitize(target, [-0.6, 0, 0.6]) if "SVC" in name else target
    gamma, coef0 = (0.002, -0.5) if kernel == "sigmoid" else (0.1, 1)
    params = {"kernel": kernel, "gamma": gamma, "coef0": coef0, "tol": 1e-9}
    ours = getattr(margrave, name)(**params, device="cuda").fit(sparse.csr_array(train), target)
    theirs = getattr(svm, name)(**params).fit(train, target)
    assert downloads
    np.testing.assert_array_equal(ours.support_, theirs.support_)
    np.testing.assert_allclose(values(ours, test), values(theirs, test), atol=1e-4)
    np.testing.assert_allclose(values(ours.to_sklearn(), test), values(ours, test), atol=1e-9)


@pytest.mark.parametrize(
    ("name", "kernel"), [("SVC", "linear"), ("SVC", "poly"), *((name, "rbf") for name in MACHINES)]
)
def test_past_one_block_the_certificate_is_true(name, kernel):
    rows, target = make_classification(2800, 8, n_informative=5, flip_y=0.05, random_state=0)
    target = target if "SVC" in name else target + rows[:, 0]
    params = {"kernel": kernel, "gamma": 0.05, "degree": 2, "coef0": 1, "tol": 1e-5}
    ours = getattr(margrave, name)(**params, device="cuda").fit(rows, target)
    theirs = getattr(svm, name)(**params).fit(rows, target)
    gap, rounding = kkt_gap(ours, rows, target)
    assert gap - rounding <= ours.kkt_gap_ <= 1e-5
    objectives = [dual_objectives(model, rows, target, 0.05) for model in (ours, theirs)]
    np.testing.assert_allclose(*objectives, rtol=2e-5)
    if "SVC" in name:  # most of these labels come from float32
        np.testing.assert_array_equal(ours.predict(rows), ours.to_sklearn().predict(rows))


def test_an_unscaled_linear_problem_reaches_tol_as_on_the_cpu():
    rows, target = X * [1, 1, 1, 1e5], X[:, 0] + np.sin(9 * X[:, 1])
    gap, rounding = kkt_gap(
        margrave.SVR(kernel="linear", device="cuda").fit(rows, target), rows, target
    )
    assert gap <= 1e-3 + rounding


@pytest.mark.parametrize("name", PLANES)
def test_the_planes_agree_with_the_cpus(name, downloads):
    weights = np.arange(len(y)) % 4
    on_cpu = getattr(margrave, name)(n_landmarks=40)
    if hasattr(on_cpu, "tol"):  # iterations that round differently agree only as far as they go
        on_cpu.set_params(tol=1e-10)
    on_cpu.fit(X, y, weights)
    assert not downloads
    on_gpu = clone(on_cpu).set_params(device="cuda").fit(X, y, weights)
    assert (41, 41) in downloads  # the sums were made there
    np.testing.assert_allclose(values(on_gpu, X), values(on_cpu, X), rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize("kind", [EdgeKMeans, DensityEdges, ClusterCenters])
def test_the_reducers_agree_with_the_cpus(kind, downloads):
    on_cpu, on_gpu = (kind(random_state=0, device=d).fit_resample(X, y) for d in ("cpu", "cuda"))
    assert downloads
    np.testing.assert_allclose(on_gpu[0], on_cpu[0], atol=1e-12)


@pytest.mark.parametrize(
    "model",
    [
        margrave.LocalSVC(margrave.SVC(tol=1e-8), cell_size=100),
        margrave.ReducedSVC(estimator=margrave.SVC(tol=1e-8), refine="exact"),
        margrave.SearchCV(margrave.SVC(tol=1e-8), {"C": [0.1, 10]}),
        margrave.SearchCV(margrave.ProximalSVM(landmarks=X[:20], gamma=0.2), {"C": [0.1, 10]}),
    ],
    ids=["local", "reduced", "search", "search of planes"],
)
def test_an_estimator_inside_another_takes_it_to_the_gpu(model, downloads):
    on_gpu = clone(model).set_params(estimator__device="cuda").fit(X, y)
    assert downloads
    downloads.clear()
    np.testing.assert_allclose(values(on_gpu, X), values(clone(model).fit(X, y), X), atol=1e-6)
    assert downloads


def test_the_commands_use_the_gpu_only_when_asked(tmp_path, monkeypatch, downloads):
    def run(line):
        downloads.clear()
        result = CliRunner().invoke(command, line.split(), catch_exceptions=False)
        assert result.exit_code == 0, result.output
        assert bool(downloads) == ("cuda" in line)
        return result.stdout

    monkeypatch.chdir(tmp_path)
    margrave.write_libsvm(X, y, "rows")
    run("reduce rows -o few --device cuda")
    run("tune rows -o model --grid C=1,10 --gamma 0.3 --device cuda")
    run("compare rows --methods svc,rsvm --device cuda")
    for method in "svc", "edge-kmeans":
        run(f"train rows -o model --method {method} --device cuda")
        assert run("predict model rows --device cuda") == run("predict model rows")


def test_each_task_of_a_job_keeps_its_own_device(gpu):
    def seen(name):
        with devices.on_device(name), devices.on_device("cpu"):
            return side_by_side(lambda _: devices.current_device(), range(4))

    with running(3):
        assert side_by_side(seen, ["cuda", "cpu"] * 3) == [[gpu] * 4, [None] * 4] * 3


@pytest.mark.parametrize(
    "kind", [margrave.SVC, margrave.IGEPSVM, margrave.LocalSVC, margrave.ReducedSVC]
)
def test_a_model_from_the_gpu_works_without_one(kind, tmp_path, monkeypatch):
    model = kind(device="cuda").fit(X, y)
    values, pickled = model.decision_function(X), pickle.dumps(model)
    margrave.save(model, tmp_path / "model")
    assert model.device == "cuda"
    assert b"array_api" not in pickled and b"cupy" not in pickled
    monkeypatch.setattr(devices, "cuda", sys.exit)
    for each in margrave.load(tmp_path / "model"), pickle.loads(pickled).set_params(device="cpu"):
        np.testing.assert_allclose(each.decision_function(X), values, atol=1e-7)


@pytest.mark.parametrize("kernel", ["precomputed", np.inner])
def test_a_supplied_kernel_is_refused(kernel):
    with pytest.raises(ValueError, match="only the built-in kernels"):
        margrave.SVC(kernel=kernel, device="cuda").fit(X @ X.T, y)
