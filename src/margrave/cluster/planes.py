"""The planes that need only sums: one pass to fix the feature map, and one to add up."""

import operator
from functools import partial

from margrave.cluster.partitions import Part, Partitions
from margrave.cluster.tasks import total
from margrave.planes import limits
from margrave.planes.features import FeatureMap
from margrave.planes.one_pass import OnePass
from margrave.planes.sampling import Labelled
from margrave.planes.sums import GramSums
from margrave.runtime.blas import serial_blas
from margrave.runtime.job import report


def fit(model: OnePass, rows: Partitions) -> None:
    model.classes_, classes = rows.labels.classes, len(rows.labels.classes)
    seed, most = model._draw_seed(), limits.most_landmarks(model.n_landmarks)
    shortlist = partial(_shortlist, seed, classes, most)
    moments, drawn = rows.survey(lambda part: shortlist(part.rows), lambda a, b: shortlist(a + b))
    with serial_blas():
        features, sample = model._begin(drawn, seed, moments)
    report("summing")
    parts = features.kernel, features.landmarks, features.origin
    sums = total(rows.map(_sum, FeatureMap(*parts), classes), operator.add)
    with serial_blas():
        model._conclude(features, sums, sample, rows.labels.class_weights)


def _shortlist(seed: int, classes: int, landmarks: int, rows: Labelled) -> Labelled:
    return rows.shortlist(rows.keys(seed), classes, landmarks)


def _sum(features: FeatureMap, classes: int, part: Part) -> GramSums:
    return GramSums.over(part.rows, features, classes)
