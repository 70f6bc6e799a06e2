"""The prior of Bishop's Pattern Recognition and Machine Learning (PRML)."""

from dataclasses import KW_ONLY, dataclass, replace
from itertools import count
from typing import Any

import numpy as np
from scipy import special

from bayespoly._data.columns import read_numbers
from bayespoly._data.options import read_positive
from bayespoly._data.uncertainty import cholesky
from bayespoly._engine.conditioned import Conditioned
from bayespoly._engine.problem import Problem, TooFewPoints
from bayespoly._engine.solver import Cells, score
from bayespoly._numerics.maximum import refine_maximum
from bayespoly._terms.design import Design
from bayespoly._terms.polynomial import count_terms
from bayespoly._types import Array, Integers
from bayespoly.priors._powers import (
    OnPowers,
    highest_power,
    log_penalty_range,
    on_powers,
    total_squares,
)
from bayespoly.priors._prior import Prior

_CANCELLED = (
    " A fit's cov is lost to rounding if x lies far from 0: subtract the same constant from x in "
    "both fits, or add the new points with fit.update()."
)


@dataclass(frozen=True, repr=False)
class Gaussian(Prior):
    """w ~ N(0, I/α) on the raw powers of x, with noise of precision β: PRML §3.3.

    The posterior mean is ridge regression with λ = α/β. Unlike `Smooth`, this prior depends on the
    units of x and y.

    Parameters
    ----------
    alpha, beta : float, optional
        The precisions of the coefficients and of the noise. Whichever is left out is found by
        maximising the evidence (PRML §3.5). The fit's `hyperparameters` hold both, and the
        effective number of parameters γ.
    mean : array_like, shape (terms,), optional
        The prior mean, in ascending powers. Its length sets the degree.
    cov : array_like, shape (terms, terms), optional
        The prior covariance, in place of `alpha`; such as an earlier fit's `cov`.
    penalize_intercept : bool
        If False, the constant term has a flat prior.

    Examples
    --------
    >>> import bayespoly as bp
    >>> prior = bp.priors.Gaussian(alpha=5e-3, beta=11.1)
    >>> bp.fit([0, 1, 2], [1, 3, 5], 1, prior=prior).coef.round(2)
    array([1., 2.])
    """

    alpha: float | None = None
    beta: float | None = None
    _: KW_ONLY
    mean: Any = None
    cov: Any = None
    penalize_intercept: bool = True

    scales_with_noise = False

    def __post_init__(self) -> None:
        # Plain floats and tuples keep the prior immutable, comparable and easy to save.
        for name in ("alpha", "beta"):
            if (value := getattr(self, name)) is not None:
                object.__setattr__(self, name, read_positive(value, name))
        if self.mean is not None:
            mean = read_numbers(self.mean, "mean")
            if mean.ndim != 1 or not mean.size:
                raise ValueError("mean must list one value per coefficient, in ascending powers.")
            object.__setattr__(self, "mean", tuple(mean.tolist()))
        if self.cov is not None:
            if self.alpha is not None or not self.penalize_intercept:
                raise ValueError("cov is the whole prior. Leave out alpha and penalize_intercept.")
            cov = read_numbers(self.cov, "cov")
            size = len(np.atleast_1d(cov) if self.mean is None else self.mean)
            if cov.shape != (size, size):
                raise ValueError(f"cov must have shape ({size}, {size}), not {cov.shape}.")
            cholesky(cov, "cov", _CANCELLED)
            object.__setattr__(self, "cov", tuple(map(tuple, cov.tolist())))

    def __repr__(self) -> str:
        given = [f"{n}={v:g}" for n in ("alpha", "beta") if (v := getattr(self, n)) is not None]
        given += [f"{n}=..." for n in ("mean", "cov") if getattr(self, n) is not None]
        given += [] if self.penalize_intercept else ["penalize_intercept=False"]
        return f"Gaussian({', '.join(given)})"

    @property
    def states_noise(self) -> bool:
        return self.beta is not None

    def candidates(self, degrees: tuple[int, ...] | None, inputs: int) -> tuple[int, ...] | None:
        if (given := self.mean or self.cov) is None:
            return degrees
        own = next(d for d in count() if count_terms(inputs, d) >= len(given))
        if count_terms(inputs, own) != len(given) or degrees not in (None, (own,)):
            raise ValueError(
                f"The prior has {len(given)} coefficients, which does not match the degree. "
                "Give mean and cov one entry per term, and leave the degree out."
            )
        return (own,)

    def highest_degree(self, design: Design) -> int:
        return highest_power(design)

    def condition(self, problem: Problem) -> Conditioned:
        if self.beta is not None:
            if problem.noise is not None:
                raise ValueError("beta and sigma both state the noise. Pass only one of them.")
            problem = replace(problem, noise=self.beta**-0.5 / problem.unit)
        spread = (np.square(problem.target) @ (problem.orders > 0) + problem.misfit) / problem.count
        mean = None if self.mean is None else np.array(self.mean)
        root = None if self.cov is None else np.linalg.cholesky(self.cov)
        problem, shape, raw = on_powers(problem, self.penalize_intercept, mean, root)

        # With the rows scaled by σ√α, the penalty is λ = ασ², whatever the unit of y.
        alpha = self.alpha if self.cov is None else 1.0
        root_alpha = None if alpha is None else alpha**0.5 * problem.unit
        if root_alpha is None or problem.noise is None:
            scale, noise = _maximise_evidence(problem, shape, root_alpha, spread)
        else:
            scale, noise = root_alpha * problem.noise, problem.noise
        with np.errstate(over="ignore", divide="ignore"):  # As they must, for y of size 1e-200.
            sigma = noise * problem.unit
            found: dict[str, Array] = {"alpha": (scale / sigma) ** 2} if self.cov is None else {}
            found["beta"] = sigma**-2.0
        return OnPowers(replace(problem, noise=noise), shape, raw).conditioned(scale, **found)

    def conflict(self, problem: Problem) -> float:
        """What a prior of stated width adds to the least sum of squares is χ² (Box, 1980)."""
        if self.alpha is None and self.cov is None:
            return 1.0
        conditioned = self.condition(problem)
        problem, penalised = conditioned.problem, problem.size - conditioned.cells.flat
        if problem.noise is None or not penalised:
            return 1.0
        added = conditioned.squares[0] - problem.misfit - problem.rounding
        return float(special.chdtrc(penalised, np.maximum(added, 0) / problem.noise**2)[0])


