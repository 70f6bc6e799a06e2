"""The distribution of each fitted observation, under each draw of the parameters."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import cho_solve
from scipy.special import logsumexp

from bayespoly._data.observations import Observations
from bayespoly._numerics.arrays import blocks
from bayespoly._posterior.contract import Sample
from bayespoly._posterior.mixture import t_logpdf
from bayespoly._terms.design import Design
from bayespoly._types import Array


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

    def log_likelihood(self) -> Array:
        """Where the noise is correlated, that of each point given all the others."""
        if (root := self.data.noise.root) is not None:
            precision = cho_solve((root, True), np.eye(len(root)))
            own, scale = precision.diagonal() ** -0.5, self.data.noise.scale
            z = ((self.data.y - self._parts(slice(None))[0][0]) / scale) @ precision * own
            return np.asarray(t_logpdf(z, np.array(np.inf)) - np.log(own * scale))

        def block(rows: slice) -> Array:
            loc, scale = self._parts(rows)
            logs = t_logpdf((self.data.y[rows] - loc) / scale, self.sample.noise_dof[:, None])
            logs += np.log(self.nodes.weights)[:, None, None] - np.log(scale)
            return np.asarray(logs[0] if len(logs) == 1 else logsumexp(logs, axis=0))

        return np.hstack([block(rows) for rows in self._blocks])

    def replicate(self, rng: np.random.Generator) -> Array:
        """New observations at the same x."""
        if (root := self.data.noise.root) is not None:
            loc = self._parts(slice(None))[0][0]
            return np.asarray(loc + self.data.noise.scale * rng.standard_normal(loc.shape) @ root.T)

        def block(rows: slice) -> Array:
            parts = self._parts(rows)
            node = rng.choice(len(parts[0]), (1, *parts[0].shape[1:]), p=self.nodes.weights)
            loc, scale = (np.take_along_axis(part, node, axis=0)[0] for part in parts)
            dof = np.minimum(self.sample.noise_dof, 1e15)[:, None]
            return np.asarray(loc + scale * rng.standard_t(dof, loc.shape))

        return np.hstack([block(rows) for rows in self._blocks])

    def standardised(self) -> Array:
        """Each residual over the scale of its noise, which takes in any error in x."""

        def block(rows: slice) -> Array:
            loc, scale = self._parts(rows)
            mean = np.tensordot(self.nodes.weights, loc, 1)
            spreads = np.sqrt(self.nodes.weights)[:, None, None] * np.hypot(scale, loc - mean)
            return np.asarray((self.data.y[rows] - mean) / np.hypot.reduce(spreads, axis=0))

        return np.hstack([block(rows) for rows in self._blocks])

    @property
    def _blocks(self) -> list[slice]:
        return list(blocks(len(self.data.y), 2**18 // len(self.sample.coef)))

    def _parts(self, rows: slice) -> tuple[Array, Array]:
        """The location and scale of each (node, draw, point)."""
        coef, precision = self.sample.coef, self.data.noise.precision
        loc, rise = (
            coef @ d[..., : coef.shape[1]].mT for d in self.nodes.designs(self.design, rows)
        )
        noise = self.sample.noise_at(self.design.matrix(self.data.x[rows]))
        return loc, np.hypot(noise if precision is None else noise / np.sqrt(precision[rows]), rise)
