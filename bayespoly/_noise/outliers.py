"""Blunders: a few rows that lie too far off to say anything about the curve."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise, permutations
from typing import Any

import numpy as np
from scipy import special

from bayespoly._data.axes import Axis
from bayespoly._noise.deletion import best_deletions
from bayespoly._noise.learning import Estimate, Learnable, Residuals, Trial, log_scarcity
from bayespoly._noise.noise import Shape, log_size_density
from bayespoly._noise.rows import Rows
from bayespoly._numerics.arrays import blocks, spread_sample
from bayespoly._terms.polynomial import Polynomial
from bayespoly._types import Array, Integers, Mask

#: The share of blunders has the prior Beta(1, _INLIERS).
_INLIERS = 20
#: In standard deviations, no blunder is nearer than the first; the second starts a search.
_NEAREST, _SUSPECT = 4.0, 3.0
#: Up to this many rows, blunders can bend the curve and hide each other.
MASKING = 64
#: Among fewer rows than this a real peak looks like a blunder, so the odds fall.
_FEW = 25
_MEDIAN_SIZE = 0.6745  # Of a standard normal.
_ROUNDS = 12


@dataclass(frozen=True, eq=False)
class Outliers(Learnable):
    """Each blunder's distance from the curve may be of any order, so the fit leaves it out."""

    name, stage, odds = "outliers", 0, 0.1

    #: Positions in the user's arrays.
    rows: Integers

    def apply(self, rows: Rows) -> Rows:
        dropped = np.isin(rows.labels, self.rows)
        return rows.without(dropped) if dropped.any() else rows

    @property
    def discounted(self) -> Integers:
        return self.rows

    def describe(self, sizes: Mapping[str, Any], axes: Sequence[Axis]) -> str:
        count = len(self.rows)
        return (
            "1 row is an outlier"
            if count == 1
            else f"{count or 'no':{',' * bool(count)}} rows are outliers"
        )

    @classmethod
    def suspected(cls, residuals: Residuals) -> Mask:
        count, far = residuals.count, np.zeros(len(residuals.z), bool)
        ranked = np.take_along_axis(residuals.z, residuals.order(residuals.x[:, 0]), axis=1)
        # A curve that passes for noise hides a blunder, but not from its neighbours.
        spikes = np.diff(ranked, 2) * (np.arange(2, ranked.shape[1]) < count[:, None])
        for values in (residuals.studentized, spikes)[: 1 + (spikes.shape[1] > 8)]:
            sizes = np.sort(np.abs(values), axis=1)
            middle = sizes[np.arange(len(sizes)), -np.minimum(count // 2 + 1, sizes.shape[1])]
            far |= (
                sizes[:, -1] * _MEDIAN_SIZE
                > np.sqrt(2 * np.log(count) + 7 + 4 * (count > MASKING)) * middle
            )
        # The curve bends to meet a blunder near an end, which then has most of the leverage.
        pliant = (residuals.present & (residuals.slack < 0.2)).any(axis=1)
        return np.asarray((far | pliant) & (count >= 6))

    @classmethod
    def propose(cls, trial: Trial, assumed: bool) -> Sequence[Trial]:
        if not assumed and _mostly_one_value(trial.observed.y):
            return []
        observed, starts = trial.observed, [_robust_distances(trial) > _SUSPECT]
        if len(observed) <= MASKING and observed.correlation is None:
            rows = observed.with_spread(trial.sigma)
            starts += best_deletions(rows, max(trial.highest, 1), 3)
        else:
            starts.append(starts[0] | (trial.doubt**2 > 0.5))
            starts += [_off_the_median(observed)] if observed.x.shape[1] == 1 else []
        seen: set[bytes] = set()
        found = [each for start in starts for each in _settle(trial, start, seen)]
        if assumed and not found:
            return [trial.having(cls(0.0, np.empty(0, int)))]
        return sorted(found, key=lambda each: each.log_posterior)[-1:]


def blunders(estimate: Estimate, rows: Rows, count: int, known: int = 0) -> Integers:
    """The labels of the blunders among further rows, judged by an estimate's curve and noise.

    They belong to data of `count` rows, which have `known` other blunders.
    """
    rows, suspects = rows.uncorrelated, []
    if _mostly_one_value(rows.y[spread_sample(len(rows), min(len(rows), 1000))]):
        return np.empty(0, int)
    even = not estimate.noise.parts and rows.precision is None
    for block in blocks(len(rows), 2**16):
        part = rows[block]
        misses = part.y - estimate.design.evaluate(part.x, estimate.mean)
        sigma = estimate.sigma_at(part[:1] if even else part)
        suspects.append(block.start + np.flatnonzero(np.abs(misses) > _NEAREST * sigma))
    far = rows[np.concatenate(suspects)]
    fitted, doubt = estimate.at(far.x)
    sigma = np.maximum(estimate.sigma_at(far), estimate.resolution / 2)
    gains = _log_ratio(estimate, (far.y - fitted) / sigma, doubt / sigma)
    return far.labels[_most_probable(gains, count, known)]


def _settle(trial: Trial, suspects: Mask, seen: set[bytes]) -> Iterator[Trial]:
    """Leave the suspects out, judge every row by the rest, and repeat until that is stable.

    Yields each fit all of whose suspects are found to be blunders.
    """
    labels, shape = trial.observed.labels, trial.noise.shape
    for _ in range(_ROUNDS):
        if suspects.tobytes() in seen or not 0 < suspects.sum() <= max(len(labels) // 4, 1):
            return
        seen.add(suspects.tobytes())
        trial = trial.having(Outliers(0.0, labels[suspects]))
        errors, doubt = _left_out(trial)
        found = _most_probable(_log_ratio(trial.estimate, errors, doubt, shape), len(labels))
        misses = errors * trial.sigma
        found &= ~(_features(trial, found, misses) | _steep_ends(trial, misses))
        if found[suspects].all():
            weight = blunder_log_density(errors[suspects], trial.sigma[suspects]).sum()
            weight += _log_prior(int(suspects.sum()), len(labels))
            yield trial.reweighed(Outliers(float(weight), labels[suspects]))
        # Blunders that hide each other stand out by a robust scale first.
        stable = (found == suspects).all()
        suspects = found | (_robust_distances(trial) > _NEAREST) if stable else found


def _mostly_one_value(y: Array) -> bool:
    """As in daily rainfall, where the other values are the events, unless they are one or two."""
    return 2 < int(np.count_nonzero(y != np.median(y))) < len(y) / 2


def _off_the_median(rows: Rows) -> Mask:
    """The rows far from a wide running median, which no burst of blunders can bend."""
    from scipy.ndimage import median_filter

    order, half = np.argsort(rows.x[:, 0], kind="stable"), len(rows) // 8
    # The window stops short of the ends, where padding would fill it with a burst that lies there.
    inner, level = slice(half, len(rows) - half), rows.y[order]
    terms = Polynomial.spanning(rows.x, 3).matrix(rows.x[order])
    # On a slope the running median is the row's own value, so the trend is removed first.
    for size in 2, 4:
        median = median_filter(level, 2 * half + 1)[inner]
        level = level - terms[:, :size] @ np.linalg.lstsq(terms[inner, :size], median)[0]
    misses = np.empty(len(rows))
    misses[order] = level - np.pad(median_filter(level, 2 * half + 1)[inner], half, mode="edge")
    sizes = np.abs(misses * rows.weight)
    return np.asarray(sizes > 1.5 * _NEAREST * np.quantile(sizes, 0.75))


def _features(trial: Trial, far: Mask, misses: Array) -> Mask:
    """The far rows that are a part of the curve, such as a narrow peak.

    They are neighbours whose misses swell and fade in turn, which blunders' do only by chance.
    """
    x, features = trial.observed.x, np.zeros(len(far), bool)
    if x.shape[1] > 1 or far.sum() < 2:
        return features
    order = np.lexsort((misses, x[:, 0]))
    side = (np.sign(misses) * far)[order]
    edges = np.flatnonzero(np.diff(side, prepend=0, append=0))
    for start, stop in pairwise(edges.tolist()):
        run = order[start:stop]
        if not side[start] or len(np.unique(x[run])) < (2 if start == 0 or stop == len(x) else 3):
            continue
        sizes = np.concatenate([[0] * (start > 0), np.abs(misses[run]), [0] * (stop < len(x))])
        one_hump = (
            np.abs(np.diff(sizes)).sum() < (1.2 + (start > 0 and stop < len(x))) * sizes.max()
        )
        features[run] = one_hump and np.abs(misses[run]).min() < sizes.max() / 2
    return features


def _steep_ends(trial: Trial, misses: Array) -> Mask:
    """The end rows that carry on a steepening curve, as at the start of a root or a logarithm.

    No polynomial through the other rows foresees such a turn, so the miss is the polynomial's.
    """
    x, steep = trial.observed.x, np.zeros(len(misses), bool)
    if x.shape[1] > 1:
        return steep
    for end, other in permutations((x.min(), x.max())):
        places = end + (other - end) * np.array([[0], [0.01], [0.1], [0.11]])
        values = trial.estimate.design.evaluate(places, trial.estimate.mean)
        # What the curve would rise, outwards, in a tenth of the range.
        rise, before = 10 * (values[::2] - values[1::2])
        if abs(rise) > max(1.5 * abs(before), np.ptp(trial.fitted) / 10):
            steep |= (x[:, 0] == end) & (misses * np.sign(rise) > 0) & (np.abs(misses) < abs(rise))
    return steep


def _left_out(trial: Trial) -> tuple[Array, Array]:
    """Each observation's error on a fit without it, and that curve's doubt; both over the noise."""
    fitted, dof = trial.place >= 0, trial.estimate.dof
    slack = np.where(fitted, np.maximum(1 - trial.doubt**2, 0.02), 1)
    errors = trial.errors / slack
    # Without a row, the noise is learnt from the others alone.
    others = np.ones(len(errors))
    if 1 < dof < math.inf:
        others = np.where(
            fitted,
            np.maximum(dof - errors.clip(-1e9, 1e9) ** 2 * slack, 0.05 * dof) / (dof - 1),
            1,
        )
    floor = np.maximum(trial.resolution / 2, 1e-12 * np.abs(trial.fitted).max()) / trial.sigma
    return errors / np.maximum(np.sqrt(others), floor), trial.doubt / np.sqrt(slack)


def _robust_distances(trial: Trial) -> Array:
    """Each observation's distance from the fit to the others, in robust standard deviations."""
    errors, doubt = _left_out(trial)
    distances = np.abs(errors) / np.hypot(1, doubt)
    least = min(trial.resolution / float(np.median(trial.sigma)), 1) if trial.resolution else 1e-3
    scale = 1.0 if trial.rows.known else 0.0
    return np.asarray(distances / max(float(np.median(distances)) / _MEDIAN_SIZE, least, scale))


def _log_ratio(
    estimate: Estimate, errors: Array, doubt: Array, shape: Shape | None = None
) -> Array:
    """The log Bayes factor of each error being a blunder rather than noise."""
    spread, dof = np.hypot(1, doubt), min(estimate.dof, 1e9)
    z = np.clip(errors / spread, -1e100, 1e100)
    constant = math.lgamma((dof + 1) / 2) - math.lgamma(dof / 2) - math.log(math.pi * dof) / 2
    as_noise = constant - (dof + 1) / 2 * np.log1p(z * z / dof)
    if (shape := shape or estimate.noise.shape) is not None:
        as_noise = np.maximum(as_noise, np.logaddexp.reduce(shape.log_densities(z * spread, doubt)))
    return np.where(np.abs(z) > _NEAREST, blunder_log_density(z, 1.0) - as_noise, -np.inf)


def blunder_log_density(errors: Array, sigma: Array | float) -> Array:
    """That of a blunder, the log of whose size has a heavy tail."""
    logs = np.log(np.maximum(np.abs(errors), _NEAREST))
    return np.asarray(log_size_density(logs - math.log(_NEAREST), 3.5) - logs - np.log(2 * sigma))


def _log_prior(blunders: Integers | int, count: int) -> Any:
    """That of so many particular rows being the blunders, against none being so."""
    few = log_scarcity(count, _FEW)
    return (
        few + special.betaln(1 + blunders, _INLIERS + count - blunders) + math.log(_INLIERS + count)
    )


def _most_probable(log_ratios: Array, count: int, known: int = 0) -> Mask:
    """The most probable set of blunders, which is of the rows with the highest Bayes factors."""
    ranked = np.argsort(-log_ratios)[: count // 4 + 1]
    scores = log_ratios[ranked].cumsum() + _log_prior(known + 1 + np.arange(len(ranked)), count)
    scores = np.append(_log_prior(known, count) if known else -math.log(Outliers.odds), scores)
    found = np.zeros(len(log_ratios), bool)
    found[ranked[: scores.argmax()]] = True
    return found
