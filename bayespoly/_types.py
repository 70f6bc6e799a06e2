"""Type aliases that every layer shares."""

from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[np.floating[Any]]
Integers: TypeAlias = NDArray[np.integer[Any]]
Mask: TypeAlias = NDArray[np.bool_]
Index: TypeAlias = slice | Integers

#: Whatever users hold their data in: numbers, lists, arrays, dates, pandas objects.
Data: TypeAlias = Any
Missing: TypeAlias = Literal["raise", "drop"]
Seed: TypeAlias = int | np.random.Generator | None
