import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import multivariate_normal
from sklearn.preprocessing import PolynomialFeatures
from statsmodels.tools.eval_measures import aicc

import bayespoly as bp
from bayespoly.least_squares import fit

CLASSICAL = ["rmse", "r2", "loo_rmse", "aic", "aicc", "bic"]


def refitted_errors(x, y, degree, **options):
    rests = ~np.eye(len(y), dtype=bool)
    return y - [fit(x[rest], y[rest], degree, **options).predict(x[~rest])[0] for rest in rests]


def test_matches_statsmodels(wave, noise):
    (x, y), (options, covariance) = wave, noise
    table, precision = bp.compare(x, y, range(6), **options), 1 / covariance.diagonal()
    assert list(table) == [*CLASSICAL, "log_evidence", "probability"]
    assert table.index.name == "degree"
    for degree, row in table.iterrows():
        design, size = np.vander(x, degree + 1), degree + 1
        theirs = sm.GLS(y, design, sigma=covariance).fit()
        expected = [theirs.aic, aicc(theirs.llf, 40, size), theirs.bic]
        if "sigma" in options or "noise_cov" in options:
            deviance = -2 * multivariate_normal(theirs.fittedvalues, covariance).logpdf(y)
            expected = deviance + size * np.array([2, 2, np.log(40)])
        assert_allclose(row[["aic", "aicc", "bic"]], expected, rtol=1e-10)
        assert row["r2"] == pytest.approx(theirs.rsquared, abs=1e-12)
        assert row["rmse"] == pytest.approx(np.sqrt(theirs.ssr / precision.sum()), rel=1e-10)
        errors = []
        for i, r in enumerate(~np.eye(40, dtype=bool)):
            rest = sm.GLS(y[r], design[r], sigma=covariance[r][:, r]).fit()
            kriged = covariance[i, r] @ np.linalg.solve(covariance[r][:, r], rest.resid)
            errors.append(y[i] - design[i] @ rest.params - kriged)
        assert row["loo_rmse"] ** 2 == pytest.approx(np.average(np.square(errors), 0, precision))


def test_leave_one_out_is_that_of_the_diagnostics(wave, noise):
    table = bp.compare(*wave, range(7), **noise[0])
    each = [fit(*wave, degree, **noise[0]).diagnostics().loo_rmse for degree in range(7)]
    assert_allclose(table["loo_rmse"], each, rtol=1e-9)


def test_evidence_is_that_of_the_bayesian_fit(wave, noise):
    table, selection = bp.compare(*wave, **noise[0]), bp.fit(*wave, **noise[0]).selection
    assert_array_equal(table.index, selection.degrees)
    assert_allclose(table["log_evidence"], selection.log_evidence)
    assert_allclose(table["probability"], selection.probability)


def test_several_inputs_with_test_data():
    rng = np.random.default_rng(0)
    x = pd.DataFrame(rng.normal(size=(60, 2)), columns=["a", "b"])
    y = x.a * x.b + 0.1 * rng.normal(size=60)
    table = bp.compare(x[:40], y[:40], [3, 1, 2], test=(x[40:][["b", "a"]], y[40:]))
    assert list(table.index) == [1, 2, 3]
    for degree, row in table.iterrows():
        design = PolynomialFeatures(degree).fit_transform(x)
        theirs = sm.OLS(y[:40], design[:40]).fit()
        assert row["bic"] == pytest.approx(theirs.bic)
        assert row["loo_rmse"] ** 2 == pytest.approx(theirs.get_influence().ess_press / 40)
        assert row["test_rmse"] == pytest.approx(
            bp.metrics.rmse(y[40:], theirs.predict(design[40:]))
        )


def test_many_rows_in_blocks():
    rng = np.random.default_rng(0)
    x, y, weights = rng.uniform(size=(3, 20_000))
    root = np.sqrt(weights / weights.mean())
    theirs = sm.OLS(y * root, np.vander(x, 8) * root[:, None]).fit().get_influence()
    ours = bp.compare(x, y, range(8), weights=weights).loc[7, "loo_rmse"]
    assert ours**2 == pytest.approx(theirs.ess_press / 20_000, rel=1e-10)


