"""An active-set method for the blocks on which SMO crawls.

A *basis* of variables moves together, by Newton steps, while the others stay put. The worst
violator joins it, and a member that meets a bound leaves. The number of steps does not depend on
the conditioning, but each costs the square of the basis's size.
"""

from typing import NamedTuple

import numpy as np

from margrave.runtime.arrays import Floats, Indices
from margrave.runtime.jit import compiled, inlined
from margrave.runtime.simd import lane_count, load, splat, total
from margrave.solver.variables import Variables, find_extremes

_RIDGE = 1e-13  # keeps the factor definite; an exact line search makes up for it


class Basis(NamedTuple):
    """The members, and R with R'R = K + scale * (same group) + ridge over them.

    The group term changes nothing on steps that keep the sums, and makes the matrix definite.
    """

    members: Indices
    size: Indices  # one element, so that compiled code can change it
    factor: Floats
    scale: float
    vectors: Floats  # working memory


def empty_basis(K: Floats, block: Variables) -> Basis:
    return Basis(
        np.empty(block.size, np.intp),
        np.zeros(1, np.intp),
        np.empty((block.size, block.size)),
        float(np.abs(K.diagonal()).max()) or 1.0,
        np.empty((4 + block.groups, max(block.size, 2))),
    )


@compiled
def pivot(
    K: Floats, block: Variables, basis: Basis, tol: float, max_steps: int, max_work: float
) -> tuple[int, float]:
    """Improve `block` in place towards `tol`; return the steps and multiply-adds that it took."""
    steps, work, stationary = 0, 0.0, basis.size[0] == 0
    while steps < max_steps and work < max_work:
        if stationary:
            if find_extremes(block, basis.vectors[2], basis.vectors[3]) <= tol:
                break
            _admit_worst(K, block, basis, basis.vectors[2], basis.vectors[3])
        _newton_direction(block, basis)
        leaving = _line_search(K, block, basis)
        stationary = leaving < 0
        if not stationary:
            _remove(basis, leaving)
        steps += 1
        work += (basis.size[0] + 20) * (len(K) + 3 * basis.size[0])
    return steps, work


@inlined
def _admit_worst(K: Floats, block: Variables, basis: Basis, tops: Floats, bottoms: Floats) -> None:
    """Add the variable farthest on the wrong side of its group's members, unless it is one."""
    _, coef, residual, lower, upper, group, groups = block
    members, count = basis.members, basis.size[0]
    worst, violation = -1, 0.0
    for number in range(groups):
        level = (tops[number] + bottoms[number]) / 2
        for member in members[:count]:
            if group[member] == number:
                level = residual[member]
        for i in range(len(coef) if tops[number] > bottoms[number] else 0):
            excess = residual[i] - level
            if abs(excess) > violation and group[i] == number:  # noqa: SIM102
                if coef[i] < upper[i] if excess > 0 else coef[i] > lower[i]:
                    worst, violation = i, abs(excess)
    column = basis.vectors[0][:count]
    for k in range(count):
        if members[k] == worst:
            return
        column[k] = K[worst, members[k]] + basis.scale * (group[members[k]] == group[worst])
    if worst < 0:
        return
    _solve_transposed(basis.factor, column)
    for k in range(count):
        basis.factor[k, count] = column[k]
    square = K[worst, worst] + basis.scale - _dot(column, column)
    basis.factor[count, count] = np.sqrt(abs(square) + _RIDGE * basis.scale)
    members[count], basis.size[0] = worst, count + 1


@inlined
def _newton_direction(block: Variables, basis: Basis) -> None:
    """Leave in vectors[0] the step that would level the members' residuals and keep their sums."""
    members = basis.members[: basis.size[0]]
    direction = basis.vectors[0][: len(members)]
    for k in range(len(members)):
        direction[k] = block.residual[members[k]]
    _centre_by_group(direction, block, members)
    _solve_transposed(basis.factor, direction)
    for number in range(block.groups):
        normal = basis.vectors[4 + number][: len(members)]
        for k in range(len(members)):
            normal[k] = block.group[members[k]] == number
        _solve_transposed(basis.factor, normal)
        for earlier in range(number):
            _project_out(normal, basis.vectors[4 + earlier][: len(members)])
        _project_out(direction, normal)
    for k in range(len(members) - 1, -1, -1):
        known = _dot(basis.factor[k, k + 1 : len(members)], direction[k + 1 :])
        direction[k] = (direction[k] - known) / basis.factor[k, k]
    _centre_by_group(direction, block, members)


