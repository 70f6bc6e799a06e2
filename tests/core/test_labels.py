"""Labels that disagree with positions are followed or refused, never ignored."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal
from support.data import Q, T

import bayespoly as bp


def test_data_arrays_must_share_their_coordinate():
    y = xr.DataArray(Q, {"t": T}, "t")
    assert_array_equal(bp.fit(y.t, y).coef, bp.fit(T, Q).coef)
    with pytest.raises(ValueError, match="different indexes"):
        bp.fit(y.t, y[::-1])


def test_a_covariance_must_share_the_index():
    cov = pd.DataFrame(np.diag(1 + T), columns=list("abcdefghijkl"))
    assert_allclose(
        bp.fit(T, pd.Series(Q), noise_cov=cov).coef, bp.fit(T, Q, sigma=np.sqrt(1 + T)).coef
    )
    with pytest.raises(ValueError, match="different indexes"):
        bp.fit(T, pd.Series(Q), noise_cov=cov.iloc[::-1, ::-1])


@pytest.mark.parametrize("labels", [[450, 600], [0, 1], [1, 0], [0.5, "b"]])
def test_columns_labelled_by_numbers_are_matched_too(labels):
    x = pd.DataFrame(np.column_stack([T, np.cos(T)]), columns=labels)
    fit = bp.fit(x, Q, 1)
    assert_array_equal(fit.predict(x[labels[::-1]]), fit.predict(x.to_numpy()))
    assert fit.terms[1] == f"x{labels[0]}"
    assert_allclose(fit.derivative(by=labels[0]).predict([0, 0]), fit.coef[1])


def test_exact_points_are_matched_by_name():
    x = pd.DataFrame({"a": T, "b": np.cos(T)})
    fit = bp.fit(x, Q, 2, through=pd.DataFrame({"y": [7.0], "b": [1.0], "a": [3.0]}))
    assert_allclose(fit.predict([3, 1]), 7)
    with pytest.raises(ValueError, match="It needs"):
        bp.fit(x, Q, 2, through=pd.DataFrame({"y": [7.0], "b": [1.0], "c": [3.0]}))
    with pytest.raises(ValueError, match="list of points"):
        bp.fit(T, Q, through={0: 0, 1: 5})


def test_the_noise_of_many_series_is_matched_by_name():
    Y, sigma = pd.DataFrame({"a": Q, "b": Q}), pd.DataFrame({"b": np.full(12, 10.0), "a": 0.1})
    assert_allclose(bp.fit_many(T, Y, 2, sigma=sigma).noise_std, [0.1, 10])
    with pytest.raises(ValueError, match="different columns"):
        bp.fit_many(T, Y, 2, sigma=sigma.rename(columns={"a": "c"}))


def test_the_keys_and_values_of_a_dict():
    table = dict(zip(T, Q, strict=True))
    assert_array_equal(bp.fit(table.keys(), table.values()).coef, bp.fit(T, Q).coef)


def test_dates_as_text_serve_wherever_dates_do():
    fit = bp.fit(pd.date_range("2020-01-01", periods=12), Q)
    assert fit.predict("2020-02") == fit.predict(np.datetime64("2020-02-01"))
    peak = fit.maximum(("2020-01-06", "2020-01-09")).x
    assert peak.median() == np.datetime64("2020-01-06")
    assert peak.cdf("2020-01-07") == 1


def test_instants_that_are_nanoseconds_apart_print_apart():
    x = np.datetime64("2020-01-01", "ns") + np.arange(12) * 50
    _, lower, upper = repr(bp.fit(x, T + np.cos(2.4 * T)).inverse(5)).split("2020")[1:]
    assert lower.split()[1] < upper.split()[1]
