"""Each part's algebra against dense matrices, and the parts that a user names."""

import numpy as np
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import integrate, stats
from support import noise_study
from support.data import wave

import bayespoly as bp
from bayespoly._noise.correlated import Exponential
from bayespoly._noise.learning import resolution
from bayespoly._noise.rows import Rows
from bayespoly._noise.shared import Shared
from bayespoly.priors import Flat

pytestmark = pytest.mark.filterwarnings("ignore:The fit discounts")


def dense(x, length, nugget):
    return (1 - nugget) * np.exp(-abs(x - x[:, None]) / length) + nugget * np.eye(len(x))


@given(st.integers(0, 99), st.floats(0.01, 3), st.floats(0.05, 0.95), st.booleans())
def test_the_filter_equals_the_dense_correlation(seed, length, nugget, repeats):
    rng = np.random.default_rng(seed)
    x, columns = np.sort(rng.uniform(size=25).round(1 if repeats else 9)), rng.normal(size=(25, 3))
    fast, matrix = Exponential(x, length, nugget), dense(x, length, nugget)
    root = np.linalg.cholesky(matrix)
    assert_allclose(fast.whiten(columns), np.linalg.solve(root, columns), atol=1e-9)
    assert_allclose(fast.solve(columns), np.linalg.solve(matrix, columns), atol=1e-9)
    assert_allclose(fast.colour(columns), root @ columns, atol=1e-9)
    assert_allclose(fast.conditional_precision, np.linalg.inv(matrix).diagonal())
    assert_allclose(fast.log_determinant, np.linalg.slogdet(matrix)[1], atol=1e-9)


def test_correlated_noise_under_a_flat_prior_is_generalised_least_squares():
    rng = np.random.default_rng(0)
    x = rng.uniform(size=200)
    y = x + np.linalg.cholesky(dense(x, 0.02, 0.1)) @ rng.normal(0, 0.1, 200)
    fit = bp.fit(x, y, 1, prior=Flat(), noise="correlated")
    sizes = fit.noise_model.sizes
    matrix = dense(x, sizes["correlation_length"], 1 - sizes["correlated_variance"])
    expected = sm.GLS(y, np.vander(x, 2, increasing=True), matrix).fit()
    assert_allclose([fit.coef, fit.stderr], [expected.params, expected.bse], rtol=1e-7)


def test_long_correlated_data_are_whitened_in_blocks_without_loss():
    x, rng = np.arange(40_000.0), np.random.default_rng(0)
    y = x / 4000 + noise_study.autoregressive(0.9)(x, rng)
    fit = bp.fit(x, y, 1, prior=Flat(), noise="correlated")
    rho = np.exp(-1 / fit.noise_model.sizes["correlation_length"])
    assert_allclose(rho, 0.9, atol=0.02)
    expected = sm.GLSAR(y, np.vander(x, 2, increasing=True), rho).fit()
    assert_allclose(fit.stderr, expected.bse, rtol=0.03)
    assert (abs(fit.coef - expected.params) < 0.1 * expected.bse).all()


def test_varying_noise_under_a_flat_prior_is_weighted_least_squares():
    x = np.linspace(1, 100, 80)
    y = x * np.random.default_rng(0).normal(1, 0.05, 80)
    fit = bp.fit(x, y, 1, prior=Flat(), noise="varying")
    sigma = fit.noise(x).median()
    expected = sm.WLS(y, np.vander(x, 2, increasing=True), sigma**-2).fit()
    assert_allclose([fit.coef, fit.stderr], [expected.params, expected.bse], rtol=1e-6)
    assert_allclose(sigma[10:], 0.05 * x[10:], rtol=0.3)


def test_shared_noise_under_a_flat_prior_is_the_random_effects_model():
    rng = np.random.default_rng(0)
    x = np.arange(30.0).repeat(rng.integers(2, 7, 30))
    y = x + rng.normal(0, 1, 30)[x.astype(int)] + rng.normal(0, 1, len(x))
    fit = bp.fit(x, y, 1, prior=Flat(), noise="shared")
    expected = sm.MixedLM(y, np.vander(x, 2, increasing=True), groups=x).fit()
    assert (abs(fit.coef - expected.fe_params) < 0.05 * expected.bse_fe).all()
    assert_allclose(fit.stderr, expected.bse_fe, rtol=0.05)


