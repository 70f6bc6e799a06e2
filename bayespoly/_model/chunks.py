"""Dask collections, reduced chunk by chunk and merged in a tree."""

import re
from collections import ChainMap
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial, reduce
from itertools import chain, pairwise
from typing import Any, cast

import numpy as np

from bayespoly._data.containers import (
    check_indexes,
    comes_from,
    depth,
    is_chunked,
    name_of,
    without_labels,
)
from bayespoly._data.observations import NoRows, Observations, observe
from bayespoly._data.units import magnitude_of, strip, unit_of
from bayespoly._data.variables import Variables
from bayespoly._model.candidates import Candidate, Family
from bayespoly._model.inference import extended, learn, learns_noise
from bayespoly._model.model import Model
from bayespoly._model.state import State
from bayespoly._model.stream import Stream, days_between_origins, from_memory
from bayespoly._noise.learning import Estimate
from bayespoly._noise.noise import Noise
from bayespoly._noise.rows import Rows
from bayespoly._numerics.arrays import blocks
from bayespoly._types import Data, Integers
from bayespoly.priors._smooth import Smooth

_FAN_IN = 8
_EXTREMES = 4
#: Until the chunks' lengths are known, their rows are labelled from multiples of this.
_STRIDE = 2**40


@dataclass(frozen=True, eq=False)
class Survey:
    """What the first pass learns of some chunks."""

    stream: Stream | None
    #: How many rows each chunk has, and how many of them all can be fitted.
    lengths: tuple[int, ...]
    count: int
    #: For each chunk, the rows that lie farthest from its own curve, and its variables.
    extremes: tuple[tuple[Rows, Variables], ...] = ()

    def merge(self, later: "Survey") -> "Survey":
        stream = self.stream or later.stream
        if self.stream and later.stream:
            stream = self.stream.merge(later.stream)
        lengths, extremes = self.lengths + later.lengths, self.extremes + later.extremes
        return Survey(stream, lengths, self.count + later.count, extremes)


