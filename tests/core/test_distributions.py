import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats
from support.data import wave

import bayespoly as bp
from bayespoly._posterior.mixture import Mixture

components = st.lists(
    st.tuples(st.floats(0.01, 1), st.floats(-50, 50), st.floats(-6, 6)), min_size=1, max_size=6
)


@given(components, st.sampled_from([1, 2.5, 30, np.inf]), st.floats(1e-9, 1 - 1e-9))
def test_a_mixtures_quantile_inverts_its_cdf(parts, dof, probability):
    weights, loc, log_scale = np.array(parts).T[..., None]
    weights, scale = weights / weights.sum(), np.exp(log_scale)
    mixture = Mixture(weights, loc, scale, np.full_like(loc, dof))
    quantile, each = mixture.ppf(probability), stats.t(dof, loc, scale)
    assert_allclose((weights * each.cdf(quantile)).sum(), probability, rtol=1e-8)
    assert_allclose((weights * each.sf(quantile)).sum(), 1 - probability, rtol=1e-8)
    assert_allclose(np.exp(mixture.logpdf(quantile)), (weights * each.pdf(quantile)).sum())


def test_bands_are_quantiles_of_the_plausible_degrees():
    fit, x = bp.fit(*wave(15)), np.array([-0.3, 0.4, 1.1])
    probability = fit.selection.probability
    plausible = probability >= probability.max() / 20
    assert 1 < plausible.sum() < len(plausible)
    weights = probability[plausible] / probability[plausible].sum()
    parts = [fit.at_degree(d).curve(x) for d in fit.selection.degrees[plausible]]
    assert_allclose(weights @ [part.cdf(fit.band(x, 0.9).upper) for part in parts], 0.95)
    mean = weights @ [part.mean() for part in parts]
    variance = weights @ [part.std() ** 2 + (part.mean() - mean) ** 2 for part in parts]
    assert_allclose([fit.curve(x).mean(), fit.curve(x).std() ** 2], [mean, variance])


@pytest.mark.parametrize(
    "x",
    [
        np.linspace(0, 1, 9000),
        np.random.default_rng(0).normal(0.5, 2, 9000),
        np.repeat([0.1, 0.2, 0.9], 3000),
        np.full(3000, 0.3),
    ],
)
@pytest.mark.parametrize("options", [{}, {"through": [(0.5, 0.6)]}, {"sigma": 0.1}], ids=str)
def test_a_band_at_many_points_is_the_exact_one(x, options):
    fit = bp.fit(*wave(15), **options)
    for band, exact in (
        (fit.band(x), fit.curve(x).interval()),
        (fit.band(x, of="observation"), fit.predictive(x).interval()),
    ):
        assert (abs(np.subtract(band, exact)) <= 1e-10 * (exact.upper - exact.lower) + 1e-14).all()


def test_arguments_broadcast_and_draws_are_whole_curves():
    fit = bp.fit(*wave(), 3)
    curve = fit.curve(np.linspace(0, 1, 6))
    assert curve.ppf([[0.1], [0.9]]).shape == (2, 6)
    assert fit.curve(0.5).cdf([-np.inf, np.inf]).tolist() == [0, 1]
    assert fit.curve(0.5).ppf([0, 1]).tolist() == [-np.inf, np.inf]
    draws = curve.rvs(5, seed=0)
    assert_allclose(np.diff(draws, 4), 0, atol=1e-12)
    assert (draws == curve.rvs(5, seed=0)).all()
    with pytest.raises(ValueError, match="from 0 to 1"):
        curve.ppf(95)
