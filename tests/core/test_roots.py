import numpy as np
from numpy.testing import assert_allclose

from bayespoly._numerics.roots import rising_roots


def test_bisection_rescues_newton_where_it_diverges():
    roots = np.array([-3.0, 0.0, 1e-8, 7.5])

    def newton(which, at):
        offset = at - roots[which]
        return np.arctan(offset), np.arctan(offset) * (1 + offset**2)

    ends = np.full(4, 10.0)
    assert_allclose(rising_roots(newton, -ends, ends, ends), roots, rtol=1e-15, atol=1e-20)


def test_a_jump_gives_its_lower_side():
    def jump(_, at):
        return np.where(at < 0.3, -1.0, 1.0), np.full(1, np.nan)

    found = rising_roots(jump, np.zeros(1), np.ones(1), np.ones(1))
    assert 0.3 - 1e-15 <= found[0] < 0.3
