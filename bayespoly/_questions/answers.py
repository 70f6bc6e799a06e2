"""The questions as methods of a fit."""

from dataclasses import dataclass

from bayespoly._model.regression import Regression


@dataclass(frozen=True, eq=False, repr=False)
class Answers(Regression):
    pass
