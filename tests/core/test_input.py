import datetime as dt
import re
import subprocess
import sys
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support.data import Q, T, assert_same_fit, wave

import bayespoly as bp
from bayespoly.priors import Flat

pytestmark = pytest.mark.filterwarnings("error")
BASE = bp.fit(T, Q)


def test_the_least_squares_quadratic():
    fit = bp.fit(T, Q, 2, prior=Flat())
    assert_allclose(np.sqrt(np.mean((fit.predict(T) - Q) ** 2)), 0.068, atol=5e-4)
    assert_allclose([fit.coef[2], fit.stderr[2]], [-0.2986, 0.00215], rtol=2e-3)


@pytest.mark.parametrize(
    ("origin", "step"), [(2010, 1), (60000, 1), (1.7e9, 60), (0, 1e-30), (5, -1e40)]
)
@pytest.mark.parametrize("scale", [1, 1e-200, 1e-9, 1e15, 1e200])
def test_any_units_give_the_same_fit(origin, step, scale):
    x = origin + step * T
    fit = bp.fit(x, scale * Q)
    assert_allclose(fit.selection.probability, BASE.selection.probability, atol=1e-9)
    assert_allclose(np.array(fit.band(x, of="observation")) / scale, BASE.band(T, of="observation"))
    assert_allclose(fit.curve(x).std() / scale, BASE.curve(T).std())
    assert_allclose(fit.stderr[2] / scale * step**2, BASE.stderr[2])


@pytest.mark.parametrize(
    "convert",
    [
        list,
        tuple,
        iter,
        lambda v: v.astype(np.int32),
        lambda v: v.astype(np.float32),
        lambda v: v.astype(">f8"),
        lambda v: v.astype(object),
        lambda v: v[:, None],
        lambda v: v[:, None].tolist(),
        lambda v: np.repeat(v, 2)[::2],
        lambda v: [Decimal(int(i)) for i in v],
        lambda v: pd.Series(v).astype("Int64"),
        lambda v: pd.Series(v).astype("Float32"),
        lambda v: pd.Series(v).astype("category"),
        lambda v: pd.DataFrame({"x": v}),
        pd.Index,
        np.ma.array,
    ],
)
def test_any_container_is_computed_in_float64(convert):
    x, y = 100_000 + 1000 * T, np.round(1000 * Q)
    assert_same_fit(bp.fit(convert(x), convert(y)), bp.fit(x, y), x, rtol=1e-12)


def test_ranges_and_small_integers():
    assert_same_fit(bp.fit(range(12), Q), BASE, T)
    assert_allclose(bp.fit(np.uint8(20 * T), np.int8(10 * T), 1).coef, [0, 0.5], atol=1e-12)


def test_inputs_are_neither_modified_nor_shared():
    x, y, weights = T.copy(), Q.copy(), 1 + T
    fit = bp.fit(x, y, weights=weights)
    assert_array_equal([x, y, weights], [T, Q, 1 + T])
    before = fit.summary()
    x[:] = y[:] = weights[:] = 0
    assert fit.summary() == before


DAYS = pd.date_range("2021-03-01", periods=12)


@pytest.mark.parametrize(
    "dates",
    [
        DAYS,
        pd.Series(DAYS),
        DAYS.to_period("D"),
        pd.Series(DAYS.to_period("D")),
        list(DAYS),
        list(DAYS.date),
        list(DAYS.to_pydatetime()),
        *(DAYS.to_numpy().astype(f"datetime64[{unit}]") for unit in ("D", "s", "ns")),
    ],
)
def test_dates_count_in_days_and_predict_from_any_resolution(dates):
    fit = bp.fit(dates, Q)
    assert_allclose(fit.coef, BASE.coef)
    assert "days since 2021-03-01" in fit.summary()
    noon = np.datetime64("2021-03-02T12")
    for when in (noon, noon.astype("datetime64[ns]"), pd.Timestamp(noon), noon.item()):
        assert_allclose(fit.predict(when), BASE.predict(1.5))
    far = np.datetime64("3000-01")
    assert_allclose(
        fit.predict(far), BASE.predict((dt.date(3000, 1, 1) - dt.date(2021, 3, 1)).days)
    )


