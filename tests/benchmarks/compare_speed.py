"""The classical baselines side by side with statsmodels and NumPy: python compare_speed.py."""

import warnings
from functools import partial

import numpy as np
import pandas as pd
import statsmodels.api as sm
from statsmodels.tools.eval_measures import aicc
from timing import seconds

import bayespoly as bp


def wave(count, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.uniform(0, 1, count)
    return x, np.sin(2 * np.pi * x) + 0.1 * rng.normal(size=count)


def report(label, ours, theirs):
    print(f"{label:44} {ours * 1e3:9.3f} ms {theirs * 1e3:9.3f} ms {theirs / ours:6.1f}x")


def statsmodels_table(x, y, degrees):
    """The classical columns of bp.compare; statsmodels has no evidence."""
    design, rows = np.polynomial.chebyshev.chebvander(2 * x - 1, max(degrees)), []
    for degree in degrees:
        fit = sm.OLS(y, design[:, : degree + 1]).fit()
        rmse, loo = np.sqrt(np.array([fit.ssr, fit.get_influence().ess_press]) / len(y))
        rows.append([rmse, fit.rsquared, loo, fit.aic, aicc(fit.llf, len(y), degree + 1), fit.bic])
    return pd.DataFrame(rows, columns=["rmse", "r2", "loo_rmse", "aic", "aicc", "bic"])


def with_errors(x, y, degree):
    fit = bp.least_squares.fit(x, y, degree)
    return fit.coef, fit.stderr


def statsmodels_with_errors(x, y, degree):
    fit = sm.OLS(y, np.vander(x, degree + 1, increasing=True)).fit()
    return fit.params, fit.bse


def descent_step(count):
    """Seconds per iteration, from the difference between a long run and a short one."""
    run = partial(bp.least_squares.gradient_descent, *wave(count), 9)
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        short, long = seconds(partial(run, max_iter=1), partial(run, max_iter=50_001), rounds=3)
    return (long - short) / 50_000


def main():
    print(f"{'':44} {'bayespoly':>12} {'other':>12}")
    case = (*wave(100_000), range(16))
    table = statsmodels_table(*case)
    np.testing.assert_allclose(bp.compare(*case)[table.columns], table, rtol=1e-9, atol=1e-12)
    times = seconds(partial(bp.compare, *case), partial(statsmodels_table, *case), rounds=3)
    report("compare, degrees 0-15, 1e5 / statsmodels", *times)

    for degree in (3, 9):
        case = (*wave(1_000_000), degree)
        times = seconds(partial(with_errors, *case), partial(np.polyfit, *case, cov=True))
        report(f"fit, degree {degree}, 1e6 / numpy.polyfit", *times)
        for count in (30, 1_000, 10_000, 100_000):
            case = (*wave(count), degree)
            times = seconds(partial(with_errors, *case), partial(statsmodels_with_errors, *case))
            report(f"fit, degree {degree}, {count:,} / statsmodels", *times)

    for count in (100, 1_000_000):
        print(f"a step of gradient descent on {count:,} points: {descent_step(count) * 1e6:.1f} us")


if __name__ == "__main__":
    main()
