import hashlib
import io
import os
import stat

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.exceptions import NotFittedError
from sklearn.preprocessing import StandardScaler

import margrave
from margrave.io import container, state
from margrave.io.preparation import Scaling, Target
from margrave.kernels.kernel import Kernel
from margrave.planes.base import Planes

rng = np.random.default_rng(0)
X = rng.normal(size=(40, 3))
y = np.digitize(X[:, 0], [-0.5, 0.5])


@pytest.fixture
def path(tmp_path):
    margrave.save(margrave.SVC().fit(sparse.csr_array(X), y), tmp_path / "model")
    return tmp_path / "model"


@pytest.mark.parametrize(
    "form",
    [np.asarray, sparse.csr_array, sparse.csr_matrix, lambda X: pd.DataFrame(X, columns=[*"abc"])],
)
def test_a_loaded_model_has_the_same_parameters_and_decision_values(path, form):
    labels = np.array(["é", "NA", "=1"], object)[y]
    model = margrave.SVC(C=np.float32(2), class_weight={"NA": 2}, probability=True)
    margrave.save(model.fit(form(X), labels), path)
    loaded = margrave.load(path)
    assert loaded.get_params() == model.get_params()
    for method in "decision_function", "predict_proba", "predict":
        assert np.array_equal(getattr(loaded, method)(form(X)), getattr(model, method)(form(X)))


@pytest.mark.parametrize(
    "value",
    [
        {1: (None, [True, "a"]), (2, 3): -np.inf, "nan": np.nan},
        np.uint8(3),
        np.arange(6.0).reshape(2, 3).T,
        np.empty((0, 4), np.float32),
        np.array(["2024-01-01"], "M8[D]"),
        np.array([["a", None], [1, (2, 3)]], object),
        np.ma.MaskedArray([1, 2], [True, False]),
    ],
    ids=type,
)
def test_plain_data_comes_back_as_it_was(value):
    file, arrays = io.BytesIO(), []
    container.write(file, {"model": state.encode(value, arrays, "value")}, arrays)
    _, document, arrays = container.read(file.getvalue())
    assert repr(state.decode(document["model"], arrays)) == repr(value)


@pytest.mark.parametrize(
    ("record", "field", "wrong"),
    [
        (Kernel("rbf", np.float32(2), np.int64(3), 0), "coef0", None),
        (Kernel("poly", 2.0, 3, 0.0), "degree", 0.5),
        (Planes(np.eye(2), np.ones(2), 1.0, np.arange(2)), "classes", [0, 1]),
        (Target(None, ("a", "b"), 0.0, 1.0), "labels", "ab"),
        (Scaling(None, np.ones(2)), "scale", None),
    ],
)
def test_a_field_of_the_wrong_type_is_refused(record, field, wrong):
    arrays = []
    node = state.encode(record, arrays, "record")
    assert repr(state.decode(node, arrays)) == repr(record)
    node["object"][1][field] = wrong
    with pytest.raises(ValueError, match=f"{field} is of the wrong type"):
        state.decode(node, arrays)


def test_a_random_state_goes_on_where_it_was(path):
    model = margrave.SVC(random_state=np.random.RandomState(3)).fit(X, y)
    margrave.save(model, path)
    assert margrave.load(path).random_state.rand() == model.random_state.rand()


def test_what_cannot_be_saved_is_refused_and_the_old_file_stays(path):
    before = path.read_bytes()
    with pytest.raises(TypeError, match=r"SVC\.kernel: it is a function"):
        margrave.save(margrave.SVC(kernel=lambda A, B: A @ B.T).fit(X, y), path)
    with pytest.raises(TypeError, match="StandardScaler"):
        margrave.save(StandardScaler().fit(X), path)
    with pytest.raises(NotFittedError):
        margrave.save(margrave.SVC(), path)
    assert path.read_bytes() == before


def test_an_interrupted_write_leaves_the_old_file_and_no_other(path, monkeypatch):
    def interrupted(file, *_):
        file.write(b"half")
        raise KeyboardInterrupt

    before = path.read_bytes()
    monkeypatch.setattr(container, "write", interrupted)
    with pytest.raises(KeyboardInterrupt):
        margrave.save(margrave.load(path), path)
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.skipif(os.name != "posix", reason="needs links and modes")
def test_saving_keeps_a_link_and_a_private_mode(path):
    path.chmod(0o600)
    (link := path.with_name("link")).symlink_to(path)
    margrave.save(margrave.SVR().fit(X, y), link)
    assert isinstance(margrave.load(path), margrave.SVR)
    assert stat.S_IMODE(path.stat().st_mode) == 0o600


def test_every_cut_and_every_altered_byte_is_refused(path):
    content = path.read_bytes()
    for at in range(len(content)):
        for damaged in content[:at], content[:at] + bytes([content[at] ^ 1]) + content[at + 1 :]:
            path.write_bytes(damaged)
            with pytest.raises(ValueError, match=r"damaged|cut short"):
                margrave.load(path)


def test_a_newer_version_is_refused(path):
    body = bytearray(path.read_bytes()[:-32])
    body[8] += 1
    path.write_bytes(body + hashlib.sha256(body).digest())
    with pytest.raises(ValueError, match=r"format version 2, newer .* upgrade margrave$"):
        margrave.load(path)


def rewritten(path, change):
    """A file with other contents, and a checksum that fits them."""
    _, document, arrays = container.read(path.read_bytes())
    change(document["model"]["object"], arrays)
    with path.open("wb") as file:
        container.write(file, document, arrays)
    return path


def sparse_parts(model):
    return model[1]["support_vectors_"]["sparse"]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda model, _: model.__setitem__(0, "os.system"), "'os.system', which this release"),
        (lambda model, _: model.__setitem__(0, "save"), "'save', which this release"),
        (lambda model, _: model[1].update(predict=1), "tries to replace SVC.predict"),
        (lambda model, _: model[1].update(C=-1), "'C'"),
        (lambda model, _: model[1].pop("n_support_"), "n_support_"),
        (lambda model, _: model[1].update(n_features_in_=9), "wrong shape"),
        (lambda model, arrays: arrays[model[1]["n_support_"]["array"]].fill(99), "do not add up"),
        (lambda model, _: sparse_parts(model)[1].__setitem__(1, 10**15), "absurd size"),
        (lambda model, arrays: arrays[sparse_parts(model)[2]["array"]].fill(np.nan), "NaN"),
        (lambda model, arrays: arrays[sparse_parts(model)[3]["array"]].fill(7), "indices"),
    ],
)
def test_unsound_contents_are_refused_despite_their_checksum(path, change, cause):
    with pytest.raises(ValueError, match=f"cannot load .*{cause}"):
        margrave.load(rewritten(path, change))


def test_a_parameter_that_the_file_lacks_gets_its_default(path):
    model = margrave.load(rewritten(path, lambda model, _: model[1].pop("break_ties")))
    assert model.break_ties is False
