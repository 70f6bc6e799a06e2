"""An outlier that has misled the choice of degree, and so does not stand out from the curve.

Near an end of the data it drives the degree up until the curve meets it. Among few points it can
drive the degree down, so that the whole curve passes for noise. A fit without it shows both.
"""

from dataclasses import replace

import numpy as np

from bayespoly._data.observations import observe
from bayespoly._data.uncertainty import NewNoise
from bayespoly._diagnostics.left_out import leave_out
from bayespoly._diagnostics.projection import Projection
from bayespoly._diagnostics.scatter import Scatter, Stray
from bayespoly._model.state import State
from bayespoly._types import Integers

#: Strict, since a prediction beyond sparse data is less sure than the prior makes out.
_LEVEL = 0.0005
#: In standard deviations. A point this far off is named whatever it does to the degree.
_GROSS = 25
#: From this leverage up, or among this few points, one of them can sway the degree.
_PLIANT, _FEW = 0.3, 20
#: With fewer distinct x, the other points say too little about the shape of the curve.
_FEWEST_X = 5
#: With more terms than this, weighing all the prior's cells takes too long for a summary.
_MOST_TERMS = 60


def find_stray(scatter: Scatter) -> Stray | None:
    state, rows = scatter.state, scatter.sample
    by_default = state.method.from_factor and state.model.prior.default_noise == "auto"
    if not by_default or scatter.data.noise.root is not None:
        return None
    if state.design.size > _MOST_TERMS or len(np.unique(scatter.data.x[rows], axis=0)) < _FEWEST_X:
        return None
    if len(rows) > _FEW:
        matrix = scatter.matrix(rows, state.degree)
        rows = rows[Projection.of(matrix, scatter.values(rows)).leverage(matrix) > _PLIANT]
    distances = np.nan_to_num(np.abs(leave_out(scatter, rows).studentized)) if len(rows) else rows
    if not (distances**2 > 2 * np.log(scatter.count)).any():  # As far as clean points reach.
        return None
    return _judge(scatter, int(rows[distances.argmax()]))


def _judge(scatter: Scatter, row: int) -> Stray | None:
    data, rest = scatter.data, _refit(scatter, scatter.sample[scatter.sample != row])
    average, y, precision = rest.average, data.y[[row]], data.noise.precision
    own = np.ones(1) if precision is None else precision[[row]]
    noise = NewNoise(1 / np.sqrt(own)).at(data.x[[row]])
    predicted = average.observed(average.design.matrix(data.x[[row]]), noise)
    below = predicted.cdf(y).item()
    lower, middle, upper = (predicted.ppf(p).item() for p in (0.16, 0.5, 0.84))
    miss, rounding = abs(y.item() - middle), scatter.rounding * scatter.state.factor.unit
    if 2 * min(below, 1 - below) * scatter.count > _LEVEL or miss < 1e3 * rounding:
        return None
    distance = miss / max((upper - lower) / 2, rounding)
    # The last point of a curve that steepens is a surprise too, but it adds only a few degrees.
    misled = not rest.degree <= scatter.state.degree < 2 * rest.degree
    return Stray(row, distance) if misled or distance > _GROSS else None


def _refit(scatter: Scatter, rows: Integers) -> State:
    """The noise is learnt even if it was stated: too small a σ would make any point a stray."""
    state, data = scatter.state, scatter.data
    weights = None if data.noise.precision is None else data.noise.precision[rows]
    rest = observe(data.x[rows], data.y[rows], weights=weights)
    # The candidates stay the same, although one point fewer may allow fewer by default.
    model = replace(
        state.model, degrees=state.model.degrees or tuple(state.selection.degrees.tolist())
    )
    return State.solve(rest, model)
