"""The choice of degree: its evidence, and what each candidate looks like."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray

from bayespoly.plots import _curves
from bayespoly.plots._canvas import add_legend, axes_or_new, framing, label_y_once, panels_or_new
from bayespoly.plots._trace import Fitted, checked

_PANELS = 6
#: A degree whose log evidence is this far below the best would flatten the contest at the top.
_DEPTH = 60


def evidence(fit: Fitted, ax: Axes | None = None) -> Axes:
    """Draw the log evidence against the degree, marking the degrees that the bands cover.

    Degrees that are far out of the contest are arrows at the lower edge.

    Parameters
    ----------
    fit : Fit
    ax : Axes, optional

    Returns
    -------
    Axes
    """
    selection = checked(fit).state.selection
    degrees, values = selection.degrees, selection.log_evidence
    if np.isnan(values).all():
        raise ValueError(
            "This fit has no evidence to plot. Use bp.fit with its default prior, or plot the "
            "table from bp.compare with plots.error_by_degree."
        )
    best, plausible = int(selection.best), selection.plausible
    shown = (values >= np.nanmax(values) - _DEPTH) | plausible
    shown[np.argsort(-values)[:3]] = True
    shown &= values > -np.inf
    lower, upper = values[shown].min(), values[shown].max()
    lower, upper = lower - 0.1 * (upper - lower) * (not shown.all()), upper + 0.03 * (upper - lower)
    shown |= values >= lower

    ax = axes_or_new(ax)
    with framing(ax, (degrees[0] - 0.2, degrees[-1] + 0.2), (lower, upper)):
        ax.plot(degrees, values, "o-", color="C0", markerfacecolor="white", markersize=5)
        label = f"most probable: {degrees[best]} ({_chance(selection.probability[best])})"
        ring: dict[str, Any] = {"markersize": 12, "markerfacecolor": "none", "label": label}
        ax.plot(degrees[best], values[best], "o", color="C1", **ring)
        label = "covered by the bands"
        ax.plot(degrees[plausible], values[plausible], "o", color="C0", markersize=5, label=label)
        if not shown.all():
            edge = np.full(np.count_nonzero(~shown), 0.02)
            place = ax.get_xaxis_transform()
            ax.plot(degrees[~shown], edge, "v", color="0.5", transform=place, label="far below")
    mark_degrees(ax)
    ax.set_ylabel("log evidence")
    add_legend(ax)
    return ax


def degrees(
    fit: Any, axes: Any = None, *, degrees: Iterable[int] | None = None, **options: Any
) -> NDArray[Any]:
    """Draw a panel per degree, each titled with its probability.

    Parameters
    ----------
    fit : Fit
    axes : sequence of Axes, optional
        One per degree.
    degrees : iterable of int, optional
        Among the fit's candidates. By default the six around the most probable.
    **options
        Those of `plots.fit`.

    Returns
    -------
    ndarray of Axes
    """
    selection = checked(fit).state.selection
    if degrees is None:
        count = _PANELS if axes is None else np.size(axes)
        first = max(min(int(selection.best) - count // 2, len(selection.degrees) - count), 0)
        possible = selection.log_evidence != -np.inf  # A shape may rule out a degree.
        degrees = selection.degrees[first:][possible[first:]][:count].tolist()
    fits = [fit.at_degree(degree) for degree in degrees]
    if not fits:
        raise ValueError("degrees is empty. List at least one of the fit's candidates.")
    panels = panels_or_new(axes, len(fits))
    for ax, each in zip(panels, fits, strict=True):
        chosen = each.degree == fit.degree
        _curves.fit(each, ax, **{"legend": False, "color": "C1" if chosen else "C0", **options})
        probability = selection.probability[selection.degrees == each.degree].item()
        title = f"degree {each.degree}: probability {_chance(probability)}"
        ax.set_title(title, fontsize="medium", fontweight="bold" if chosen else "normal")
    label_y_once(panels)
    return panels


def mark_degrees(ax: Axes) -> None:
    ax.xaxis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5], min_n_ticks=1))
    ax.set_xlabel("degree")


def _chance(probability: float) -> str:
    if probability < 0.005:
        return "under 1%"
    return f"{probability:.0%}" if probability < 0.995 else "over 99%"