@inlined
def _line_search(K: Floats, block: Variables, basis: Basis) -> int:
    """Go to the lowest point along the direction; return the member that blocked the way, or -1."""
    _, coef, residual, lower, upper, _, _ = block
    members = basis.members[: basis.size[0]]
    direction, effect = basis.vectors[0][: len(members)], basis.vectors[1][: len(coef)]
    for i in range(len(coef)):
        effect[i] = 0
    for k in range(len(members)):
        _add_multiple(effect, direction[k], K[members[k]])
    slopes = basis.vectors[2][: len(members)]
    curvature = 0.0
    for k in range(len(members)):
        slopes[k] = residual[members[k]]
        curvature += direction[k] * effect[members[k]]
    _centre_by_group(slopes, block, members)
    slope = _dot(slopes, direction)
    if not slope > 0:
        return -1
    step = slope / max(curvature, 1e-16 * basis.scale * _dot(direction, direction))
    leaving = -1
    for k, i in enumerate(members):
        room = (upper[i] if direction[k] > 0 else lower[i]) - coef[i]
        if direction[k] != 0 and room / direction[k] <= step:
            step, leaving = room / direction[k], k
    for k, i in enumerate(members):
        coef[i] = min(max(coef[i] + step * direction[k], lower[i]), upper[i])
        if k == leaving:
            coef[i] = upper[i] if direction[k] > 0 else lower[i]
    _add_multiple(residual, -step, effect)
    return leaving


@inlined
def _remove(basis: Basis, leaving: int) -> None:
    """Drop a member's column from the factor, and rotate what is left back into a triangle."""
    R, count = basis.factor, basis.size[0] - 1
    for row in range(count + 1):
        shifted = R[row, max(leaving, row - 1) : count + 1]
        for k in range(len(shifted) - 1):
            shifted[k] = shifted[k + 1]
    for row in range(leaving, count):
        basis.members[row] = basis.members[row + 1]
        above, below = R[row, row:count], R[row + 1, row:count]
        length = np.hypot(above[0], below[0])
        cos, sin = above[0] / length, below[0] / length
        for k in range(len(above)):
            above[k], below[k] = cos * above[k] + sin * below[k], cos * below[k] - sin * above[k]
    basis.size[0] = count


@inlined
def _solve_transposed(R: Floats, vector: Floats) -> None:
    for k in range(len(vector)):
        vector[k] /= R[k, k]
        _add_multiple(vector[k + 1 :], -vector[k], R[k, k + 1 :])


@inlined
def _centre_by_group(vector: Floats, block: Variables, members: Indices) -> None:
    for number in range(block.groups):
        mean, count = 0.0, 0
        for k in range(len(members)):
            if block.group[members[k]] == number:
                mean, count = mean + vector[k], count + 1
        for k in range(len(members)):
            if block.group[members[k]] == number:
                vector[k] -= mean / count


@inlined
def _project_out(vector: Floats, normal: Floats) -> None:
    length = _dot(normal, normal)
    if length > 0:
        _add_multiple(vector, -_dot(vector, normal) / length, normal)


@inlined
def _add_multiple(vector: Floats, factor: float, other: Floats) -> None:
    for k in range(len(vector)):
        vector[k] += factor * other[k]


@inlined
def _dot(a: Floats, b: Floats) -> float:
    whole, sums, rest = len(a) - len(a) % lane_count(a), splat(a, 0), 0.0
    for k in range(0, whole, lane_count(a)):
        sums += load(a, k) * load(b, k)
    for k in range(whole, len(a)):
        rest += a[k] * b[k]
    return total(sums) + rest
