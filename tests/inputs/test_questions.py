import itertools

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from scipy import optimize
from support.simulators import ishigami

import bayespoly as bp

FLAT = bp.priors.Flat()


@pytest.fixture(scope="module")
def peak():
    rng = np.random.default_rng(0)
    runs = pd.DataFrame(rng.uniform(0, 10, (150, 3)), columns=["a", "b", "idle"])
    y = 50 - (runs.a - 4) ** 2 - 2 * (runs.b - 6) ** 2 + (runs.a - 4) * (runs.b - 6)
    return bp.fit(runs, y + rng.normal(size=150) * (0.1 + runs.a / 10))


def test_sobol_indices_of_ishigami():
    x = np.random.default_rng(0).uniform(size=(300, 3))
    x[:2] = [[0], [1]]
    table = bp.fit(x, ishigami(x)).sobol()
    assert table["first"].tolist() == pytest.approx([0.3139, 0.4424, 0], abs=1e-4)
    assert table["total"].tolist() == pytest.approx([0.5576, 0.4424, 0.2437], abs=1e-4)


def test_sobol_intervals_cover():
    held = []
    for seed in range(40):
        rng = np.random.default_rng(seed)
        x = np.vstack([[-1, -1], [1, 1], rng.uniform(-1, 1, (40, 2))])
        fit = bp.fit(x, x @ [1, 2] + rng.normal(0, 0.5, 42), 1, prior=FLAT)
        row = fit.sobol(0.8, draws=500).loc["x0"]
        held.append(row.first_lower < 0.2 < row.first_upper)
    assert 0.65 < np.mean(held) < 0.95


def test_the_plot_ranks_the_inputs(peak):
    ax = bp.plots.sobol(peak)
    assert [label.get_text() for label in ax.get_yticklabels()] == ["b", "a", "idle"]
    widths = [bar.get_width() for bar in ax.patches]
    assert widths[3:] == pytest.approx(sorted(peak.sobol()["total"], reverse=True))
    plt.close(ax.figure)


def test_a_slice_is_the_fit_along_a_line(peak):
    a, line = np.linspace(0, 10, 7), peak.at(b=7, idle=2)
    points = {"a": a, "b": 7, "idle": 2}
    assert peak.noise_model.parts == ("varying",)
    assert line.predict(a) == pytest.approx(peak.predict(points))
    assert np.polyval(line.coef[::-1], a) == pytest.approx(peak.predict(points))
    for of in ("curve", "observation"):
        assert np.allclose(line.band(a, of=of), peak.band(points, of=of))
    assert np.allclose(peak.at({"idle": 2}).at(b=7).band(a), line.band(a))
    assert "b = 7, idle = 2" in line.summary()


def test_a_slice_answers_the_questions_of_one_input(peak):
    line = peak.at(b=6, idle=5)
    assert line.maximum().x.median() == pytest.approx(4, abs=0.05)
    assert line.integral(0, 10).mean() == pytest.approx(500 - (64 + 216) / 3, abs=2)
    assert line.inverse(41, bounds=(4, 10)).median() == pytest.approx(7, abs=0.1)
    assert line.probability_monotone(bounds=(5, 10)) > 0.99
    assert line.noise([9]).median() > 2 * line.noise([1]).median()
    for fit in (line, peak.at(idle=5)):
        fit.plot()
        assert fit.maximum().y.median() == pytest.approx(50, abs=0.3)
    plt.close("all")


def test_what_a_slice_refuses(peak, tmp_path):
    line = peak.at(b=6, idle=5)
    for call in (
        line.diagnostics,
        lambda: line.save(tmp_path / "f"),
        lambda: line.update([1], [1]),
    ):
        with pytest.raises(ValueError, match="whole fit"):
            call()
    for values in ({}, {"a": 1, "b": 1, "idle": 1}, {"c": 1}, {"a": [1, 2]}, {"a": np.nan}):
        with pytest.raises(ValueError, match="at"):
            peak.at(values)


