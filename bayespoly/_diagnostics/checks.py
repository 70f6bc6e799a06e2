"""The checks behind the summary. Each gives a sentence if it fails, with the call that helps.

Their levels add up to under 4%, so that together they pass clean data 95% of the time and more.
With many points any small flaw is significant, so a flaw must also be large enough to matter.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import special

from bayespoly._data.axes import describe
from bayespoly._diagnostics.classical import FTest, about_repeats, chi_square, f_test, lack_of_fit
from bayespoly._diagnostics.outliers import Outliers
from bayespoly._diagnostics.patterns import correlation, local_noise, unevenness
from bayespoly._diagnostics.projection import Projection
from bayespoly._diagnostics.scatter import Scatter
from bayespoly._types import Array, Integers

_LEVELS = {"degree": 0.004, "repeats": 0.004, "serial": 0.006, "uneven": 0.01, "sigma": 0.005}
_LEAST_CORRELATION = 0.1
_LEAST_UNEVENNESS = 1.3
_LEAST_EXCESS = 1.05
_ROWS_LISTED = 8


class _Uneven(NamedTuple):
    #: Which input the noise changes with; past the last, the stated precision.
    variable: int
    middles: Array
    noise: Array


@dataclass(frozen=True, eq=False)
class Checks:
    """Of the scatter's sample, less its outliers, about its least-squares curve of one degree."""

    scatter: Scatter
    degree: int

    @property
    def exact(self) -> bool:
        """Whether nothing is left to check but rounding error."""
        fitted = self._outliers.fitted
        return fitted.dof < 1 or fitted.squares <= fitted.dof * self.scatter.rounding**2

    def low_degree(self, higher: int) -> str | None:
        if self.exact:
            return None
        clean, fitted = self._outliers.clean, self._outliers.fitted
        matrix = self.scatter.matrix(self.scatter.sample, higher)
        richer = Projection.of(matrix[clean], self._values[clean])
        test = f_test(fitted, richer.squares, richer.dof, self.scatter.rounding)
        if test is None or test.p_value > _LEVELS["degree"]:
            return None
        gain = 1 - math.sqrt(richer.squares / richer.dof / (fitted.squares / fitted.dof))
        if gain < 0.005:
            return None
        state = self.scatter.state
        call = "bp.sample" if self.scatter.sampled else "bp.fit"
        remedy = f"Raise the degree, or let {call}(x, y) choose it."
        if state.degree < state.selection.degrees[-1] and self.contaminated:
            remedy = "Stray points hide this from the choice of degree, so see to them first."
        elif state.model.degrees is None:
            remedy = f"Try {state.model.higher_degrees(self.degree, state.design.inputs)}."
        return (
            f"Lack of fit: the data bend in a way that degree {self.degree} cannot follow. Degree "
            f"{higher} leaves {math.floor(100 * gain) or 1}% less scatter "
            f"({_chance(test.p_value)}). {remedy}"
        )

    def repeats(self) -> str | None:
        if (test := self._repeats) is None:
            return None
        return (
            "Lack of fit: the curve misses the points at repeated x by more than their own scatter "
            f"allows ({_chance(test.p_value)}). Try a higher degree; or if the repeats share an "
            "error, fit their means, or pass its covariance as noise_cov=."
        )

    @property
    def contaminated(self) -> bool:
        return self.scatter.stray is not None or not self._outliers.clean.all()

    @cached_property
    def outlying(self) -> tuple[Integers, Array]:
        """The outliers' positions in the data, and their distances in standard deviations."""
        widest = None if self._uneven is None else float(self._uneven.noise.max())
        rows, distances = self._outliers.everywhere(self.degree, widest)
        if (stray := self.scatter.stray) is None or stray.row in rows:
            return rows, distances
        return np.append(rows, stray.row), np.append(distances, stray.distance)

    def outliers(self) -> str | None:
        rows, distances = self.outlying
        if not len(rows):
            return None
        listed = self.scatter.data.rows[np.sort(rows[np.argsort(-distances)[:_ROWS_LISTED]])]
        names = [str(row) for row in listed]
        names += [f"{len(rows) - len(names):,} more"] * (len(rows) > len(names))
        far = f"{_rough(float(distances.max()))} standard deviations " * (not self.exact)
        subject, verb, them = f"Outlier: row {names[0]}", "lies ", "it"
        if len(rows) > 1:
            subject = f"Outliers: rows {', '.join(names[:-1])} and {names[-1]}"
            verb, them = "lie " + "up to " * bool(far), "them"
        bent = ""
        if (stray := self.scatter.stray) is not None:
            bent = f"Row {self.scatter.data.rows[stray.row]} alone pulls the fit out of shape. "
        return (
            f"{subject} (counting from 0) {verb}{far}off the curve of the other points. {bent}"
            f'Check {them}, or use bp.sample(x, y, likelihood="student"), which discounts outliers.'
        )

    def uneven_noise(self) -> str | None:
        if self._uneven is None:
            return None
        (variable, middles, noise), axes = self._uneven, self.scatter.state.variables.axes
        wide, narrow = middles[noise.argmax()], middles[noise.argmin()]
        ratio = float(noise.max()) / max(float(noise.min()), self.scatter.rounding)
        kind = self.scatter.data.noise.kind
        given = {"weights": "weights", "sigmas": "sigma"}.get(kind)
        if variable == len(axes):
            points = "precise" if wide > narrow else "imprecise"
            meaning = "1/variance" if kind == "weights" else "a standard deviation"
            return (
                f"The noise does not follow {given}=: the points given as {points} scatter about "
                f"{_rough(ratio)} times as much as the others, relative to what was given. Check "
                f"that each value is {meaning}, or leave {given}= out."
            )
        axis, design = axes[variable], self.scatter.state.design
        there, here = (describe(axis, at, 2 * design.radius[variable]) for at in (wide, narrow))
        steady = abs(np.corrcoef(noise, np.arange(len(noise)))[0, 1]) > 0.85
        return (
            f"The noise varies{f' beyond what {given}= says' * bool(given)}: it is about "
            f"{_rough(ratio)} times as large near {axis.name} = {there} as near {here}. Use "
            f"bp.sample(x, y, noise_degree={1 if steady else 2}) to learn it, or give each "
            "point's sigma= or weights=."
        )

    def serial(self) -> str | None:
        if self._serial is None:
            return None
        value, order = self._serial
        cause = (
            "so the bands are too narrow. If the noise is correlated, pass its covariance as "
            "noise_cov=; otherwise the curve misses a pattern, such as a cycle, a step or a drift."
            if value > 0
            else "so the noise is not independent. Pass its covariance as noise_cov=."
        )
        return f"Serial correlation: residuals {order} are correlated by {value:.2f}, {cause}"

    def small_sigma(self) -> str | None:
        stated, fitted = self.scatter.stated, self._outliers.fitted
        test = None if stated is None else chi_square(fitted.squares, fitted.dof, stated)
        if self.exact or test is None or test.p_value > _LEVELS["sigma"]:
            return None
        if (ratio := math.sqrt(test.statistic / test.dof)) < _LEAST_EXCESS:
            return None
        noise = self.scatter.data.noise
        name, remedy = "beta", "Leave beta out to learn the noise."
        if noise.root is not None:
            name, remedy = "noise_cov", f"Multiply noise_cov by about {_rough(ratio * ratio)}."
        elif noise.kind == "sigma":
            name, remedy = "sigma", "Leave sigma= out to learn the noise."
        elif noise.kind == "sigmas":
            name, remedy = "sigma", "Pass weights=1/sigma**2 instead, to learn its scale."
        return (
            f"The stated noise is too small: the points scatter {_rough(ratio)} times as much as "
            f"{name} says ({_chance(test.p_value)}), so the bands are too narrow. {remedy}"
        )

    @cached_property
    def _values(self) -> Array:
        return self.scatter.values(self.scatter.sample)

    @cached_property
    def _design(self) -> Array:
        return self.scatter.matrix(self.scatter.sample, self.degree)

    @cached_property
    def _outliers(self) -> Outliers:
        return Outliers.find(self.scatter, self._design, self._values)

    @cached_property
    def _rows(self) -> Integers:
        return self.scatter.sample[self._outliers.clean]

    @cached_property
    def _x(self) -> Array:
        return self.scatter.data.x[self._rows]

    @cached_property
    def _repeats(self) -> FTest | None:
        """The test of the curve against the scatter at repeated x, if the curve fails it."""
        scatter, clean, fitted = self.scatter, self._outliers.clean, self._outliers.fitted
        if self.exact or not scatter.repeats_independent:
            return None
        values, weight = self._values[clean], scatter.weight(self._rows)
        test = lack_of_fit(fitted, self._x, values, weight, scatter.rounding)
        if test is None or test.p_value > _LEVELS["repeats"]:
            return None
        excess = (test.statistic - 1) * test.dof[0] / fitted.dof
        # Repeats that agree exactly are copies of a row, and say nothing about the noise.
        copies = test.statistic * test.dof[0] * (2 * scatter.rounding) ** 2 >= fitted.squares
        return None if excess < 0.01 or copies else test

    @cached_property
    def _serial(self) -> tuple[float, str] | None:
        """The strongest correlation that is significant, and in words the order that shows it."""
        if self.exact:
            return None
        x, names = self._x, self.scatter.state.variables.names
        orders = {}
        if len(names) == 1:
            orders[f"that are neighbours in {names[0]}"] = np.argsort(x[:, 0], kind="stable")
        # Rows that were sorted by y follow each other for that reason alone.
        if not any(map(_is_sorted, [self.scatter.data.y[self._rows], *x.T[: len(orders)]])):
            orders["in consecutive rows"] = np.arange(len(x))
        fitted, clean, found = self._outliers.fitted, self._outliers.clean, []
        residuals = fitted.residuals(self._design[clean], self._values[clean])
        span = fitted.orthonormal(self._design[clean])
        for words, order in orders.items():
            value, score = correlation(residuals, span, order, x)
            # Negative correlation does less harm, and listing repeats by size also gives it.
            tied = (x[order][1:] == x[order][:-1]).all(axis=1).any()
            share = 0.85 if score > 0 else 0 if tied else 0.15
            significant = special.ndtr(-abs(score)) < share * _LEVELS["serial"] / len(orders)
            if significant and abs(value) > _LEAST_CORRELATION:
                found.append((value, words))
        return max(found, key=lambda each: abs(each[0]), default=None)

    @cached_property
    def _uneven(self) -> _Uneven | None:
        scatter, clean = self.scatter, self._outliers.clean
        if self.exact or scatter.noise_varies:
            return None
        # Where the noise is widest its points may pass for outliers, so those count here too.
        fitted, matrix, values = self._outliers.fitted, self._design, self._values
        sizes = np.abs(
            np.where(clean, fitted.standardised(matrix, values), fitted.surprise(matrix, values))
        )
        x, span = scatter.data.x[scatter.sample], fitted.orthonormal(matrix) * clean[:, None]
        weight = scatter.weight(scatter.sample) if scatter.data.noise.root is None else None
        variables = np.array([*x.T, *([] if weight is None else [weight])])
        shared = 0.0 if self._serial is None else self._serial[0] ** 2
        inflation = (1 + shared) / (1 - shared)
        if self._repeats is not None:
            # The curve's misses would pass for noise. Within a pair, both sizes are the same.
            within, slack = about_repeats(x, values, weight)
            kept, inflation = slack > 1e-3, 2.0
            sizes = np.abs(within[kept]) / np.sqrt(slack[kept])
            span, variables, clean = span[kept, :0], variables[:, kept], clean[kept]
        p_values = [unevenness(sizes, span, each, inflation) for each in variables]
        variable = int(np.argmin(p_values))
        if p_values[variable] * len(variables) > _LEVELS["uneven"]:
            return None
        middles, noise = local_noise(sizes, clean, variables[variable])
        large = noise.max() > _LEAST_UNEVENNESS * noise.min()
        return _Uneven(variable, middles, noise) if large else None


def _is_sorted(values: Array) -> bool:
    steps = np.diff(values)
    return bool((steps >= 0).all() or (steps <= 0).all())


def _chance(p_value: float) -> str:
    return f"p = {p_value:.1g}" if p_value >= 1e-4 else "p < 0.0001"


def _rough(value: float) -> str:
    return f"{value:.0f}" if 10 <= value < 1e4 else f"{value:.2g}"
