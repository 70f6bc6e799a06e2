"""Observations as the likelihood sees them, with the means to whiten their noise."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np
from scipy.linalg import cho_solve, lapack, solve_triangular

from bayespoly._data.observations import Observations
from bayespoly._data.uncertainty import Uncertainty
from bayespoly._numerics.arrays import blocks
from bayespoly._numerics.cached import cached_property
from bayespoly._types import Array, Index, Integers, Mask


class Correlation(Protocol):
    """A correlation matrix C between rows, through a matrix W with WᵀW = C⁻¹."""

    def whiten(self, columns: Array) -> Array:
        """W @ columns. Each row of the result depends only on the rows up to it."""

    def solve(self, columns: Array) -> Array:
        """C⁻¹ @ columns."""

    def colour(self, columns: Array) -> Array:
        """W⁻¹ @ columns, which gives independent normals this correlation."""

    @property
    def conditional_precision(self) -> Array:
        """The diagonal of C⁻¹: the precision of each row, given all the others."""

    @property
    def log_determinant(self) -> float: ...

    def __getitem__(self, rows: Index) -> "Correlation":
        """The correlation among some of the rows, which must be in rising order."""


@dataclass(frozen=True, eq=False)
class Dense:
    """Any correlation matrix, as its lower Cholesky factor."""

    root: Array

    def whiten(self, columns: Array) -> Array:
        return np.asarray(solve_triangular(self.root, columns, lower=True, check_finite=False))

    def solve(self, columns: Array) -> Array:
        return np.asarray(cho_solve((self.root, True), columns, check_finite=False))

    def colour(self, columns: Array) -> Array:
        return self.root @ columns

    @cached_property
    def conditional_precision(self) -> Array:
        inverse = lapack.dtrtri(self.root, lower=True)[0]
        return np.asarray(np.einsum("ij,ij->j", inverse, inverse))

    @property
    def log_determinant(self) -> float:
        return float(2 * np.log(self.root.diagonal()).sum())

    def __getitem__(self, rows: Index) -> "Dense":
        return Dense(np.linalg.cholesky(self.root[rows] @ self.root[rows].T))


@dataclass(frozen=True, eq=False)
class Rows:
    """Values of the curve plus normal noise, whose variance is σ² / precision.

    They start as the observations. A noise model may reweigh, drop, average or reorder them.
    """

    x: Array  # (rows, inputs)
    y: Array
    #: None if all are 1.
    precision: Array | None = None
    #: The spread of a row of precision 1, which is its σ if that is `known`. Otherwise σ is learnt,
    #: and this is 1/√weight.
    scale: float = 1.0
    known: bool = False
    correlation: Correlation | None = None
    #: The log density of whatever in the observations these rows leave out.
    log_density: float = 0.0
    #: For each observation, the row that holds it, or −1. None if they are the observations.
    place: Integers | None = None
    #: Each row's position in the user's arrays, and the number of readings that it is the mean of.
    _labels: Integers | range | None = None
    _repeats: Array | None = None

    @classmethod
    def of(cls, data: Observations) -> "Rows":
        """The observations, with the noise that the user stated."""
        data = data.linearised or data
        noise, correlation = data.noise, None
        if noise.root is not None and noise.precision is not None:
            correlation = Dense(noise.root * np.sqrt(noise.precision)[:, None])
        rows = cls(data.x, data.y, noise.precision, noise.scale, noise.known, correlation)
        return rows if data.kept is None else replace(rows, _labels=data.rows)

    @classmethod
    def joined(cls, parts: Sequence["Rows"]) -> "Rows":
        """One after another. Their noise must be independent, and of one sort."""
        x, y, labels = (
            np.concatenate([getattr(p, n) for p in parts]) for n in ("x", "y", "labels")
        )
        rows = cls(x, y, None, parts[0].scale, parts[0].known, _labels=labels)
        if any(part._repeats is not None for part in parts):
            rows = replace(rows, _repeats=np.concatenate([part.repeats for part in parts]))
        if all(part.precision is None and part.scale == rows.scale for part in parts):
            return rows
        return rows.with_spread(np.concatenate([part.spread for part in parts]))

    def moved(self, x: Array | float = 0.0, labels: int = 0) -> "Rows":
        """With these added to x and to the labels."""
        own = range(len(self)) if self._labels is None else self._labels
        own = (
            range(own.start + labels, own.stop + labels) if isinstance(own, range) else own + labels
        )
        return replace(self, x=self.x + x if np.any(x) else self.x, _labels=own)

    def __len__(self) -> int:
        return len(self.y)

    def __getitem__(self, index: Index) -> "Rows":
        """Some of the rows, as data of their own. Precisions keep their scale."""
        x, y, correlation = self.x[index], self.y[index], self.correlation
        if correlation is not None and len(y) < len(self):
            correlation = correlation[index]
        precision = None if self.precision is None else self.precision[index]
        labels = self._labels
        if labels is None or isinstance(labels, range):
            labels = range(len(self)) if labels is None else labels
            labels = labels[index] if isinstance(index, slice) else labels.start + index
        else:
            labels = labels[index]
        repeats = None if self._repeats is None else self._repeats[index]
        return Rows(
            x, y, precision, self.scale, self.known, correlation, 0.0, None, labels, repeats
        )

    @property
    def labels(self) -> Integers:
        labels = range(len(self)) if self._labels is None else self._labels
        return np.arange(labels.start, labels.stop) if isinstance(labels, range) else labels

    @property
    def is_labelled(self) -> bool:
        """Whether the labels differ from the rows' own positions."""
        return self._labels is not None

    @property
    def repeats(self) -> Array:
        return np.ones(len(self)) if self._repeats is None else self._repeats

    @property
    def uncorrelated(self) -> "Rows":
        return self if self.correlation is None else replace(self, correlation=None)

    @property
    def weight(self) -> Array:
        """The root of each row's precision."""
        return np.ones(len(self)) if self.precision is None else np.sqrt(self.precision)

    @property
    def spread(self) -> Array:
        """Each row's σ if that is known, and else a multiple of it."""
        return self.scale / self.weight

    @property
    def log_precision(self) -> float:
        """The log determinant of the inverse of the noise's covariance, for σ = 1."""
        precision = np.ones(0) if self.precision is None else self.precision
        total = sum(np.log(precision[block]).sum() for block in blocks(len(precision), 2**20))
        return float(total - (0 if self.correlation is None else self.correlation.log_determinant))

    def whiten(self, columns: Array) -> Array:
        """The same columns, transformed so that the noise in them is independent and even."""
        if self.precision is not None:
            columns = columns * self.weight[:, None]
        return columns if self.correlation is None else self.correlation.whiten(columns)

    def isolate(self, columns: Array) -> tuple[Array, Array]:
        """The part of each row whose noise the other rows cannot predict, at unit variance.

        It is what the row adds to the whitened columns. Also returns its own y's weight in that.
        """
        weight = self.weight
        columns = columns * weight[:, None]
        if self.correlation is None:
            return columns, weight
        own = np.sqrt(self.correlation.conditional_precision)
        return self.correlation.solve(columns) / own[:, None], weight * own

    def with_spread(self, spread: Array) -> "Rows":
        """The same rows with other sizes of noise."""
        noise = Uncertainty.from_sigma(spread)
        return replace(self, precision=noise.precision, scale=noise.scale)

    def pooled(self, level: Integers) -> "Rows":
        """The weighted mean of the rows at each level, with their total precision."""
        precision, first = self.weight**2, np.empty(level.max() + 1, np.intp)
        first[level[::-1]] = np.arange(len(self))[::-1]
        total, means = np.asarray(np.bincount(level, precision), float), self[first]
        # Counted from a member, the mean of equal values is exact.
        *x, y = (
            column[first] + np.bincount(level, precision * (column - column[first][level])) / total
            for column in (*self.x.T, self.y)
        )
        repeats = np.asarray(np.bincount(level, self.repeats), float)
        return replace(means, x=np.array(x).T, y=y, precision=total, _repeats=repeats)

    def without(self, dropped: Mask) -> "Rows":
        """As if those rows had never been observed."""
        rest = self[np.flatnonzero(~dropped)]
        if rest.precision is not None and len(rest):
            rest = rest.with_spread(rest.spread)
        return self.becoming(rest, np.where(dropped, -1, (~dropped).cumsum() - 1))

    def becoming(self, rows: "Rows", place: Integers) -> "Rows":
        """Other `rows`, in which each of these has the given `place`, or −1."""
        if self.place is not None:
            place = np.append(place, -1)[self.place]
        return replace(rows, log_density=self.log_density + rows.log_density, place=place)