def test_the_stationary_point_of_a_peak(peak):
    with pytest.raises(ValueError, match="does not bend along idle"):
        peak.stationary()
    found = peak.at(idle=5).stationary()
    values, axes = np.linalg.eigh([[-1, 0.5], [0.5, -2]])
    assert found.x.median() == pytest.approx([4, 6], abs=0.05)
    assert found.eigenvalues == pytest.approx(values[::-1], abs=0.05)
    assert abs(found.axes) == pytest.approx(abs(axes[:, ::-1]), abs=0.03)
    assert found.probability == {"maximum": 1, "minimum": 0, "saddle": 0}
    assert peak.maximum().probability_interior == 1


def test_the_saddle_of_the_paper_helicopter(reference):
    data = pd.read_csv(reference / "real" / "heli.csv")
    runs = data[["x1", "x2", "x3", "x4"]].assign(block=data.block - data.block.min())
    # The blocks are orthogonal to the quadratic, so their effect can be taken out beforehand.
    level = data.ave - data.groupby("block").ave.transform("mean")
    published = [0.8607107, -0.3307115, -0.8394866, -0.1161465]
    found = bp.fit(runs.iloc[:, :4], level, 2, prior=FLAT).stationary()
    assert found.x.median() == pytest.approx(published, abs=0.06)
    found = bp.fit(runs, data.ave).at(block=0).stationary()
    lower, upper = found.x.interval(0.8)
    assert (lower < published).all() and (upper > published).all()
    assert found.probability["saddle"] == max(found.probability.values())


def test_the_maximum_stays_within_a_central_composite_design():
    x = np.vstack([[*itertools.product((-1, 1), repeat=4)], 2 * np.eye(4), -2 * np.eye(4), [0] * 4])
    fit = bp.fit(x, x @ [1, 2, 2, 4] + np.random.default_rng(0).normal(0, 0.01, 25), 1)
    assert fit.maximum().x.median() == pytest.approx([0.4, 0.8, 0.8, 1.6], abs=0.01)
    assert fit.maximum().probability_interior == 0
    assert fit.maximum([(-2, 2)] * 4).x.median().tolist() == [2] * 4
    assert fit.maximum({3: (0, 0)}).x.median() == pytest.approx([2 / 3, 4 / 3, 4 / 3, 0], abs=0.01)
    assert fit.maximum({3: (0, 5)}).x[3].median() == 5


def test_shares_of_the_maximum_sum_to_one():
    rng = np.random.default_rng(0)
    x = rng.dirichlet(np.ones(3), 80)
    y = x @ [1, 1.5, 1] - 4 * np.square(x - [0.5, 0.3, 0.2]).sum(axis=1) + rng.normal(0, 0.01, 80)
    for fit in (
        bp.fit(x, y),
        bp.fit(x, y, 2),
        bp.fit(x[:40], y[:40], 2, noise="plain").update(x[40:], y[40:]),
    ):
        found = fit.maximum()
        assert found.x.rvs(200, 0).sum(axis=1) == pytest.approx(1, abs=1e-3)
        assert found.x.median() == pytest.approx([0.479, 0.342, 0.179], abs=0.01)
        assert found.probability_interior == 1
        assert fit.maximum({0: (0.1, 0.2)}).x.mean().sum() == pytest.approx(1, abs=1e-3)


def test_many_inputs():
    rng = np.random.default_rng(0)
    x, top = rng.uniform(-1, 1, (600, 25)), rng.uniform(-1.3, 1.3, 25)
    fit = bp.fit(x, -np.square(x - top).sum(axis=1) + rng.normal(0, 1e-3, 600), 2, prior=FLAT)
    box = [(-1, 1)] * 25
    assert fit.maximum(box, draws=100).x.median() == pytest.approx(top.clip(-1, 1), abs=0.01)
    # Over the box the band must reach at least as far as errors that a local search can find.
    band, own = fit.band(x, simultaneous=True), fit.band(x)
    ratio = np.mean((band.upper - band.lower) / (own.upper - own.lower)) * 1.97
    design, root = fit._state.design, fit._state.posterior.root

    def standardised(point, direction):
        row = design.matrix(point[None])[0] @ root
        return -row @ direction / np.linalg.norm(row)

    directions = rng.normal(size=(3, root.shape[1]))
    reach = [-optimize.minimize(standardised, x[0], (d,), bounds=box).fun for d in directions]
    assert max(reach) < ratio < np.sqrt(design.size) / 2
