"""The same numbers give the same fit, whichever library holds them."""

import re
import subprocess
import sys

import astropy.units as u
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xarray as xr
from astropy import nddata, uncertainty
from astropy.table import MaskedColumn, QTable, Table
from astropy.utils.masked import Masked
from numpy.testing import assert_allclose, assert_array_equal
from support.data import Q, T, assert_same_fit
from uncertainties import unumpy

import bayespoly as bp
from bayespoly.sklearn import BayesianPolynomialRegressor

pytestmark = pytest.mark.filterwarnings("error")
BASE = bp.fit(T, Q)
HIDDEN = np.isin(T, [3, 7])
SPOILED = np.where(HIDDEN, -999, Q)
TABLES = [
    pd.DataFrame,
    pl.DataFrame,
    pa.table,
    pa.record_batch,
    Table,
    QTable,
    lambda columns: xr.Dataset({name: ("row", values) for name, values in columns.items()}),
    lambda columns: np.rec.fromarrays(list(columns.values()), names=list(columns)),
]


@pytest.mark.parametrize(
    "y",
    [
        Masked(SPOILED, HIDDEN),
        Masked(SPOILED * u.Jy, HIDDEN),
        MaskedColumn(SPOILED, mask=HIDDEN),
        MaskedColumn(SPOILED, mask=HIDDEN, unit="Jy"),
        QTable([MaskedColumn(SPOILED, mask=HIDDEN, unit="Jy")])["col0"],
        QTable([MaskedColumn(SPOILED, mask=HIDDEN, unit="Jy")]),
        list(Masked(SPOILED, HIDDEN)),
        list(np.ma.array(SPOILED, mask=HIDDEN)),
    ],
    ids=lambda y: type(y).__name__,
)
def test_masked_rows_are_dropped(y):
    assert_same_fit(bp.fit(T, y), bp.fit(T[~HIDDEN], Q[~HIDDEN]), T)


def test_a_mask_on_one_of_several_inputs():
    x = np.column_stack([T, np.cos(T)])
    expected = bp.fit(x[~HIDDEN], Q[~HIDDEN], 1)
    masked = Masked(x, np.column_stack([HIDDEN, np.zeros(12, bool)]))
    assert_same_fit(bp.fit(masked, SPOILED, 1), expected, x)
    estimator = BayesianPolynomialRegressor(1).fit(masked, SPOILED)
    assert_allclose(estimator.predict(x), expected.predict(x))


@pytest.mark.parametrize("make", TABLES)
def test_any_table_names_its_inputs(make):
    columns = {"a": T, "b": np.cos(T)}
    fit, expected = bp.fit(make(columns), Q, 2), bp.fit(columns, Q, 2)
    assert fit.terms == ("1", "a", "b", "a^2", "a b", "b^2")
    assert_array_equal(fit.coef, expected.coef)
    other_order = make({"c": T, "b": np.cos(T), "a": T})
    assert_array_equal(fit.predict(other_order), expected.predict(columns))
    exact = bp.fit(columns, Q, 2, through=make({"y": [7.0], "b": [1.0], "a": [3.0]}))
    assert_allclose(exact.predict([3, 1]), 7)
    assert "height = " in bp.fit(T, make({"height": Q})).summary()


@pytest.mark.parametrize("make", [pl.Series, pa.array, lambda v: pa.chunked_array([v[:5], v[5:]])])
def test_a_nameless_series_and_its_nulls(make):
    assert bp.fit(make(T), make(Q)).summary() == BASE.summary()
    y = make([None if hidden else value for hidden, value in zip(HIDDEN, Q, strict=True)])
    with pytest.raises(ValueError, match=r"y has 2 missing.*row 3"):
        bp.fit(T, y)
    assert_same_fit(bp.fit(T, y, missing="drop"), bp.fit(T[~HIDDEN], Q[~HIDDEN]), T)


def test_columns_lend_their_names():
    for table in (pl.DataFrame({"t": T, "h": Q}), QTable({"t": T * u.s, "h": Q * u.m})):
        fit = bp.fit(table["t"], table["h"])
        assert fit.terms == ("1", "t", "t^2")
        assert "h = " in fit.summary()


def test_a_lazy_frame_has_no_order():
    with pytest.raises(TypeError, match="Collect it first"):
        bp.fit(pl.LazyFrame({"t": T}), Q)


@pytest.mark.parametrize(
    "sigma",
    [
        nddata.StdDevUncertainty(1 + T),
        nddata.VarianceUncertainty((1 + T) ** 2),
        nddata.InverseVariance((1 + T) ** -2),
        nddata.VarianceUncertainty((1000 + 1000 * T) ** 2, unit="mJy2"),
    ],
)
def test_astropys_uncertainties_serve_as_sigma(sigma):
    assert_same_fit(bp.fit(T, Q * u.Jy, sigma=sigma), bp.fit(T, Q, sigma=1 + T), T)
    with pytest.raises(TypeError, match="Pass it as sigma="):
        bp.fit(T, Q, weights=sigma)


