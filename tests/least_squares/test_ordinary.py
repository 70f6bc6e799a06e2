import pickle

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose

import bayespoly as bp
from bayespoly.least_squares import fit


def test_matches_generalised_least_squares(wave, noise):
    (x, y), (options, covariance) = wave, noise
    known = "sigma" in options or "noise_cov" in options
    model = sm.GLS(y, np.vander(x, 4, increasing=True), sigma=covariance)
    theirs, ours = (
        model.fit(cov_type="fixed scale" if known else "nonrobust"),
        fit(x, y, 3, **options),
    )
    assert_allclose(ours.coef, theirs.params, rtol=1e-10, atol=1e-13)  # One is near zero.
    assert_allclose(ours.stderr, theirs.bse, rtol=1e-10)
    assert_allclose(ours.cov, theirs.cov_params(), rtol=1e-9)
    assert_allclose(np.transpose(ours.coef_interval()), theirs.conf_int(), rtol=1e-9)
    assert ours.dof == (np.inf if known else 36)


def test_refined_fit_matches_generalised_least_squares(wave, noise):
    (x, y), (options, covariance) = wave, noise
    # So steep a line puts the digits of the other coefficients at stake.
    ours = fit(x, y + 1e5 * x, 3, **options)
    known = "sigma" in options or "noise_cov" in options
    model = sm.GLS(y, np.vander(x, 4, increasing=True), sigma=covariance)
    theirs = model.fit(cov_type="fixed scale" if known else "nonrobust")
    assert_allclose(ours.coef - [0, 1e5, 0, 0], theirs.params, atol=1e-8)
    assert_allclose(ours.stderr, theirs.bse, rtol=1e-9)


def test_bands_are_the_classical_ones(wave):
    (x, y), new = wave, np.linspace(-0.2, 1.2, 9)
    theirs = sm.OLS(y, np.vander(x, 4)).fit().get_prediction(np.vander(new, 4))
    for of, observed in [("curve", False), ("observation", True)]:
        band = fit(x, y, 3).band(new, 0.9, of=of)
        assert_allclose(np.transpose(band), theirs.conf_int(obs=observed, alpha=0.1), rtol=1e-9)


def test_interpolation_has_coefficients_but_no_error_bars(wave):
    x, y = np.linspace(0, 1, 10), wave[1][:10]
    exact = fit(x, y, 9)
    assert_allclose(exact.predict(x), y, atol=1e-12)
    assert_allclose(np.polyval(exact.coef[::-1], x), y, atol=1e-7)
    assert "no error bars" in exact.summary()
    for ask in (
        lambda: exact.stderr,
        lambda: exact.cov,
        exact.coef_interval,
        lambda: exact.band(x),
    ):
        with pytest.raises(ValueError, match="no error bars"):
            ask()


def test_prml_table_1_1(prml, reference):
    table = pd.read_csv(reference / "prml" / "table_1_1.csv")
    for degree in (0, 1, 3):
        assert_allclose(fit(*prml, degree).coef.round(2), table[f"M{degree}"].dropna())
    assert_allclose(fit(*prml, 9).coef, table["M9"], rtol=1e-5, atol=0.005)


def test_temperature(temperature):
    assert_allclose(fit(*temperature, 1).coef.round(5), [2.30631, 0.00676])
    assert_allclose(fit(*temperature, 2).coef.round(5), [7.96048, -0.15371, 0.00108])


def test_missing_rows_are_dropped_on_request(wave):
    x, y = wave
    gappy = np.append(np.nan, y[1:])
    assert_allclose(fit(x, gappy, 2, missing="drop").coef, fit(x[1:], y[1:], 2).coef)
    with pytest.raises(ValueError, match="missing"):
        fit(x, gappy, 2)


@pytest.mark.parametrize("degree", [None, range(3), [2]])
def test_needs_one_degree(wave, degree):
    with pytest.raises(ValueError, match=r"least_squares\.select"):
        fit(*wave, degree)


def test_refuses_what_the_data_do_not_determine():
    with pytest.raises(ValueError, match="needs 4 distinct x, and there are 3"):
        fit([0, 0, 1, 1, 2, 2], np.arange(6), 3)
    clustered = np.append(np.linspace(-0.02, 0.02, 22), [1, 2, 3])
    with pytest.raises(ValueError, match="do not determine"):
        fit(clustered, np.cos(np.arange(25)), 13)


@pytest.mark.parametrize("method", ["fit", "ridge", "gradient_descent", "select"])
def test_every_method_gives_a_fit_that_pickles_and_saves(wave, method, tmp_path):
    made = getattr(bp.least_squares, method)(*wave, 3)
    made.save(tmp_path / "fit.json")
    for copy in (pickle.loads(pickle.dumps(made)), bp.load(tmp_path / "fit.json")):
        assert isinstance(copy, bp.Fit)
        assert type(copy) is type(made)
        assert copy.summary() == made.summary()
        assert_allclose(copy.band(0.5), made.band(0.5), rtol=1e-14)
