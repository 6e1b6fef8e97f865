"""LIBSVM's model files, in both directions."""

import math
from typing import IO, Any

import numpy as np
from scipy import sparse
from scipy.special import expit
from sklearn.base import is_classifier
from sklearn.utils.validation import check_is_fitted

import margrave
from margrave.io import libsvm_text
from margrave.io.files import StrPath, opened, replaced
from margrave.io.soundness import check_model, dense

# Both in the order of svm-train's -s and -t.
SVM_TYPES = {
    "c_svc": "SVC",
    "nu_svc": "NuSVC",
    "one_class": "OneClassSVM",
    "epsilon_svr": "SVR",
    "nu_svr": "NuSVR",
}
KERNELS = {
    "linear": "linear",
    "polynomial": "poly",
    "rbf": "rbf",
    "sigmoid": "sigmoid",
    "precomputed": "precomputed",
}

_KERNEL_PARAMETERS: dict[str, dict[str, type]] = {
    "poly": {"degree": int, "gamma": float, "coef0": float},
    "rbf": {"gamma": float},
    "sigmoid": {"gamma": float, "coef0": float},
}
_KEYS = {
    *("svm_type", "kernel_type", "degree", "gamma", "coef0", "nr_class", "total_sv", "rho"),
    *("label", "probA", "probB", "prob_density_marks", "nr_sv"),
}
_C_INT = range(-(2**31), 2**31)


def load_libsvm_model(
    path: StrPath, *, n_features: int | None = None, first_index: int | None = None
) -> Any:
    """Read a model that LIBSVM's ``svm-train`` wrote.

    Parameters
    ----------
    path : str or path-like
    n_features : int, optional
        The number of columns, which the file does not record. By default the last column is
        the last that a support vector uses.
    first_index : {0, 1}, optional
        The index of the first column. By default it is 1, unless the file holds a 0.

    Returns
    -------
    SVC, NuSVC, SVR, NuSVR or OneClassSVM
        Its `classes_` keep the file's order, because that order settles a tied vote.
    """
    with opened(path) as stream:
        text = libsvm_text.as_text(stream)
        header = _Header(text)
        estimator = getattr(margrave, header.choice("svm_type", SVM_TYPES))
        kernel = header.choice("kernel_type", KERNELS)
        [n_classes], [count] = header.get("nr_class", int), header.get("total_sv", int)
        classifies = is_classifier(estimator())
        if n_classes < 2 or (n_classes > 2 and not classifies):
            raise ValueError(f"{text.name} has nr_class {n_classes}: one class, or too many")
        intercept = -header.get("rho", float, math.comb(n_classes, 2))
        coef, vectors, support = _support_vectors(text, header, n_classes - 1, count, first_index)

    width = vectors.shape[1] if n_features is None else n_features
    if width < vectors.shape[1]:
        raise ValueError(f"{path} has {vectors.shape[1]} columns, but n_features={n_features}")
    vectors.resize(count, width)
    parts = {
        name: header.get(name, kind).item()
        for name, kind in _KERNEL_PARAMETERS.get(kernel, {}).items()
    }
    if classifies:
        parts["classes"] = header.get("label", int, n_classes)
        parts["n_support"] = header.get("nr_sv", int, n_classes)
        if "probA" in header.words:
            parts["prob_a"] = header.get("probA", float, len(intercept))
            parts["prob_b"] = header.get("probB", float, len(intercept))
        if n_classes == 2:
            coef, intercept = -coef, -intercept
    try:
        model = estimator.from_solution(
            vectors, coef, intercept, support=support, kernel=kernel, **parts
        )
        check_model(model)
    except ValueError as error:
        raise ValueError(f"{path} is not a sound LIBSVM model: {error}") from None
    model.n_features_in_ = width  # a precomputed kernel has no vectors to tell it by
    if not classifies and "probA" in header.words:
        model.laplace_scale_ = header.get("probA", float).item()
    return model


