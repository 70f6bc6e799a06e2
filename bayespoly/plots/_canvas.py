"""Axes, their labels and their limits."""

import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, TypeAlias

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from numpy.typing import NDArray

#: Text properties under which a user's names are neither mathematics nor TeX.
PLAIN: dict[str, Any] = {"parse_math": False, "usetex": False}
ALERT = "C3"
_Ends: TypeAlias = tuple[float | np.floating[Any], float | np.floating[Any]] | NDArray[Any]


def ink() -> Any:
    """The colour of the data, which must show on a dark style too."""
    return plt.rcParams["text.color"]


def axes_or_new(ax: Axes | None) -> Axes:
    if ax is None:
        return plt.subplots(layout="constrained")[1]
    if not isinstance(ax, Axes):
        raise TypeError(
            f"ax must be one matplotlib Axes, not {type(ax).__name__}. Pass options by keyword."
        )
    return ax


def panels_or_new(axes: Any, count: int) -> NDArray[Any]:
    """A flat array of `count` Axes; new ones share their y axis."""
    if axes is not None:
        given = np.array([axes_or_new(ax) for ax in np.ravel(axes)])
        if len(given) < count:
            raise ValueError(f"There are {count} panels to draw, and axes holds only {len(given)}.")
        return given[:count]
    columns = 2 if count == 4 else min(count, max(3, math.isqrt(count)))
    rows = math.ceil(count / columns)
    size = 3.2 * columns + 0.6, 2.6 * rows + 0.4
    figure = plt.figure(figsize=size, layout="constrained")
    grid = np.ravel(figure.subplots(rows, columns, sharey=True, squeeze=False))
    for spare in grid[count:]:
        spare.remove()
    return grid[:count]


def label_y_once(panels: NDArray[Any]) -> None:
    """Leave the y label only on the panels that show tick labels."""
    for ax in panels:
        if not ax.yaxis.get_major_ticks()[0].label1.get_visible():
            ax.set_ylabel("")


def add_legend(ax: Axes, named: Mapping[Any, str] | None = None, **options: Any) -> None:
    """A legend of what is labelled on `ax`, and of artists with names that the user chose."""
    named = named or {}
    labelled = zip(*ax.get_legend_handles_labels(), strict=True)
    others = {label: handle for handle, label in labelled if handle not in named}
    # matplotlib drops a label that starts with an underscore, so the names go in afterwards.
    legend = ax.legend(
        [*named, *others.values()],
        ["name"] * len(named) + list(others),
        fontsize="small",
        title_fontsize="small",
        edgecolor="none",
        **options,
    )
    for text, (artist, name) in zip(legend.get_texts(), named.items(), strict=False):
        text.set(text=name, **PLAIN)
        artist.set_label(name.replace("$", r"\$"))


@contextmanager
def framing(ax: Axes, x: _Ends, y: _Ends) -> Iterator[None]:
    """Let what is drawn meanwhile count as this box, when `ax` scales itself.

    Unlike setting limits, that respects the user's own, and whatever else they draw.
    """
    before = ax.dataLim.frozen()
    yield
    ax.dataLim.set(before)
    ax.update_datalim(np.array([x, y]).T)
    ax.autoscale_view()


def percent(level: float) -> str:
    return f"{100 * level:g}%"
