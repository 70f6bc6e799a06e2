"""A fit's state as plain JSON values, and back. docs/saving.md specifies the format."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import asdict, replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from bayespoly._data.options import read_degrees
from bayespoly._data.uncertainty import Uncertainty
from bayespoly._data.variables import Variables
from bayespoly._engine.factor import Factor
from bayespoly._model.candidates import Family
from bayespoly._model.method import Method
from bayespoly._model.model import Model
from bayespoly._model.selection import Selection
from bayespoly._model.state import State
from bayespoly._noise.noise import Noise, Part
from bayespoly._noise.parts import PARTS
from bayespoly._posterior.contract import Posterior
from bayespoly._posterior.draws import Draws
from bayespoly._posterior.student import Interpolant, StudentT
from bayespoly._report.equation import equation
from bayespoly._report.goodness import goodness
from bayespoly._terms.design import Design
from bayespoly._terms.designs import DESIGNS
from bayespoly._terms.region import Region
from bayespoly._types import Array
from bayespoly.priors import PRIORS

if TYPE_CHECKING:
    from bayespoly._report.schema import SavedFactor, SavedFamily, SavedPosterior, SavedRegion

VERSION = 2
Document = dict[str, Any]


def to_document(state: State) -> Document:
    model, stated, best = state.model, state.noise.stated, state.best.family
    results = asdict(state.method)
    document = {
        "method": state.method.name,
        "equation": equation(state),
        "variables": state.variables.save(),
        "prior": model.prior.save(),
        "degrees": model.degrees,
        "degree_prior": model.degree_prior,
        "degree_by_input": model.powers,
        "through": model.through,
        "conflict": state.conflict,
        "noise": {
            "assumed": model.noise,
            "kind": stated.kind,
            "scale": stated.scale,
            "probability": state.noise_probability,
            "share_of_y": state.share_of_y,
        },
        "count": state.count,
        "seen": state.seen,
        "basis": best.factor.design,
        "pool": state.pool and {"basis": state.pool.design, "factor": _save_factor(state.pool)},
        "region": state.region and vars(state.region),
        "selection": vars(state.selection),
        **_save_family(state, best),
        "other_families": [_save_family(state, f) for f in state.families if f is not best],
        "powers": state.powers,
        "powers_root": state.powers_root,
        "notes": results.pop("notes"),
        "findings": state.findings,
        "goodness": goodness(state),
        "results": results,
    }
    return dict(_plain(document))


def from_document(document: Document, version: int, methods: Iterable[type[Method]]) -> State:
    """Raises KeyError, TypeError or ValueError where the document is not as specified."""
    from bayespoly._report import schema

    for earlier in range(version, VERSION):
        document = schema.MIGRATIONS[earlier](document)
    saved = schema.check(schema.SavedFit, document)
    variables = Variables.load(saved.variables)
    inputs, arguments = len(variables.axes), dict(saved.prior)
    prior = PRIORS[arguments.pop("name")](**arguments)
    assumed = "auto" if saved.noise.assumed is None else saved.noise.assumed
    model = Model.read(saved.degrees, prior, saved.degree_prior, assumed)
    model = replace(model, through=_array(saved.through, -1, inputs + 1))
    if len(saved.degree_by_input) not in (0, inputs):
        raise ValueError("degree_by_input needs an entry for each input")
    if None in saved.degree_by_input:
        model = replace(model, powers=tuple(saved.degree_by_input))
    else:
        model = model.with_powers(tuple(saved.degree_by_input))
    pool = None
    if saved.pool is not None:
        pool = _factor(saved.pool.factor, _design(document["pool"]["basis"], inputs))
    design = _design(document["basis"], inputs)
    stated = Uncertainty(saved.noise.kind, saved.noise.scale)
    families = (_family(f, model, design, stated) for f in (saved, *saved.other_families))

    degrees = np.array(read_degrees(saved.selection.degrees))
    weighed = saved.selection.log_evidence, saved.selection.probability
    selection = Selection(degrees, *(_array(values, len(degrees)) for values in weighed))
    if abs(selection.probability.sum() - 1) > 1e-6 or degrees.max() > design.degree:
        raise ValueError("the selection is no distribution over the design's degrees")
    method = {each.name: each for each in methods}[saved.method]
    size = design.up_to(int(degrees[selection.best])).size
    state = State(
        variables,
        model,
        tuple(families),
        selection,
        method=method(saved.notes, **schema.own_fields(method, saved.results, skip="notes")),
        powers=None if saved.powers is None else _array(saved.powers, size),
        powers_root=None if saved.powers_root is None else _array(saved.powers_root, size, -1),
        findings=tuple(saved.findings),
        goodness=saved.goodness,
        noise_probability=saved.noise.probability,
        conflict=saved.conflict,
        share_of_y=saved.noise.share_of_y,
        seen=saved.seen,
        count=saved.count,
        pool=pool,
        known_region=None if saved.region is None else _region(saved.region, inputs),
    )
    if not state.candidates:
        raise ValueError("no candidate is plausible")
    for candidate in state.candidates:
        if candidate.degree not in candidate.family.posteriors:
            raise ValueError(f"the posterior of degree {candidate.degree} is missing")
    return state


def _save_family(state: State, family: Family) -> Document:
    degrees = sorted(each.degree for each in state.candidates if each.family is family)
    return {
        "parts": [{"name": part.name, **vars(part)} for part in family.noise.parts],
        "log_prior": family.log_prior,
        "log_evidence": {str(degree): value for degree, value in family.log_evidence.items()},
        "posteriors": {str(degree): family.posterior(degree).save() for degree in degrees},
        "factor": _save_factor(family.factor),
    }


def _save_factor(factor: Factor) -> Document:
    return {name: value for name, value in vars(factor).items() if name != "design"}


def _factor(saved: "SavedFactor", design: Design) -> Factor:
    fields: Document = dict(saved)
    fields["triangle"] = _array(fields["triangle"], design.size, design.size)
    fields["projection"] = _array(fields["projection"], design.size)
    if fields["levels"] is not None:
        fields["levels"] = _array(fields["levels"], -1, design.inputs)
    return Factor(design, **fields)


def _family(saved: "SavedFamily", model: Model, design: Design, stated: Uncertainty) -> Family:
    factor = _factor(saved.factor, design)
    noise = Noise(stated, factor.noise_scale, tuple(_part(p, design.inputs) for p in saved.parts))
    evidence = {int(degree): value for degree, value in saved.log_evidence.items()}
    if not set(saved.posteriors) <= set(saved.log_evidence) or max(evidence) > design.degree:
        raise ValueError("the degrees of the posteriors and of the evidence do not agree")
    posteriors = {
        int(degree): _posterior(each, design.up_to(int(degree)).size, noise)
        for degree, each in saved.posteriors.items()
    }
    return Family(model, noise, factor, evidence, saved.log_prior, posteriors)


def _region(saved: "SavedRegion", inputs: int) -> Region:
    centre, root = _array(saved.centre, inputs), _array(saved.root, inputs, inputs)
    return Region(saved.count, centre, root, saved.radius)


def _part(saved: Document, inputs: int) -> Part:
    from bayespoly._report.schema import own_fields

    kind = PARTS[saved["name"]]
    part = kind(**own_fields(kind, saved, design=partial(_design, inputs=inputs)))
    if not part.is_valid(inputs):
        raise ValueError(f"the sizes of the noise's part {part.name!r} are impossible")
    return part


def _design(fields: Document, inputs: int) -> Design:
    from bayespoly._report.schema import SavedDesign, check

    saved = check(SavedDesign, fields)
    lower, upper = _array(saved.lower, inputs), _array(saved.upper, inputs)
    if (lower > upper).any():
        raise ValueError("a range runs backwards")
    return DESIGNS[saved.kind].load(lower, upper, fields)


def _posterior(saved: "SavedPosterior", size: int, noise: Noise) -> Posterior:
    found = saved.hyperparameters
    if saved.kind == "student":
        mean, root = _array(saved.mean, size), _array(saved.root, size, -1)
        return StudentT(mean, root, saved.dof, saved.noise, found, noise)
    if saved.kind == "interpolant":
        return Interpolant(_array(saved.mean, size), hyperparameters=found, noise_model=noise)
    coef = _array(saved.coef, -1, size)
    log_noise = _array(saved.log_noise, len(coef), -1)
    return Draws(coef, log_noise, _array(saved.noise_dof, len(coef)), found, noise)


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
    if isinstance(value, Design):
        kind, box = type(value).__name__, {"lower": value.lower, "upper": value.upper}
        value = {"kind": kind, **box, **value.save()}
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {name: _plain(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_plain, value))
    if isinstance(value, float) and not math.isfinite(value):
        return "NaN" if math.isnan(value) else "Infinity" if value > 0 else "-Infinity"
    return value
