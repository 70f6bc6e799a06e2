"""A closed-form fit to more data, from its factor alone."""

from dataclasses import replace
from typing import Any

from bayespoly._data.observations import NoRows, observe
from bayespoly._engine.factor import Factor
from bayespoly._model.digest import Digest
from bayespoly._model.state import State
from bayespoly._types import Data

_NOT_FROM_THE_FACTOR = ("sampling", "gradient descent")


def updated(state: State, x: Data, y: Data, missing: Any, **noise: Data) -> State:
    """`noise` holds the new points' `sigma`, `weights` and `noise_cov`."""
    if state.method in _NOT_FROM_THE_FACTOR:
        raise ValueError(f"A fit by {state.method} cannot be updated. Fit all the data again.")
    factor = state.digest.factor
    try:
        data = observe(x, y, missing=missing, like=state.variables, **_matching(factor, noise))
    except NoRows:
        return state
    digest = state.digest.merge(Digest.of(data, factor.design.degree))
    return replace(State.solve(digest, state.model), method=state.method)


def _matching(factor: Factor, noise: dict[str, Data]) -> dict[str, Data]:
    """The noise arguments for the new points, which must be of the same sort as the fit's."""
    given = {name for name, value in noise.items() if value is not None}
    if factor.noise_kind == "sigma" and not given:
        return {"sigma": factor.noise_scale}
    if factor.noise_known and not given & {"sigma", "noise_cov"}:
        raise ValueError("The noise of this fit was stated. Pass sigma= for the new points too.")
    if not factor.noise_known and given & {"sigma", "noise_cov"}:
        raise ValueError(
            "This fit learns its noise, so the new points cannot state theirs. Leave sigma and "
            "noise_cov out, or fit all the data with them."
        )
    if factor.noise_kind == "weights" and not given:
        raise ValueError(
            "This fit has weights. Pass weights= for the new points, on the same scale."
        )
    return noise
