"""The solver against a general QP solver, on problems that no estimator poses."""

import numpy as np
import pytest
from optimality import kernel_matrix

from margrave.kernels import Basis, Kernel, Precomputed
from margrave.runtime.simd import padded
from margrave.solver import Problems, Settings, Status, solve
from margrave.solver.certificate import recheck
from margrave.solver.pivoting import empty_basis, pivot
from margrave.solver.variables import Variables


def random_problem(size, groups, kernel, tol=1e-7):
    rng = np.random.default_rng(size)
    X = rng.normal(size=(size, 3))
    problem = Problems(
        rows=np.arange(size),
        target=np.sin(X[:, 0]) + rng.normal(size=size) / 3,
        lower=-rng.choice([0.0, 1, 5], size),
        upper=rng.choice([0.0, 2, 3], size),
        group=(np.arange(size) % groups).astype(np.int8),
        cuts=np.array([0, size]),
        totals=np.array([[1.5, -2.0][:groups]]),
        tol=np.array([tol]),
    )
    return X, kernel_matrix(X, X, kernel, 0.5), problem


def objective(K, problem, coef):
    return coef @ K @ coef / 2 - problem.target @ coef


def optimum(K, problem):
    eye, sums = np.eye(len(K)), problem.group == np.arange(problem.totals.size)[:, None]
    box = np.concatenate([problem.upper, -problem.lower]) + 1e-12
    parts = K, -problem.target, np.vstack([eye, -eye]), box, sums * 1.0, problem.totals[0]
    options = {"show_progress": False, "abstol": 1e-10, "reltol": 1e-10}
    cvxopt = pytest.importorskip("cvxopt")
    return cvxopt.solvers.qp(*map(cvxopt.matrix, parts), options=options)["primal objective"]


@pytest.mark.parametrize("size", [60, 600])
@pytest.mark.parametrize("groups", [1, 2])
@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_reaches_the_optimum_from_any_start(size, groups, kernel):
    X, K, problem = random_problem(size, groups, kernel)
    expected = optimum(K, problem)
    for guess in (None, np.random.default_rng(1).normal(size=size) * 9):
        solution = solve(Basis(Kernel(kernel, 0.5), X).gram(), problem, Settings(), guess)
        assert solution.status[0] == Status.OPTIMAL
        np.testing.assert_allclose(np.bincount(problem.group, solution.coef), problem.totals[0])
        assert objective(K, problem, solution.coef) == pytest.approx(expected, rel=1e-7)


@pytest.mark.parametrize("groups", [1, 2])
@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_pivoting_alone_reaches_the_optimum(groups, kernel):
    _, K, problem = random_problem(150, groups, kernel)
    problem = problem._replace(totals=0 * problem.totals)
    block = Variables(problem.rows, np.zeros(150), problem.target.copy(), *problem[2:5], groups)
    columns = Precomputed(K).square(problem.rows)
    assert columns.shape == (150, padded(150, np.float64))
    pivot(columns, block, empty_basis(columns, block), 1e-9, 10**5, np.inf)
    assert block.extremes().gap <= 1e-9
    assert objective(K, problem, block.coef) == pytest.approx(optimum(K, problem), rel=1e-8)


@pytest.mark.parametrize("groups", [1, 2])
@pytest.mark.parametrize("shrinking", [True, False])
def test_the_gap_is_true_in_float64_with_samples_and_shrinking(groups, shrinking):
    X, K, problem = random_problem(4000, groups, "rbf", tol=1e-4)
    solution = solve(Basis(Kernel("rbf", 0.5), X).gram(), problem, Settings(shrinking=shrinking))
    residual = problem.target - K @ solution.coef
    gaps = [
        residual[own & (solution.coef < problem.upper)].max()
        - residual[own & (solution.coef > problem.lower)].min()
        for own in problem.group == np.arange(groups)[:, None]
    ]
    assert solution.gaps[0] == pytest.approx(max(gaps), abs=1e-11)
    assert solution.gaps[0] <= 1e-4
    assert (np.abs(solution.residual - residual) <= solution.doubt + 1e-11).all()


def test_the_recheck_survives_an_error_bound_that_is_too_tight():
    _, K, problem = random_problem(300, 1, "rbf")
    coef = solve(Precomputed(K), problem, Settings()).coef
    exact = Variables(problem.rows, coef, problem.target - K @ coef, *problem[2:5], 1)
    noisy = exact._replace(
        residual=exact.residual + np.random.default_rng(0).normal(size=300) / 100
    )
    recheck(Precomputed(K), noisy, problem.target, np.full(300, 1e-9))
    assert noisy.extremes().gap == pytest.approx(exact.extremes().gap, abs=1e-12)
