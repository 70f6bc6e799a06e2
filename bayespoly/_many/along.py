"""`fit_along`: `fit_many` for xarray."""

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from bayespoly._data.observations import observe
from bayespoly._data.options import Degrees, read_level, read_through
from bayespoly._data.uncertainty import read_spread
from bayespoly._data.units import is_quantity, magnitude_of, strip, unit_of
from bayespoly._many.fits import TOO_FEW, fit_many
from bayespoly._model.model import Model
from bayespoly._noise.parts import NoiseOption
from bayespoly._types import Data, Missing
from bayespoly.priors import Prior

if TYPE_CHECKING:
    import xarray as xr

_RESULTS = {
    "coef": float,
    "stderr": float,
    "lower": float,
    "upper": float,
    "fitted": float,
    "degree": int,
    "noise_std": float,
    "dof": float,
    "log_evidence": float,
    "count": int,
    "outlier_count": int,
    "status": f"U{len(TOO_FEW)}",
}


def fit_along(
    data: "xr.DataArray",
    dim: str,
    degree: Degrees = None,
    *,
    prior: Prior | None = None,
    degree_prior: Data = None,
    noise: NoiseOption = None,
    sigma: Data = None,
    weights: Data = None,
    through: Data = None,
    missing: Missing = "raise",
    level: float = 0.95,
    progress: bool = False,
) -> "xr.Dataset":
    """Fit every series of an xarray DataArray along one dimension; lazily, if it is chunked.

    Parameters
    ----------
    data : xarray.DataArray
    dim : str
        A dimension, or a one-dimensional coordinate, whose values are x.
    degree, prior, degree_prior, noise, through, missing, progress
        As for `bp.fit_many`.
    sigma, weights : float, array_like or xarray.DataArray, optional
        One value, one for each x, or a DataArray that broadcasts against `data`.
    level : float
        That of the coefficients' intervals.

    Returns
    -------
    xarray.Dataset
        `coef`, `stderr` and the interval from `lower` to `upper`, along a new dimension `power`,
        which runs to the highest candidate degree; the curves as `fitted`; and `degree`,
        `noise_std`, `dof`, `log_evidence`, `count`, `outlier_count` and `status`, as in `Fits`.
    """
    import xarray as xr

    if not isinstance(data, xr.DataArray):
        raise TypeError("data must be an xarray.DataArray. From a Dataset, pick one variable.")
    usable = [str(name) for name in (*data.dims, *data.coords) if data[name].ndim == 1]
    if dim not in usable:
        raise ValueError(f"dim must be one of {sorted(set(usable))}, not {dim!r}.")
    if taken := {"power", *_RESULTS} & {*data.dims, *data.coords}:
        raise ValueError(f"The results need the names {sorted(map(str, taken))}. Rename yours.")
    coordinate, along = data[dim].compute(), data[dim].dims[0]
    x = coordinate.data if is_quantity(coordinate.data) else coordinate.to_index()  # With its zone.
    unit = unit_of(data.data)
    data = data.copy(deep=False, data=magnitude_of(data.data))
    if isinstance(sigma, xr.DataArray):
        sigma = sigma.copy(deep=False, data=strip(sigma.data, unit, "sigma"))
    elif sigma is not None:
        sigma = read_spread(sigma, "sigma", unit).numbers()
    variables = replace(observe(x, np.zeros(len(x)), missing=missing).variables, response_unit=unit)
    (axis,) = variables.axes
    if unit and through is not None:  # The blocks are bare, so their exact points must be too.
        through = [(axis.restore(at), y) for at, y in read_through(through, variables)]
    highest = Model.read(degree, prior, degree_prior, noise).highest_degree(1)
    if degree is None:
        highest = min(highest, len(x) + (0 if through is None else len(through)) - 1)
    options = {"prior": prior, "degree_prior": degree_prior, "through": through, "missing": missing}
    options |= {"noise": noise, "progress": progress}

    arrays = {"Y": data}
    for name, value in (("sigma", sigma), ("weights", weights)):
        if value is not None:
            labelled = isinstance(value, xr.DataArray) or not np.ndim(value)
            arrays[name] = xr.DataArray(value, dims=None if labelled else [along])
    try:
        arrays = dict(
            zip(arrays, xr.align(*arrays.values(), join="exact", copy=False), strict=True)
        )
    except ValueError as error:
        raise ValueError(
            "The noise and the data have different coordinates. Align them first, as with "
            "sigma.reindex_like(data)."
        ) from error
    arrays = {
        n: a.chunk({along: -1}) if a.chunks and along in a.dims else a for n, a in arrays.items()
    }
    core = [[along] if along in array.dims else [] for array in arrays.values()]
    results = xr.apply_ufunc(
        partial(
            _fit_block,
            x,
            degree,
            highest + 1,
            read_level(level),
            dict(zip(arrays, map(bool, core), strict=True)),
            options,
        ),
        *arrays.values(),
        input_core_dims=core,
        output_core_dims=[*[["power"]] * 4, [along], *[()] * (len(_RESULTS) - 5)],
        dask="parallelized",
        output_dtypes=list(_RESULTS.values()),
        dask_gufunc_kwargs={"output_sizes": {"power": highest + 1}},
        keep_attrs=False,
    )
    found = dict(zip(_RESULTS, results, strict=True))
    found["fitted"] = found["fitted"].transpose(*data.dims, ...).assign_attrs(data.attrs)
    attrs = {"x": dim} | ({"x_unit": axis.unit} if axis.unit else {})
    attrs |= {"y_unit": str(unit)} if unit else {}
    return xr.Dataset(found, {"power": np.arange(highest + 1), **data.coords}, attrs)


def _fit_block(
    x: Data,
    degree: Degrees,
    terms: int,
    level: float,
    per_point: dict[str, bool],
    options: dict[str, Any],
    *arrays: Any,
) -> tuple[Any, ...]:
    """`arrays` are Y and the noise, with x last in those that are `per_point`."""
    arrays = tuple(
        a if along else np.expand_dims(a, -1)
        for a, along in zip(arrays, per_point.values(), strict=True)
    )
    shape = np.broadcast_shapes(*(array.shape[:-1] for array in arrays))
    tables: dict[str, Any] = {
        name: (a if a.ndim == 1 and name != "Y" else np.broadcast_to(a, (*shape, a.shape[-1])))
        .reshape(-1, a.shape[-1])
        .T
        for name, a in zip(per_point, arrays, strict=True)
    }
    fits = fit_many(x, degree=degree, **tables, **options)
    padded = np.zeros((4, len(fits), terms))
    padded[..., : fits.coef.shape[1]] = fits.coef, fits.stderr, *fits.coef_interval(level)
    padded[:, fits.degree < 0] = np.nan
    fitted = fits.predict(x).T
    results = *padded, fitted, *(np.array(getattr(fits, name)) for name in list(_RESULTS)[5:])
    return tuple(result.reshape(shape + result.shape[1:]) for result in results)
