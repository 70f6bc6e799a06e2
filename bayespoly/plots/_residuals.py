"""The residual plot."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from bayespoly._diagnostics import diagnose
from bayespoly._diagnostics.findings import verdict
from bayespoly._diagnostics.scatter import Scatter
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
    scatter = Scatter(state, state.require_data("A residual plot"))
    data, z = scatter.data, _studentized(scatter)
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
        x = data.y - scatter.over_all(scatter.residuals)
        ax.set_xlabel(f"fitted {quantity(checked(fit))}", **PLAIN)

    outliers, known = verdict(scatter).outliers, np.isfinite(z)
    reach = max(_REACH, 3 * float(np.median(np.abs(z[known][:: len(z) // MAX_MARKERS + 1]))))
    shown = np.clip(z, -reach, reach)
    bottom, top = 1.05 * np.nanmin(shown, initial=-3), 1.05 * np.nanmax(shown, initial=3)
    with framing(ax, (x.min(), x.max()), (bottom, top)):
        ax.axhspan(-2, 2, color="C0", alpha=0.13, linewidth=0, label="within ±2")
        ax.axhline(0, color="C0", linewidth=1.2)
        draw_points(ax, *((x, shown) if known.all() else (x[known], shown[known])))
        if (clipped := np.flatnonzero(np.abs(z) > reach)[:MAX_MARKERS]).size:
            ax.plot(x[clipped], shown[clipped], "x", color=ALERT, label="off the scale")
        _mark_outliers(ax, x[outliers], shown[outliers], data.rows[outliers])
    ax.set_ylabel("studentized residual")
    add_legend(ax)
    return ax


def _studentized(scatter: Scatter) -> Array:
    state = scatter.state
    if state.posterior.dof and scatter.count > MAX_MARKERS:
        # Among so many, leaving one point out changes nothing that the eye could see.
        noise = max(state.posterior.noise / state.factor.unit, scatter.rounding)
        return scatter.over_all(lambda block: scatter.values(block) / noise)
    if not state.posterior.dof or np.isnan(z := diagnose(state).studentized).all():
        raise ValueError(
            "This fit has too few points to spare for residuals to mean anything. Lower the degree."
        )
    return z


def _mark_outliers(ax: Axes, x: Array, z: Array, rows: Integers) -> None:
    furthest = np.argsort(-np.abs(z))[:MAX_MARKERS]
    if len(furthest):
        ax.plot(x[furthest], z[furthest], "o", color=ALERT, fillstyle="none", ms=9, label="outlier")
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
