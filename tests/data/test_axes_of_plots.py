"""Curves land on their data, and the axes say what they measure."""

import astropy.units as u
import cftime
import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot as plt
from matplotlib.colors import to_rgb
from numpy.testing import assert_allclose
from support.data import Q, T

import bayespoly as bp


@pytest.fixture
def ax():
    yield plt.subplots()[1]
    plt.close("all")


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize(
    "index",
    [
        *(
            pd.date_range("2020", periods=12, freq=f)
            for f in ("MS", "ME", "QS", "YE", "W", "2D", "B")
        ),
        pd.date_range("2020", periods=12, freq="15min", tz="Asia/Tokyo"),
        pd.period_range("2020", periods=12, freq="M"),
        pd.timedelta_range(0, periods=12, freq="h"),
        pd.Timestamp("2020") + pd.to_timedelta(T**2, "D"),
    ],
    ids=lambda index: str(index.freq),
)
def test_a_fit_lands_on_what_pandas_drew(ax, index):
    pd.Series(Q, index).plot(ax=ax)
    theirs = ax.lines[0].get_xydata()[:, 0]
    bp.fit(index, Q).plot(ax)
    curve, step = ax.lines[1].get_xydata()[:, 0], np.diff(theirs).min()
    assert_allclose(ax.collections[0].get_offsets()[:, 0], theirs, rtol=0, atol=0.01 * step)
    assert_allclose(curve[[0, -1]], theirs[[0, -1]], rtol=0, atol=0.01 * step)
    assert (np.diff(curve) > 0).all()
    ax.figure.canvas.draw()


def test_a_forecast_widens_the_view_that_pandas_fixed(ax):
    series = pd.Series(Q, pd.date_range("2020", periods=12, freq="MS"))
    start = series.plot(ax=ax).get_xlim()[0]
    bp.fit(series.index, series).plot(ax, span=("2020-03", "2021-04"))
    assert_allclose(ax.get_xlim(), [start, start + 15])


def test_an_overlay_colours_the_points_of_each_fit(ax):
    bp.plots.overlay([bp.fit(T, Q), bp.fit(T, -Q), bp.fit(T, Q + 1, 1), bp.fit(T, Q + 1, 2)], ax)
    points = [tuple(each.get_facecolor()[0, :3]) for each in ax.collections]
    assert points == [to_rgb("C0"), to_rgb("C1"), (0, 0, 0)]


def test_units_label_the_axes(ax):
    fit = bp.fit(T * u.nm, Q * u.Jy)
    assert (fit.plot(ax).get_xlabel(), ax.get_ylabel()) == ("x (nm)", "y (Jy)")
    assert bp.plots.fit(fit.derivative(2)).get_ylabel() == "d²y / dx² (Jy / nm^2)"
    with pytest.raises(ValueError, match="x in nm and um"):
        bp.plots.overlay([fit, bp.fit(T * u.um, Q * u.Jy)])


@pytest.mark.parametrize(("step", "label", "day"), [(3600, "1900", 50 * 360), (1, None, None)])
def test_a_calendar_has_its_own_ticks(ax, step, label, day):
    bp.fit(cftime.num2date(step * T, "days since 1850-01-01", "360_day"), Q).plot(ax)
    first = ax.collections[0].get_offsets()[0, 0]
    assert ax.get_xlabel() == "x (360_day calendar)"
    assert ax.xaxis.get_major_formatter()(first + (day or 59), 0) == (label or "1850-02-30")