def save_libsvm_model(model: Any, path: StrPath, *, first_index: int | None = None) -> None:
    """Write a model that LIBSVM's ``svm-predict`` can read. Every number keeps its precision.

    Parameters
    ----------
    model : SVC, NuSVC, SVR, NuSVR or OneClassSVM
        Fitted, with a named or precomputed kernel, and whole numbers as its labels.
    path : str or path-like
    first_index : {0, 1}, optional
        The index of the first column: 1, unless the model was trained on a file that has a 0.
    """
    types = (key for key, name in SVM_TYPES.items() if type(model).__name__ == name)
    if (svm_type := next(types, None)) is None or not hasattr(model, "from_solution"):
        raise TypeError(f"LIBSVM's format cannot hold a {type(model).__name__}")
    if callable(model.kernel):
        raise TypeError("LIBSVM's format cannot hold a callable kernel")
    check_is_fitted(model)
    header: dict[str, Any] = {"svm_type": svm_type}
    header["kernel_type"] = next(key for key, name in KERNELS.items() if name == model.kernel)
    for name in _KERNEL_PARAMETERS.get(model.kernel, {}):
        header[name] = getattr(model, "gamma_" if name == "gamma" else name)
    coef, rho = signed_as_libsvm(model)
    header |= {"nr_class": len(coef) + 1, "total_sv": coef.shape[1], "rho": rho}
    if hasattr(model, "classes_"):
        header["label"] = whole_labels(model.classes_)
        if hasattr(model, "predict_proba"):
            header |= {"probA": model.probA_, "probB": model.probB_}
        header["nr_sv"] = model.n_support_
    elif hasattr(model, "laplace_scale_"):
        header["probA"] = model.laplace_scale_

    vectors = model.support_vectors_
    if model.kernel == "precomputed":
        vectors, first_index = model.support_[:, None] + 1, 0
    elif first_index is None:
        first_index = getattr(model, "first_index_", 1)
    with replaced(path) as file:
        for key, values in header.items():
            words = (str(value).removesuffix(".0") for value in np.ravel(values).tolist())
            file.write(f"{key} {' '.join(words)}\n".encode())
        file.write(b"SV\n")
        libsvm_text.write_lines(file, coef.T, vectors, first_index)


def signed_as_libsvm(model: Any) -> tuple[np.ndarray, np.ndarray]:
    """The coefficients and rho. For two classes, scikit-learn's signs are the opposite."""
    sign = -1 if len(getattr(model, "classes_", ())) == 2 else 1
    return sign * dense(model.dual_coef_), 0.0 - sign * model.intercept_


def probabilities_as_libsvm(model: Any, X: Any) -> np.ndarray:
    """For two classes LIBSVM takes the sigmoid as it is, where scikit-learn iterates towards it."""
    if len(model.classes_) > 2:
        return model.predict_proba(X)
    first = expit(model.probA_ * model.decision_function(X) - model.probB_).clip(1e-7, 1 - 1e-7)
    return np.c_[first, 1 - first]


def whole_labels(labels: np.ndarray) -> np.ndarray:
    """The labels as the C integers that LIBSVM would silently cut them to."""
    for label in labels.tolist():
        if not isinstance(label, int | float) or label % 1 or int(label) not in _C_INT:
            raise ValueError(f"LIBSVM's class labels are 32-bit whole numbers, unlike {label!r}")
    return labels.astype(int)


class _Header:
    """The lines above `SV`: a key and its values on each."""

    def __init__(self, text: IO[str]) -> None:
        self.name = text.name
        self.words: dict[str, tuple[int, list[str]]] = {}
        for number, line in enumerate(text, 1):
            key, *values = line.split() or [""]
            if key == "SV":
                self.lines = number
                return
            if key.startswith("MARGRAVE"):
                raise ValueError(f"{self.name} is in margrave's format: use `margrave predict`")
            if key and key not in _KEYS:
                raise ValueError(f"{self.name}, line {number}: {key!r:.40} is not in LIBSVM models")
            self.words[key] = number, values
        raise ValueError(f"{self.name} is not a whole LIBSVM model: it has no line `SV`")

    def choice(self, key: str, choices: dict[str, str]) -> str:
        number, words = self._line(key)
        if " ".join(words) not in choices:
            raise ValueError(f"{self.name}, line {number}: {key} must be {' or '.join(choices)}")
        return choices[words[0]]

    def get(self, key: str, kind: type, count: int = 1) -> np.ndarray:
        number, words = self._line(key)
        try:
            values: np.ndarray = np.array([kind(word) for word in words], kind)
            if len(values) == count and np.isfinite(values).all():
                return values
        except ValueError, OverflowError:
            pass
        numbers = "whole" if kind is int else "finite"
        raise ValueError(f"{self.name}, line {number}: {key} needs {count} {numbers} number(s)")

    def _line(self, key: str) -> tuple[int, list[str]]:
        if key not in self.words:
            raise ValueError(f"{self.name} is not a whole LIBSVM model: it has no line `{key}`")
        return self.words[key]


def _support_vectors(
    text: IO[str], header: _Header, n_coef: int, count: int, first_index: int | None
) -> tuple[np.ndarray, sparse.csr_array, np.ndarray | None]:
    """The coefficients, the vectors, and for a precomputed kernel their training rows."""
    if count == 0:  # a regression whose tube holds every row
        return np.empty((n_coef, 0)), sparse.csr_array((0, 1)), np.empty(0, int)
    lines = libsvm_text.read_lines(text, n_coef, header.lines + 1)
    if len(lines.plain) != count:
        raise ValueError(f"{text.name} has {len(lines.plain)} support vectors, not {count}")
    coef = np.ascontiguousarray(lines.plain.T)
    if header.choice("kernel_type", KERNELS) == "precomputed":
        support = lines.serial_numbers(libsvm_text.MOST_INDEX) - 1
        return coef, sparse.csr_array((count, support.max() + 1)), support
    return coef, lines.columns_from(lines.first_index if first_index is None else first_index), None