def test_time_zones():
    dates = pd.date_range("2021-03-25", periods=12, freq="24h", tz="Europe/Paris")
    for given in (dates, pd.Series(dates), list(dates.to_pydatetime())):
        fit = bp.fit(given, Q)
        assert_allclose(fit.coef, BASE.coef)
        for same in (dates.tz_convert("Asia/Tokyo"), list(dates), dates.to_numpy("datetime64[s]")):
            assert_allclose(fit.predict(same), BASE.predict(T))
    with pytest.raises(ValueError, match="time zone"):
        fit.predict(dates.tz_localize(None))
    with pytest.raises(TypeError, match="holds numbers, but the fit's x is in dates"):
        fit.predict(2021)


@pytest.mark.parametrize(
    "hours",
    [
        T.astype("timedelta64[h]"),
        pd.to_timedelta(T, "h"),
        [dt.timedelta(hours=t) for t in T],
        [dt.time(int(t)) for t in T],
    ],
)
def test_durations_and_times_of_day(hours):
    fit = bp.fit(hours, Q)
    assert_allclose(fit.coef, BASE.coef * 24.0 ** np.arange(3))
    assert_allclose(fit.predict(np.timedelta64(90, "m")), BASE.predict(1.5))
    assert "x is in days" in fit.summary()


def test_nanoseconds_apart():
    dates = np.datetime64("2024-05-05T13:00", "ns") + T.astype("timedelta64[ns]")
    assert_allclose(bp.fit(dates, Q).predict(dates), BASE.predict(T))


def spoiled(values, bad):
    return [bad if row in (3, 7) else value for row, value in enumerate(values)]


@pytest.mark.parametrize("argument", ["x", "y", "sigma", "weights"])
@pytest.mark.parametrize(
    ("bad", "word"),
    [
        (np.nan, "missing"),
        (None, "missing"),
        (pd.NA, "missing"),
        (-np.inf, "infinite"),
        ("7", "text"),
        (2j, "complex"),
    ],
)
def test_a_bad_value_is_named_with_its_count_and_row(argument, bad, word):
    arguments = {"x": T, "y": Q, argument: spoiled(1 + T, bad)}
    with pytest.raises(ValueError, match=f"{argument} has 2 {word}.* row 3"):
        bp.fit(**arguments)
    if word != "missing":
        with pytest.raises(ValueError, match=word):
            bp.fit(**arguments, missing="drop")


def test_missing_rows_are_dropped_on_request_and_masked_ones_always():
    keep = ~np.isin(T, [3, 7])
    expected = bp.fit(T[keep], Q[keep])
    assert_same_fit(bp.fit(T, pd.array(spoiled(Q, pd.NA), "Float64"), missing="drop"), expected, T)
    assert_same_fit(bp.fit(T, np.ma.masked_equal(spoiled(Q, -999), -999)), expected, T)
    assert_same_fit(
        bp.fit(spoiled(T, np.nan), np.ma.masked_invalid(spoiled(Q, np.inf))), expected, T
    )
    assert_same_fit(bp.fit(T, spoiled(Q, 1e9), weights=keep), expected, T)
    dates = pd.Series(spoiled(DAYS, pd.NaT))
    assert_allclose(bp.fit(dates, Q, missing="drop").coef, expected.coef)
    with pytest.raises(ValueError, match=r"x has 2 missing.*row 3"):
        bp.fit(dates, Q)


