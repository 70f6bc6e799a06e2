import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from support.data import assert_same_fit, wave

import bayespoly as bp

data = st.builds(wave, st.integers(4, 80), st.sampled_from([1, 0.1, 1e-3]), st.integers(0, 999))
NEW = np.linspace(-0.1, 1.1, 7)


@given(
    data, st.integers(-30, 30), st.floats(-100, 100), st.integers(-100, 100), st.floats(-100, 100)
)
def test_units_and_origins_change_nothing(points, x_power, x_origin, y_power, y_origin):
    x, y = points
    stretch, scale = -(10.0**x_power), 10.0**y_power
    fit, moved = bp.fit(x, y), bp.fit((x + x_origin) * stretch, (y + y_origin) * scale)
    assert_allclose(moved.selection.probability, fit.selection.probability, atol=1e-7)
    band = np.array(moved.band((NEW + x_origin) * stretch)) / scale - y_origin
    assert_allclose(band, fit.band(NEW), rtol=1e-6, atol=1e-6)


@given(data, st.integers(0, 99))
def test_the_order_of_rows_changes_nothing(points, seed):
    x, y = points
    order = np.random.default_rng(seed).permutation(len(x))
    assert_same_fit(bp.fit(x[order], y[order]), bp.fit(x, y), NEW)


@given(data, st.floats(0.05, 0.9), st.floats(0.91, 0.9999))
def test_bands_nest(points, low, high):
    fit = bp.fit(*points)
    narrow, wide = fit.band(NEW, low), fit.band(NEW, high)
    assert (np.diff([wide.lower, narrow.lower, narrow.upper, wide.upper], axis=0) > 0).all()
    for outer in (fit.band(NEW, high, of="observation"), fit.band(NEW, high, simultaneous=True)):
        assert (outer.lower <= wide.lower).all()
        assert (wide.upper <= outer.upper).all()


@given(data, st.integers(0, 3))
def test_a_candidate_is_the_fit_of_that_degree(points, degree):
    every, one = (bp.fit(*points, degrees, noise="plain") for degrees in (None, degree))
    assert_same_fit(every.at_degree(degree), one, NEW, rtol=1e-7)


@given(points=data, power=st.integers(-200, 200))
def test_saving_and_loading_change_no_bit(tmp_path_factory, points, power):
    path = tmp_path_factory.getbasetemp() / "property.json"
    fit = bp.fit(points[0], points[1] * 10.0**power)
    fit.save(path)
    loaded = bp.load(path)
    assert_array_equal(loaded.band(NEW, of="observation"), fit.band(NEW, of="observation"))
    assert_array_equal(loaded.at_degree(1).stderr, fit.at_degree(1).stderr)
