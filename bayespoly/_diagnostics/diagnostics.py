"""The figures by which to judge a fit, point by point and overall."""

import textwrap
from dataclasses import dataclass
from functools import partial

import numpy as np

from bayespoly._diagnostics.classical import ChiSquare, FTest, chi_square, lack_of_fit, may_repeat
from bayespoly._diagnostics.findings import MAX_CHECKED_TERMS, verdict
from bayespoly._diagnostics.importance import reweigh
from bayespoly._diagnostics.left_out import leave_out
from bayespoly._diagnostics.projection import Projection
from bayespoly._diagnostics.scatter import Scatter
from bayespoly._model.state import State
from bayespoly._numerics.qr import stack, triangle
from bayespoly._posterior.draws import Draws
from bayespoly._types import Array, Integers

_RELIABLE_PARETO_K = 0.7


@dataclass(frozen=True, eq=False, repr=False)
class Diagnostics:
    """How well a fit's most probable degree accounts for its data.

    The arrays have one entry per fitted point, in the order given. Leave-one-out values are NaN
    where the other points cannot predict the one left out.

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
        Where the noise was stated.
    lack_of_fit : (statistic, dof, p_value) or None
        The F test of the curve against the means at each x, where x repeats.
    findings : tuple of str
        Where the data contradict the model, as in the summary.
    outliers : ndarray of int
        The rows of all the outliers that the findings speak of.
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
    _checked: bool

    @property
    def loo_rmse(self) -> float:
        """The root mean square of `loo_residuals`, without weights."""
        return float(np.hypot.reduce(self.loo_residuals, initial=0) / np.sqrt(len(self.rows)))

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
    scatter, best = Scatter(state, data), state.posterior
    stated, found = scatter.stated, verdict(scatter)
    matrix = partial(scatter.matrix, degree=state.degree)
    parts = (np.column_stack([matrix(block), scatter.values(block)]) for block in scatter.blocks)
    fitted, repeats = Projection.from_triangle(stack(map(triangle, parts)), scatter.count), None
    if scatter.repeats_independent and may_repeat(data.x):
        values, weight = scatter.over_all(scatter.values), scatter.weight(slice(None))
        repeats = lack_of_fit(fitted, data.x, values, weight, scatter.rounding)
    if isinstance(best, Draws):
        leverage = scatter.over_all(lambda block: fitted.leverage(matrix(block)))
        left_out, pareto_k = reweigh(scatter, best, leverage)
    else:
        left_out, pareto_k = leave_out(scatter), None
    return Diagnostics(
        data.rows,
        scatter.over_all(scatter.residuals),
        *left_out,
        pareto_k,
        None if stated is None else chi_square(fitted.squares, fitted.dof, stated),
        repeats,
        found.findings,
        data.rows[found.outliers],
        fitted.dof > 0 and state.design.size <= MAX_CHECKED_TERMS,
    )
