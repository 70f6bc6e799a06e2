"""The observations, kept with a fit for its plots and diagnostics."""

from dataclasses import dataclass, replace

import numpy as np

from bayespoly._data.observations import Observations
from bayespoly._types import Array

_MAX_COPIED = 2**18


@dataclass(frozen=True, eq=False)
class Retained:
    """Small data are copied. Large data may be the caller's own arrays, so they are checked."""

    _data: Observations
    _checksum: list[int] | None

    @classmethod
    def of(cls, data: Observations) -> "Retained":
        if data.x.size <= _MAX_COPIED:
            return cls(replace(data, x=data.x.copy(order="K"), y=data.y.copy()), None)
        return cls(data, _checksum(data))

    def get(self) -> Observations | None:
        """The observations, unless the caller has overwritten them since."""
        unchanged = self._checksum is None or self._checksum == _checksum(self._data)
        return self._data if unchanged else None


def _checksum(data: Observations) -> list[int]:
    def parts(values: Array) -> tuple[int, int]:
        bits = values.view(np.uint64)
        return int(bits.sum()), int(bits[::1009].sum())  # The second notices a change of order.

    return [*parts(data.x), *parts(data.y)]
