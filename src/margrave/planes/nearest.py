"""The rule of the non-parallel methods: each class has a plane, and the nearest one wins."""

import numpy as np

from margrave.planes.base import PlaneClassifier
from margrave.planes.calibration import distance_factors
from margrave.planes.coordinates import Coordinates, choose_coordinates
from margrave.planes.features import FeatureMap
from margrave.planes.sums import GramSums
from margrave.runtime.arrays import Floats, Indices


class NearestPlane(PlaneClassifier):
    """The planes come scaled so that |f(x)| is the distance."""

    @property
    def _centres(self) -> bool:
        return self.whiten

    def _coordinates(self, features: FeatureMap, sums: GramSums) -> Coordinates:
        return choose_coordinates(features, sums, centre=self.whiten, whiten=self.whiten)

    def _scores(self, values: Floats) -> Floats:
        return -np.abs(values)

    def _factors(self, values: Floats, codes: Indices, weights: Floats) -> Floats:
        if self.calibrate:
            return distance_factors(values, codes, weights)
        return super()._factors(values, codes, weights)
