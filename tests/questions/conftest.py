from dataclasses import replace

import numpy as np
import pytest

import bayespoly as bp
from bayespoly._posterior.draws import Draws


@pytest.fixture(scope="package")
def wave():
    """A fit with several plausible degrees, a peak and a trough."""
    x = np.linspace(0, 1, 40)
    fit = bp.fit(x, np.sin(2 * np.pi * x) + 0.1 * np.random.default_rng(0).standard_normal(40))
    assert fit.selection.probability.max() < 0.9
    return fit


@pytest.fixture(scope="package")
def as_draws():
    """Turns a closed-form fit into one that holds only draws, as a sampled fit does."""

    def convert(fit, count=4000, **changes):
        rng, posteriors = np.random.default_rng(5), {}
        for degree in fit.selection.degrees[fit.selection.plausible].tolist():
            sample = fit._state.best.family.posterior(degree).draw(count, rng)
            draws = Draws(sample.coef, sample.log_noise, sample.noise_dof)
            posteriors[degree] = replace(draws, **changes)
        return bp.Fit(
            replace(fit._state, families=(replace(fit._state.best.family, posteriors=posteriors),))
        )

    return convert
