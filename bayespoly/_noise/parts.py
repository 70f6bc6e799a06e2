"""The parts that a noise model can have."""

from collections.abc import Iterable
from typing import TypeAlias

from bayespoly._noise.correlated import Correlated
from bayespoly._noise.excess import Excess
from bayespoly._noise.learning import Learnable
from bayespoly._noise.negligible import Negligible
from bayespoly._noise.outliers import Outliers
from bayespoly._noise.shared import Shared
from bayespoly._noise.skewed import Skewed
from bayespoly._noise.varying import Varying

#: By name.
PARTS: dict[str, type[Learnable]] = {
    part.name: part for part in (Outliers, Negligible, Excess, Varying, Shared, Correlated, Skewed)
}

NoiseOption: TypeAlias = str | Iterable[str] | None


def read_noise(noise: NoiseOption) -> tuple[str, ...] | None:
    """The parts that the user's `noise` argument assumes; None if it leaves them to the data."""
    names = [noise] if isinstance(noise, str) or not isinstance(noise, Iterable) else list(noise)
    if not all(isinstance(name, str) for name in names):
        raise TypeError(
            f"noise names a model, such as 'auto' or 'plain', and cannot be {noise!r}. Pass the "
            "noise's known size as sigma=."
        )
    if names == ["auto"]:
        return None
    if names != ["plain"] and not set(names) <= set(PARTS):
        raise ValueError(
            f"noise must be 'auto', 'plain', or any of {', '.join(map(repr, PARTS))} alone or in a "
            f"list, not {noise!r}."
        )
    return tuple(name for name in PARTS if name in names)
