import pytest
from numpy.testing import assert_array_equal

import bayespoly as bp


@pytest.mark.parametrize(
    "ask",
    [
        lambda fit: fit.derivative().band([0, 1], simultaneous=True),
        lambda fit: fit.integral(0, 0.4).interval(),
        lambda fit: fit.curvature(0.25).interval(),
        lambda fit: fit.minimum().x.interval(),
        lambda fit: fit.probability_monotone(bounds=(0, 0.25)),
        lambda fit: fit.inverse(0.5).branches[1].x.interval(),
        lambda fit: fit.inverse(0.5, exact=True).branches[0].x.interval(),
    ],
)
def test_a_loaded_fit_gives_identical_answers(wave, tmp_path, ask):
    wave.save(tmp_path / "fit.json")
    assert_array_equal(ask(bp.load(tmp_path / "fit.json")), ask(wave))