def test_series_must_share_their_index_and_lend_their_names():
    x, y = pd.Series(T, name="time"), pd.Series(Q, name="height")
    assert "height = " in bp.fit(x, y).summary()
    assert bp.fit(x, y).terms == ("1", "time", "time^2")
    with pytest.raises(ValueError, match="different indexes"):
        bp.fit(x, y.sort_values())
    assert "<script>" not in bp.fit(x.rename("<script>"), y)._repr_html_()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"x": T[1:]}, "differ in length: 11 and 12"),
        ({"x": [], "y": []}, "no rows"),
        ({"x": [1], "y": [1]}, "One point cannot tell the noise"),
        ({"y": np.ones((12, 2))}, "fit_many"),
        ({"degree": -1}, "whole number, 0 or more"),
        ({"degree": 1.5}, "whole number"),
        ({"degree": True}, "whole number"),
        ({"degree": "auto"}, "whole number"),
        ({"degree": []}, "at least one candidate"),
        ({"degree": range(3), "degree_prior": [1, 1]}, "2 weights, but there are 3"),
        ({"sigma": 0}, "sigma has 1 zero or negative"),
        ({"sigma": T[:3]}, "sigma and y differ in length"),
        ({"weights": T - 1}, "weights has 1 negative value, the first at row 0"),
        ({"weights": 0 * T}, "zero weight"),
        ({"sigma": 1, "weights": 1}, "only one"),
        ({"noise_cov": np.ones(12)}, r"shape \(12, 12\)"),
        ({"noise_cov": np.ones((12, 12))}, "not positive definite"),
        ({"noise_cov": np.eye(12) + np.eye(12, k=1)}, "not symmetric"),
        ({"missing": "skip"}, "'raise' or 'drop'"),
        ({"through": 0}, r"through=\[\(x, y\)\]"),
        ({"through": [(0, 0), (0, 1)]}, "two values of y"),
        ({"through": [(0, 0), (1, 1)], "degree": range(3)}, "degree 1 or more"),
        ({"x": T // 6, "degree": 2, "prior": Flat()}, "needs 3 distinct x, and there are 2"),
        ({"degree": 201}, "limit of 200"),
        ({"degree": range(10**12)}, "limit of 200"),
        ({"x": np.ones((12, 9)), "degree": 6}, "5,005 terms, over the limit of 2,000"),
    ],
)
def test_a_bad_argument_names_its_cause(arguments, message):
    with pytest.raises(ValueError, match=message):
        bp.fit(**{"x": T, "y": Q} | arguments)


def test_bad_arguments_of_a_band():
    with pytest.raises(ValueError, match=r"Use 0\.95 for 95%"):
        BASE.band(T, 95)
    with pytest.raises(ValueError, match="'curve' or 'observation'"):
        BASE.band(T, of="data")
    for name in ("sigma", "weights"):
        with pytest.raises(ValueError, match=f"Pass {name}= for the new points"):
            bp.fit(T, Q, **{name: 1 + T}).band(T, of="observation")


def test_a_common_factor_in_the_weights_changes_nothing():
    fit, scaled = (bp.fit(T, Q, weights=(1 + T) * factor) for factor in (1, 1e-250))
    assert_same_fit(scaled, fit, T)
    expected = fit.band(T, of="observation", weights=2)
    assert_allclose(scaled.band(T, of="observation", weights=2e-250), expected)


def test_too_few_distinct_x_give_a_wide_posterior():
    x = np.repeat([0.0, 1, 2], 4)
    fit = bp.fit(x, x**2 + 0.1 * np.cos(2.4 * T), 5)
    at_data, between = np.diff(fit.band([1, 1.5]), axis=0)[0]
    assert len(fit.coef) == 6
    assert at_data < 0.3 < 1 < between < np.inf
    assert bp.fit(np.ones(12), Q).degree == 0


@pytest.mark.parametrize("coef", [[0], [5], [-1e-99], [0, 1], [1, 0, 1], [3, -2, 0, 1], [1] * 8])
@pytest.mark.parametrize("count", [12, 50, 20_000])
def test_exact_polynomials(coef, count):
    x = np.linspace(-1, 3, count)
    fit = bp.fit(x, np.polynomial.polynomial.polyval(x, coef))
    assert_allclose(fit.coef, coef, rtol=1e-9, atol=1e-9 * max(map(abs, coef)))
    assert np.isfinite([*fit.band(2.5, of="observation"), fit.log_evidence, *fit.stderr]).all()
    assert "nan" not in fit.summary()
    assert len(bp.fit(x, np.polynomial.polynomial.polyval(x, coef), 9, prior=Flat()).coef) == 10


