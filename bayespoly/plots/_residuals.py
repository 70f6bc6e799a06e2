"""The residual plot."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from bayespoly._data.observations import Observations
from bayespoly._diagnostics.findings import verdict
from bayespoly._diagnostics.leave_one_out import leave_one_out
from bayespoly._diagnostics.residuals import normal_rows, relative_noise, rounding_error
from bayespoly._diagnostics.residuals import residuals as from_curve
from bayespoly._model.pilot import pilot_of
from bayespoly._model.state import State
from bayespoly._types import Array, Integers
from bayespoly.plots._canvas import ALERT, PLAIN, add_legend, axes_or_new, framing
from bayespoly.plots._points import MAX_MARKERS, draw_points
from bayespoly.plots._ruler import Ruler
from bayespoly.plots._trace import Fitted, checked, quantity

_ROWS_LABELLED = 8
#: In standard deviations. A point further off is drawn at the edge, so as not to flatten the rest.
_REACH = 8.0


def residuals(fit: Fitted, ax: Axes | None = None, *, against: str | int | None = None) -> Axes:
    """Draw the studentized leave-one-out residuals, with the outliers marked by their rows.

    Where the model holds they form an even cloud, about 95% of it within ±2.

    Parameters
    ----------
    fit : Fit
    ax : Axes, optional
    against : "fitted", "row", or an input's name or position, optional
        By default the input, or the fitted value if there are several.

    Returns
    -------
    Axes
    """
    state = checked(fit).state
    data = state.require_data("A residual plot")
    z = _studentized(state, data)
    if against is None:
        against = state.variables.names[0] if state.design.inputs == 1 else "fitted"
    special = against in ("fitted", "row") and against not in state.variables.names
    index = None if special else state.variables.find(against, "against")

    ax = axes_or_new(ax)
    if index is not None:
        ruler = Ruler.of(state, index).mark(ax.xaxis)
        x = ruler.place(data.x[:, index])
    elif against == "row":
        x = data.rows.astype(float)
        ax.xaxis.set_major_locator(MaxNLocator("auto", integer=True))
        ax.set_xlabel("row")
    else:
        x = data.y - from_curve(state, data.x, data.y)
        ax.set_xlabel(f"fitted {quantity(checked(fit))}", **PLAIN)

    outliers, known = data.rows.searchsorted(verdict(state, data).outliers), np.isfinite(z)
    reach = max(_REACH, 3 * float(np.median(np.abs(z[known][:: len(z) // MAX_MARKERS + 1]))))
    shown = np.clip(z, -reach, reach)
    bottom, top = 1.05 * np.nanmin(shown, initial=-3), 1.05 * np.nanmax(shown, initial=3)
    with framing(ax, (x.min(), x.max()), (bottom, top)):
        ax.axhspan(-2, 2, color="C0", alpha=0.13, linewidth=0, label="within ±2")
        ax.axhline(0, color="C0", linewidth=1.2)
        draw_points(ax, *((x, shown) if known.all() else (x[known], shown[known])))
        if (clipped := np.flatnonzero(np.abs(z) > reach)[:MAX_MARKERS]).size:
            ax.plot(x[clipped], shown[clipped], "x", color=ALERT, label="off the scale")
        label = "discounted" if len(state.noise.discounted) == len(outliers) else "outlier"
        _mark_outliers(ax, x[outliers], shown[outliers], data.rows[outliers], label)
    ax.set_ylabel("studentized residual")
    add_legend(ax)
    return ax


def _studentized(state: State, data: Observations) -> Array:
    if state.posterior.dof and len(data.y) > MAX_MARKERS:
        # Among so many, leaving one point out changes nothing that the eye could see.
        rows = normal_rows(state, data)
        noise = max(state.posterior.noise, rounding_error(state, pilot_of(rows)))
        return np.asarray(from_curve(state, rows.x, rows.y) / noise / relative_noise(state, rows))
    if not state.posterior.dof or np.isnan(z := leave_one_out(state, data).studentized).all():
        raise ValueError(
            "This fit has too few points to spare for residuals to mean anything. Lower the degree."
        )
    return z


def _mark_outliers(ax: Axes, x: Array, z: Array, rows: Integers, label: str) -> None:
    furthest = np.argsort(-np.abs(z))[:MAX_MARKERS]
    if len(furthest):
        ax.plot(x[furthest], z[furthest], "o", color=ALERT, fillstyle="none", ms=9, label=label)
    left, right = ax.dataLim.intervalx
    for place, i in enumerate(furthest[:_ROWS_LABELLED]):
        earlier = furthest[:place]
        if (
            (abs(x[earlier] - x[i]) < 0.15 * (right - left)) & (abs(z[earlier] - z[i]) < 0.5)
        ).any():
            continue  # The labels would overlap.
        side = -1 if x[i] > left / 2 + right / 2 else 1
        ax.annotate(
            f"row {rows[i]}",
            (x[i], z[i]),
            (8 * side, 0),
            textcoords="offset points",
            ha="left" if side > 0 else "right",
            va="center",
            color=ALERT,
            fontsize="small",
        )
