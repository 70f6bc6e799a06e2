"""Which terms matter, by backward elimination from the posterior of them all."""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import solve_triangular

from bayespoly._numerics.qr import triangle
from bayespoly._terms.design import Design
from bayespoly._types import Array, Integers, Mask
from bayespoly.priors._relevance import Shrunk

#: The log Bayes factor that an input needs, and a pair of them; and that of each e-fold in degree.
_INPUT_COST, _PAIR_COST, _DEGREE_COST = 2.0, 1.0, 1.0
#: That under which an input counts as idle.
_IDLE = 1.0
#: The fall in log variance that one degree may bring, and the log odds of each unit beyond it.
_USUAL_FALL, _CLIFF_ODDS, _HIGHEST_CLIFF = 4.0, 0.7, 12.0
#: The log Bayes factor that tuning its variance gives by chance to each well determined term.
#: Larger groups share their effects, so no more than a few terms count.
_TUNING, _MOST_TUNED = 0.5, 6.0
#: The most log evidence that these may cost in all. Many weak inputs can matter together.
_MOST_LOST = 4.0
#: What leaving out single terms may add to the curve's mean squared error, as a share of it.
_LISTING_ERROR = 0.05
#: The share of that error which the bands may leave out.
_BAND_ERROR = 0.01


def idle_inputs(design: Design, found: Shrunk, log_variances: Array) -> Mask:
    """Those whose terms, taken together, the data do not show."""
    every = _Elimination.of(design, found, log_variances)
    return np.array([every.worth(group) < _IDLE for group in design.exponents.T > 0])


def terms_that_matter(
    design: Design, found: Shrunk, log_variances: Array, required: Mask, doubt: float
) -> tuple[Mask, Mask]:
    """The terms to list, and the doubtful ones that the bands need besides.

    The log variances of those will be raised by `doubt`.
    """
    exponents, rest = design.exponents, _Elimination.of(design, found, log_variances)
    variances, mean = np.vecdot(rest.root, rest.root), rest.mean
    allowance = _MOST_LOST
    holds = exponents.T > 0
    pairs = [holds[a] & holds[b] for a, b in np.argwhere(np.triu(holds @ holds.T, 1))]
    luck = math.log(max(len(pairs) / 10, 1))  # Among many pairs, some stand out by chance.
    for groups, cost in ((holds, _INPUT_COST), (pairs, _PAIR_COST + luck)):
        for group in sorted((each for each in groups if not required[each].any()), key=rest.worth):
            if (worth := rest.worth(group)) < min(cost, allowance):
                rest, allowance = rest.without(group), allowance - worth
    for degrees in (design.orders, *exponents.T):
        cuts = np.arange(max(degrees[required].max(), 1), degrees[rest.kept].max() + 1)
        losses = [rest.loss(degrees, cut) for cut in cuts.tolist()]
        if len(cuts):
            rest = rest.without(degrees > cuts[np.argmin(losses)])
    multiples = _multiples(exponents)
    start = rest.mean
    while len(leaves := np.flatnonzero(rest.kept & ~required & ~multiples[:, rest.kept].any(1))):
        spread = np.vecdot(rest.root[leaves], rest.root[leaves])
        leaf = leaves[np.argmin(rest.mean[leaves] ** 2 / np.sqrt(spread))]
        fewer = rest.without(np.arange(design.size) == leaf)
        if np.square(fewer.mean - start).sum() > _LISTING_ERROR * variances.sum():
            break
        rest = fewer

    errors = variances * np.exp(doubt) + mean**2
    rising = np.argsort(errors)
    needed = np.ones(design.size, bool)
    needed[rising[errors[rising].cumsum() < _BAND_ERROR * variances.sum()]] = False
    needed |= multiples[:, needed].any(axis=1)
    return rest.kept, needed & ~rest.kept


def _multiples(exponents: Integers) -> Mask:
    """Whether each term (rows) is a proper divisor of each other (columns)."""
    divides = ~np.eye(len(exponents), dtype=bool)
    for powers in exponents.T:
        divides[powers > 0] &= powers[powers > 0, None] <= powers
    return divides


@dataclass(frozen=True, eq=False)
class _Elimination:
    """A normal posterior, given that the coefficients which are not `kept` are zero."""

    mean: Array
    root: Array
    log_variances: Array
    determined: Array
    kept: Mask

    @classmethod
    def of(cls, design: Design, found: Shrunk, log_variances: Array) -> "_Elimination":
        """In units of the noise, for terms of about unit mean square over the box."""
        sizes = 0.5 ** (np.count_nonzero(design.exponents, axis=1) / 2)
        mean, root = sizes * found.mean / np.sqrt(found.noise), sizes[:, None] * found.root
        logs = np.append(0, log_variances) + 2 * np.log(sizes)
        return cls(mean, root, logs, np.append(1, found.determined), np.ones(design.size, bool))

    def worth(self, group: Mask, tuning: float = _TUNING) -> float:
        """The log Bayes factor for a group of terms, by the density ratio of Savage and Dickey."""
        if not (group := group & self.kept).any():
            return 0.0
        upper = triangle(self.root[group].T)
        z = solve_triangular(upper, self.mean[group], trans="T")
        occam = np.log(np.abs(upper.diagonal())).sum() - self.log_variances[group].sum() / 2
        return float(
            z @ z / 2 + occam - tuning * min(float(self.determined[group].sum()), _MOST_TUNED)
        )

    def loss(self, degrees: Integers, cut: int) -> float:
        """The log odds against the curve's ending at a degree. A cliff in the variances there is
        itself unlikely, unless it does end."""
        last, past = (self.log_variances[self.kept & at] for at in (degrees == cut, degrees > cut))
        cliff = max(float(last.max() - past.max()) - _USUAL_FALL, 0) if len(past) else 0
        return (
            self.worth(degrees > cut, 0)
            + _DEGREE_COST * math.log(cut)
            - _CLIFF_ODDS * min(cliff, _HIGHEST_CLIFF)
        )

    def without(self, group: Mask) -> "_Elimination":
        if not (group := group & self.kept).any():
            return self
        axes, upper = np.linalg.qr(self.root[group].T)
        along = self.root @ axes
        mean = self.mean - along @ solve_triangular(upper, self.mean[group], trans="T")
        return replace(self, mean=mean, root=self.root - along @ axes.T, kept=self.kept & ~group)