@pytest.mark.parametrize(
    ("origin", "step"), [(0, 1), (2010, 1), (-60000, 1), (1.7e9, 60), (3e-200, 1e-200)]
)
@pytest.mark.parametrize(("degree", "noise", "level"), [(2, 0.1, 0), (12, 1e-6, 0), (3, 0.1, 1e9)])
def test_the_printed_equation_reproduces_the_curve(origin, step, degree, noise, level):
    u, y = wave(noise=noise)
    x = origin + step * u
    fit = bp.fit(x, level + y, degree)
    retyped = eval(re.search(r"^y = (.*)$", fit.summary(), re.MULTILINE)[1], {"x": x})
    assert_allclose(retyped, fit.predict(x), rtol=0, atol=0.01 * fit.noise_std)


def test_results_keep_the_order_and_shape_of_x():
    fit = bp.fit(*wave())
    x = np.random.default_rng(0).uniform(-0.2, 1.2, (50, 100))
    together, band = fit.predict(x), np.array(fit.band(x))
    for index in [(0, 0), (17, 3), (49, 99)]:
        assert_allclose(fit.predict(x[index]), together[index], rtol=1e-13)
        assert_allclose(fit.band(x[index]), band[:, *index], rtol=1e-11)
    assert isinstance(fit.predict(0.5), float)
    assert fit.band([]).lower.shape == (0,)


def test_columns_are_matched_by_name():
    rng = np.random.default_rng(0)
    x = pd.DataFrame({"a": rng.normal(size=50), "b": rng.normal(size=50)})
    fit = bp.fit(x, x.a * x.b + rng.normal(0, 0.01, 50))
    assert fit.terms == ("1", "a", "b", "a b")
    expected = fit.predict(x.to_numpy())
    assert_allclose(fit.predict(x.assign(note="text")[["note", "b", "a"]]), expected)
    for point in (x.iloc[4][::-1], x.iloc[4].to_dict(), x.iloc[4].tolist()):
        assert_allclose(fit.predict(point), expected[4])
    with pytest.raises(ValueError, match=r"lacks the columns \['b'\]"):
        fit.predict(x[["a"]])
    with pytest.raises(ValueError, match="3 columns, but the fit has 2 inputs"):
        fit.predict(np.ones((4, 3)))
    with pytest.raises(ValueError, match="needs a fit with one input"):
        _ = fit.polynomial


def test_a_fit_loads_no_heavy_library():
    heavy = {"scipy.stats", "scipy.optimize", "pandas", "matplotlib", "pymc", "arviz"}
    heavy |= {"sklearn", "dask", "xarray"}
    code = (
        "import sys, bayespoly as bp; x = range(9); y = [0, 1, 4, 8, 17, 25, 35, 50, 64];"
        "fit = bp.fit(x, y); fit.band(x); repr(fit); bp.fit(x, y, 2, prior=bp.priors.Gaussian());"
        f"print({heavy} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_a_fit_on_dates_takes_iso_text_for_new_points():
    dates = pd.date_range("2020-01-01", periods=12)
    fit = bp.fit(dates, Q)
    assert_allclose(fit.predict(["2020-01-03", "2020-01-05T00:00"]), fit.predict(dates[[2, 4]]))
    assert_allclose(fit.predict("2020-01-03"), fit.predict(dates[2]))
    with pytest.raises(ValueError, match="1 text value"):
        fit.predict("03/01/2020")
    with pytest.raises(ValueError, match="time zone"):
        bp.fit(dates.tz_localize("Europe/Paris"), Q).predict("2020-01-03")


def test_a_prior_without_its_brackets():
    with pytest.raises(TypeError, match=r"Gaussian\(\)"):
        bp.fit(T, Q, prior=bp.priors.Gaussian)
