"""What a sampled fit offers beyond the common calls: ArviZ, PyMC, checks, progress and seeds."""

import pickle
import subprocess
import sys
import tracemalloc

import arviz as az
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.polynomial.polynomial import polyval
from numpy.testing import assert_allclose, assert_array_equal
from pytensor.compile import Mode
from scipy import stats

import bayespoly as bp
from bayespoly._sampling.chains import Convergence
from bayespoly.priors import Flat, Gaussian

X = np.linspace(10, 14, 50)
Y = (X - 11) ** 2 + 0.1 * np.random.default_rng(0).standard_t(4, 50)
MODELS = {
    "normal": {},
    "student": {"likelihood": "student", "weights": X - 9},
    "varying": {"noise_degree": 1},
    "errors in x": {"x_sigma": 0.02},
}


@pytest.fixture(scope="module")
def fits(sample):
    return {name: sample(X, Y, range(4), **options) for name, options in MODELS.items()}


@pytest.fixture(params=MODELS)
def fit(request, fits):
    return fits[request.param]


def test_idata_is_in_the_users_units(fits):
    fit = fits["student"]
    idata = fit.to_arviz(posterior_predictive=True, seed=0)
    coef, scale, dof = (idata.posterior[name].values for name in ("coef", "sigma", "noise_dof"))
    assert idata.posterior["term"].values.tolist() == ["1", "x", "x^2"]
    assert_allclose(coef.mean(axis=(0, 1)), fit.coef)
    assert_array_equal(idata.observed_data["y"], Y)
    assert idata.sample_stats["diverging"].shape == (4, 1000)
    scales = scale[..., None] * np.sqrt(np.mean(X - 9) / (X - 9))
    noise = stats.t(dof[..., None], polyval(X, np.moveaxis(coef, 2, 0)), scales)
    assert_allclose(idata.log_likelihood["y"], noise.logpdf(Y), atol=1e-8)
    assert stats.kstest(noise.cdf(idata.posterior_predictive["y"]).ravel(), "uniform")[1] > 1e-3


def test_arviz_summarises_and_compares_them_with_the_closed_form(fits):
    assert {"coef[x^2]", "sigma", "noise_dof"} <= set(az.summary(fits["student"].idata).index)
    models = {name: fit.idata for name, fit in fits.items()}
    models |= {"exact": bp.fit(X, Y, 2).to_arviz(seed=0), "line": bp.fit(X, Y, 1).to_arviz(seed=0)}
    assert az.compare(models).index[-1] == "line"
    exact, sampled = (az.loo(models[name]).se for name in ("exact", "normal"))
    assert_allclose(sampled, exact, rtol=0.05)


def test_the_trace_plot(fits):
    az.plot_trace(fits["student"].idata, var_names=["coef", "sigma"])
    assert sum(len(ax.lines) >= 4 for ax in plt.gcf().axes) >= 2
    plt.close("all")


def test_the_pymc_model_is_the_one_that_was_sampled(fit):
    draws = fit.idata.posterior.isel(chain=0, draw=slice(0, 200, 40))
    model, names = fit.model, [name for name in ("coef", "sigma") if name in draws]
    outputs = [model.logp(), *model.replace_rvs_by_values([model[name] for name in names])]
    evaluate = model.compile_fn(outputs, mode=Mode("py", None))
    logp, *values = zip(*(evaluate({"whitened": z}) for z in draws["whitened"].values), strict=True)
    for name, value in zip(names, values, strict=True):
        assert_allclose(value, draws[name], rtol=1e-8)
    assert np.ptp(logp - fit.idata.sample_stats["lp"].values[0, :200:40]) < 1e-6


def answers(fit):
    weights = {"weights": 2} if "average precision" in " ".join(fit.summary().split()) else {}
    bands = *fit.band(X[::10]), *fit.band(X[::10], of="observation", **weights)
    noise = fit.noise_dof, *fit.noise(X[::10]).median()
    return np.hstack([fit.coef, *bands, *noise, fit.log_evidence_error, *fit.convergence.values()])


def test_saving_and_pickling_change_no_answer(fit, tmp_path):
    fit.save(tmp_path / "fit.json")
    assert fit.idata is fit.idata
    loaded, unpickled = bp.load(tmp_path / "fit.json"), pickle.loads(pickle.dumps(fit))
    for copy in (loaded, unpickled):
        assert_array_equal(answers(copy), answers(fit))
        assert copy.summary() == fit.summary()
        assert_array_equal(copy.idata.posterior["coef"], fit.idata.posterior["coef"])
    assert unpickled.model.named_vars.keys() == fit.model.named_vars.keys()
    with pytest.raises(ValueError, match="Sample again"):
        _ = loaded.model


def test_another_degree_is_sampled_when_asked_for(fits, tmp_path):
    line = fits["normal"].at_degree(1)
    assert_allclose(line.log_evidence, bp.fit(X, Y, 1).log_evidence, atol=0.05)
    assert line.idata.posterior["coef"].shape == (4, 1000, 2)
    assert line.convergence["r_hat"] < 1.01


def test_a_loaded_fit_has_only_its_best_degree(fits, tmp_path):
    fits["normal"].save(tmp_path / "fit.json")
    loaded = bp.load(tmp_path / "fit.json")
    assert_array_equal(loaded.at_degree(2).log_evidence_error, loaded.log_evidence_error[[2]])
    with pytest.raises(ValueError, match="degree=3"):
        loaded.at_degree(3)


