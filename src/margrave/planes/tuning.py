"""Choosing a method's parameter by cross-validation, from the sums and a sample of the rows.

The sums without a fold are the whole sums less the fold's, so no candidate reads the data again.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from margrave.planes.coordinates import Coordinates
from margrave.planes.features import FeatureMap
from margrave.planes.sampling import Labelled
from margrave.planes.sums import GramSums
from margrave.runtime.arrays import Floats, Indices
from margrave.runtime.job import report, time_left

_FOLDS, _LEAST_FOLDS = 5, 2
_ENOUGH_ROWS = 1000  # once this many are scored, further folds are not worth their cost
_CHEAP_ORDER = 600  # fewer rows must do where each solve is dearer than at this order


@dataclass(frozen=True)
class Summary:
    """All that is known of the training rows after the pass, with class weights applied."""

    features: FeatureMap
    coordinates: Coordinates
    sums: GramSums  # in those coordinates
    sample: Labelled

    def strongest(self, order: int) -> Summary:
        """The summary in the last of its whitened coordinates, which are those of most weight."""
        assert self.coordinates.W is not None
        return replace(
            self,
            coordinates=Coordinates(self.coordinates.W[:, -order:]),
            sums=GramSums(self.sums.grams[:, -order:, -order:]),
        )


def choose(
    summary: Summary,
    candidates: Floats,
    path: Callable[[GramSums, Floats], Floats],
    classify: Callable[[Floats, Labelled, Indices], Indices],
) -> float:
    """The candidate whose planes are the most accurate on held-out rows.

    `path` gives the planes for every candidate. `classify` turns their values on the sample into
    classes for the held-out rows.
    """
    features, coordinates, sample = summary.features, summary.coordinates, summary.sample
    right, seen = np.zeros(len(candidates)), 0.0
    for number, held in enumerate(_folds(sample, summary.sums), 1):
        if seen and time_left() <= 0:
            break
        report("choosing", fold=number)
        fold = sample.take(held)
        rest = summary.sums - coordinates.of_sums(GramSums.over(fold, features, len(summary.sums)))
        for i, planes in enumerate(coordinates.to_plain(path(rest, candidates))):
            classes = classify(features.values(sample.X, planes), sample, held)
            right[i] += fold.weights @ (classes == fold.codes)
        seen += fold.weights.sum()
    scores = right / (seen or 1)
    # Neighbours vote too, as a lone peak is mostly noise. Ties go to the middle of the range.
    smoothed = np.convolve(np.pad(scores, 1, "edge"), [1, 6, 1], "valid").round(9)
    best = np.flatnonzero(smoothed == smoothed.max())
    return float(candidates[best[np.abs(best - len(candidates) // 2).argmin()]])


def ridges(summary: Summary) -> Floats:
    """Candidates for a term on the sums' diagonal, from as large as it is down to negligible."""
    sums = summary.sums
    squares, moments = np.einsum("kii->i", sums.grams), sums.moments.sum(axis=0)
    diagonal = squares - moments * (moments / moments[-1])  # less the part that b can absorb
    diagonal = diagonal[diagonal > 1e-13 * squares]
    if len(diagonal) == 0:
        return np.ones(1)
    # Features as passed may hold a few huge columns, which must not set the scale.
    typical = np.median(diagonal) if summary.features.landmarks is None else diagonal.mean()
    return typical * np.logspace(1, -7, 9)


def _folds(sample: Labelled, sums: GramSums) -> Iterator[Indices]:
    """Stratified parts of the sample, each at most a fifth of the data and never a whole class."""
    sizes, enough = sums.sizes, _ENOUGH_ROWS * min(1, _CHEAP_ORDER / sums.order) ** 2
    count = math.ceil(_FOLDS * sample.weights.sum() / sizes.sum() - 1e-6) or 1
    # Dealing the rows in their order along a line gives the same folds at any offset or scale.
    along = sample.X @ np.random.default_rng(0).normal(size=sample.X.shape[1])
    order, scored = np.lexsort((along, sample.codes)), 0
    for first in range(count):
        rows = order[first::count]
        held = np.bincount(sample.codes[rows], sample.weights[rows], len(sizes))
        rows = rows[(held < sizes * (1 - 1e-6))[sample.codes[rows]]]
        if len(rows) and (scored < enough or first < _LEAST_FOLDS):
            scored += len(rows)
            yield rows
