"""Samplers that shrink a training set, with imbalanced-learn's `fit_resample`."""

from margrave.reduce.baselines import ClusterCenters, RandomSubset
from margrave.reduce.cure import CURE
from margrave.reduce.edges import DensityEdges, EdgeKMeans

__all__ = ["CURE", "ClusterCenters", "DensityEdges", "EdgeKMeans", "RandomSubset"]
