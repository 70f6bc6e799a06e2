import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from support.data import Q, T, wave

import bayespoly as bp
from bayespoly.priors import Flat, Gaussian, Smooth


@pytest.mark.parametrize("weighted", [False, True])
def test_intervals_match_statsmodels(weighted):
    x, y = wave(25)
    new = np.array([-0.2, 0.5, 1.3])
    weights, new_weights = (7 + 20 * x, 7 + 20 * new) if weighted else (None, None)
    expected = sm.WLS(y, np.vander(x, 4, True), weights if weighted else 1).fit()
    predicted = expected.get_prediction(np.vander(new, 4, True), weights=new_weights)
    fit = bp.fit(x, y, 3, prior=Flat(), weights=weights)
    assert_allclose(fit.coef, expected.params, rtol=1e-10)
    assert_allclose(fit.cov, expected.cov_params(), rtol=1e-10)
    assert_allclose(fit.coef_interval(0.9), expected.conf_int(0.1).T, rtol=1e-10)
    assert_allclose(fit.band(new), predicted.conf_int().T, rtol=1e-10)
    observation = fit.band(new, of="observation", weights=new_weights)
    assert_allclose(observation, predicted.conf_int(obs=True).T, rtol=1e-10)
    assert fit.dof == expected.df_resid
    assert np.isnan(fit.log_evidence)


@pytest.mark.parametrize(
    ("name", "coef", "stderr", "covariance"),
    [
        ("equal_weights", [1.867, 1.757], [0.465, 0.120], -0.050),
        ("unequal_weights", [0.885, 2.057], [0.530, 0.178], -0.082),
    ],
)
def test_known_noise_matches_iso_28037(reference, name, coef, stderr, covariance):
    data = pd.read_csv(reference / f"real/iso28037_{name}.csv")
    fit = bp.fit(data.x, data.y, 1, prior=Flat(), sigma=data.u_y)
    assert_allclose(
        [*fit.coef, *fit.stderr, fit.cov[0, 1]], [*coef, *stderr, covariance], atol=5e-4
    )
    assert fit.dof == np.inf


def test_correlated_noise_matches_statsmodels_gls():
    x, y = wave(30)
    cov = 0.7 ** abs(np.subtract.outer(range(30), range(30))) * np.outer(1 + x, 1 + x) / 100
    expected = sm.GLS(y, np.vander(x, 4, True), cov).fit()
    fit = bp.fit(x, y, 3, prior=Flat(), noise_cov=cov)
    assert_allclose(fit.coef, expected.params, rtol=1e-10)
    assert_allclose(fit.cov, expected.normalized_cov_params, rtol=1e-10)
    diagonal, plain = (
        bp.fit(x, y, noise_cov=np.diag(cov.diagonal())),
        bp.fit(x, y, sigma=0.1 + x / 10),
    )
    assert_allclose(diagonal.selection.log_evidence, plain.selection.log_evidence)


@pytest.mark.parametrize("prior", [Flat(), Smooth(), Gaussian(0.01, 100), Gaussian()], ids=repr)
def test_the_curve_passes_through_exact_points_under_every_prior(prior):
    x, y = wave()
    fit = bp.fit(x, y, 5, prior=prior, through=[(0, 0), (1.1, -0.7)])
    assert_allclose(fit.band([0, 1.1]), [[0, -0.7]] * 2, atol=1e-12)
    assert (fit.coef[0], fit.stderr[0]) == (0, 0)
    assert_allclose(fit.noise_std, 0.1, rtol=0.2)


def test_an_exact_point_in_two_inputs_matches_a_fit_without_intercept():
    rng = np.random.default_rng(0)
    x, y = rng.uniform(1, 2, (30, 2)), rng.normal(size=30)
    expected = sm.OLS(y, x).fit()
    for through in ([(0, 0, 0)], [((0, 0), 0)], (0, 0, 0)):
        fit = bp.fit(x, y, 1, prior=Flat(), through=through)
        assert_allclose(fit.coef[1:], expected.params)
        assert_allclose(fit.stderr[1:], expected.bse)


def test_a_line_fixed_by_two_exact_points_still_learns_the_noise():
    fit = bp.fit(T, Q, 1, through=[(0, 1), (2, 0)])
    assert_allclose(fit.coef, [1, -0.5])
    assert_allclose(fit.noise_std, np.sqrt(np.mean((Q - 1 + T / 2) ** 2)))


def test_it_refuses_to_choose_a_degree_and_says_what_will():
    with pytest.raises(ValueError, match=r"no evidence.*Smooth"):
        bp.fit(T, Q, prior=Flat())


def test_it_refuses_redundant_inputs():
    with pytest.raises(ValueError, match="combinations of others"):
        bp.fit(np.column_stack([T, 1.8 * T + 32]), Q, 1, prior=Flat())
