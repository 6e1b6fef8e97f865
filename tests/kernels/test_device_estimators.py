"""The estimators with device="cuda", from end to end."""

import pickle
import sys

import numpy as np
import pytest

import margrave
from margrave.runtime import device as devices
from margrave.runtime.job import running, side_by_side

pytestmark = pytest.mark.usefixtures("gpu")

X = np.random.default_rng(0).normal(size=(300, 4))
y = (X[:, 0] > X[:, 1] ** 2 - 1) * 1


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
