"""A multivariate Student-t, truncated by linear inequalities: its draws and its probability."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import special

from bayespoly._numerics.cached import cached_property
from bayespoly._numerics.compiler import NUMBER, kernel, reads, writes
from bayespoly._numerics.qr import triangle
from bayespoly._types import Array

#: How often the chain's directions are fitted to its own draws before it is used.
_ADAPTATIONS = 3
#: Past this many degrees of freedom, a Student-t is normal to all digits that matter.
_NORMAL = 1e30


@dataclass(frozen=True, eq=False)
class Truncated:
    """A standard Student-t in z, where normals @ z + offsets ≥ 0. Each normal has length 1."""

    normals: Array
    offsets: Array
    dof: float

    @property
    def size(self) -> int:
        return int(self.normals.shape[1])

    def p_value(self) -> float:
        """Of the test that the centre is off the region only by chance.

        It is an F test, on as many degrees of freedom as walls hold the nearest point (Cox and
        Shi, 2023).
        """
        nearest, walls = self._nearest(0.0)
        if not walls:
            return 1.0
        squares = float(nearest @ nearest)
        if self.dof == math.inf:
            return float(special.chdtrc(walls, squares))
        return float(special.fdtrc(walls, self.dof, squares / walls))

    def draw(self, count: int, rng: np.random.Generator) -> Array:
        """From a Gibbs chain, along axes that it adapts to the region's shape."""
        return self._start[0] + self._steps(count, rng)

    def bias(self, rng: np.random.Generator) -> Array:
        """How far the middle of the draws lies from the likeliest point."""
        return np.asarray(np.median(self.draw(400, rng), axis=0) - self._nearest(0.0)[0])

    def log_probability(self, rng: np.random.Generator) -> float:
        """That of the region, by a geometric bridge to a normal (Meng and Wong, 1996)."""
        (start, slack), size, dof = self._start, self.size, min(self.dof, _NORMAL)
        inside = self._steps(200 + 20 * size, rng)
        centre, root = inside.mean(axis=0), _root(inside)
        proposed = centre + rng.standard_normal((1000, size)) @ root.T
        kept = proposed[(proposed @ self.normals.T + slack >= 0).all(axis=1)]
        power, base = (dof + size) / 2, dof + start @ start

        def half_log_ratio(steps: Array) -> Array:
            white = np.linalg.solve(root, (steps - centre).T)
            density = -power * np.log1p(np.vecdot(steps, steps + 2 * start) / base)
            return np.asarray((density + np.square(white).sum(axis=0) / 2) / 2)

        bridge = np.logaddexp.reduce(half_log_ratio(np.vstack([kept, centre]))) - math.log(1001)
        bridge -= np.logaddexp.reduce(-half_log_ratio(inside)) - math.log(len(inside))
        # The Student-t's constant over the normal's, which tends to 1.
        half = min(dof, 1e7) / 2
        constant = math.lgamma(half + size / 2) - math.lgamma(half) - size / 2 * math.log(half)
        at_start = constant - power * math.log1p(start @ start / dof)
        return min(float(bridge + at_start + np.linalg.slogdet(root)[1]), 0.0)

    @property
    def depth(self) -> float:
        """How far out in the tail the region lies, in the density's own scale there."""
        distance = float(np.linalg.norm(self._start[0]))
        return distance / self._width(distance)

    @cached_property
    def is_empty(self) -> bool:
        return not np.isfinite(self._start[0]).all()

    @cached_property
    def _start(self) -> tuple[Array, Array]:
        """A point just inside the region, near its likeliest, and its distance from each wall."""
        distance = float(np.linalg.norm(self._nearest(0.0)[0]))
        if not math.isfinite(distance):
            return np.full(self.size, np.nan), self.offsets
        width = self._width(distance)
        margin = 0.01 * width / (1 + distance / width)
        start = self._nearest(margin)[0]
        return start, np.maximum(self.normals @ start + self.offsets, margin / 2)

    def _width(self, distance: float) -> float:
        """The scale of the density that far out, where a Student-t is wider than at its centre."""
        return math.sqrt(1 + distance**2 / (self.dof + self.size))

    def _nearest(self, margin: float) -> tuple[Array, int]:
        """The shortest z that clears every wall by the margin, and how many walls hold it.

        This is least distance programming (Lawson and Hanson, 1974). It is NaN if there is none.
        """
        from scipy.optimize import nnls

        needed = margin - self.offsets
        if (most := needed.max(initial=0)) <= 0:
            return np.zeros(self.size), 0
        system, last = np.vstack([self.normals.T, needed / most]), np.eye(self.size + 1)[-1]
        lengths = np.linalg.norm(system, axis=0)
        pulls, rest = nnls(system / lengths, last, maxiter=30 * len(needed))
        if rest < 1e-9:
            return np.full(self.size, np.nan), 0
        return self.normals.T @ (pulls / lengths) * (most / rest**2), int(np.count_nonzero(pulls))

    def _steps(self, count: int, rng: np.random.Generator) -> Array:
        """Draws less the start. Far from the centre, the draws themselves would lose digits."""
        (start, slack), size = self._start, self.size
        width, step = self._width(float(np.linalg.norm(start))), np.zeros(size)
        # Dikin's ellipsoid is narrow towards the walls that are near.
        walls = np.vstack([self.normals / slack[:, None], np.eye(size) / width])
        axes = np.linalg.inv(triangle(walls))
        for length in [30 + 6 * size] * _ADAPTATIONS + [count]:
            moves, room = np.empty((length, size)), np.maximum(slack + self.normals @ step, 0)
            _sweep(
                np.ascontiguousarray(axes.T),
                np.ascontiguousarray((self.normals @ axes).T),
                rng.standard_exponential((length, size)),
                rng.random((length, size)),
                min(self.dof, _NORMAL),
                start + step,
                room,
                moves,
            )
            steps = step + moves @ axes.T
            step, axes = steps[-1], axes @ _root(moves)
        return np.asarray(steps)


