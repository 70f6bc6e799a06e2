"""A fit's state as plain JSON values, and back. docs/saving.md specifies the format.

Fields are spelt out, not taken from the classes, so that the classes are free to change.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import asdict, replace
from typing import Any

import numpy as np

from bayespoly._data.options import read_degrees, read_whole
from bayespoly._data.uncertainty import Uncertainty
from bayespoly._data.variables import Variables
from bayespoly._engine.factor import Factor
from bayespoly._model.candidates import Family
from bayespoly._model.method import Method
from bayespoly._model.model import Model
from bayespoly._model.selection import Selection
from bayespoly._model.state import State
from bayespoly._noise.noise import Noise
from bayespoly._posterior.contract import Posterior
from bayespoly._posterior.draws import Draws
from bayespoly._posterior.student import Interpolant, StudentT
from bayespoly._report.equation import equation
from bayespoly._terms.design import Design
from bayespoly._terms.polynomial import Polynomial
from bayespoly._types import Array
from bayespoly.priors import Prior

Document = dict[str, Any]


def to_document(state: State) -> Document:
    variables, factor, selection = state.variables, state.factor, state.selection
    # The plausible degrees are all that bands need.
    degrees, details = selection.degrees[selection.plausible].tolist(), asdict(state.method)
    document = {
        "method": state.method.name,
        "equation": equation(state),
        "variables": variables.save(),
        "prior": state.model.prior.save(),
        "degrees": state.model.degrees,
        "degree_prior": state.model.degree_prior,
        "through": state.model.through,
        "basis": {
            "lower": factor.design.lower,
            "upper": factor.design.upper,
            "degree": factor.design.degree,
        },
        "selection": {name: getattr(selection, name) for name in _SELECTION},
        "posteriors": {str(d): state.best.family.posterior(d).save() for d in degrees},
        "powers": state.powers,
        "powers_root": state.powers_root,
        "factor": {name: getattr(factor, name) for name in _FACTOR}
        | {"noise_kind": state.noise.stated.kind},
        "notes": details.pop("notes"),
        "details": details | {"findings": state.findings},
    }
    return dict(_plain(document))


def from_document(
    document: Document,
    priors: Mapping[str, type[Prior]],
    methods: Callable[[Document], type[Method]],
) -> State:
    """Raises KeyError, TypeError or ValueError where the document is not as specified."""
    variables = Variables.load(document["variables"])
    inputs, span = len(variables.axes), document["basis"]
    prior = dict(document["prior"])
    degree_prior = document["degree_prior"]
    model = Model.read(document["degrees"], priors[prior.pop("name")](**prior), degree_prior)
    (degree,) = read_degrees(span["degree"]) or ()
    design = Polynomial.of_degree(
        _array(span["lower"], inputs), _array(span["upper"], inputs), degree
    )
    model = replace(model, through=_array(document["through"], -1, inputs + 1))
    factor = _factor(document["factor"], design)
    noise = Noise.as_stated(Uncertainty(document["factor"]["noise_kind"], factor.noise_scale))

    degrees, *weighed = (document["selection"][name] for name in _SELECTION)
    selection = Selection(
        np.array(read_degrees(degrees)), *(_array(v, len(degrees)) for v in weighed)
    )
    posteriors = {
        int(d): _posterior(fields, design.up_to(int(d)).size, noise)
        for d, fields in document["posteriors"].items()
    }
    if absent := set(selection.degrees[selection.plausible].tolist()) - set(posteriors):
        raise ValueError(f"the posterior of degree {min(absent)} is missing")
    size = design.up_to(int(selection.degrees[selection.best])).size
    powers, root = document["powers"], document["powers_root"]
    evidence = dict(zip(selection.degrees.tolist(), selection.log_evidence.tolist(), strict=True))
    method, details = methods(document), _revived(dict(document["details"]))
    results = {name: details[name] for name in method.__dataclass_fields__.keys() & details}
    return State(
        variables,
        model,
        (Family(model, noise, factor, evidence, posteriors=posteriors),),
        selection,
        method=method(dict(document["notes"]), **results),
        powers=None if powers is None else _array(powers, size),
        powers_root=None if root is None else _array(root, size, -1),
        findings=tuple(details["findings"]),
    )


_SELECTION = ("degrees", "log_evidence", "probability")
_FACTOR = (
    "triangle", "projection", "residual", "count", "offset", "unit", "noise_scale",
    "log_precision", "distinct", "levels",
)  # fmt: skip
#: JSON has no numbers for these.
_NOT_FINITE = {"Infinity": math.inf, "-Infinity": -math.inf, "NaN": math.nan}


def _posterior(fields: Document, size: int, noise: Noise) -> Posterior:
    found = {name: float(value) for name, value in fields["hyperparameters"].items()}
    match fields["kind"]:
        case "student":
            mean, root = _array(fields["mean"], size), _array(fields["root"], size, -1)
            return StudentT(mean, root, float(fields["dof"]), float(fields["noise"]), found, noise)
        case "interpolant":
            return Interpolant(_array(fields["mean"], size), hyperparameters=found)
        case "draws":
            coef = _array(fields["coef"], -1, size)
            log_noise = _array(fields["log_noise"], len(coef), -1)
            return Draws(coef, log_noise, _array(fields["noise_dof"], len(coef)), found, noise)
    raise ValueError(f"{fields['kind']!r} is no kind of posterior")


def _factor(fields: Document, design: Design) -> Factor:
    numbers = ("residual", "offset", "unit", "noise_scale", "log_precision")
    return Factor(
        design=design,
        triangle=_array(fields["triangle"], design.size, design.size),
        projection=_array(fields["projection"], design.size),
        count=read_whole(fields["count"], "count", least=1),
        distinct=read_whole(fields["distinct"], "distinct", least=1),
        levels=None if fields["levels"] is None else _array(fields["levels"], -1, design.inputs),
        noise_known=fields["noise_kind"] in ("sigma", "sigmas"),
        **{name: float(fields[name]) for name in numbers},
    )


def _array(values: Any, *shape: int) -> Array:
    """An array of the given shape, in which −1 stands for any length."""
    array = np.array(values, dtype=np.float64)
    if array.shape == (0,) and shape[0] == -1:
        array = array.reshape(0, *shape[1:])
    if array.ndim != len(shape) or any(
        n not in (-1, m) for n, m in zip(shape, array.shape, strict=True)
    ):
        raise ValueError(f"an array has shape {array.shape} instead of {shape}")
    return array


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {name: _plain(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_plain, value))
    if isinstance(value, float) and not math.isfinite(value):
        return "NaN" if math.isnan(value) else "Infinity" if value > 0 else "-Infinity"
    return value


def _revived(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _revived(item) for name, item in value.items()}
    if isinstance(value, list):
        return list(map(_revived, value))
    return _NOT_FINITE.get(value, value)
