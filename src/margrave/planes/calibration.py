"""Fitted thresholds for the rule "nearest plane wins"."""

import numpy as np
from scipy.special import expit

from margrave.runtime.arrays import Floats, Indices
from margrave.runtime.job import time_left

_SWEEPS = 2
_BANDWIDTH = 0.5  # times the leads' spread, over the cube root of their number
_REACH = 40  # in half bandwidths: how far smoothing may move a cut
_STEPS = np.arange(-_REACH, _REACH + 1)
_ABOVE = expit((np.arange(-2 * _REACH, 2 * _REACH + 1) - _STEPS[:, None]) / 2)


def distance_factors(values: Floats, codes: Indices, weights: Floats) -> Floats:
    """A factor on each plane's distances, such that the nearest plane is most often the right one.

    For two classes this is the best threshold on |f_1| / |f_2|. For more, each factor in turn is
    set to its best value given the others.
    """
    logs = np.log(np.abs(values) + np.finfo(float).tiny)
    shifts, every = np.zeros(len(logs)), np.arange(len(codes))
    nearest = logs.argmin(axis=0)
    for k in [0] if len(logs) == 2 else [*range(len(logs))] * _SWEEPS:
        time_left()
        rival, won = nearest.copy(), np.flatnonzero(nearest == k)
        others = logs[:, won] + shifts[:, None]
        others[k] = np.inf
        rival[won] = others.argmin(axis=0)
        leads = logs[rival, every] + shifts[rival] - logs[k]
        gains = weights * ((codes == k).astype(float) - (codes == rival))
        shifts[k] = _best_cut(leads, gains, shifts[k])
        nearest = np.where(leads > shifts[k], k, rival)
    return np.exp(shifts.clip(-300, 300))


def _best_cut(leads: Floats, gains: Floats, present: float) -> float:
    """The cut with the most gain above it: the present one, unless another does better."""
    order = np.flatnonzero(gains)
    order = order[np.argsort(leads[order])]
    leads, gains = leads[order], gains[order]
    if len(leads) == 0:
        return present
    is_clear = np.abs(leads - present).min() > 1e-9  # on a lead, rounding would decide
    cuts = np.r_[present, leads[0] - 1e-3, (leads[:-1] + leads[1:]) / 2, leads[-1] + 1e-3]
    cuts = cuts[np.r_[is_clear, True, np.diff(leads) > 1e-9, True]]
    above = np.r_[np.cumsum(gains[::-1])[::-1], 0][np.searchsorted(leads, cuts, "right")]
    best = cuts[above >= above.max() - 1e-12 * np.abs(gains).sum()]
    return _smoothed(leads, gains, best[np.abs(best - present).argmin()])


def _smoothed(leads: Floats, gains: Floats, cut: float) -> float:
    """The best cut nearby once the leads are blurred, as new rows will not fall on these."""
    sides = [side for side in (leads[gains > 0], leads[gains < 0]) if len(side)]
    spread = np.median(np.concatenate([np.abs(side - np.median(side)) for side in sides]))
    half = _BANDWIDTH * spread / np.cbrt(len(leads)) / 2
    if half < 1e-9:
        return cut
    bins = np.rint((leads - cut) / half).clip(-2 * _REACH, 2 * _REACH).astype(int) + 2 * _REACH
    above = _ABOVE @ np.bincount(bins, gains, _ABOVE.shape[1])
    best = _STEPS[above >= above.max() - 1e-12 * np.abs(gains).sum()]
    return cut + half * best[np.abs(best).argmin()]
