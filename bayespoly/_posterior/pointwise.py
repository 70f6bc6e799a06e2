"""The distribution of each fitted observation, under each draw of the parameters."""

from dataclasses import dataclass

import numpy as np
from scipy.special import logsumexp

from bayespoly._data.observations import Observations
from bayespoly._noise.noise import Noise, Shape
from bayespoly._noise.outliers import blunder_log_density
from bayespoly._noise.rows import Rows
from bayespoly._numerics.cached import cached_property
from bayespoly._posterior.contract import Sample
from bayespoly._posterior.mixture import t_logpdf
from bayespoly._terms.design import Design
from bayespoly._types import Array, Integers, Mask


@dataclass(frozen=True, eq=False)
class Nodes:
    """Quadrature nodes for the true x of each point: a weighted sum of narrow normals."""

    centres: Array  # (nodes, points, inputs)
    width: Array  # (points, inputs)
    weights: Array  # (nodes,)

    @classmethod
    def exactly(cls, x: Array) -> "Nodes":
        return cls(x[None], np.zeros_like(x), np.ones(1))

    def designs(self, design: Design, rows: slice = slice(None)) -> tuple[Array, Array]:
        """The mean of each (node, point, term) across the node, and its rise over one width."""
        centres, width = self.centres[:, rows], self.width[rows]
        below, above = (
            design.matrix(x.reshape(-1, design.inputs)).reshape(*x.shape[:2], -1)
            for x in (centres - width, centres + width)
        )
        return (above + below) / 2, (above - below) / 2


