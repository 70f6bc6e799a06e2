"""How a fit was made, with whatever results only that method has."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import ClassVar


@dataclass(frozen=True, eq=False)
class Method:
    """The closed form. Other methods derive from it, and add their results as fields."""

    #: Its name in a saved file, and for people.
    name: ClassVar[str] = "closed form"
    bayesian: ClassVar[bool] = True
    #: Whether the posterior is that of the prior and the factor, and so can be worked out again.
    from_factor: ClassVar[bool] = True

    #: The method's own lines of the summary, by heading.
    notes: Mapping[str, str] = field(default_factory=dict)

    @property
    def sampled(self) -> bool:
        """Whether the posterior is a sampler's draws."""
        return self.bayesian and not self.from_factor

    @property
    def title(self) -> str:
        return "Bayesian polynomial fit" if self.bayesian else f"Polynomial fit by {self.name}"

    def describe(self, degree: int) -> str:
        """A few words for a legend."""
        return f"degree {degree}" + f", {self.name}" * (self.name != Method.name)

    def updated(self) -> "Method":
        """The method of this fit once it has been given more data."""
        if not self.from_factor:
            raise ValueError(f"A fit by {self.name} cannot be updated. Fit all the data again.")
        return type(self)()
