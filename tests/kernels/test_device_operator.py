"""What only a device can get wrong. The tests that it shares with the CPU are beside these."""

import dataclasses
import gc
import sys
import threading
import tracemalloc
from types import SimpleNamespace

import array_api_strict as strict
import numpy as np
import pytest
from optimality import kernel_matrix, kkt_gap
from scipy import sparse
from scipy.spatial.distance import cdist

from margrave import SVC, OneClassSVM
from margrave.kernels import Basis, Kernel, resident
from margrave.kernels.nearest import nearest_centres
from margrave.kernels.neighbours import Neighbourhoods
from margrave.kernels.operator import SAFETY
from margrave.runtime import device as devices

X = np.random.default_rng(0).normal(size=(2000, 30))
y = X[:, 0] > X[:, 1] ** 2 - 1
EVERY, RBF = np.arange(len(X)), Kernel("rbf", 0.03)


@pytest.fixture
def small_gpu(gpu, monkeypatch):
    """Runs the test on a copy of the device with 8 MB, which notes the size of each upload."""
    device = dataclasses.replace(gpu, memory=2**23)
    device.uploads = []
    device.upload = lambda array: device.uploads.append(array.size) or gpu.upload(array)
    monkeypatch.setattr(devices, "cuda", lambda: device)
    with devices.on_device("cuda"):
        yield device


def test_rows_are_sent_once_and_freed_with_their_points(small_gpu):
    gc.collect()
    basis, held = Basis(RBF, X), len(resident._copies)
    for dtype in np.float32, np.float64:
        basis.gram().apply(EVERY[:9], EVERY[:9], np.ones(9), dtype)
        assert sum(small_gpu.uploads) >= X.size
        small_gpu.uploads.clear()
        basis.gram().apply(EVERY, EVERY[:9], np.ones(9), dtype)
        assert sum(small_gpu.uploads) < 2 * len(X)
        small_gpu.uploads.clear()
    assert len(resident._copies) == held + 1
    del basis
    assert len(resident._copies) == held


def test_rows_that_do_not_fit_go_a_tile_at_a_time(small_gpu):
    rows = sparse.random_array((1500, 2000), density=0.01, format="csr", rng=0)
    columns, coef = np.arange(0, 1500, 100), np.arange(15.0)
    operator = Basis(RBF, rows).gram()
    operator.apply(columns, columns, coef)  # whatever must be imported or compiled
    tracemalloc.start()
    sums = operator.apply(np.arange(1500), columns, coef)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert max(small_gpu.uploads) <= small_gpu.tile and peak < small_gpu.memory / 2
    expected = kernel_matrix(rows.toarray(), rows[columns].toarray(), "rbf", RBF.gamma) @ coef
    np.testing.assert_allclose(sums, expected, rtol=1e-12)


def test_wide_sparse_rows_are_not_made_dense(small_gpu):
    rows = sparse.random_array((50, 10**6), density=1e-4, format="csr", rng=0)
    with pytest.raises(ValueError, match="about 100 values in 1,000,000 features"):
        SVC(device="cuda").fit(rows, y[:50])
    assert nearest_centres(rows, EVERY[:5], rows[:9]).tolist() == [0, 1, 2, 3, 4]
    assert Neighbourhoods(rows, EVERY[:50], y[:50]).holding(1, np.ones(50)).own.all()
    assert max(small_gpu.uploads, default=0) < 10**6


def test_a_search_over_many_tiles_finds_what_brute_force_does(small_gpu):
    rows, labels = np.round(X[:500, :6]), y[:500]  # with many ties
    distances = cdist(rows, rows)
    radii = np.sort(distances)[:, 8]
    balls = Neighbourhoods(rows + 0.5, EVERY[:500], labels).holding(9, np.ones(500))
    assert len(small_gpu.uploads) > 100
    np.testing.assert_array_equal(balls.radius, radii)
    others = (distances <= radii[:, None]) & (labels[:, None] != labels)
    np.testing.assert_array_equal(balls.other, others.sum(axis=1))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("spread", [0, 30, 400])