def _root(draws: Array) -> Array:
    """A root of the draws' covariance."""
    return np.asarray(triangle(draws - draws.mean(axis=0)).T / len(draws) ** 0.5)


@kernel(*[reads(2)] * 4, NUMBER, writes(1), writes(1), writes(2), reorder_sums=True)
def _sweep(
    axes: Array,
    rates: Array,
    depths: Array,
    shares: Array,
    dof: float,
    z: Array,
    slack: Array,
    moves: Array,
) -> None:
    """Slice sampling (Neal, 2003) along each axis in turn, once for each row of `moves`.

    A slice of the density is a ball, so its chord is known, as are the walls' own. `rates` is how
    fast each wall's `slack` grows along each axis. `moves` gets the distances gone so far.
    """
    size = len(z)
    gone = np.zeros(size)
    for sweep in range(len(moves)):
        for k in range(size):
            a = b = squares = 0.0
            for j in range(size):
                a += axes[k, j] * axes[k, j]
                b += axes[k, j] * z[j]
                squares += z[j] * z[j]
            room = (dof + squares) * math.expm1(2 * depths[sweep, k] / (dof + size))
            far = -(b + math.copysign(math.sqrt(b * b + a * room), b))
            lower, upper = min(far / a, -room / far), max(far / a, -room / far)
            for i in range(len(slack)):
                if slack[i] + lower * rates[k, i] < 0:
                    lower = min(-slack[i] / rates[k, i], 0.0) if rates[k, i] > 0 else lower
                if slack[i] + upper * rates[k, i] < 0:
                    upper = max(-slack[i] / rates[k, i], 0.0) if rates[k, i] < 0 else upper
            move = lower + shares[sweep, k] * (upper - lower)
            for i in range(len(slack)):
                slack[i] += move * rates[k, i]
            for j in range(size):
                z[j] += move * axes[k, j]
            gone[k] += move
            moves[sweep, k] = gone[k]
