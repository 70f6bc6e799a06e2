"""What a saved fit may hold, and how earlier versions of the format become this one.

docs/saving.md describes the fields.
"""

import math
from collections.abc import Callable
from dataclasses import fields
from typing import Annotated, Any, Literal, TypeVar

import numpy as np
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, TypeAdapter, ValidationError

from bayespoly._data.options import MAX_DEGREE
from bayespoly._data.uncertainty import NoiseKind
from bayespoly._terms.design import Design
from bayespoly._types import Array, Integers

_Checked = TypeVar("_Checked")
#: JSON has no numbers for these.
NOT_FINITE = {"Infinity": math.inf, "-Infinity": -math.inf, "NaN": math.nan}

_named = BeforeValidator(
    lambda value: NOT_FINITE.get(value, value) if isinstance(value, str) else value
)
Number = Annotated[float, _named]
Finite = Annotated[float, Field(allow_inf_nan=False)]
Size = Annotated[Finite, Field(ge=0)]
Positive = Annotated[Finite, Field(gt=0)]
Share = Annotated[Finite, Field(ge=0, le=1)]
Freedom = Annotated[float, Field(gt=0), _named]
Count = Annotated[int, Field(ge=1, lt=2**63)]
Position = Annotated[int, Field(ge=0, lt=2**63)]
Degree = Annotated[int, Field(ge=0, le=MAX_DEGREE)]
Vector = list[Finite]
Matrix = list[Vector]


class Strict(BaseModel):
    model_config = ConfigDict(strict=True)


class SavedStudent(Strict):
    kind: Literal["student"]
    mean: Vector
    root: Matrix
    dof: Freedom
    noise: Size
    hyperparameters: dict[str, Number]


class SavedInterpolant(Strict):
    kind: Literal["interpolant"]
    mean: Vector
    hyperparameters: dict[str, Number]


class SavedDraws(Strict):
    kind: Literal["draws"]
    coef: Annotated[Matrix, Field(min_length=2)]
    log_noise: list[Annotated[Vector, Field(min_length=1)]]
    noise_dof: list[Freedom]
    hyperparameters: dict[str, Number]


SavedPosterior = Annotated[
    SavedStudent | SavedInterpolant | SavedDraws, Field(discriminator="kind")
]


class SavedDesign(Strict):
    model_config = ConfigDict(strict=True, extra="allow")

    kind: str = "Polynomial"
    lower: Vector
    upper: Vector
    degree: Degree


class SavedFactor(Strict):
    triangle: Matrix
    projection: Vector
    residual: Size
    count: Count
    offset: Finite
    unit: Positive
    noise_known: bool
    noise_scale: Positive
    log_precision: Finite
    distinct: Count
    levels: Matrix | None


class SavedRegion(Strict):
    count: Count
    centre: Vector
    root: Matrix
    radius: Positive


class SavedPool(Strict):
    basis: SavedDesign
    factor: SavedFactor


class SavedFamily(Strict):
    #: Each part's `name`, and its own fields.
    parts: list[dict[str, Any]]
    log_prior: Finite
    log_evidence: dict[str, Number]
    posteriors: dict[str, SavedPosterior]
    factor: SavedFactor


class SavedSelection(Strict):
    degrees: Annotated[list[Degree], Field(min_length=1)]
    log_evidence: list[Number]
    probability: list[Share]


class SavedNoise(Strict):
    assumed: list[str] | None
    kind: NoiseKind
    scale: Positive
    probability: dict[str, Share]
    share_of_y: Positive | None = None


class SavedFit(SavedFamily):
    """Its own family is that of the most probable candidate."""

    method: str
    variables: dict[str, Any]
    prior: dict[str, Any]
    degrees: list[Degree] | None
    degree_prior: list[Size] | None
    degree_by_input: list[Degree | None]
    pool: SavedPool | None
    region: SavedRegion | None
    through: Matrix
    conflict: Size
    noise: SavedNoise
    count: Count
    seen: Count
    basis: SavedDesign
    selection: SavedSelection
    other_families: list[SavedFamily]
    powers: list[Number] | None
    powers_root: list[list[Number]] | None
    notes: dict[str, str]
    findings: list[str]
    goodness: str
    results: dict[str, Any]


def check(kind: type[_Checked], value: Any) -> _Checked:
    """Raises a ValueError that names the first field at fault."""
    try:
        return TypeAdapter(kind).validate_python(value)
    except ValidationError as error:
        first = error.errors(include_input=False)[0]
        where = ".".join(map(str, first["loc"]))
        cause = f"missing: {where!r}" if first["type"] == "missing" else f"{where}: {first['msg']}"
        raise ValueError(cause) from None


def own_fields(
    kind: Any, saved: dict[str, Any], skip: str = "", design: Callable[[Any], Design] | None = None
) -> dict[str, Any]:
    """The fields of a noise part or of a method, checked against their annotations."""

    def read(annotation: Any, value: Any) -> Any:
        if annotation is Design and design is not None:
            return design(value)
        if annotation == Array:
            return np.array(check(Vector, value))
        if annotation == Integers:
            return np.array(check(list[Position], value), dtype=int)
        return check(Finite if annotation is float else annotation, value)

    return {f.name: read(f.type, saved[f.name]) for f in fields(kind) if f.name != skip}


def from_version_1(old: dict[str, Any]) -> dict[str, Any]:
    """Version 1 had one noise model, as stated, and kept the findings among a method's results."""
    factor, selection, results = old["factor"], old["selection"], dict(old["details"])
    kind, pairs = (
        factor["noise_kind"],
        zip(selection["degrees"], selection["log_evidence"], strict=True),
    )
    return old | {
        "method": "selected least squares" if "criterion" in results else old["method"],
        "conflict": 0.0,
        "degree_by_input": [],
        "pool": None,
        "region": None,
        "noise": {"assumed": [], "kind": kind, "scale": factor["noise_scale"], "probability": {}},
        "count": factor["count"],
        "seen": factor["count"],
        "parts": [],
        "log_prior": 0.0,
        "log_evidence": {str(degree): value for degree, value in pairs},
        "factor": factor | {"noise_known": kind in ("sigma", "sigmas")},
        "other_families": [],
        "findings": results.pop("findings"),
        "goodness": "",
        "results": results,
    }


#: By the version that each starts from. It gives the next.
MIGRATIONS = {1: from_version_1}
