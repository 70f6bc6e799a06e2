"""Dask collections, reduced chunk by chunk and merged in a tree."""

import re
from collections import ChainMap
from collections.abc import Mapping
from dataclasses import replace
from functools import partial, reduce
from itertools import chain, pairwise
from typing import Any

import numpy as np

from bayespoly._data.containers import (
    check_indexes,
    comes_from,
    depth,
    is_chunked,
    name_of,
    without_labels,
)
from bayespoly._data.observations import NoRows, observe
from bayespoly._data.units import magnitude_of, strip, unit_of
from bayespoly._model.model import Model
from bayespoly._model.stream import Stream
from bayespoly._types import Data

_FAN_IN = 8


def reduce_chunks(x: Data, y: Data, model: Model, **options: Any) -> Stream:
    """`options` are those of `observe`."""
    from dask import delayed

    if options.get("noise_cov") is not None:
        raise ValueError("noise_cov ties all rows together, so it cannot be used with Dask input.")
    if isinstance(x, dict):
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
    level = [
        delayed(_reduce_chunk)(index, start, model, chunk, **shared)
        for index, (start, chunk) in enumerate(_aligned(per_row))
    ]
    while len(level) > 1:
        level = [delayed(_merge)(*level[i : i + _FAN_IN]) for i in range(0, len(level), _FAN_IN)]
    stream: Stream | None = level[0].compute()
    if stream is None:
        raise NoRows("There are no rows to fit: every chunk is empty. Pass at least two points.")
    found = stream.variables
    axes = tuple(replace(axis, physical=x_unit or axis.physical) for axis in found.axes)
    if not found.tabular:
        axes = (replace(axes[0], name=name_of(x, "x")),)
    variables = replace(
        found, axes=axes, response=name_of(y, found.response), response_unit=y_unit,
        weight_unit=weight_unit,
    )  # fmt: skip
    return replace(stream, variables=variables)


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


def _reduce_chunk(
    index: int,
    start: int | None,
    model: Model,
    chunk: list[dict[str, Data]],
    **shared: Any,
) -> Stream | None:
    try:
        data = observe(**ChainMap(*chunk, shared))
    except NoRows:
        return None
    except (TypeError, ValueError) as error:
        message = re.sub(
            r"at row (\d+)",
            lambda row: f"{row[0]} of it" if start is None else f"at row {start + int(row[1])}",
            str(error),
        )
        raise type(error)(f"In chunk {index}: {message}") from None
    return Stream.of(data, model)


def _merge(*streams: Stream | None) -> Stream | None:
    present = [stream for stream in streams if stream is not None]
    return reduce(Stream.merge, present) if present else None
