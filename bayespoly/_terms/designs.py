"""The kinds of design that a saved fit can hold."""

from bayespoly._terms.chosen import Chosen
from bayespoly._terms.design import Design
from bayespoly._terms.polynomial import Polynomial

#: By name.
DESIGNS: dict[str, type[Design]] = {kind.__name__: kind for kind in (Polynomial, Chosen)}