def test_through_exact_points(wave):
    x, y = wave
    table = bp.compare(x, y, range(4), through=[(0, 0)])
    for degree in (1, 2, 3):
        theirs = sm.OLS(y, np.vander(x, degree + 1)[:, :-1]).fit()
        assert table.loc[degree, "aic"] == pytest.approx(theirs.aic)
        press = theirs.get_influence().ess_press
        assert table.loc[degree, "loo_rmse"] ** 2 == pytest.approx(press / 40)
    assert table.loc[0, "loo_rmse"] == pytest.approx(bp.metrics.rmse(y, 0 * y))


def test_leave_one_out_is_exact_at_points_of_extreme_leverage(wave):
    x, y = np.append(wave[0][:14], 30), wave[1][:15]
    table = bp.compare(x, y, range(8))
    expected = [np.sqrt(np.mean(refitted_errors(x, y, d) ** 2)) for d in range(8)]
    assert_allclose(table["loo_rmse"], expected, rtol=1e-7)


def test_scores_that_the_data_do_not_define_are_nan(wave):
    x, y = np.linspace(0, 1, 10), wave[1][:10]
    table = bp.compare(x, y, range(13), test=wave)
    last = {name: table[name].last_valid_index() for name in table}
    assert [last[name] for name in [*CLASSICAL, "test_rmse"]] == [9, 9, 8, 8, 7, 8, 9]
    assert table["probability"].sum() == pytest.approx(1)
    assert bp.compare(x, y, [11, 12])[CLASSICAL].isna().all(axis=None)


def test_a_lone_point_that_a_degree_depends_on_has_no_leave_one_out_error():
    table = bp.compare([0, 0, 1, 1, 2], [1, 2, 2, 4, 3], range(4))
    assert table["loo_rmse"].notna().tolist() == [True, True, False, False]
    assert table["rmse"].notna().tolist() == [True, True, True, False]


def test_redundant_inputs_have_only_bayesian_scores(wave):
    x, y = wave
    table = bp.compare(np.column_stack([x, 2 * x]), y, range(3))
    assert table.loc[1:, CLASSICAL].isna().all(axis=None)
    assert table["log_evidence"].notna().all()


def test_constant_y(wave):
    table = bp.compare(wave[0], np.full(40, 0.1), range(4))
    assert np.isfinite(table).all(axis=None)
    assert table["aic"].idxmin() == table["probability"].idxmax() == 0
    assert (table["r2"] == 1).all()


@pytest.mark.parametrize("unit", [1e-200, 1e200])
def test_any_units(wave, unit):
    x, y = np.arange(40.0), wave[1]
    plain, scaled = bp.compare(x, y, range(6)), bp.compare(1.7e9 + 60 * x, y * unit, range(6))
    assert_allclose(scaled[["rmse", "loo_rmse"]] / unit, plain[["rmse", "loo_rmse"]])
    assert_allclose(scaled["aic"] - 80 * np.log(unit), plain["aic"])
    assert_allclose(scaled["r2"], plain["r2"])


def test_orders(orders):
    table = bp.compare(*orders, range(1, 6))
    assert_allclose(table["rmse"].round(2), [26232.55, 14332.51, 6540.53, 2674.42, 1004.62])
    assert_allclose(table["r2"].round(5), [0.62909, 0.88928, 0.97694, 0.99614, 0.99946])


def test_auto(reference):
    auto = pd.read_csv(reference / "real" / "auto.csv")
    errors = bp.compare(auto.horsepower, auto.mpg, [1, 2, 3])["loo_rmse"] ** 2
    assert_allclose(errors.round(8), [24.23151352, 19.24821312, 19.33498406], rtol=1e-12)


def test_faults_in_the_test_data_are_named_as_such(wave):
    with pytest.raises(ValueError, match="test must be a pair"):
        bp.compare(*wave, test=wave[0])
    with pytest.raises(ValueError, match=r"In test=.*missing"):
        bp.compare(*wave, test=([0, 1], [1, np.nan]))
    dropped = bp.compare(*wave, [0], test=([0, 1], [1, np.nan]), missing="drop")
    assert dropped.loc[0, "test_rmse"] == pytest.approx(1 - wave[1].mean())
