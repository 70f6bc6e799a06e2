"""The part of the inputs' space that a question is about."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import product

import numpy as np

from bayespoly._data.containers import depth
from bayespoly._data.variables import Variables
from bayespoly._model.state import State
from bayespoly._numerics.cached import cached_property
from bayespoly._terms.design import Design
from bayespoly._types import Array, Data, Mask

_MOST_CORNERS = 1024


@dataclass(frozen=True, eq=False)
class Box:
    """Bounds on each input. Searches run on the unit scale, where the data span −1 to 1."""

    design: Design
    #: (2, inputs), in the inputs' own units.
    ends: Array
    #: Which of the ends the user gave.
    stated: Mask

    @classmethod
    def read(cls, state: State, bounds: Data) -> "Box":
        """The user's bounds; the range of the data wherever they give none."""
        design, axes = state.design, state.variables.axes
        ends = np.array([design.lower, design.upper])
        stated = np.zeros(ends.shape, bool)
        for column, pair in _pairs(bounds, state.variables).items():
            for side, end in enumerate(pair):
                if end is not None:
                    ends[side, column] = axes[column].read(end, "bounds")
                    stated[side, column] = True
            if ends[0, column] > ends[1, column]:
                lower, upper = axes[column].restore(ends[:, column])
                raise ValueError(
                    f"The bounds of {axes[column].name} run from {lower} down to {upper}. "
                    "Give the lower end first."
                )
        return cls(design, ends, stated)

    @cached_property
    def unit_ends(self) -> Array:
        return self.to_unit(self.ends)

    def interval(self, call: str) -> tuple[float, float]:
        """The unit ends of the only input, for a question that needs some room between them."""
        lower, upper = self.unit_ends[:, 0].tolist()
        if lower == upper:
            raise ValueError(f"{call} needs a range of x, and this one is a point. Widen bounds.")
        return lower, upper

    def to_unit(self, points: Array) -> Array:
        """Where the data vary, their own ends go to exactly −1 and 1."""
        design = self.design
        unit = (points - design.centre) / design.radius
        is_end = (points == design.lower) != (points == design.upper)
        return np.where(is_end, np.where(points == design.lower, -1.0, 1.0), unit)

    def from_unit(self, unit: Array) -> Array:
        """Points in the inputs' own units. Rounding moves none across an end of the box."""
        points = self.design.centre + self.design.radius * unit
        for end, unit_end in zip(self.ends, self.unit_ends, strict=True):
            points = np.where(unit <= unit_end, np.minimum(points, end), points)
            points = np.where(unit >= unit_end, np.maximum(points, end), points)
        return np.asarray(points)


def spread_points(ends: Array, count: int, rng: np.random.Generator) -> Array:
    """A box's corners, and `count` points that crowd towards its faces as wiggles do."""
    inputs = ends.shape[1]
    if 2**inputs <= _MOST_CORNERS:
        corners = np.array(list(product((-1.0, 1.0), repeat=inputs)))
    else:
        corners = rng.choice((-1.0, 1.0), (_MOST_CORNERS, inputs))
    unit = np.concatenate([corners, np.cos(np.pi * rng.uniform(size=(count, inputs)))])
    return np.asarray(np.clip(ends.mean(axis=0) + np.ptp(ends, axis=0) / 2 * unit, *ends))


def _pairs(bounds: Data, variables: Variables) -> dict[int, Data]:
    inputs = len(variables.axes)
    if bounds is None:
        return {}
    if isinstance(bounds, Mapping):
        pairs = {variables.find(key, "A key of bounds"): v for key, v in bounds.items()}
    elif inputs == 1 and _length(bounds) != 1:
        pairs = {0: bounds}
    else:
        pairs = dict(enumerate(bounds)) if _length(bounds) == inputs else {0: ()}
    pairs = {column: pair for column, pair in pairs.items() if pair is not None}
    if any(_length(pair) != 2 or any(map(depth, pair)) for pair in pairs.values()):
        form = f"one (lower, upper) for each of {', '.join(variables.names)}, or a dict of some"
        raise ValueError(
            f"bounds must be {'(lower, upper)' if inputs == 1 else form}, not {bounds!r}."
        )
    return pairs


def _length(item: Data) -> int | None:
    return len(item) if depth(item) else None