@pytest.mark.parametrize(
    ("y", "remedy"),
    [
        (unumpy.uarray(Q, 0.1), r"nominal_values\(y\) with sigma=unumpy.std_devs"),
        (nddata.NDDataArray(Q), "sigma=its .uncertainty"),
        (uncertainty.Distribution(np.outer(Q, [1, 2])), "pdf_std"),
        (uncertainty.Distribution(np.outer(Q, [1, 2]) * u.m), "pdf_std"),
    ],
    ids=range(4),
)
def test_values_with_errors_name_their_conversion(y, remedy):
    with pytest.raises(TypeError, match=remedy):
        bp.fit(T, y)


def test_an_infinite_sigma_drops_its_row():
    fit = bp.fit(T, np.where(T == 3, np.nan, SPOILED), sigma=np.where(HIDDEN, np.inf, 1 + T))
    assert_same_fit(fit, bp.fit(T[~HIDDEN], Q[~HIDDEN], sigma=1 + T[~HIDDEN]), T)


def test_the_same_labels_in_another_order_are_refused_across_libraries():
    series = pd.Series(Q, T)
    labelled = xr.DataArray(T, {"t": T}, "t")
    assert_array_equal(bp.fit(labelled, series).coef, BASE.coef)
    assert_array_equal(bp.fit(labelled.assign_coords(t=T + 100), series).coef, BASE.coef)
    for y in (series[::-1], xr.DataArray(Q, {"time": T}, "time")[::-1]):
        with pytest.raises(ValueError, match="different indexes"):
            bp.fit(labelled, y)


def test_the_estimator_checks_indexes():
    X, y = pd.DataFrame({"t": T}), pd.Series(Q)
    fitted = BayesianPolynomialRegressor().fit(X, y)
    for call in (fitted.fit, fitted.partial_fit):
        for arguments in ((y[::-1],), (y, 1 + y[::-1] ** 2)):
            with pytest.raises(ValueError, match="different indexes"):
                call(X, *arguments)


def test_a_failed_refit_leaves_the_estimator_as_it_was():
    X, other = pd.DataFrame({"t": T}), pd.DataFrame({"a": T, "b": Q})
    estimator = BayesianPolynomialRegressor()
    with pytest.raises(ValueError, match="negative"):
        estimator.fit(other, Q, -T)
    assert not hasattr(estimator, "n_features_in_")
    estimator.fit(X, Q)
    with pytest.raises(ValueError, match="negative"):
        estimator.fit(other, Q, -T)
    assert (list(estimator.feature_names_in_), estimator.n_features_in_) == (["t"], 1)
    assert_array_equal(estimator.predict(X), BASE.predict(T))
    assert not hasattr(estimator.fit(T[:, None], Q), "feature_names_in_")


@pytest.mark.parametrize("labels", [["x1", "x2", "x3"], [1, 2, 3], [2, 0, 1], [450, 500, 550]])
def test_positions_and_names_are_never_confused(labels):
    x = np.random.default_rng(0).uniform(0, 1, (60, 3))
    peak = np.array([0.2, 0.5, 0.8])
    fit = bp.fit(pd.DataFrame(x, columns=labels), -np.square(x - peak).sum(axis=1), 2)
    position = fit.maximum(draws=50).x
    assert_allclose([entry.median() for entry in position], peak, atol=1e-6)
    assert_allclose([position[label].median() for label in labels], peak, atol=1e-6)
    shown = re.findall(r"'(\w+)': <Distribution: median ([\d.]+)", repr(position))
    assert [(name, round(float(at), 6)) for name, at in shown] == list(
        zip(fit.terms[1:], peak, strict=False)
    )
    if labels == [1, 2, 3]:
        with pytest.raises(ValueError, match=r"'x3'\), not 0"):
            position[0]
    elif labels != [2, 0, 1]:
        assert_allclose([position[j].median() for j in range(3)], peak, atol=1e-6)
    assert len(fit.plot().lines) == 3
    assert bp.plots.surface(fit).get_xlabel() == fit.terms[1]
    bp.plots.residuals(fit)


def test_a_fit_of_arrays_loads_no_container_library():
    libraries = {"narwhals", "pandas", "astropy", "pint", "polars", "cftime", "pyarrow"}
    code = (
        "import sys, numpy as np, bayespoly as bp; x = np.arange(9.0);"
        "fit = bp.fit(x, np.cos(x), sigma=0.1); fit.band([1, 2]); fit.predict(1); repr(fit);"
        f"print({libraries} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
