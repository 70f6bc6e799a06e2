"""The digest of Dask collections: one per chunk, merged in a tree, in a single pass."""

import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import reduce
from typing import Any

import numpy as np

from bayespoly._factor.digest import Digest
from bayespoly._input.observations import NoRows, observe
from bayespoly._input.variables import name_of
from bayespoly._types import Data

_FAN_IN = 8


def is_chunked(data: Data) -> bool:
    return hasattr(data, "__dask_graph__") and data.__dask_graph__() is not None


def digest_chunks(x: Data, y: Data, highest_degree: Callable[[int], int], **options: Any) -> Digest:
    """`highest_degree` takes the number of inputs; `options` are those of `observe`."""
    from dask import delayed

    if options.get("noise_cov") is not None:
        raise ValueError("noise_cov ties all rows together, so it cannot be used with Dask input.")
    per_row = {"x": x, "y": y} | {n: v for n, v in options.items() if is_chunked(v) or np.ndim(v)}
    shared = {name: value for name, value in options.items() if name not in per_row}
    chunks, starts = _aligned(per_row)
    level = [
        delayed(_digest_chunk)(
            index, start, highest_degree, **dict(zip(per_row, parts, strict=True)), **shared
        )
        for index, (start, *parts) in enumerate(zip(starts, *chunks, strict=True))
    ]
    while len(level) > 1:
        level = [delayed(_merge)(*level[i : i + _FAN_IN]) for i in range(0, len(level), _FAN_IN)]
    digest: Digest | None = level[0].compute()
    if digest is None:
        raise NoRows("There are no rows to fit: every chunk is empty. Pass at least two points.")
    # The chunks of a labelled array are bare, so its name is restored here.
    axes = digest.variables.axes
    if not digest.variables.tabular:
        axes = (replace(axes[0], name=name_of(x, "x")),)
    response = name_of(y, digest.variables.response)
    return replace(digest, variables=replace(digest.variables, axes=axes, response=response))


def _aligned(arguments: Mapping[str, Data]) -> tuple[list[list[Any]], list[int | None]]:
    """Each argument's delayed chunks, holding the same rows, and their first rows if known."""
    import dask.array as da

    given = {n: data.data if hasattr(data, "dims") else data for n, data in arguments.items()}
    lazy = [data for data in given.values() if is_chunked(data)]
    sizes = None
    if all(isinstance(data, da.Array) and np.isfinite(data.shape[0]) for data in lazy):
        sizes = max((data.chunks[0] for data in lazy), key=len)
        for name, data in given.items():
            if len(data) != sum(sizes):
                raise ValueError(
                    f"{name} differs in length from the others: {len(data)} and {sum(sizes)}. "
                    "Pass one row per point in each."
                )
            given[name] = (
                data if is_chunked(data) else da.from_array(np.asanyarray(data), -1)
            ).rechunk({0: sizes})

    def split(data: Data) -> list[Any]:
        if isinstance(data, da.Array) and data.ndim > 1:
            data = data.rechunk({1: -1})
        # Optimising each alone would rename the tasks that they share, which would then run twice.
        chunks = data.to_delayed(optimize_graph=False) if is_chunked(data) else []
        return list(chunks.ravel() if isinstance(chunks, np.ndarray) else chunks)

    chunks = list(map(split, given.values()))
    if len(set(map(len, chunks))) > 1:
        raise ValueError(
            f"The chunks of {' and '.join(given)} do not line up. Take them all from one Dask "
            "DataFrame, or make them arrays with to_dask_array(lengths=True)."
        )
    starts = [None] * len(chunks[0]) if sizes is None else np.cumsum([0, *sizes[:-1]]).tolist()
    return chunks, starts


def _digest_chunk(
    index: int, start: int | None, highest_degree: Callable[[int], int], **arguments: Any
) -> Digest | None:
    try:
        data = observe(**arguments)
    except NoRows:
        return None
    except (TypeError, ValueError) as error:
        message = re.sub(
            r"at row (\d+)",
            lambda row: f"{row[0]} of it" if start is None else f"at row {start + int(row[1])}",
            str(error),
        )
        raise type(error)(f"In chunk {index}: {message}") from None
    return Digest.of(data, highest_degree(data.x.shape[1]))


def _merge(*digests: Digest | None) -> Digest | None:
    present = [digest for digest in digests if digest is not None]
    return reduce(Digest.merge, present) if present else None
