import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from sklearn.datasets import dump_svmlight_file, load_svmlight_file

import margrave
from margrave.io import libsvm_text


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("text") / "data"


FLOATS = st.floats(-1e300, 1e300)
SPELT = st.one_of(
    st.builds(str.__mod__, st.sampled_from(["%r", "%g", "%.17g", "%.3f", "%+.12E"]), FLOATS),
    st.from_regex(
        r"[-+]?([0-9]{1,22}\.?|[0-9]{0,9}\.[0-9]{1,22})(e[-+]?[0-9]{1,2})?", fullmatch=True
    ),
)


@settings(derandomize=True, deadline=None)
@given(st.lists(SPELT, min_size=2, max_size=20))
def test_every_number_is_rounded_as_python_rounds_it(path, words):
    path.write_text(" ".join([words[0], *(f"{i}:{word}" for i, word in enumerate(words[1:], 1))]))
    X, y = margrave.read_libsvm(path)
    assert [*y, *X.toarray()[0]] == list(map(float, words))


@pytest.mark.parametrize("zero_based", [False, True])
def test_chunks_join_up_to_what_scikit_learn_reads(path, monkeypatch, zero_based):
    monkeypatch.setattr(libsvm_text, "_CHUNK_CHARACTERS", 300)
    X = sparse.random(200, 40, 0.05, random_state=0)
    dump_svmlight_file(X, np.arange(200) / 7, str(path), zero_based=zero_based, comment="made here")
    (X, y), (expected, expected_y) = margrave.read_libsvm(path), load_svmlight_file(path)
    assert np.array_equal(X.toarray(), expected.toarray())
    assert np.array_equal(y, expected_y)
    lines = path.read_text().count("\n")
    path.write_text(path.read_text() + "1 x\n")
    with pytest.raises(ValueError, match=f"line {lines + 1}:"):
        margrave.read_libsvm(path)


def test_what_is_written_reads_back_exactly(path, monkeypatch):
    monkeypatch.setattr(libsvm_text, "_ENTRIES_PER_WRITE", 16)
    rng = np.random.default_rng(0)
    X = rng.choice([0, 1, 10, 1e22, 1e-300, np.pi], (50, 6))
    y = rng.normal(size=50)
    margrave.write_libsvm(X, y, path)
    found, found_y = load_svmlight_file(path, zero_based=False)
    assert np.array_equal(found.toarray(), X)
    assert np.array_equal(found_y, y)


def test_marks_line_ends_blanks_and_comments_change_nothing(path):
    path.write_bytes(b"\xef\xbb\xbf+1 1:2\t 3:4 # why\r\n\r\n  \n-1\r 2 2:.5#")
    X, y = margrave.read_libsvm(path, n_features=4)
    assert X.toarray().tolist() == [[2, 0, 4, 0], [0, 0, 0, 0], [0, 0.5, 0, 0]]
    assert y.tolist() == [1, -1, 2]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("yes 1:1", "expected a number, but found 'yes'"),
        ("1:1 2:1", "expected a number, but found '1:1'"),
        ("1 1:", "expected a number, but found '1:'"),
        ("1 1:1,5", "expected a number, but found '1:1,5'"),
        ("1 1:1e", "expected a number"),
        ("1 1:inf", "expected a number"),
        ("1 1:1e999", "a number is too large"),
        ("1 -1:1", "expected index:value"),
        ("1 qid:3 1:1", "expected index:value, but found 'qid:3'"),
        ("1 2:1 2:1", "indices must ascend"),
        ("1 99999999999999999999:1", "the index of"),
    ],
)
def test_a_fault_is_named_with_its_line(path, line, cause):
    path.write_text(f"1 1:1\n\n{line}\n1 1:1\n")
    with pytest.raises(ValueError, match=re.escape(f"line 3: {cause}")):
        margrave.read_libsvm(path)
