"""The plots draw the fit's own numbers, legibly, and leave matplotlib as they found it."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from matplotlib import dates
from matplotlib.collections import PathCollection, QuadMesh
from matplotlib.contour import ContourSet
from numpy.testing import assert_allclose

import bayespoly as bp

X = np.linspace(0, 1, 20)
Y = np.sin(6 * X) + 0.2 * np.random.default_rng(0).standard_normal(20)
TEST = X[1:] - 0.02, np.sin(6 * (X[1:] - 0.02))
AWKWARD = ["_cost in $ per $^", r"$\nonsense$ a\$b"]


@pytest.fixture(autouse=True)
def untouched(monkeypatch):
    """Every figure must render, with no call to show and no change to the style."""
    monkeypatch.setattr(plt, "show", lambda: pytest.fail("show was called"))
    plt.close("all")
    before = dict(plt.rcParams)
    yield
    for number in plt.get_fignums():
        plt.figure(number).canvas.draw()
    plt.close("all")
    assert dict(plt.rcParams) == before


def table(inputs):
    rng = np.random.default_rng(1)
    x = pd.DataFrame(rng.uniform(size=(60, inputs)), columns=[*AWKWARD, "c", "d"][:inputs])
    return x, x.sum(axis=1) ** 2 + 0.05 * rng.standard_normal(60)


def labelled(ax, text):
    (artist,) = [each for each in ax.get_children() if text in str(each.get_label())]
    return artist


def edges(band, x):
    corners = band.get_paths()[0].vertices
    y = corners[corners[:, 0] == x, 1]
    return y.min(), y.max()


def legend(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def of_type(ax, kind):
    return [each for each in ax.collections if isinstance(each, kind)]


def test_the_curve_the_bands_and_the_data_are_the_fits():
    fit, (_, ax) = bp.fit(X[::-1], Y[::-1]), plt.subplots()
    assert fit.plot(ax, level=0.8) is ax
    x, y = ax.lines[0].get_data()
    assert (np.diff(x) > 0).all()
    assert_allclose(y, fit.predict(x))
    assert_allclose(edges(labelled(ax, "80% band of the curve"), x[9]), fit.band(x[9], 0.8))
    assert_allclose(edges(labelled(ax, "new point"), x[9]), fit.band(x[9], 0.8, of="observation"))
    assert_allclose(labelled(ax, "data").get_offsets()[::-1], np.column_stack([X, Y]))
    assert len(plt.get_fignums()) == 1


def test_sample_curves_follow_the_seed():
    fit = bp.fit(X, Y)
    first, again, other = (fit.plot(samples=5, seed=seed).lines for seed in (1, 1, 2))
    assert len(first) == 6
    assert (first[3].get_ydata() == again[3].get_ydata()).all()
    assert (first[3].get_ydata() != other[3].get_ydata()).any()


@pytest.mark.parametrize(("span", "share"), [(None, 0.5), ((-1, 2), 0.23)])
def test_a_flaring_band_does_not_flatten_the_data(span, share):
    ax = bp.least_squares.fit(X, Y, 18).plot(span=span, samples=3)
    ax.plot([0.5], [0])
    lower, upper = ax.get_ylim()
    assert lower < Y.min() < Y.max() < upper
    assert np.ptp(Y) / (upper - lower) >= share


def test_what_is_already_on_the_axes_is_respected():
    _, (free, fixed) = plt.subplots(2)
    free.plot([0, 5], [0, 50], label="mine")
    fixed.set_ylim(0, 0.5)
    for ax in (free, fixed):
        bp.fit(X, Y).plot(ax)
    assert free.get_ylim()[1] > 50
    assert "mine" in legend(free)
    assert fixed.get_ylim() == (0, 0.5)


@pytest.mark.parametrize("size", [1e-200, 1e200])
def test_y_of_any_size(size):
    assert_allclose(
        np.divide(bp.fit(X, Y * size).plot().get_ylim(), size), bp.fit(X, Y).plot().get_ylim()
    )
    x, y = table(2)
    filled, lines = of_type(bp.fit(x, y * size).plot(), ContourSet)
    assert 3 < filled.levels[-1] / size < 5
    assert len(lines.levels) > 1
    assert bp.plots.residuals(bp.fit(X, Y * size), against="fitted").get_xlim()[1] < 2 * size


def test_dates_sit_where_matplotlib_puts_them_and_read_in_their_zone():
    when = pd.date_range("2021-06-01 03:00", periods=20, freq="30min", tz="Asia/Tokyo")
    for ax in (bp.fit(when, Y).plot(), bp.plots.residuals(bp.fit(when, Y))):
        points = of_type(ax, PathCollection)[0].get_offsets()
        assert_allclose(points[:, 0], dates.date2num(when), rtol=0, atol=1e-9)
        ticks = {tick.get_text(): tick.get_position()[0] for tick in ax.get_xticklabels()}
        assert ticks["06:00"] == pytest.approx(dates.date2num(when[6]), abs=1e-9)
        assert ax.get_xlabel() == "x (Asia/Tokyo)"


@pytest.mark.parametrize(
    ("x", "label"),
    [
        (pd.to_timedelta(np.arange(20), unit="min"), "x (minutes)"),
        (pd.to_timedelta(np.arange(20), unit="ns"), "x (ns)"),
        (pd.date_range("2020", periods=20, freq="ns"), "x (ns since 2020-01-01)"),
    ],
)
def test_durations_have_round_ticks_in_a_fitting_unit(x, label):
    ax = bp.fit(x, Y).plot()
    assert ax.get_xlabel() == label
    assert {"0", "5", "10", "15"} <= {tick.get_text() for tick in ax.get_xticklabels()}


def test_names_stay_text():
    fit = bp.fit(pd.Series(X, name=AWKWARD[0]), pd.Series(Y, name=AWKWARD[1]))
    for ax in (fit.plot(), bp.plots.overlay(dict.fromkeys(AWKWARD, fit))):
        assert [ax.get_xlabel(), ax.get_ylabel()] == AWKWARD
    assert legend(ax)[:2] == AWKWARD
    assert AWKWARD[1] in bp.plots.fit(fit.derivative(2)).get_ylabel()
    assert AWKWARD[1] in bp.plots.residuals(fit, against="fitted").get_xlabel()


def test_stated_sigma_shows_as_error_bars():
    sigma = 0.1 + X / 5
    ax = bp.fit(X, Y, sigma=sigma).plot()
    bars = np.array(ax.containers[0].lines[2][0].get_segments())
    assert_allclose(bars[:, :, 1], np.column_stack([Y - sigma, Y + sigma]))
    assert "95% band of an average point" in legend(bp.fit(X, Y, weights=sigma).plot())


def test_many_points_become_a_density_that_loses_none():
    rng = np.random.default_rng(2)
    x, y = rng.uniform(size=200_000), rng.standard_normal(200_000)
    y[77] = 7.5
    fit = bp.fit(x, y, 1, noise="plain")
    for ax in (fit.plot(), bp.plots.residuals(fit)):
        assert of_type(ax, QuadMesh)[0].get_array().sum() == len(x)
        assert ax.get_ylim()[1] > 7.5
        assert of_type(ax, PathCollection)[0].get_offsets()[:, 1].max() > 7.3
    assert [text.get_text() for text in ax.texts] == ["row 77"]


def test_fits_without_data_or_without_bands(tmp_path):
    fit = bp.fit(X, Y)
    fit.save(tmp_path / "fit.json")
    for each in (bp.load(tmp_path / "fit.json"), fit.update(X + 0.01, 2 * np.sin(6 * X) - Y)):
        ax = each.plot()
        assert legend(ax)[1:] == ["95% band of the curve", "95% band of a new point"]
        assert -3 < ax.get_ylim()[0] < -1
        with pytest.raises(ValueError, match="needs the observations"):
            bp.plots.residuals(each)
    interpolant = bp.least_squares.fit(X[:5], Y[:5], 4)
    assert legend(interpolant.plot()) == ["degree 4, least squares", "data"]
    with pytest.raises(ValueError, match="too few points"):
        bp.plots.residuals(interpolant)


def test_a_derivative():
    slope = bp.fit(X, Y).derivative()
    ax = bp.plots.fit(slope, simultaneous=True)
    x, y = ax.lines[0].get_data()
    assert_allclose(y, slope.predict(x))
    assert edges(labelled(ax, "whole curve"), x[150])[1] > slope.band(x[150]).upper
    assert (ax.get_ylabel(), of_type(ax, PathCollection)) == ("dy / dx", [])


def test_evidence_and_panels():
    fit = bp.fit(X, np.sin(6 * X) + 1e-6 * Y)
    ax = bp.plots.evidence(fit)
    assert_allclose(ax.lines[0].get_ydata(), fit.selection.log_evidence)
    assert np.ptp(ax.get_ylim()) < 100 < np.ptp(fit.selection.log_evidence)
    assert labelled(ax, "most probable").get_xdata() == fit.degree
    assert len(bp.plots.degrees(fit)) == 6
    for ax, degree in zip(bp.plots.degrees(fit, degrees=[1, 3]), [1, 3], strict=True):
        x, y = ax.lines[0].get_data()
        assert_allclose(y, fit.at_degree(degree).predict(x))
        assert ax.get_title().startswith(f"degree {degree}")


def test_errors_against_degree_and_penalty():
    scores = bp.compare(X, Y, test=TEST)
    ax = bp.plots.error_by_degree(scores)
    assert_allclose(labelled(ax, "test").get_ydata(), scores["test_rmse"])
    assert legend(ax) == ["training", "leave-one-out", "test"]

    fits = [bp.least_squares.ridge(X, Y, 9, np.exp(log)) for log in (-12, -6, 0)]
    ax = bp.plots.error_by_penalty(fits[::-1], test=TEST)
    for name, (x, y) in (("training", (X, Y)), ("test", TEST)):
        errors = [bp.metrics.rmse(y, fit.predict(x)) for fit in fits]
        assert_allclose(labelled(ax, name).get_data(), [[-12, -6, 0], errors], atol=1e-12)
    left_out = labelled(bp.plots.error_by_penalty(fits), "leave-one-out").get_ydata()
    assert_allclose(left_out, [fit.diagnostics().loo_rmse for fit in fits])


def test_cost():
    fit = bp.least_squares.gradient_descent(X, Y, 2)
    assert_allclose(bp.plots.cost(fit).lines[0].get_ydata(), fit.cost_history)
    assert legend(bp.plots.cost({"_a": fit, "b": fit})) == ["_a", "b"]


def test_residuals_keep_a_gross_outlier_from_flattening_the_rest():
    y = Y.copy()
    y[2], y[7] = np.nan, 1e3
    fit = bp.fit(X, y, 5, missing="drop")
    ax = bp.plots.residuals(fit, against="row")
    rows, z = of_type(ax, PathCollection)[0].get_offsets().T
    assert_allclose(rows, fit.diagnostics().rows)
    assert_allclose(z, np.minimum(fit.diagnostics().studentized, 8))
    assert [text.get_text() for text in ax.texts] == ["row 7"]


@pytest.mark.parametrize("inputs", [2, 4])
def test_several_inputs_go_on_a_given_ax(inputs):
    fit, (_, (ax, other)) = bp.fit(*table(inputs)), plt.subplots(2)
    assert fit.plot(ax) is ax
    assert ax.has_data()
    assert not other.has_data()
    assert len(plt.get_fignums()) == 1
    assert bp.plots.residuals(fit).get_xlabel() == "fitted y"


def test_the_contours_are_those_of_the_fit_and_of_its_band():
    fit = bp.fit(*table(3))
    ax = bp.plots.surface(fit, inputs=("c", 0), at={AWKWARD[1]: 0.25})
    _, lines = of_type(ax, ContourSet)
    c, first = lines.get_paths()[1].vertices.T
    lower, upper = fit.band(np.column_stack([first, 0 * c + 0.25, c]))
    assert_allclose((upper - lower) / 2, lines.levels[1], rtol=0.02)
    assert ax.get_title("left") == f"at {AWKWARD[1]} = 0.25"


def test_slices_pass_through_the_mean_of_the_data():
    x, y = table(3)
    x["c"] = pd.Timestamp("2020", tz="UTC") + pd.to_timedelta(x["c"] * 90, unit="D")
    fit = bp.fit(x, y)
    panels = bp.plots.slices(fit)
    along, values = panels[0].lines[0].get_data()
    assert_allclose(values, fit.predict({**x.mean().to_dict(), AWKWARD[0]: along}))
    assert [ax.get_xlabel() for ax in panels] == [*AWKWARD, "c (UTC)"]
    assert legend(fit.plot())[2].startswith("c: 2020-01-0")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: bp.plots.fit(X), "Pass a fit"),
        (lambda: bp.fit(X, Y).plot(0.9), "one matplotlib Axes"),
        (lambda: bp.fit(X, Y).plot(level=95), "level"),
        (lambda: bp.fit(X, Y).plot(span=(1, 1)), "two different x"),
        (lambda: bp.fit(*table(2)).plot(samples=3), "one input"),
        (lambda: bp.plots.surface(bp.fit(X, Y)), "two inputs"),
        (lambda: bp.plots.slices(bp.fit(*table(3)), at={"e": 1}), "must name an input"),
        (lambda: bp.plots.evidence(bp.least_squares.fit(X, Y, 2)), "no evidence"),
        (lambda: bp.plots.overlay([]), "at least one fit"),
        (lambda: bp.plots.cost(bp.fit(X, Y)), "gradient_descent"),
        (lambda: bp.plots.error_by_penalty([bp.fit(X, Y)]), "ridge"),
        (lambda: bp.plots.error_by_degree(bp.fit(X, Y)), "bp.compare"),
    ],
)
def test_bad_arguments_are_refused_before_a_figure_is_made(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call()
    assert not plt.get_fignums()


def test_an_exact_point_far_from_the_data_is_in_view():
    x = np.arange(10.0, 22)
    assert bp.fit(x, x + 0.1 * np.cos(3 * x), through=[(0, 0)]).plot().get_ylim()[0] < 0


def test_an_overlay_shows_each_data_set_once():
    x = np.arange(12.0)
    ax = bp.plots.overlay([bp.fit(x, np.cos(x), 1), bp.fit(x, np.cos(x), 2), bp.fit(x + 12, x, 1)])
    assert [len(points.get_offsets()) for points in ax.collections] == [12, 12]


def with_blunders(n=60):
    x = np.linspace(0, 1, n)
    y = np.sin(6 * x) + 0.05 * np.random.default_rng(0).standard_normal(n)
    y[[9, 20, 40]] += [-1.2, 1e6, -50]
    return x, y


@pytest.mark.parametrize("n", [60, 30_000])
@pytest.mark.parametrize("sigma", [None, 0.05])
def test_discounted_rows_are_marked_and_do_not_flatten_the_view(n, sigma):
    x, y = with_blunders(n)
    fit = bp.fit([0, *x], [np.nan, *y], noise="outliers", sigma=sigma, missing="drop")
    ax = fit.plot()
    assert legend(ax)[-2:] == ["discounted", "discounted, off the scale"]
    marks = {line.get_marker(): line.get_xydata() for line in ax.lines}
    assert_allclose(marks["o"], np.column_stack([x, y])[[9, 20, 40]])
    assert_allclose([marks["^"][0, 0], marks["v"][0, 0]], x[[20, 40]])
    lower, upper = ax.get_ylim()
    assert -2 < lower < marks["v"][0, 1] < -1
    assert 1 < marks["^"][0, 1] < upper < 2
    assert "discounted" in legend(bp.plots.residuals(fit))
    assert "discounted" not in " ".join(legend(fit.plot(data=False)))


def test_an_overlay_shows_the_points_that_any_fit_counts():
    x, y = with_blunders()
    robust, plain = bp.fit(x, y, noise="outliers"), bp.fit(x, y, 3, noise="plain")
    for fits, count in (([robust], 57), ([robust, plain], 60)):
        ax = bp.plots.overlay(fits)
        assert len(of_type(ax, PathCollection)[0].get_offsets()) == count
        assert "discounted" in legend(ax)


def test_a_surface_marks_discounted_rows():
    x, y = table(2)
    y[7] += 1e4
    ax = bp.fit(x, y, noise="outliers").plot()
    assert_allclose(labelled(ax, "discounted").get_xydata(), x.iloc[[7]])
    assert of_type(ax, ContourSet)[0].levels.max() < 5


@pytest.mark.parametrize("stated", [{}, {"sigma": np.linspace(0.01, 0.011, 200)}])
def test_the_observation_band_follows_the_noise(stated):
    x = np.linspace(0, 1, 200)
    y = x + 0.05 * 10**x * np.random.default_rng(0).standard_normal(200)
    band = labelled(bp.fit(x, y, **stated).plot(), " point")
    assert_allclose([np.ptp(edges(band, end)) / 3.92 for end in (0, 1)], [0.05, 0.5], rtol=0.25)
