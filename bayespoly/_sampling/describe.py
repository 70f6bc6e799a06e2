"""From the chains to the state of a fit, with the sampler's own lines of the summary."""

import warnings
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, cast

import numpy as np

from bayespoly._data.retained import Retained
from bayespoly._model.candidates import Family
from bayespoly._model.copies import copies_note
from bayespoly._model.state import State
from bayespoly._noise.noise import Noise
from bayespoly._posterior.draws import Draws
from bayespoly._sampling.convergence import Convergence
from bayespoly._sampling.degrees import Search
from bayespoly._sampling.method import Sampling
from bayespoly._sampling.setting import Setting


def describe(search: Search, idata_options: Mapping[str, Any]) -> State:
    setting, selection = search.setting, search.selection
    model = setting.model
    if len(selection.degrees) == 1 < len(setting.candidates):
        model = replace(model, degrees=tuple(selection.degrees.tolist()), degree_prior=None)
    plausible = selection.degrees[selection.plausible].tolist()
    checks = {d: run.convergence for d, run in search.runs.items() if d in plausible}
    convergence = Convergence.worst(
        c for d, c in checks.items() if d == search.best or not c.usable
    )
    noise = Noise.as_stated(setting.data.noise)
    posteriors = {d: replace(search.posterior(d), noise_model=noise) for d in plausible}
    notes = {"Noise": _noise(setting, posteriors[search.best]), **copies_note(setting.data)}
    effort = search.runs[search.best].effort
    chains = f"{effort.chains} chain{'s' * (effort.chains > 1)} of {effort.draws:,} draws"
    notes["Sampler"] = f"NUTS, {chains}. {convergence} {convergence.advice()}".strip()
    if np.isfinite((evidence := search.evidence[search.best]).value):
        notes["Sampler"] += f" Log evidence {evidence.value:.3f} ± {evidence.error:.3f}."
    method = Sampling(
        notes,
        chains=search.options.chains,
        convergence=convergence._asdict(),
        log_evidence_error=[estimate.error for estimate in search.evidence.values()],
        idata=dict(idata_options),
    )
    by_degree = {degree: estimate.value for degree, estimate in search.evidence.items()}
    family = Family(model, noise, setting.factor, by_degree, posteriors=dict(posteriors))
    retained = Retained.of(setting.data)
    return State(setting.data.variables, model, (family,), selection, retained, method)


def warn_unless_converged(state: State) -> None:
    """To be called from the function that the user called."""
    convergence = Convergence(**cast(Sampling, state.method).convergence)
    if not convergence.passed:
        message = f"The sampler's checks failed: {convergence} {convergence.advice()}"
        warnings.warn(message, stacklevel=3)


def _noise(setting: Setting, draws: Draws) -> str:
    size = f"{draws.noise:.4g}"
    if setting.noise_degree:
        scales = np.exp(setting.noise_terms.matrix(setting.data.x) @ draws.log_noise.mean(axis=0))
        size = f"{scales.min():.3g} to {scales.max():.3g}"
    text = f"Student-t with scale {size}" if setting.student else f"standard deviation {size}"
    text += " at average precision" * (setting.data.noise.precision is not None)
    text += ", as stated" * setting.noise_stated
    if setting.noise_degree:
        text += f", whose log is a polynomial of degree {setting.noise_degree}"
    if setting.student:
        low, middle, high = np.quantile(draws.noise_dof, [0.025, 0.5, 0.975])
        text += f", and {middle:.1f} degrees of freedom (95%: {low:.1f} to {high:.1f})"
    if setting.kind.x_errors:
        text += ". The stated errors in x come on top; bands and predictions are for exact x"
    return f"{text}."