def test_the_seed_alone_sets_the_draws(sample):
    one, same, other = (
        sample(X, Y, range(4), seed=seed, cores=cores) for seed, cores in [(5, 1), (5, 2), (6, 1)]
    )
    assert_array_equal(one.idata.posterior["coef"], same.idata.posterior["coef"])
    assert_array_equal(one.band(X), same.band(X))
    assert (one.coef != other.coef).all()


def test_the_summary_describes_the_model(fits):
    text = {name: " ".join(fit.summary().split()) for name, fit in fits.items()}
    assert all(t.count("Noise:") == 1 and "Smooth()" in t and "R-hat" in t for t in text.values())
    assert "Student-t with scale" in text["student"]
    assert "polynomial of degree 1" in text["varying"]
    assert "errors in x" in text["errors in x"]


def test_a_short_run_warns_and_says_what_to_do():
    with pytest.warns(UserWarning, match="raise draws") as caught:
        fit = bp.sample(X, Y, 2, draws=20, chains=1, seed=0, progress=False)
    assert caught[-1].filename == __file__
    assert "raise draws" in " ".join(fit.summary().split())


def test_the_checks_notice_each_fault():
    draws, none = np.random.default_rng(0).normal(size=(4, 1000, 2)), np.zeros(1)
    assert Convergence.of(draws, none).passed
    assert "target_accept" in Convergence.of(draws, np.ones(1)).advice()
    assert "R-hat" in Convergence.of(draws + np.arange(4)[:, None, None], none).advice()
    assert "effective" in Convergence.of(draws[:, :50].repeat(20, axis=1), none).advice()


def test_progress_can_be_silenced(sample, capfd):
    sample(X, Y, range(4))
    assert tuple(capfd.readouterr()) == ("", "")
    sample(X, Y, range(4), progress=True)
    out, err = capfd.readouterr()
    assert not out
    assert "Compiling" in err
    assert "Sampling degree 2" in err


def test_dates_gaps_and_names(sample):
    days = pd.Series(pd.date_range("2020-01-01", periods=50, freq="7D", tz="UTC"), name="day")
    y = pd.Series(Y, name="load", copy=True)
    y[3], y[30] = np.nan, 50
    fit = sample(days, y, 2, likelihood="student", missing="drop")
    assert 30 in fit.outliers()
    assert 3 not in fit.idata.observed_data["observation"]
    assert fit.terms == ("1", "day", "day^2")
    assert_allclose(fit.predict(days), (X - 11) ** 2, atol=0.15)


def test_errors_in_dates_may_be_durations(sample):
    days = pd.date_range("2020-01-01", periods=50)
    given, in_days = (sample(days, Y, 2, x_sigma=size) for size in (pd.Timedelta("12h"), 0.5))
    assert_array_equal(given.coef, in_days.coef)


def test_a_later_process_gives_the_same_draws_without_compiling(fits):
    script = (
        "import pickle, sys, bayespoly as bp; x, y, models = pickle.load(sys.stdin.buffer);"
        "fits = [bp.sample(x, y, range(4), seed=0, progress=False, **model) for model in models];"
        "print([fit.coef.tolist() for fit in fits], 'pymc' in sys.modules)"
    )
    data = pickle.dumps((X, Y, list(MODELS.values())))
    printed = subprocess.check_output([sys.executable, "-c", script], input=data).decode()
    assert printed.strip() == f"{[fit.coef.tolist() for fit in fits.values()]} False"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"likelihood": "cauchy"}, "student"),
        ({"noise_degree": -1}, "noise_degree"),
        ({"noise_degree": 30}, "too many"),
        ({"noise_degree": 1, "sigma": 1}, "weights="),
        ({"x_sigma": -1}, "negative"),
        ({"x_sigma": 10}, "units of x"),
        ({"x_sigma": [1, 2]}, "x_sigma"),
        ({"draws": 0}, "draws"),
        ({"chains": 1.5}, "chains"),
        ({"target_accept": 95}, "between 0 and 1"),
        ({"prior": Flat(), "degree": None}, "cannot choose"),
        ({"prior": Gaussian(), "degree": 49, "likelihood": "student"}, "tell the noise"),
        ({"sigma": 1e-9, "noise": "plain"}, "too far to sample"),
        ({"noise": "outliers", "likelihood": "student"}, "'outliers' and likelihood"),
        ({"noise": "varying", "noise_degree": 1}, "'varying' and noise_degree"),
        ({"noise": "white"}, "noise must be"),
    ],
)
def test_bad_input(sample, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        sample(X, Y, **{"degree": 2} | options)


def test_errors_in_x_need_one_input(sample):
    with pytest.raises(ValueError, match="x_sigma"):
        sample(np.column_stack([X, X**2]), Y, 1, x_sigma=0.1)


def test_too_many_points_are_refused_before_any_large_allocation(sample):
    x = np.linspace(0, 1, 20_000_000)
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match="20,000,000 points"):
            sample(x, x, x_sigma=0.01)
        assert tracemalloc.get_traced_memory()[1] < x.nbytes / 2
    finally:
        tracemalloc.stop()


def test_the_default_degrees_of_many_inputs_are_within_the_limit(sample):
    rng = np.random.default_rng(0)
    x = rng.uniform(size=(400, 23))
    y = x.sum(axis=1) + 0.1 * rng.normal(size=400)
    fit = sample(x, y)
    assert fit.selection.degrees.tolist() == [0, 1, 2]
    assert_allclose(fit.coef, bp.fit(x, y, 1).coef, atol=0.01)
    with pytest.raises(ValueError, match="325 terms"):
        sample(rng.uniform(size=(400, 24)), y, 2)
