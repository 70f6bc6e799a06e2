"""The figures by which to judge a fit, point by point and overall."""

import textwrap
from dataclasses import dataclass

import numpy as np

from bayespoly._data.observations import Observations, name_rows
from bayespoly._diagnostics.classical import ChiSquare, FTest, Regression
from bayespoly._diagnostics.findings import MAX_CHECKED_TERMS, can_check, verdict
from bayespoly._diagnostics.leave_one_out import leave_one_out, rms_error
from bayespoly._diagnostics.residuals import normal_rows, residuals, rounding_error, stated_noise
from bayespoly._model.pilot import pilot_of
from bayespoly._model.state import State
from bayespoly._types import Array, Integers

_RELIABLE_PARETO_K = 0.7


@dataclass(frozen=True, eq=False, repr=False)
class Diagnostics:
    """How well a fit's most probable degree and noise model account for its data.

    The arrays have one entry per observation, in the order given. A discounted row is left out
    already, and has leverage 0. Where repeats share an error, all those at one x are left out
    together. Leave-one-out values are NaN where the other points cannot predict the one left out.

    Attributes
    ----------
    rows : ndarray of int
        Each point's position in the arrays that were passed, counting dropped rows too.
    residuals : ndarray
        y less `fit.predict(x)`.
    leverage : ndarray
        How much of a point's own y goes into the curve there, from 0 to 1.
    loo_residuals : ndarray
        y less its prediction from all the other points.
    studentized : ndarray
        Those over the scale of that prediction; about standard normal where the model holds.
    loo_log_density : ndarray
        The log density of y under that prediction.
    pareto_k : ndarray or None
        For a sampled fit. Above 0.7, a point's leave-one-out values are unreliable.
    chi_square : (statistic, dof, p_value) or None
        Of all the points against the stated noise, if there is one, whatever was learnt.
    lack_of_fit : (statistic, dof, p_value) or None
        The F test of the curve against the means at each x, where x repeats.
    findings : tuple of str
        Where the data contradict the model, as in the summary.
    outliers : ndarray of int
        The rows that the fit discounts, and those that the findings name.
    loo_rmse : float
        The root mean square of `loo_residuals`, weighted by any stated precisions. Discounted rows
        do not count.
    """

    rows: Integers
    residuals: Array
    leverage: Array
    loo_residuals: Array
    studentized: Array
    loo_log_density: Array
    pareto_k: Array | None
    chi_square: ChiSquare | None
    lack_of_fit: FTest | None
    findings: tuple[str, ...]
    outliers: Integers
    loo_rmse: float
    _checked: bool

    @property
    def elpd(self) -> float:
        """The sum of `loo_log_density`. Of two fits to the same y, the higher predicts better."""
        return float(self.loo_log_density.sum())

    def __repr__(self) -> str:
        top = int(self.leverage.argmax())
        lines = [
            f"Diagnostics of {len(self.rows):,} points",
            f"Leave-one-out: RMS error {self.loo_rmse:.4g}, elpd {self.elpd:.2f}.",
            f"Leverage: highest at row {self.rows[top]}, {self.leverage[top]:.2g}.",
        ]
        if len(self.outliers):
            lines.append(f"Outliers: {name_rows(self.outliers, 8)}.")
        if self.pareto_k is not None and (bad := (self.pareto_k > _RELIABLE_PARETO_K).sum()):
            lines.append(
                f"Leave-one-out is unreliable at {bad:,} of the points: see pareto_k, and fit "
                "again without each to be sure."
            )
        for name, test in (("Chi-square:", self.chi_square), ("Lack of fit: F", self.lack_of_fit)):
            if test is not None:
                dof = " and ".join(f"{each:,}" for each in np.ravel(test.dof))
                p_value = f"p = {test.p_value:.2g}"
                lines.append(f"{name} {test.statistic:.4g} on {dof} degrees of freedom, {p_value}.")
        quiet = "The checks found nothing that contradicts the model."
        if not self._checked:
            quiet = f"Not checked: that needs spare points, and {MAX_CHECKED_TERMS} terms at most."
        lines += self.findings or [quiet]
        return "\n".join(textwrap.fill(line, 96, subsequent_indent="  ") for line in lines)


def diagnose(state: State) -> Diagnostics:
    data = state.require_data("diagnostics()")
    left_out, found = leave_one_out(state, data), verdict(state, data)
    return Diagnostics(
        data.rows,
        residuals(state, data.x, data.y),
        *left_out,
        *_classical_tests(state, data),
        *found,
        rms_error(state, data, left_out.errors),
        can_check(state) and state.factor.count > state.problem.sizes(state.degree),
    )


def _classical_tests(state: State, data: Observations) -> tuple[ChiSquare | None, FTest | None]:
    rows, through = normal_rows(state, data), state.model.through
    chi_square = lack_of_fit = None
    if (stated := stated_noise(state, rows)) is not None:
        chi_square = Regression.of(rows, state.design, through).chi_square(stated)
    # Points at one x must measure the same value, each with noise of its own.
    if rows.correlation is None and "x_sigma" not in data.extra:
        rows = state.noise.without("shared", "correlated").apply(rows)
        rounding = rounding_error(state, pilot_of(rows))
        lack_of_fit = Regression.of(rows, state.design, through).lack_of_fit(rounding)
    return chi_square, lack_of_fit
