import re

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from support.data import Q, T, wave

import bayespoly as bp


def table(fit):
    return [line.split() for line in fit.summary().split("\n\n")[2].splitlines()[1:]]


@pytest.mark.parametrize("scale", [1e-30, 1e-3, 1, 1e5, 1e30])
def test_the_table_is_right_to_a_hundredth_of_each_error(scale):
    fit = bp.fit(T, scale * Q)
    printed = np.array([row[1:] for row in table(fit)], float).T
    assert (abs(printed - [fit.coef, fit.stderr, *fit.coef_interval()]) < fit.stderr / 100).all()


def test_numbers_of_everyday_size_have_no_exponent_and_keep_their_zeros():
    fit = bp.least_squares.fit([0, 1, 2, 3], [3000, 4000, 3000, 4000], 0, sigma=2400)
    assert table(fit) == [["1", "3500", "1200", "1148", "5852"]]
    assert table(bp.least_squares.fit([0, 1, 2, 3], [3, 4, 3, 4], 0, sigma=2.4))[0][2] == "1.20"


def test_names_stay_text_in_html():
    html = bp.fit(pd.Series(T, name="<i>t"), pd.Series(Q, name="a&b"))._repr_html_()
    assert "<i>" not in html
    assert "a&amp;b = " in html


def test_a_slope_that_is_most_likely_zero_prints_as_zero():
    flat = bp.fit(T, np.cos(2.4 * T))
    assert "median 0," in repr(flat.derivative().curve(3))


def copied(fit, **inputs):
    """The curve from the text of the table's first two columns."""
    lines = fit.summary().split("\n\n")[-2].splitlines()[1:]
    chebyshev = {f"T{k}": np.polynomial.Chebyshev.basis(k) for k in range(len(lines))}
    total = 0
    for term, estimate, *_ in (re.split(r"\s{2,}", line) for line in lines):
        term = re.sub(r"(?<=[\w)]) (?=[\w(])", "*", term).replace("^", "**")
        total = total + float(estimate) * eval(term, chebyshev | inputs)
    return total


def figure(fit, name):
    return float(re.search(rf"{name} (-?[\d.]*\d(e[-+]\d+)?)", " ".join(fit.summary().split()))[1])


@pytest.mark.parametrize(
    ("origin", "step"), [(0, 1), (20, 10), (1500, 100), (1.7e9, 60), (3e-200, 1e-200)]
)
@pytest.mark.parametrize(
    ("degree", "noise", "level"), [(1, 0.1, 0), (4, 0.1, 0), (12, 1e-6, 0), (3, 0.1, 1e9)]
)
def test_copying_the_table_reproduces_the_curve(origin, step, degree, noise, level):
    u, y = wave(noise=noise)
    x = origin + step * u
    fit = bp.fit(x, level + y, degree, noise="plain")
    assert_allclose(copied(fit, x=x), fit.predict(x), rtol=0, atol=0.01 * fit.noise_std)


def test_the_table_reproduces_many_cycles_an_interpolant_and_a_surface():
    rng, x = np.random.default_rng(0), np.linspace(3, 4, 500)
    fit = bp.fit(x, np.sin(120 * x) + rng.normal(0, 0.01, 500), 80, noise="plain")
    assert_allclose(copied(fit, x=x), fit.predict(x), atol=1e-4)
    exact = bp.least_squares.fit(x[::100], np.cos(x[::100]), 4)
    assert_allclose(copied(exact, x=x), exact.predict(x), atol=1e-4)
    data = pd.DataFrame({"a": rng.uniform(900, 910, 80), "b": rng.uniform(-3, 1, 80)})
    fit = bp.fit(data, np.sin(data.a / 3) * data.b + rng.normal(0, 0.01, 80), 4)
    assert_allclose(copied(fit, a=data.a, b=data.b), fit.predict(data), atol=1e-4)


def test_powers_that_cancel_give_way_to_the_centred_form():
    u, y = wave()
    fit = bp.fit(1500 + 100 * (u - u.min()) / np.ptp(u), y, 6)
    rows = [re.split(r"\s{2,}", row) for row in fit.summary().split("\n\n")[-2].splitlines()[1:]]
    assert rows[2][0] == "((x - 1550)/50)^2"
    errors = np.sqrt(np.diag(fit.centred.cov))
    assert_allclose([float(row[2]) for row in rows], errors, rtol=0.01)
    assert "x from 1500 to 1600" in fit.summary()


@pytest.mark.parametrize("sigma", [None, 0.1, np.linspace(0.05, 0.2, 30)])
def test_the_goodness_of_fit_is_that_of_statsmodels(sigma):
    x, y = wave(30)
    weights = np.ones(30) if sigma is None else np.broadcast_to(sigma, 30) ** -2.0
    expected = sm.WLS(y, np.vander(x, 4), weights).fit()
    fit = bp.least_squares.fit(x, y, 3, sigma=sigma)
    assert_allclose(figure(fit, r"R\^2 ="), expected.rsquared, atol=1e-4)
    assert_allclose(figure(fit, "residual sd"), np.sqrt(expected.scale / weights.mean()), rtol=1e-3)
    if sigma is None:
        assert "Chi-square" not in fit.summary()
    else:
        assert_allclose(figure(fit, "Chi-square"), expected.ssr, rtol=1e-3)


@pytest.mark.filterwarnings("ignore:The fit discounts")
def test_chi_square_judges_the_stated_noise_beside_a_learnt_one_and_is_saved(tmp_path):
    x = np.linspace(0, 1, 60)
    y = x + np.random.default_rng(0).normal(0, 0.1, 60) + 5 * (np.arange(60) == 17)
    fit = bp.fit(x, y, sigma=0.02)
    assert set(fit.noise_model.parts) > {"outliers"}
    misses = np.delete(y - fit.predict(x), 17) / 0.02
    assert_allclose(figure(fit, "Chi-square"), misses @ misses, rtol=1e-3)
    text = fit.summary()
    assert text.index("row 17") < text.index("y = ") < text.index("R^2") < text.index("Learnt")
    fit.save(tmp_path / "fit.json")
    assert bp.load(tmp_path / "fit.json").summary() == text


def test_findings_come_before_the_curve():
    fit = bp.fit(*wave(noise=0.01), 1, noise="plain")
    assert fit.summary().index("Warning") < fit.summary().index("y = ")
    assert fit._repr_html_().index("Warning") < fit._repr_html_().index("y = ")


def test_two_points_say_that_the_noise_is_unknown():
    assert re.search(r"Noise: +unknown", bp.fit([0, 100], [0.1, 100.2]).summary())


def test_it_says_when_there_are_more_coefficients_than_distinct_x():
    assert "more coefficients than distinct x" in " ".join(repr(bp.fit(T[:4], Q[:4], 5)).split())
    assert "more coefficients" not in " ".join(repr(bp.fit(T[:4], Q[:4], 3)).split())
