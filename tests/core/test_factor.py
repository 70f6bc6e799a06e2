"""The fast route, against plain QR of the whole design."""

import tracemalloc

import numpy as np
import pytest
from numpy.polynomial.chebyshev import chebvander
from numpy.testing import assert_allclose

import bayespoly as bp
from bayespoly._data.observations import observe
from bayespoly._engine import reduction as reduce
from bayespoly._engine.factor import Factor
from bayespoly._noise.rows import Rows
from bayespoly._terms.polynomial import Polynomial

COUNT = 40_000
DESIGNS = {
    "even": lambda rng: np.linspace(2000, 2020, COUNT),
    "uniform": lambda rng: rng.uniform(size=COUNT),
    "normal": lambda rng: rng.normal(size=COUNT),
    "log-spaced": lambda rng: np.geomspace(1e-6, 1, COUNT),
    "clustered": lambda rng: rng.integers(0, 4, COUNT) + rng.normal(0, 0.02, COUNT),
    "levels": lambda rng: np.tile(np.arange(5.0), COUNT // 5),
    "heavy-tailed": lambda rng: rng.standard_cauchy(COUNT),
}


@pytest.mark.parametrize("design", DESIGNS)
@pytest.mark.parametrize("degree", [0, 1, 3, 9, 32])
@pytest.mark.parametrize(
    ("noise", "weighted"), [(0.1, False), (0.1, True), (1e-10, False), (1e-10, True)]
)
def test_the_factor_agrees_with_qr(design, degree, noise, weighted):
    rng = np.random.default_rng(0)
    x = DESIGNS[design](rng)
    u = (x - (x.min() / 2 + x.max() / 2)) / (np.ptp(x) / 2)
    y = 1 + u - u**3 + rng.normal(0, noise, COUNT)
    weights = rng.uniform(0.1, 2, COUNT) if weighted else np.ones(COUNT)
    factor = Factor.of(
        Rows.of(observe(x, y, weights=weights if weighted else None)),
        Polynomial.spanning(x[:, None], degree),
    )
    columns = np.column_stack([chebvander(u, degree), (y - factor.offset) / factor.unit])
    expected = np.linalg.qr(columns * np.sqrt(weights / weights.mean())[:, None], mode="r")
    actual = factor.augmented
    assert_allclose(actual.T @ actual, expected.T @ expected, atol=1e-12 * COUNT, rtol=0)
    # What the Gram matrix would lose: the small residual of a well-determined degree.
    size = min(degree, 4) + 1
    left, expected_left = (np.linalg.norm(r[size:, -1]) for r in (actual, expected))
    assert_allclose(left, expected_left, rtol=1e-5 if noise < 1e-3 else 1e-10)


@pytest.mark.parametrize("design", ["uniform", "normal", "log-spaced", "clustered"])
@pytest.mark.parametrize("noise", [0.1, 1e-10])
def test_whole_fits_agree_with_qr_alone(design, noise, monkeypatch):
    rng = np.random.default_rng(1)
    x = DESIGNS[design](rng)
    y = 1 + x - x**3 + rng.normal(0, noise, COUNT)
    by_gram, gram = [], reduce.gram
    monkeypatch.setattr(reduce, "gram", lambda *args: by_gram.append(len(args[1])) or gram(*args))
    fast = bp.fit(x, y)
    assert sum(by_gram) > COUNT / 2, "the fast route was not taken"
    monkeypatch.setattr(reduce, "_MAX_CUTS", -1)
    plain = bp.fit(x, y)
    assert fast.degree == plain.degree == 3
    assert_allclose(fast.coef, plain.coef, rtol=0, atol=1e-12)
    assert_allclose(fast.stderr, plain.stderr, rtol=1e-4 if noise < 1e-3 else 1e-9)


def test_extra_memory_does_not_grow_with_the_points():
    x = np.random.default_rng(0).normal(size=10_000_000)
    y = x**2 + x[::-1]
    tracemalloc.start()
    fit = bp.fit(x, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100e6
    assert_allclose(fit.coef, [0, 0, 1], atol=2e-3)


def test_overwriting_large_input_changes_no_result_and_is_noticed():
    x = np.linspace(0, 1, 300_000)
    y = x + np.random.default_rng(0).normal(size=len(x))
    fit = bp.fit(x, y)
    before = fit.band(0.5)
    y.sort()
    assert fit.band(0.5) == before
    with pytest.raises(ValueError, match="overwritten"):
        fit.diagnostics()
