"""The kernels and the solver around them, against dense linear algebra."""

from dataclasses import replace

import mpmath
import numpy as np
import pytest
from numpy.polynomial.chebyshev import chebvander
from numpy.testing import assert_allclose

from bayespoly._engine.factor import Factor
from bayespoly._engine.problem import Problem
from bayespoly._engine.reduction import Block, gram
from bayespoly._engine.solver import Cells, mix, score, solve
from bayespoly._terms.polynomial import Polynomial
from bayespoly.priors import Smooth


def random_problem(rng, size, designs, series):
    rows = rng.normal(size=(designs, size + 20, size))
    ones = np.ones(series)
    factor = Factor(
        Polynomial.on_unit_box(1, size - 1), np.linalg.qr(rows, mode="r"),
        rng.normal(size=(series, size)), ones, size + 20, 0.0, 1.0, False, 1.0, 0.0, size,
    )  # fmt: skip
    return Problem.of(factor, np.empty((0, 2)))


@pytest.mark.parametrize("degree", [0, 1, 8])
@pytest.mark.parametrize("count", [1, 257, 300_000])
@pytest.mark.parametrize("plain", [True, False])
def test_the_moments_give_the_gram_matrix(degree, count, plain):
    rng = np.random.default_rng(0)
    x, y, precision = rng.uniform(2, 6, (count, 3)).T  # Strided, as columns of a table are.
    pilot = np.zeros(degree + 1) if plain else rng.normal(size=degree + 1)
    matrix = chebvander((x - 4) / 2, degree)
    columns = np.column_stack([matrix, (y - 3) / 8 - matrix @ pilot])
    expected = columns.T * (1 if plain else precision) @ columns
    design = Polynomial.of_degree(np.array([2.0]), np.array([6.0]), degree)
    rows = Block(x[:, None], y, None if plain else precision, 3.0, 8.0)
    assert_allclose(gram(design, rows, None if plain else pilot), expected, atol=1e-12 * count)


@pytest.mark.parametrize("size", [1, 6, 64, 65])
@pytest.mark.parametrize(("designs", "priors"), [(1, 1), (3, 1), (1, 3)])
def test_the_solver_agrees_with_the_normal_equations(size, designs, priors):
    rng = np.random.default_rng(0)
    problem = random_problem(rng, size, designs, 3)
    diagonals = rng.lognormal(0, 2, (priors, 5, size)) * (np.arange(size) > 0)
    cells, sizes = Cells(diagonals, 1), np.array([size // 2, size])
    upper, target = problem.triangle[:, None], problem.target[:, None, :, None]

    scores = score(problem, cells, sizes)
    for index, k in enumerate(sizes):
        precision = (upper.mT @ upper + diagonals[..., None] ** 2 * np.eye(size))[..., :k, :k]
        pull = (upper.mT @ target)[..., :k, :]
        means = np.linalg.solve(precision, pull)
        squares = 1 + (target.mT @ target - pull.mT @ means)[..., 0, 0]
        log_occam = np.log(diagonals[..., 1:k]).sum(axis=-1) - np.linalg.slogdet(precision)[1] / 2
        assert_allclose(scores.squares[:, index], squares)
        assert_allclose(scores.log_occam[:, index], log_occam)

    means, covariances, solution = means[..., 0], np.linalg.inv(precision), solve(problem, cells)
    assert_allclose(solution.means, means, atol=1e-12)
    assert_allclose(solution.inverses @ solution.inverses.mT, covariances, atol=1e-12)

    weights, within, between = rng.dirichlet(np.ones(5), (3, 3))
    mean, root = mix(problem, cells, weights, within, between)
    assert_allclose(mean, (weights[..., None] * means).sum(axis=1), atol=1e-12)
    distances = means - mean[:, None]
    spread = (within[..., None, None] * covariances).sum(axis=1)
    spread += distances.mT * between[:, None] @ distances
    assert_allclose(root @ root.mT, spread, atol=1e-12)


def test_rows_whose_squares_overflow_keep_their_digits():
    problem = random_problem(np.random.default_rng(0), 5, 1, 1)
    diagonal = np.array([0, 1e-200, 1e200, 1, 1e100])
    with mpmath.workdps(900):
        upper, target = (mpmath.matrix(a[0].tolist()) for a in (problem.triangle, problem.target))
        precision = upper.T * upper + mpmath.diag(diagonal.tolist()) ** 2
        mean = [float(value) for value in mpmath.lu_solve(precision, upper.T * target)]
        log_occam = float(np.log(diagonal[1:]).sum() - mpmath.log(mpmath.det(precision)) / 2)
    cells = Cells(diagonal[None, None], 1)
    assert_allclose(solve(problem, cells).means[0, 0], mean, rtol=1e-12, atol=1e-300)
    assert_allclose(score(problem, cells, np.array([5])).log_occam, log_occam, rtol=1e-13)


@pytest.mark.parametrize("noise", [None, np.array([0.1, 1, 1e-4, 3])])
def test_a_batch_of_unlike_series_equals_each_alone(noise):
    batch = random_problem(np.random.default_rng(0), 9, 4, 4)
    target = batch.target * np.array([1, 10, 1e3, 1e12])[:, None]
    batch = replace(batch, target=target, count=np.array([9.0, 29, 100, 57]), noise=noise)
    evidence, moments = (
        Smooth().log_evidence(batch, np.arange(9)),
        Smooth().condition(batch).moments(),
    )
    for series in range(4):
        alone = batch.select([series])
        expected = Smooth().log_evidence(alone, np.arange(9))[0]
        assert_allclose(evidence[series], expected, rtol=1e-12, atol=1e-7)
        rounding = 1e-15 * abs(target[series]).max()
        for found, own in zip(moments, Smooth().condition(alone).moments(), strict=True):
            assert_allclose(found[series], own[0], rtol=1e-6, atol=1e-9 + rounding)