def test_the_error_bound_holds_far_from_the_origin(gpu, dtype, spread):
    rows, coef = X[:600] + spread * (EVERY[:600, None] % 3 == 0), X[:600, 0]
    with devices.on_device("cuda"):
        operator = Basis(RBF, rows).gram()
    expected = kernel_matrix(rows, rows, "rbf", RBF.gamma) @ coef
    error = np.abs(operator.apply(EVERY[:600], EVERY[:600], coef, dtype) - expected).max()
    assert error <= SAFETY * operator.rounding(EVERY[:600], coef, dtype)
    assert dtype is np.float32 or error < 1e-9


def test_float32_values_are_summed_in_float64(gpu):
    with devices.on_device("cuda"):
        ones = Basis(Kernel("poly", degree=0), np.ones((60_000, 1))).gram()
    sums = ones.apply(EVERY[:50], np.arange(60_000), np.full(60_000, 0.1), np.float32)
    np.testing.assert_allclose(sums, 6000, rtol=1e-12)


@pytest.mark.parametrize("spread", [20, 200])
def test_the_certificate_holds_where_errors_share_a_sign(gpu, spread):
    rows = np.random.default_rng(0).normal(size=(6000, 2)) + spread * (np.arange(6000) % 2)[:, None]
    model = OneClassSVM(gamma=0.1, device="cuda").fit(rows)
    gap, rounding = kkt_gap(model, rows, rows[:, 0])
    assert gap - rounding <= model.kkt_gap_ <= 1e-3


def test_products_that_round_their_factors_are_noticed(small_gpu, monkeypatch):
    def as_tf32(array):
        if array.dtype != strict.float32:
            return array
        bits = small_gpu.download(array).view(np.uint32) & np.uint32(0xFFFFE000)
        return small_gpu.upload(bits.view(np.float32))

    if small_gpu.xp is not strict:
        pytest.skip("a real GPU's mode is set when its process starts")
    assert dataclasses.replace(small_gpu).keeps_float32
    kind = type(strict.ones(1))
    product = kind.__matmul__
    monkeypatch.setattr(kind, "__matmul__", lambda a, b: product(as_tf32(a), as_tf32(b)))
    model = SVC(device="cuda").fit(X[:600], y[:600])
    assert not small_gpu.keeps_float32
    assert kkt_gap(model, X[:600], y[:600])[0] <= model.kkt_gap_ + 1e-12 <= 1e-3
    assert Basis(RBF, X).gram().quickest_precision(EVERY) is np.float64
    near = X[0] + np.array([[-1e-5], [1e-5]])
    np.testing.assert_array_equal(nearest_centres(X, EVERY, near), cdist(X, near).argmin(axis=1))


def test_every_thread_computes_on_the_callers_gpu(monkeypatch):
    state, used = threading.local(), set()

    class Gpu:
        mem_info = 2**25, 2**26

        def __init__(self, number=None):
            self.id = getattr(state, "number", 0) if number is None else number

        def use(self):
            state.number = self.id

    class Namespace:
        def __getattr__(self, name):
            used.add((threading.current_thread() is threading.main_thread(), Gpu().id))
            return (lambda a, device: np.array(a)) if name == "asarray" else getattr(np, name)

        def empty(self, shape, dtype, device):
            return np.empty(shape, dtype)

    parts = {"asnumpy": lambda array, out: np.array(array), "fuse": lambda function: function}
    cupy = type("cupy", (), {"cuda": SimpleNamespace(Device=Gpu), **parts})
    monkeypatch.setitem(sys.modules, "cupyx", SimpleNamespace(empty_pinned=np.empty))
    monkeypatch.setitem(sys.modules, "cupy", cupy)
    monkeypatch.setitem(sys.modules, "array_api_compat", SimpleNamespace(cupy=Namespace()))
    Gpu(1).use()
    SVC(device="cuda", n_jobs=2).fit(X[:1200], EVERY[:1200] % 3).predict(X[:9])
    assert used == {(True, 1), (False, 1)}