@dataclass(frozen=True, eq=False)
class Pointwise:
    """The likelihood of each observation under each draw. Results have shape (draws, points).

    `design` must hold the terms of both the curve and the log noise.
    """

    sample: Sample
    design: Design
    data: Observations
    nodes: Nodes
    #: The fit's noise model. By default, the noise is as the data state it.
    noise: Noise | None = None

    def log_likelihood(self, points: slice = slice(None)) -> Array:
        """Where the noise is correlated, that of each point given those at other rows.

        Repeats that share an error are one row, so each has its marginal density. A discounted
        point has that of a blunder, which hardly depends on the curve.
        """
        shape, log_weights = self._noise.shape, np.log(self.nodes.weights)[:, None, None]

        def block(rows: slice) -> Array:
            loc, scale = self._parts(rows)
            if self._rows.correlation is not None:
                shift, narrowing = self._given_the_others
                loc, scale = loc + shift[:, rows], scale * narrowing[rows]
            z = (self.data.y[rows] - loc) / scale
            logs = t_logpdf(z, self.sample.noise_dof[:, None])
            if shape is not None:
                logs += _log_skew(shape, z[0])
            if (blunder := self._discounted[rows]).any():
                log_share = np.log(self._discounted.mean())
                logs[..., blunder] = blunder_log_density(z[..., blunder], 1.0) + log_share
            logs += log_weights - np.log(scale)
            return np.asarray(logs[0] if len(logs) == 1 else logsumexp(logs, axis=0))

        return np.hstack([block(rows) for rows in self._blocks(points)])

    def replicate(self, rng: np.random.Generator) -> Array:
        """New observations at the same x, with the fit's noise and no blunders."""
        errors = self._errors(rng)

        def block(rows: slice) -> Array:
            parts = self._parts(rows)
            node = rng.choice(len(parts[0]), (1, *parts[0].shape[1:]), p=self.nodes.weights)
            loc, scale = (np.take_along_axis(part, node, axis=0)[0] for part in parts)
            return np.asarray(loc + scale * errors[rows].T)

        return np.hstack([block(rows) for rows in self._blocks(slice(None))])

    def standardised(self, points: slice = slice(None)) -> Array:
        """Each residual over the scale of its noise, which takes in any error in x."""

        def block(rows: slice) -> Array:
            loc, scale = self._parts(rows)
            mean = np.tensordot(self.nodes.weights, loc, 1)
            spreads = np.sqrt(self.nodes.weights)[:, None, None] * np.hypot(scale, loc - mean)
            return np.asarray((self.data.y[rows] - mean) / np.hypot.reduce(spreads, axis=0))

        return np.hstack([block(rows) for rows in self._blocks(points)])

    def conditional_residuals(self, points: slice) -> tuple[Array, Array]:
        """y less the curve and less what correlated rows predict of its noise; and those over
        their scale."""
        coef, matrix = self.sample.coef, self.design.matrix(self.data.x[points])
        errors = self.data.y[points] - coef @ matrix[:, : coef.shape[1]].T
        if self._rows.correlation is None:
            return errors, self.standardised(points)
        shift, narrowing = self._given_the_others
        errors -= shift[:, points]
        return errors, errors / self._parts(points)[1][0] / narrowing[points]

    def _blocks(self, points: slice) -> list[slice]:
        start, stop, _ = points.indices(len(self.data.y))
        size = max(2**18 // len(self.sample.coef), 1)
        return [slice(first, min(first + size, stop)) for first in range(start, stop, size)]

    def _parts(self, rows: slice) -> tuple[Array, Array]:
        """The location and scale of each (node, draw, point)."""
        coef = self.sample.coef
        loc, rise = (
            coef @ d[..., : coef.shape[1]].mT for d in self.nodes.designs(self.design, rows)
        )
        noise = self.sample.noise_at(self.design.matrix(self.data.x[rows]))
        return loc, np.hypot(noise * self._spread[rows], rise)

    @cached_property
    def _noise(self) -> Noise:
        return self.noise or Noise.as_stated(self.data.noise)

    @cached_property
    def _spread(self) -> Array:
        """Each observation's noise, as a multiple of the draws' own."""
        return self._noise.spread(self.data.x, Rows.of(self.data).spread) / self._noise.scale

    @cached_property
    def _discounted(self) -> Mask:
        return np.isin(self.data.rows, self._noise.discounted)

    @cached_property
    def _rows(self) -> Rows:
        return self._noise.apply(Rows.of(self.data))

    @cached_property
    def _place(self) -> Integers:
        return np.arange(len(self.data.y)) if self._rows.place is None else self._rows.place

    @cached_property
    def _row_share(self) -> Array:
        """The noise of the row that holds each observation, as a share of the observation's."""
        share = self._rows.spread[self._place] / self._noise.scale / self._spread
        return np.where(self._place < 0, 0, np.minimum(share, 1))

    @cached_property
    def _given_the_others(self) -> tuple[Array, Array]:
        """What correlated rows predict of each (draw, point)'s noise, and the share that they
        leave of its standard deviation."""
        rows, coef, place = self._rows, self.sample.coef, self._place
        errors = rows.y[:, None] - self.design.matrix(rows.x)[:, : coef.shape[1]] @ coef.T
        isolated, weight = rows.isolate(errors)
        shift = (errors - isolated / weight[:, None])[place].T * (place >= 0)
        left, share = (rows.weight / weight)[place] ** 2, self._row_share**2
        return shift, np.sqrt(1 - share + share * left)

    def _errors(self, rng: np.random.Generator) -> Array:
        """Noise of unit scale for each (observation, draw), related as the noise model says."""
        rows, place, shape = self._rows, self._place, self._noise.shape
        dof = np.minimum(self.sample.noise_dof, 1e15)

        def independent(count: int) -> Array:
            size = count, len(dof)
            return rng.standard_t(dof, size) if shape is None else shape.draw(size, rng)

        errors = independent(len(rows))
        if rows.correlation is not None:
            errors = rows.correlation.colour(errors)
        if rows.place is None:
            return errors
        # To its row's error each repeat adds a departure of its own from their weighted mean.
        own, kept = independent(len(place)), place >= 0
        weight = kept / self._spread
        weight /= np.sqrt(np.bincount(place + 1, weight**2))[place + 1] + ~kept
        means = np.zeros(errors.shape)
        np.add.at(means, place, weight[:, None] * own)
        own -= weight[:, None] * means[place]
        share = self._row_share
        size = np.sqrt((1 - share**2) / np.maximum(1 - weight**2, 1e-12))
        return np.asarray(share[:, None] * errors[place] + size[:, None] * own)


def _log_skew(shape: Shape, z: Array) -> Array:
    """For each point, the log of its density under the shape over that under normal noise.

    The ratio is averaged over the draws. They come from the normal likelihood, so only that can
    reweigh them; with this constant added, leave-one-out gives the density under the shape.
    """
    skewed = logsumexp(shape.log_densities(z.ravel()), axis=0).reshape(z.shape)
    return np.asarray(logsumexp(skewed - t_logpdf(z, np.array(np.inf)), axis=0) - np.log(len(z)))
