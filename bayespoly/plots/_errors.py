"""Errors of classical fits: against the degree, against the penalty, and along a descent."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes

from bayespoly._data.observations import observe
from bayespoly._diagnostics.leave_one_out import leave_one_out, rms_error
from bayespoly._diagnostics.residuals import residuals
from bayespoly._model.state import State
from bayespoly._types import Array, Data
from bayespoly.plots._canvas import ALERT, add_legend, axes_or_new, framing
from bayespoly.plots._degrees import mark_degrees
from bayespoly.plots._trace import Fitted, checked

_COLUMNS = {"rmse": "training", "loo_rmse": "leave-one-out", "test_rmse": "test"}
_COLOURS = {"training": "C0", "leave-one-out": "C2", "test": ALERT}
#: Errors that differ by more than this factor go on a log scale.
_LINEAR_RANGE = 30


def error_by_degree(table: Any, ax: Axes | None = None) -> Axes:
    """Draw the training, leave-one-out and test errors against the degree.

    Parameters
    ----------
    table : DataFrame
        From `bp.compare`. Drop a column to leave its line out.
    ax : Axes, optional

    Returns
    -------
    Axes
    """
    columns = [name for name in _COLUMNS if name in getattr(table, "columns", ())]
    if not columns:
        raise TypeError("Pass the table from bp.compare(x, y, test=(x_test, y_test)).")
    errors = {_COLUMNS[name]: np.asarray(table[name], dtype=float) for name in columns}
    ax = _draw_errors(ax, np.asarray(table.index), errors)
    mark_degrees(ax)
    return ax


def error_by_penalty(
    fits: Iterable[Fitted], ax: Axes | None = None, *, test: tuple[Data, Data] | None = None
) -> Axes:
    """Draw the training and test errors of ridge fits against ln λ.

    Parameters
    ----------
    fits : iterable of RidgeFit
        From `bp.least_squares.ridge`, one for each penalty.
    ax : Axes, optional
    test : (x_test, y_test), optional
        Without it, the leave-one-out error stands in for the test error.

    Returns
    -------
    Axes
    """
    states = [checked(fit).state for fit in fits]
    penalties = np.array([state.posterior.hyperparameters.get("penalty", 0) for state in states])
    if not (len(states) and penalties.all()):
        raise ValueError("Pass fits from bp.least_squares.ridge, each with a penalty above zero.")
    states = [states[index] for index in np.argsort(penalties)]
    errors = {"training": np.array(list(map(_training_error, states)))}
    if test is not None:
        if not (isinstance(test, tuple | list) and len(test) == 2):
            raise ValueError("test must be a pair. Pass test=(x_test, y_test).")
        errors["test"] = np.array([_test_error(state, test) for state in states])
    elif all(state.data is not None for state in states):
        errors["leave-one-out"] = np.array(list(map(_left_out_error, states)))
    ax = _draw_errors(ax, np.log(np.sort(penalties)), errors)
    ax.set_xlabel("ln λ")
    return ax


def cost(fits: Any, ax: Axes | None = None) -> Axes:
    """Draw the cost of gradient descent against the iteration.

    Parameters
    ----------
    fits : DescentFit, or an iterable of them, or a mapping of name to them
        From `bp.least_squares.gradient_descent`.
    ax : Axes, optional

    Returns
    -------
    Axes
    """
    if not isinstance(fits, Mapping):
        listed = list(fits) if isinstance(fits, Iterable) else [fits]
        named = [(f"degree {checked(fit).state.degree}", fit) for fit in listed]
    else:
        named = [(str(name), fit) for name, fit in fits.items()]
    if not named or any(not hasattr(f, "cost_history") for _, f in named):
        raise ValueError("Only fits from bp.least_squares.gradient_descent have a cost curve.")
    histories = [fit.cost_history for _, fit in named]

    ax, lines = axes_or_new(ax), dict[Artist, str]()
    if _needs_log(np.concatenate(histories)):
        ax.set_yscale("log")
    if max(map(len, histories)) > 50:  # Most of the fall comes in the first few steps.
        ax.set_xscale("symlog", linthresh=1, linscale=0.3)
    for (name, fit), history in zip(named, histories, strict=True):
        (line,) = ax.plot(history, marker="o", markevery=[-1], markersize=4)
        lines[line] = name + ", not converged" * (not fit.converged)
    ax.set_xlim(left=0)
    ax.set_xlabel("iteration")
    ax.set_ylabel("cost (half the mean squared error)")
    add_legend(ax, lines)
    return ax


def _draw_errors(ax: Axes | None, x: Array, errors: Mapping[str, Array]) -> Axes:
    values = np.concatenate(list(errors.values()))
    values = values[np.isfinite(values)]
    if not len(values):
        raise ValueError("There is no error to draw: the data determine none of these fits.")
    # Neither an interpolant's zero nor a wild fit's error may flatten the errors that matter.
    judged = np.concatenate([e for name, e in errors.items() if name != "training"] or [values])
    judged = judged[np.isfinite(judged)] if np.isfinite(judged).any() else values
    trained = np.nan_to_num(errors.get("training", values[:1])).max()
    usual = values[values <= max(30 * np.median(judged), 3 * trained)]
    ax, lower = axes_or_new(ax), 0.0
    if _needs_log(judged[judged <= usual.max()]):
        ax.set_yscale("log")
        lower = float(max(usual[usual > 0].min(), judged[judged > 0].min() / 10))
    with framing(ax, (x.min(), x.max()), (lower, usual.max())):
        for name, error in errors.items():
            ax.plot(x, error, "o-", color=_COLOURS[name], markersize=4, label=name)
    ax.set_ylabel("RMS error")
    add_legend(ax)
    return ax


def _needs_log(values: Array) -> bool:
    values = values[np.isfinite(values) & (values > 0)]
    return bool(len(values) and values.max() > _LINEAR_RANGE * values.min())


def _training_error(state: State) -> float:
    """From the factor, so it needs no data. Points count by their precision, as in `compare`."""
    factor, coef = state.factor, state.posterior.mean.copy()
    coef[0] -= factor.offset
    misses = factor.triangle[:, : len(coef)] @ (coef / factor.unit) - factor.projection
    return float(factor.unit * np.sqrt((misses @ misses + factor.residual**2) / factor.count))


def _left_out_error(state: State) -> float:
    data = state.require_data("Leave-one-out")
    return rms_error(state, data, leave_one_out(state, data).errors)


def _test_error(state: State, test: tuple[Data, Data]) -> float:
    data = observe(*test, like=state.variables)
    errors = residuals(state, data.x, data.y)
    return float(np.hypot.reduce(errors, initial=0) / np.sqrt(len(errors)))
