import numpy as np
import pandas as pd
import pytest
from support.data import Q, T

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
