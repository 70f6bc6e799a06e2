"""Repeats that all agree exactly: rows that were copied, or readings too coarse to show noise.

A curve through every one of them would seem to have no error at all, so the evidence would choose
the degree that interpolates. Where a degree is being chosen, each therefore counts once.
"""

from dataclasses import dataclass, replace

import numpy as np

from bayespoly._data.observations import Observations
from bayespoly._data.uncertainty import NoiseKind
from bayespoly._engine.factor import count_distinct
from bayespoly._model.model import Model
from bayespoly._numerics.arrays import spread_sample
from bayespoly._terms.polynomial import count_terms
from bayespoly._types import Array, Integers, Mask
from bayespoly.priors import Smooth

#: Fewer distinct x, counted once each, would leave nothing to tell a curve from the noise by.
_FEWEST = 4
_PROBE = 1000
_DEFAULT = Model(Smooth(), None)


@dataclass(frozen=True, eq=False)
class Repeats:
    """The rows, grouped by their x."""

    order: Integers
    #: Where each group starts in that order.
    starts: Integers

    @classmethod
    def of(cls, x: Array, noise: NoiseKind, model: Model) -> "Repeats | None":
        """None if no x repeats, or if copies could not mislead this fit."""
        learns_noise = noise in ("unknown", "weights")
        if not (model.chooses_degree and learns_noise and model.prior.default_noise == "auto"):
            return None
        # With twice as many distinct x as terms, no candidate comes near to interpolating.
        degree = max(each.highest_degree(x.shape[1]) for each in (model, _DEFAULT))
        enough = 2 * count_terms(x.shape[1], degree)
        if not _FEWEST <= count_distinct(x, enough)[0] < min(enough, len(x)):
            return None
        order = np.lexsort(x.T)
        is_new = np.append(True, (x[order[1:]] != x[order[:-1]]).any(axis=1))
        return cls(order, np.flatnonzero(is_new))

    def copies(self, y: Array, present: Mask) -> Mask:
        """For (series, rows): all but the first at each x, in those series whose repeats agree."""
        order, count = self.order, len(self.order)

        def least(values: Array | Integers, absent: float) -> Array:
            return np.minimum.reduceat(np.where(present, values, absent)[:, order], self.starts, 1)

        first = least(np.arange(count), count).astype(np.intp)
        seen = first < count
        agree = (~seen | (least(y, np.inf) == -least(-y, np.inf))).all(axis=1)
        agree &= seen.sum(axis=1) >= _FEWEST
        copies = np.pad(present & agree[:, None], ((0, 0), (0, 1)))  # A column for the unseen.
        np.put_along_axis(copies, first, False, axis=1)
        return copies[:, :-1]


def without_copies(data: Observations, model: Model) -> Observations:
    def find(x: Array, y: Array) -> Mask | None:
        repeats = Repeats.of(x, data.noise.kind, model)
        return None if repeats is None else repeats.copies(y[None], np.ones((1, len(y)), bool))[0]

    if len(data.y) > 2 * _PROBE:  # Among many rows, a few are enough to show that repeats differ.
        some = spread_sample(len(data.y), _PROBE)
        if (copies := find(data.x[some], data.y[some])) is None or not copies.any():
            return data
    if (copies := find(data.x, data.y)) is None or not copies.any():
        return data
    rest = data.only(~copies)
    return replace(rest, noise=rest.noise.renormalised(), copies=int(copies.sum()))


def copies_note(data: Observations) -> dict[str, str]:
    """The summary's line on them."""
    if not data.copies:
        return {}
    rows = "1 row was" if data.copies == 1 else f"{data.copies:,} rows were"
    return {
        "Copies": f"{rows} left out, since repeats that all agree exactly say nothing of the "
        "noise. If they are rounded readings, pass sigma=."
    }