def test_the_density_of_the_scatter_about_the_means():
    x, y = np.array([[0.0], [0], [0], [1], [1]]), np.array([0.1, 0.5, -0.2, 2, 2.3])
    precision = np.array([1, 2, 0.5, 1, 0.5])
    means = np.array([np.average(y[r], weights=precision[r]) for r in (slice(3), slice(3, 5))])

    def given_means(log_variance):
        sigma = np.exp(log_variance / 2)
        joint = stats.norm.pdf(y, means[[0, 0, 0, 1, 1]], sigma / np.sqrt(precision)).prod()
        return joint / stats.norm.pdf(0, 0, sigma / np.sqrt([3.5, 1.5])).prod()

    found = Shared(0.0, 0.5, 1e-300).apply(Rows(x, y, precision))
    assert_allclose(found.y, means)
    assert_allclose(found.log_density, np.log(integrate.quad(given_means, -15, 25)[0]), rtol=1e-6)


@pytest.mark.parametrize("step", [1, 0.01, 0.25, 3e-9])
def test_the_resolution_of_rounded_readings(step):
    values = np.random.default_rng(0).normal(0, 30, 60)
    assert_allclose(resolution(step * (values.round() + 0.3)), step, rtol=1e-6)
    assert resolution(step * values) == resolution(step * values.repeat(2)) == 0


def test_named_parts_are_assumed_even_where_the_data_do_not_ask_for_them():
    x, y = wave()
    fit = bp.fit(x, y, noise=["varying", "outliers"])
    assert fit.noise_model.parts == ("outliers", "varying")
    assert fit.noise_model.probability["varying"] == 1
    assert not len(fit.outliers())
    assert bp.fit(x, y, noise="skewed").noise_model.parts == ("skewed",)


def test_other_priors_stay_textbook():
    x, y = wave()
    y[5] += 9
    expected = np.polynomial.polynomial.polyfit(x, y, 3)
    assert_allclose(bp.fit(x, y, 3, prior=Flat()).coef, expected)
    assert not bp.fit(x, y, 3, prior=bp.priors.Gaussian()).noise_model.parts
    robust = bp.fit(x, y, 3, prior=Flat(), noise="outliers")
    assert_allclose(robust.coef, np.polynomial.polynomial.polyfit(*np.delete([x, y], 5, 1), 3))


@pytest.mark.parametrize(
    ("noise", "error", "message"),
    [
        ("robust", ValueError, "'auto', 'plain', or any of 'outliers'"),
        (["auto", "shared"], ValueError, "alone or in a list"),
        (0.1, TypeError, "sigma="),
        ("shared", ValueError, "several points at the same x"),
        ("excess", ValueError, "a stated sigma"),
    ],
)
def test_bad_choices(noise, error, message):
    with pytest.raises(error, match=message):
        bp.fit(*wave(), noise=noise)


@given(st.sampled_from(list(noise_study.NOISES)), st.integers(0, 23), st.integers(-150, 150))
def test_units_origins_and_the_order_of_rows_change_nothing(kind, case, power):
    x, y, _ = list(noise_study.cases(kind, 45, repeats=1))[case]
    order, scale = np.random.default_rng(case).permutation(45), -(10.0**power)
    fit, moved = bp.fit(x, y), bp.fit(2000 + 7 * x[order], (y[order] + 50) * scale)
    assert (moved.degree, moved.noise_model.parts) == (fit.degree, fit.noise_model.parts)
    assert sorted(order[moved.outliers()]) == fit.outliers().tolist()
    band = np.array(moved.band(2000 + 7 * x, of="observation"))[::-1] / scale - 50
    assert_allclose(band, fit.band(x, of="observation"), atol=1e-4)
