"""From the chains to the state of a fit, with the sampler's own lines of the summary."""

import warnings
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from bayespoly._model.recipe import Recipe
from bayespoly._model.retained import Retained
from bayespoly._model.state import State
from bayespoly._posterior.draws import Draws
from bayespoly._sampling.convergence import Convergence
from bayespoly._sampling.degrees import Search


def describe(search: Search, idata_options: Mapping[str, Any]) -> State:
    setting, selection = search.setting, search.selection
    recipe = setting.recipe
    if len(selection.degrees) == 1 < len(setting.candidates):
        recipe = Recipe(recipe.prior, tuple(selection.degrees.tolist()))
    plausible = selection.degrees[selection.plausible].tolist()
    convergence = Convergence.worst(search.runs[d].convergence for d in plausible if d in search.runs)
    posteriors = {degree: search.posterior(degree) for degree in plausible}
    details = {
        "likelihood": "student" if setting.student else "normal",
        "noise_degree": setting.noise_degree,
        "x_sigma": setting.kind.x_errors,
        "chains": search.options.chains,
        "convergence": convergence._asdict(),
        "log_evidence_error": [estimate.error for estimate in search.evidence.values()],
        "idata": dict(idata_options),
    }
    state = State(
        setting.digest, recipe, selection, dict(posteriors), Retained.of(setting.data), "sampling"
    )
    notes = dict(_model_notes(search, posteriors[state.degree]))
    run = search.runs[state.degree]
    notes["Sampler"] = (
        f"NUTS, {run.effort.chains} chains of {run.effort.draws:,} draws. {convergence} "
        f"{convergence.advice()}"
    ).strip()
    if np.isfinite((evidence := search.evidence[state.degree]).value):
        notes["Evidence"] = f"log evidence {evidence.value:.2f} ± {evidence.error:.2g}."
    return replace(state, notes=notes, details=details)


def warn_unless_converged(state: State) -> None:
    """To be called from the function that the user called."""
    convergence = Convergence(**state.details["convergence"])
    if not convergence.passed:
        message = f"The sampler's checks failed: {convergence} {convergence.advice()}"
        warnings.warn(message, stacklevel=3)


def _model_notes(search: Search, draws: Draws) -> Iterator[tuple[str, str]]:
    setting = search.setting
    size = f"{'scale' if setting.student else 'standard deviation'} {draws.noise:.4g}"
    if setting.noise_degree:
        rows = setting.data.x[:: max(len(setting.data.x) // 5000, 1)]
        logs = setting.noise_basis.design(rows) @ draws.log_noise.mean(axis=0)
        size = f"{size.rsplit(' ', 1)[0]} {np.exp(logs.min()):.3g} to {np.exp(logs.max()):.3g}"
    size += " at average precision" * (setting.data.noise.precision is not None)
    size += ", as stated" * setting.noise_stated
    if setting.noise_degree:
        size += f"; its log is a polynomial of degree {setting.noise_degree}"
    if setting.student:
        low, middle, high = np.quantile(draws.noise_dof, [0.025, 0.5, 0.975])
        yield "Noise", f"Student-t, {size}."
        yield (
            "Tails",
            f"{middle:.3g} degrees of freedom (95%: {low:.3g} to {high:.3g}). "
            "outliers() lists the points that are discounted.",
        )
    elif setting.noise_degree:
        yield "Noise", f"{size}."
    if setting.kind.x_errors:
        yield "Errors in x", "as stated. Bands and predictions are for exact x."
