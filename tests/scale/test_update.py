import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.linalg import block_diag
from support.data import assert_same_fit, wave

import bayespoly as bp
from bayespoly.priors import Flat, Gaussian


def streamed(x, y, cuts, per_point=None, **options):
    fit = None
    for rows in np.split(np.arange(len(y)), cuts):
        own = {name: values[rows] for name, values in (per_point or {}).items()}
        fit = (
            bp.fit(x[rows], y[rows], **own, **options)
            if fit is None
            else fit.update(x[rows], y[rows], **own)
        )
    return fit


@given(st.lists(st.integers(2, 60), max_size=4), st.booleans(), st.integers(0, 100))
def test_any_chunking_equals_one_array(cuts, ordered, seed):
    x, y = wave(seed=seed)
    order = np.argsort(x) if ordered else np.arange(len(x))
    assert_same_fit(streamed(x[order], y[order], sorted(cuts)), bp.fit(x, y), x)


@pytest.mark.parametrize(
    "options",
    [
        {"degree": 3, "prior": Flat()},
        {"degree": range(6), "prior": Gaussian(5e-3, 11.1)},
        {"through": [(-0.1, -0.5)]},
        {"sigma": 0.1},
    ],
    ids=str,
)
def test_options_carry_over(options):
    x, y = wave()
    assert_same_fit(streamed(x, y, [10, 30], **options), bp.fit(x, y, **options), x)


@pytest.mark.parametrize("name", ["sigma", "weights"])
def test_noise_that_differs_between_batches(name):
    x, y = wave()
    values = {name: np.geomspace(0.05, 5, len(x))}
    assert_same_fit(streamed(x, y, [10, 30], values), bp.fit(x, y, **values), x)


def test_correlated_blocks():
    x, y = wave()
    block = 0.01 * 0.6 ** abs(np.subtract.outer(range(30), range(30)))
    fit = bp.fit(x[:30], y[:30], noise="plain", noise_cov=block)
    whole = bp.fit(x, y, noise="plain", noise_cov=block_diag(block, 2 * block))
    assert_same_fit(fit.update(x[30:], y[30:], noise_cov=2 * block), whole, x)


def test_one_point_at_a_time_from_a_single_x_in_constant_memory():
    x, y = wave(150)
    x = np.sort(x)
    x[:3], y = x[0], np.sin(5 * x) + y - np.sin(5 * wave(150)[0])
    early, late = (streamed(x[:n], y[:n], range(3, n), noise="plain") for n in (50, 150))
    assert len(pickle.dumps(late)) < len(pickle.dumps(early)) + 100
    assert_same_fit(late, bp.fit(x, y, noise="plain"), x)


def test_earlier_dates_move_day_zero_and_survive_saving(tmp_path):
    x, y = wave()
    dates = pd.Timestamp("2021", tz="Asia/Tokyo") + pd.to_timedelta(
        np.sort(x)[::-1] * 900, unit="D"
    )
    y = np.sin(5 * np.sort(x)[::-1]) + y - np.sin(5 * x)
    through = [(dates[5], y[5])]
    bp.fit(dates[:20], y[:20], noise="plain", through=through).save(tmp_path / "fit.json")
    fit = bp.load(tmp_path / "fit.json").update(dates[20:].tz_convert("UTC"), y[20:])
    assert_same_fit(fit, bp.fit(dates, y, noise="plain", through=through), dates)


def test_several_inputs_are_matched_by_name():
    rng = np.random.default_rng(0)
    x = pd.DataFrame(rng.normal(size=(80, 2)), columns=["a", "b"])
    y = x.a * x.b + rng.normal(0, 0.1, 80)
    fit = bp.fit(x[:5], y[:5]).update(x[["b", "a"]][5:], y[5:])
    assert_same_fit(fit, bp.fit(x, y), x)


def test_y_that_starts_at_zero_and_stays_tiny():
    x, y = wave()
    y = np.append(np.zeros(5), y[5:]) * 1e-200
    assert_same_fit(streamed(x, y, [5], degree=4), bp.fit(x, y, 4), x)


def test_the_original_is_unchanged_and_an_empty_batch_changes_nothing():
    x, y = wave()
    fit = bp.fit(x, y)
    before = fit.band(x)
    fit.update([5.0], [3.0])
    np.testing.assert_array_equal(fit.band(x), before)
    assert_same_fit(fit.update([], []).update([1.0], [np.nan], missing="drop"), fit, x)


def test_classical_fits_update_too():
    x, y = wave()
    ridge = bp.least_squares.ridge(x[:20], y[:20], 5, 0.01).update(x[20:], y[20:])
    assert ridge.penalty == 0.01
    assert_same_fit(ridge, bp.least_squares.ridge(x, y, 5, 0.01), x)
    plain = bp.least_squares.fit(x[:4], y[:4], 3).update(x[4:], y[4:])
    assert_same_fit(plain, bp.least_squares.fit(x, y, 3), x)
    with pytest.raises(ValueError, match="gradient descent cannot be updated"):
        bp.least_squares.gradient_descent(x, y, 1).update(x, y)


@pytest.mark.parametrize(
    ("first", "then", "message"),
    [
        ({"sigma": np.ones(60)}, {}, "Pass sigma="),
        ({"sigma": 1}, {"weights": 2}, "Pass sigma="),
        ({"weights": np.ones(60)}, {}, "Pass weights="),
        ({}, {"sigma": 1}, "learns its noise"),
    ],
)
def test_the_noise_must_be_of_one_sort(first, then, message):
    x, y = wave()
    with pytest.raises(ValueError, match=message):
        bp.fit(x, y, **first).update(x, y, **then)
