import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import mean_squared_error, r2_score

from bayespoly.least_squares import fit
from bayespoly.metrics import r2, rmse, sse


def test_match_scikit_learn(wave):
    predicted, y = wave
    assert rmse(y, predicted) ** 2 == pytest.approx(mean_squared_error(y, predicted), rel=1e-14)
    assert sse(y, predicted) == pytest.approx(40 * mean_squared_error(y, predicted), rel=1e-14)
    assert r2(y, predicted) == pytest.approx(r2_score(y, predicted), rel=1e-14)


def test_half_the_sum_of_squares_is_the_published_error(orders):
    x, y = orders
    assert round(sse(y, fit(x, y, 5).predict(x)) / 2, 2) == 9083322.25


@pytest.mark.parametrize("unit", [1e-300, 1e-200, 1e200, 1e308])
def test_any_units(wave, unit):
    predicted, y = wave
    assert rmse(y * unit, predicted * unit) / unit == pytest.approx(rmse(y, predicted))
    assert r2(y * unit, predicted * unit) == pytest.approx(r2(y, predicted))


def test_columns_and_small_integers():
    y, predicted = np.array([[0], [200]], np.uint8), np.array([100, 0], np.uint8)
    assert sse(y, predicted) == 50_000


def test_constant_y():
    assert r2([0.1] * 3, [0.1] * 3) == r2([0.3] * 3, [0.1 + 0.2] * 3) == 1
    assert r2([0.1] * 3, [0.2] * 3) == 0


@pytest.mark.parametrize("metric", [rmse, sse, r2])
@pytest.mark.parametrize(
    ("y", "predicted", "message"),
    [
        ([1, 2], [1], "differ in length"),
        ([], [], "at least one"),
        ([1, 2], [1, np.nan], "predicted has 1 missing"),
        (np.eye(2), np.eye(2), "one value per point"),
        (["a"], [1], "text"),
        (pd.Series([1, 2]), pd.Series([1, 2], index=[1, 0]), "different indexes"),
    ],
)
def test_refuse_bad_input(metric, y, predicted, message):
    with pytest.raises(ValueError, match=message):
        metric(y, predicted)
