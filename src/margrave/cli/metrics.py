"""Scores that are summed batch by batch, so that no prediction need be kept."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from margrave.cli.console import aligned
from margrave.io.words import UNKNOWN, printable

_MOST_CLASSES_SHOWN = 30
_OTHER = "(other)"


class Confusion:
    """Counts of true against predicted labels. Labels that training never saw share a row."""

    def __init__(self, labels: Sequence[str]) -> None:
        self.labels = list(labels)
        self.counts: Counter[tuple[int, int]] = Counter()

    def add(self, truth: np.ndarray, predicted: np.ndarray) -> None:
        size = len(self.labels)
        rows = np.where(truth == UNKNOWN, size, truth).astype(int)
        cells, counts = np.unique(rows * size + predicted, return_counts=True)
        for cell, count in zip(cells.tolist(), counts.tolist(), strict=True):
            self.counts[divmod(cell, size)] += count

    def figures(self) -> dict[str, Any]:
        if not self.counts:
            return {}
        size = len(self.labels)
        matrix = np.zeros((max(size, max(self.counts)[0] + 1), size), int)
        for cell, count in self.counts.items():
            matrix[cell] = count
        totals = matrix.sum(axis=1)[:size]
        recalls = matrix.diagonal()[totals > 0] / totals[totals > 0]
        return {
            "scored": int(matrix.sum()),
            "correct": int(matrix.trace()),
            "accuracy": float(matrix.trace() / matrix.sum()),
            "balanced_accuracy": float(recalls.mean()) if len(recalls) else 0.0,
            "labels": self.labels,
            "confusion_matrix": matrix.tolist(),
        }

    def lines(self) -> list[str]:
        if not (figures := self.figures()):
            return []
        summary = (
            "Accuracy {accuracy:.2%} ({correct:,} of {scored:,}), "
            "balanced accuracy {balanced_accuracy:.2%}"
        )
        lines = [summary.format(**figures)]
        if len(self.labels) <= _MOST_CLASSES_SHOWN:
            labels = list(map(printable, self.labels))
            rows = zip([*labels, _OTHER], figures["confusion_matrix"], strict=False)
            lines += aligned(
                [["true \\ predicted", *labels], *([name, *row] for name, row in rows)]
            )
        return lines


class Residuals:
    """The errors of a regression."""

    def __init__(self) -> None:
        self.count = 0
        self.absolute = self.squared = self.mean = self.variation = 0.0

    def add(self, truth: np.ndarray, predicted: np.ndarray) -> None:
        self.absolute += float(abs(truth - predicted).sum())
        self.squared += float(((truth - predicted) ** 2).sum())
        # Chan, Golub and LeVeque's update, which a large offset does not upset.
        shift, total = float(truth.mean()) - self.mean, self.count + len(truth)
        self.variation += len(truth) * (float(truth.var()) + shift * shift * self.count / total)
        self.mean += shift * len(truth) / total
        self.count = total

    def figures(self) -> dict[str, Any]:
        if not self.count:
            return {}
        return {
            "scored": self.count,
            "r2": 1 - self.squared / self.variation if self.variation else None,
            "rmse": (self.squared / self.count) ** 0.5,
            "mae": self.absolute / self.count,
        }

    def lines(self) -> list[str]:
        if not (figures := self.figures()):
            return []
        r2 = "" if figures["r2"] is None else f"R² {figures['r2']:.4f}, "
        errors = "root mean squared error {rmse:.6g}, mean absolute error {mae:.6g}"
        return [r2 + errors.format(**figures)]