def solve_chunks(x: Data, y: Data, model: Model, through: Data, **options: Any) -> State:
    """One pass gives the plain factor and a pilot. Noise that is not plain needs a second, and so
    do chosen terms.

    `options` are those of `observe`.
    """
    if options.get("noise_cov") is not None:
        raise ValueError("noise_cov ties all rows together, so it cannot be used with Dask input.")
    if isinstance(x, Mapping):
        raise TypeError("With Dask, pass several inputs as a DataFrame or as one array of columns.")
    arguments = {"x": x, "y": y, **options}
    check_indexes(arguments)
    # Labels and units stay here, and only the arrays inside them travel.
    arguments = {name: without_labels(data) for name, data in arguments.items()}
    x_unit, y_unit, weight_unit = (unit_of(arguments.get(name)) for name in ("x", "y", "weights"))
    for name, data in arguments.items():
        arguments[name] = strip(data, y_unit, name) if name == "sigma" else magnitude_of(data)
    per_row = {n: data for n, data in arguments.items() if n in ("x", "y") or depth(data)}
    shared = {name: value for name, value in arguments.items() if name not in per_row}
    chunks = _aligned(per_row)

    def each_chunk(work: Callable[[Observations, int], Survey]) -> Survey:
        from dask import delayed

        level = [
            delayed(_read_chunk)(delayed(work, traverse=False), index, start, chunk, **shared)
            for index, (start, chunk) in enumerate(chunks)
        ]
        while len(level) > 1:
            level = [delayed(_merge)(*level[block]) for block in blocks(len(level), _FAN_IN)]
        return cast(Survey, level[0].compute())

    survey = each_chunk(partial(_survey, model))
    if (stream := survey.stream) is None:
        raise NoRows("There are no rows to fit: every chunk is empty. Pass at least two points.")
    found = stream.variables
    axes = tuple(replace(axis, physical=x_unit or axis.physical) for axis in found.axes)
    if not found.tabular:
        axes = (replace(axes[0], name=name_of(x, "x")),)
    variables = replace(
        found, axes=axes, response=name_of(y, found.response), response_unit=y_unit,
        weight_unit=weight_unit,
    )  # fmt: skip
    model, seen, count = model.passing(through, variables), sum(survey.lengths), survey.count
    starts = np.cumsum([0, *survey.lengths])
    probability: Mapping[str, float] = {}
    search = None
    if stream.memory is not None:
        memory = stream.memory.relabelled(lambda label: starts[label // _STRIDE] + label % _STRIDE)
        if memory.is_whole:
            return from_memory(variables, memory.pilot, stream.noise, model, seen)
        stream = replace(stream, memory=memory)
        chooses = model.chooses_terms(len(axes))
        if chooses or learns_noise(model, model.design(memory.pilot.x), count):
            learnt = learn(memory.pilot, stream.noise, model, variables)
            estimate, wanted = learnt.best.estimate, model
            probability = {} if model.noise == () else learnt.probability
            if chooses and learnt.search:  # The chosen terms need a pass of their own.
                search = learnt.search.grown(learnt.best.rows, count)
                search = search.restrained(learnt.best.rows, count)
                wanted = replace(model, exponents=search.pool.exponents)
            far = [rows.moved(days_between_origins(found, own)) for rows, own in survey.extremes]
            if (
                chooses
                or estimate.noise.parts
                or extended(estimate, Rows.joined(far), model, count).parts
            ):
                known = round(count * len(estimate.noise.discounted) / len(memory.pilot))
                whiten = partial(_whiten, wanted, estimate, found, starts, count, known)
                stream = each_chunk(whiten).stream or stream
    return replace(stream, variables=variables).solve(model, probability, seen, count, search)


def _survey(model: Model, data: Observations, index: int) -> Survey:
    rows, noise = Rows.of(data).moved(labels=index * _STRIDE), Noise.as_stated(data.noise)
    stream = Stream.of(data.variables, rows, noise, model.passing(None, data.variables))
    if model.noise == () or model.chooses_terms(rows.x.shape[1]) or stream.factor is None:
        return Survey(stream, (data.length,), len(rows))
    farthest = np.arange(len(rows))
    if len(rows) > _EXTREMES:
        degrees = tuple(range(stream.factor.design.degree + 1))
        family = Family.weigh(Model(Smooth(), degrees), noise, stream.factor)
        best = Candidate(family, family.marginal[1], 1.0)
        misses = np.abs(rows.y - best.design.evaluate(rows.x, best.mean)) * rows.weight
        farthest = np.sort(misses.argpartition(-_EXTREMES)[-_EXTREMES:])
    return Survey(stream, (data.length,), len(rows), ((rows[farthest], data.variables),))


def _whiten(
    model: Model, estimate: Estimate, variables: Variables, starts: Integers, count: int,
    known: int, data: Observations, index: int,
) -> Survey:  # fmt: skip
    """A chunk under the noise that the pilot showed, without its blunders."""
    rows = Rows.of(data).moved(days_between_origins(variables, data.variables), int(starts[index]))
    noise = extended(estimate, rows, model, count, known)
    stream = Stream.of(variables, rows, noise, model.without_through())
    return Survey(stream, (data.length,), len(rows))


def _aligned(given: Mapping[str, Data]) -> list[tuple[int | None, Any]]:
    """Each chunk's first row, if known, and delayed dicts of the arguments' parts of it."""
    import dask.array as da

    lazy = [data for data in given.values() if is_chunked(data)]
    if all(isinstance(data, da.Array) and np.isfinite(data.shape[0]) for data in lazy):
        return _of_arrays(given, max((data.chunks[0] for data in lazy), key=len))

    def split(data: Data) -> list[Any]:
        if isinstance(data, da.Array) and data.ndim > 1:
            data = data.rechunk({1: -1})
        # Optimising each alone would rename the tasks that they share, which would then run twice.
        chunks = data.to_delayed(optimize_graph=False) if is_chunked(data) else []
        return list(chunks.ravel() if isinstance(chunks, np.ndarray) else chunks)

    chunks = list(map(split, given.values()))
    if len(set(map(len, chunks))) > 1:
        raise ValueError(
            f"The chunks of {' and '.join(given)} do not line up. Make them columns of one Dask "
            "DataFrame, with assign or merge, and pass those."
        )
    if all(comes_from(data, "dask.dataframe", "DataFrame", "Series") for data in lazy):
        return _of_frames(given)
    return [(None, [dict(zip(given, parts, strict=True))]) for parts in zip(*chunks, strict=True)]


def _of_frames(given: Mapping[str, Data]) -> list[tuple[int | None, Any]]:
    import dask.dataframe as dd

    # As one expression they are simplified together: a file is read once, for the columns used.
    together = dd.map_partitions(
        partial(_by_name, tuple(given)), *given.values(),
        meta=(None, object), enforce_metadata=False,
    )  # fmt: skip
    return [(None, [chunk]) for chunk in together.simplify().to_delayed(optimize_graph=False)]


def _of_arrays(given: Mapping[str, Data], sizes: tuple[int, ...]) -> list[tuple[int | None, Any]]:
    import dask.array as da

    indexed, bounds = {}, np.cumsum([0, *sizes]).tolist()
    for name, data in given.items():
        if len(data) != sum(sizes):
            raise ValueError(
                f"{name} differs in length from the others: {len(data)} and {sum(sizes)}. "
                "Pass one row per point in each."
            )
        if not (is_chunked(data) or type(data) is np.ndarray):
            continue
        array = data if is_chunked(data) else da.from_array(data, -1)
        array = array.rechunk((sizes, *array.shape[1:]))
        indexed[name] = array, ("row", *(f"{name} {axis}" for axis in range(1, array.ndim)))
    # As one operation, the steps that make a chunk are fused, and so stay on one worker.
    together = da.blockwise(
        partial(_by_name, tuple(indexed)), ("row",), *chain(*indexed.values()),
        concatenate=True, align_arrays=False, meta=np.empty(0, object),
    )  # fmt: skip
    # Other containers are sliced as they are, since an array would lose their names and zones.
    labelled: dict[str, Any] = {
        name: getattr(data, "iloc", data) for name, data in given.items() if name not in indexed
    }
    return [
        (start, [arrays, {name: data[start:stop] for name, data in labelled.items()}])
        for (start, stop), arrays in zip(pairwise(bounds), together.to_delayed(), strict=True)
    ]


def _by_name(names: tuple[str, ...], *parts: Data) -> dict[str, Data]:
    return dict(zip(names, parts, strict=True))


def _read_chunk(
    work: Callable[[Observations, int], Survey],
    index: int,
    start: int | None,
    chunk: list[dict[str, Data]],
    **shared: Any,
) -> Survey:
    arguments = ChainMap(*chunk, shared)
    try:
        data = observe(**arguments)
    except NoRows:
        return Survey(None, (len(arguments["y"]),), 0)
    except (TypeError, ValueError) as error:
        message = re.sub(
            r"at row (\d+)",
            lambda row: f"{row[0]} of it" if start is None else f"at row {start + int(row[1])}",
            str(error),
        )
        raise type(error)(f"In chunk {index}: {message}") from None
    return work(data, index)


def _merge(*surveys: Survey) -> Survey:
    return reduce(Survey.merge, surveys)
