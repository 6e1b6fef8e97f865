"""A file of LIBSVM text, posed as a problem in the way that LIBSVM's svm-train poses it."""

from typing import Any

import numpy as np
from sklearn.base import clone, is_classifier, is_regressor

import margrave
from margrave.io.libsvm_model import KERNELS, SVM_TYPES, whole_labels
from margrave.io.libsvm_text import Lines


class Problem:
    """Rows and an estimator for them. A classifier's `y` holds positions in `labels`."""

    def __init__(
        self, lines: Lines, svm_type: int, kernel_type: int, parameters: dict[str, Any]
    ) -> None:
        self.estimator = getattr(margrave, list(SVM_TYPES.values())[svm_type])()
        self.X, self.y, self.labels, self.serials = lines.X, lines.y, None, None
        self.wants_sigma = parameters["probability"] and is_regressor(self.estimator)
        last_index = lines.X.shape[1] - 1
        settings = parameters | {
            "kernel": list(KERNELS.values())[kernel_type],
            "gamma": parameters["gamma"] or 1 / max(1, last_index),
            "shrinking": bool(parameters["shrinking"]),
            "probability": bool(parameters["probability"]),
            "random_state": 0,
        }
        known = self.estimator.get_params()
        self.estimator.set_params(**{name: settings[name] for name in settings if name in known})
        if settings["kernel"] == "precomputed":
            self.serials = lines.serial_numbers(last_index)
            self.X = lines.X[:, self.serials].toarray()
        if is_classifier(self.estimator):
            self.labels, self.y = _in_order_of_appearance(lines.y)

    def weigh(self, label: int, weight: float) -> bool:
        """Multiply a class's C, which ν-SVC does not have. Returns whether the class exists."""
        if self.labels is None or label not in self.labels:
            return False
        if hasattr(self.estimator, "nu"):
            return True
        weights = self.estimator.class_weight or dict.fromkeys(range(len(self.labels)), 1.0)
        weights[self.labels.tolist().index(label)] *= weight
        self.estimator.set_params(class_weight=weights)
        return True

    def fit(self) -> Any:
        model = clone(self.estimator).fit(self.X, self.y)
        if self.wants_sigma:  # Lin and Weng (2004), without the errors past five deviations
            errors = abs(self.y - self.held_out(5))
            model.laplace_scale_ = float(errors[errors <= 5 * 2**0.5 * errors.mean()].mean())
        return model

    def as_in_file(self, model: Any) -> Any:
        """Give the fitted model the file's own labels and serial numbers."""
        if self.labels is not None:
            model.classes_ = self.labels[model.classes_]
        if self.serials is not None:
            model.support_ = self.serials[model.support_] - 1
        return model

    def held_out(self, n_folds: int) -> np.ndarray:
        """Each row's prediction by a model that did not see it. Folds are stratified by class."""
        if len(self.y) < 2:
            raise ValueError("cross-validation needs at least two rows")
        order = np.random.default_rng(0).permutation(len(self.y))
        if self.labels is not None:
            order = order[np.argsort(self.y[order], kind="stable")]
        predicted = np.empty(len(order))
        for fold in range(min(n_folds, len(order))):
            test = order[fold::n_folds]
            train = np.setdiff1d(order, test)
            X = self.X if self.serials is None else self.X[:, train]
            if self.labels is not None and len(np.unique(self.y[train])) == 1:
                predicted[test] = self.y[train[0]]
            else:
                model = clone(self.estimator).fit(X[train], self.y[train])
                predicted[test] = model.predict(X[test])
        return predicted


def _in_order_of_appearance(y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    labels, first, codes = np.unique(y, return_index=True, return_inverse=True)
    # LIBSVM makes one exception, so that a positive decision value means +1.
    order = np.array([1, 0]) if labels.tolist() == [-1, 1] else np.argsort(first)
    return whole_labels(labels)[order], np.argsort(order)[codes]