def _maximise_evidence(
    problem: Problem, shape: Array, root_alpha: Array | None, spread: Array
) -> tuple[Array, Array]:
    """√λ and σ at the best evidence. Whichever of α and σ is unknown, that is a search in λ."""
    dof = (problem.count - np.count_nonzero(shape == 0))[:, None]
    if problem.noise is None and not dof.all():
        raise TooFewPoints("One point cannot tell the noise. Pass more points, or give beta.")

    def evaluate(log_penalty: Array) -> tuple[Array, Array]:
        """The log evidence, up to a constant, and σ²."""
        scale = np.exp(log_penalty / 2)
        scores = score(problem, Cells.scaled(shape, scale), np.array([problem.size]))
        log_occam, squares = scores.log_occam[:, 0], scores.squares[:, 0]
        if problem.noise is not None:
            variance = np.broadcast_to(problem.noise[:, None] ** 2, squares.shape)
        else:
            variance = squares / dof if root_alpha is None else (scale / root_alpha[:, None]) ** 2
        return log_occam - (squares / variance + dof * np.log(variance)) / 2, variance

    if root_alpha is None:
        lowest, highest = log_penalty_range(problem, shape)
    else:
        variances = problem.rounding / problem.count, 10 * total_squares(problem)
        lowest, highest = np.log(variances) + 2 * np.log(root_alpha)
    trials = int(np.clip(np.max(highest - lowest), 10, 400))
    grid = np.linspace(lowest, highest, trials, axis=1)
    evidence, variance = evaluate(grid)
    both_unknown = root_alpha is None and problem.noise is None
    peak = _explaining_peak(spread, evidence, variance) if both_unknown else evidence.argmax(axis=1)
    start, step = grid[np.arange(len(grid)), peak], grid[:, 1] - grid[:, 0]
    best = refine_maximum(lambda log_penalty: evaluate(log_penalty)[0], start, step)
    return np.exp(best / 2), np.sqrt(evaluate(best[:, None])[1][:, 0])


def _explaining_peak(spread: Array, evidence: Array, variance: Array) -> Integers:
    """The highest peak of the evidence among those that find the signal.

    On few points, calling everything noise is a peak too, and may be the highest. So peaks that
    explain under half as much of y's variance, `spread`, as another credible peak are passed over.
    """
    highest = evidence.max(axis=1, keepdims=True)
    peaks = evidence == highest
    rise = np.diff(evidence, axis=1)
    peaks[:, 1:-1] |= (rise[:, :-1] > 1e-6) & (rise[:, 1:] <= 0)
    peaks &= evidence > highest - 20
    explained = np.where(peaks, spread[:, None] - variance, 0).clip(min=0)
    peaks &= explained >= explained.max(axis=1, keepdims=True) / 2
    return np.asarray(np.where(peaks, evidence, -np.inf).argmax(axis=1))
