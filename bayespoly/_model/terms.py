"""The search for the terms of several inputs that the evidence favours.

It alternates between learning the inputs' relevance on some terms, and taking the terms that this
gives the largest variance. Every set holds the divisors of its terms, so it is the same set of
polynomials wherever x has its origin.
"""

import heapq
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from bayespoly._engine.factor import Factor
from bayespoly._engine.problem import Problem
from bayespoly._model.model import Model
from bayespoly._model.pruning import idle_inputs, terms_that_matter
from bayespoly._model.tails import supported_powers
from bayespoly._noise.rows import Rows
from bayespoly._numerics.arrays import blocks, spread_sample
from bayespoly._numerics.qr import triangle
from bayespoly._terms.chosen import Chosen
from bayespoly._terms.design import Design
from bayespoly._terms.polynomial import Polynomial
from bayespoly._types import Array, Integers, Mask
from bayespoly.priors._relevance import Relevance, Shrunk, Term

HIGHEST_POWER = 32
#: The most terms in each round, besides one for each input.
_BUDGETS = 60, 120, 200, 300, 450, 450
#: The log posterior that a round must gain. Among more inputs, more of it comes by chance.
_GAIN, _GAIN_PER_INPUT = 1.0, 0.2
#: The most steps of the optimiser in a round, and at the end.
_STEPS, _LAST_STEPS = 25, 50
#: How many of the most relevant inputs may join a term without the residuals' pointing to it.
_PARTNERS = 16
#: How many terms the residuals nominate in each round, and the highest lone power among them.
_NOMINEES, _NOMINATED_POWER = 12, 12
#: A term is left out if its prior variance is under this share of what the data can resolve.
_UNSEEN = 0.004
#: The data say little about a doubtful term's variance, so its mean is well above its likeliest
#: value. This is the log of their ratio. It grows as the terms use up the points that could have
#: checked those variances.
_DOUBT = 1.6
#: The search sees at most so many rows. The last choice, among its terms, is by them all.
_MOST_ROWS = 2**15
#: The seconds before a progress bar appears.
_PATIENCE = 4


@dataclass(frozen=True, eq=False)
class Search:
    """Where the search stands."""

    #: All the terms of a modest degree, on the box of the data.
    box: Design
    #: The terms that are listed in any case.
    required: frozenset[Term]
    #: The highest power of each input that the user and the data's tails allow.
    limits: Integers
    relevance: Relevance
    #: Those of the last round, without the constant.
    terms: Sequence[Term] = ()
    #: The inputs that have shown no effect. Each keeps only its own term, unless nominated.
    idle: Mask | bool = False

    @classmethod
    def start(cls, model: Model, points: Array) -> "Search":
        box, limits = model.design(points), np.full(points.shape[1], HIGHEST_POWER)
        given = {axis: power for axis, power in enumerate(model.powers) if power is not None}
        limits[list(given)] = list(given.values())
        required: list[Term] = [((axis, power),) for axis, power in given.items() if power]
        if exact := len(model.through):  # The curve needs the terms to pass through them, and more.
            allowed = (box.exponents <= limits).all(axis=1)
            matrix = box.matrix(model.through[:, :-1]) * allowed
            ranks = (np.linalg.matrix_rank(matrix[:, box.orders <= d]) for d in range(box.degree))
            degree = max(sum(rank < exact for rank in ranks), 1)
            required += terms_of(box.exponents[allowed & (box.orders <= degree)])
        return cls(box, frozenset(with_divisors(required)), limits, Relevance(len(limits)))

    @property
    def design(self) -> Polynomial:
        return self._design(self.terms)

    @property
    def pool(self) -> Polynomial:
        """The terms to keep a factor of, so that more data can change the choice."""
        return self._design(ordered({*self.terms, *terms_of(self.box.exponents)}))

    def restrained(self, rows: Rows, count: int) -> "Search":
        """With no power that the tails of the rows cannot support. The data have `count`."""
        rows, logs = _sample(rows), self.relevance.log_variances(self.terms)
        problem = _problem(Factor.of(rows, self.design))
        limits = np.minimum(self.limits, supported_powers(rows, self.design, problem, logs, count))
        for axis, power in (factor for term in self.required for factor in term):
            limits[axis] = max(limits[axis], power)
        if (limits == self.limits).all():
            return self
        return replace(self, limits=limits).grown(rows, count)

    def choose(self, pool: Factor) -> Chosen:
        """The choice among the terms of a factor."""
        exponents = pool.design.exponents
        allowed = (exponents <= np.minimum(self.limits, _distinguished(pool))).all(axis=1)
        allowed &= ~(exponents * self.idle).any(axis=1) | (pool.design.orders == 1)
        terms = ordered({*terms_of(exponents[allowed]), *self.required})
        search = replace(self, box=pool.design, terms=terms)
        design = search.design
        problem = _problem(pool.only(design))
        if not self.relevance.effects:
            search = search._tuned(problem, 2 * _LAST_STEPS)
        search = replace(search, relevance=search.relevance.woken(problem, terms, self._rivals)[0])
        logs = search._tuned(problem, _LAST_STEPS).relevance.log_variances(terms)
        required = np.array([True, *(term in self.required for term in terms)])
        logs = np.where(required[1:], np.maximum(logs, 0), logs)
        found = Shrunk.of(problem, logs)
        doubt = _DOUBT * (1 - math.log(max(1 - found.determined.sum() / (pool.count - 1), 0.005)))
        listed, doubtful = terms_that_matter(design, found, logs, required, doubt)
        order = np.concatenate([np.flatnonzero(listed), np.flatnonzero(doubtful)])
        chosen = design.exponents[order], (np.append(0, logs) + doubt * doubtful)[order]
        return Chosen(design.lower, design.upper, *chosen, int(listed.sum()), self.limits)

    def _design(self, terms: Sequence[Term]) -> Polynomial:
        return Polynomial(self.box.lower, self.box.upper, exponents_of(terms, self.box.inputs))

    def grown(self, rows: Rows, count: int) -> "Search":
        """After rounds on these rows, until the evidence stops rising. The data have `count`."""
        from tqdm.auto import tqdm

        rows = _sample(rows)
        powers = np.minimum(self.limits, [len(np.unique(column)) - 1 for column in rows.x.T])
        search, nominees, last = self, list[Term](), -math.inf
        lone: list[Term] = [((axis, 1),) for axis in np.flatnonzero(powers).tolist()]
        budgets = [budget for budget in _BUDGETS if 2 * budget > len(self.terms)] or _BUDGETS[-1:]
        for budget in tqdm(budgets, "Choosing terms", unit=" rounds", leave=False, delay=_PATIENCE):
            budget = min(budget, 100 + 4 * len(rows)) + len(powers)
            active = np.where(search.idle, 0, powers)
            terms = _likeliest(search.relevance, active, budget, math.log(_UNSEEN / count))
            is_full = len(terms) >= budget
            terms = ordered(with_divisors([*lone, *terms, *nominees, *self.required]))
            search = replace(search, terms=terms)
            problem = _problem(Factor.of(rows, design := search.design))
            search = search._tuned(problem, _STEPS)
            found = Shrunk.of(problem, logs := search.relevance.log_variances(terms))
            search = replace(search, idle=idle_inputs(design, found, logs))
            score = found.log_evidence + search.relevance.log_prior
            search, nominees = search._joined(rows, _nominees(rows, design, problem, found, powers))
            needs_room = is_full and found.determined[len(lone) :].sum() > len(terms) / 5
            if score < last + _GAIN + _GAIN_PER_INPUT * len(lone) and not (nominees or needs_room):
                break
            last = score
        return search

    def _joined(self, rows: Rows, nominees: Sequence[Term]) -> tuple["Search", list[Term]]:
        """With the terms that stand out clearly, and those. The other nominees must not stay:
        picked for their likeness to the noise, they would raise the variance of their kind."""
        terms = ordered(with_divisors([*self.terms, *nominees]))
        problem = _problem(Factor.of(rows, self._design(terms)))
        relevance, clear = self.relevance.woken(problem, terms, self._rivals)
        idle = np.asarray(self.idle & ~exponents_of(clear, len(self.limits)).any(axis=0))
        terms = ordered(with_divisors([*self.terms, *clear]))
        return replace(self, terms=terms, relevance=relevance, idle=idle), clear

    @property
    def _rivals(self) -> int:
        """About how many terms a round looks at."""
        return len(self.terms) + 2 * len(self.limits) ** 2

    def _tuned(self, problem: Problem, steps: int) -> "Search":
        return replace(self, relevance=self.relevance.tuned(problem, self.terms, steps))


def terms_of(exponents: Integers) -> list[Term]:
    return [tuple((j, row[j]) for j in np.flatnonzero(row).tolist()) for row in exponents.tolist()]


def exponents_of(terms: Sequence[Term], inputs: int) -> Integers:
    """Those of the constant and the terms."""
    exponents = np.zeros((len(terms) + 1, inputs), int)
    for row, term in zip(exponents[1:], terms, strict=True):
        for axis, power in term:
            row[axis] = power
    return exponents


def ordered(terms: Iterable[Term]) -> list[Term]:
    """In the order of scikit-learn's PolynomialFeatures, without the constant."""
    return sorted(
        filter(None, terms), key=lambda t: (sum(p for _, p in t), [(j, -p) for j, p in t])
    )


def with_divisors(terms: Iterable[Term]) -> set[Term]:
    found: set[Term] = {()}
    for term in terms:
        if term not in found:
            found.update(_divisors(term))
    return found


def _divisors(term: Term) -> Iterator[Term]:
    for factors in product(*([(axis, p) for p in range(power + 1)] for axis, power in term)):
        yield tuple(factor for factor in factors if factor[1])


def _times(term: Term, axis: int, power: int) -> Term:
    powers = dict(term)
    return tuple(sorted({**powers, axis: powers.get(axis, 0) + power}.items()))


def _sample(rows: Rows) -> Rows:
    many = len(rows) > _MOST_ROWS
    return rows[np.unique(spread_sample(len(rows), _MOST_ROWS))] if many else rows


def _problem(factor: Factor) -> Problem:
    return Problem.of(factor, np.empty((0, 0)))


def _likeliest(relevance: Relevance, powers: Integers, budget: int, least: float) -> list[Term]:
    """The linear terms, and those of largest variance down to the log variance `least`."""
    highest = powers.tolist()
    lone: list[Term] = [((axis, 1),) for axis in np.flatnonzero(powers).tolist()]
    known = [e[1] for e in relevance.effects if e[0] in ("term", "shown")]
    known = [term for term in known if all(power <= highest[axis] for axis, power in term)]
    # Terms that were kept for their likeness to the noise would raise the variance of their kind.
    relevance = relevance.without_chance()
    offered, found = {*lone, *known}, {(), *lone}
    heap = sorted((-relevance.log_variance(term), term) for term in offered)
    partners = list(dict.fromkeys(axis for _, term in heap for axis, _ in term))[:_PARTNERS]
    while heap and len(found) <= budget and -heap[0][0] > least:
        term = heapq.heappop(heap)[1]
        found.update(_divisors(term))
        own = dict(term)
        # An even or an odd function has only every other power.
        for axis, step in [*product({*own, *partners}, [1]), *product(own, [2])]:
            allowed = own.get(axis, 0) + step <= highest[axis]
            if allowed and (child := _times(term, axis, step)) not in offered:
                offered.add(child)
                heapq.heappush(heap, (-relevance.log_variance(child), child))
    return ordered(found)


def _nominees(
    rows: Rows, design: Polynomial, problem: Problem, found: Shrunk, powers: Integers
) -> list[Term]:
    """The terms most like the residuals: lone powers, and an input times a leading term."""
    inputs, terms = design.inputs, terms_of(design.exponents)
    lone: list[Term] = [((axis, 1),) for axis in range(inputs)]
    leading = [terms[i] for i in 1 + np.argsort(-np.abs(found.mean[1:]))[:30]]
    squares: list[Term] = [((axis, 2),) for axis in range(inputs)]
    left = list(dict.fromkeys([*lone, *squares, *leading]))
    high = [((j, p),) for j in range(inputs) for p in range(2, _NOMINATED_POWER + 1)]
    columns = replace(design, _exponents=exponents_of([*left, *high], inputs)[1:])
    misses = rows.y - design.evaluate(rows.x, problem.coefficients(found.mean[None])[0])
    pulls, weight = rows.isolate(misses[:, None] / problem.unit)
    pulls = pulls[:, 0] * weight
    sums = np.zeros((2, len(left) * inputs + len(high)))
    for block in blocks(len(rows), 2**21 // columns.size + 1):
        matrix = columns.matrix(rows.x[block])
        for total, values, by in zip(sums, (matrix, matrix**2), (pulls, weight**2), strict=True):
            products = (values[:, : len(left)].T * by[block]) @ values[:, :inputs]
            total += np.append(products, by[block] @ values[:, len(left) :])
    nominees: dict[Term, None] = {}
    for index in np.argsort(-np.abs(sums[0]) / np.sqrt(sums[1] + 1e-300)).tolist():
        which, axis = divmod(index, inputs)
        term = _times(left[which], axis, 1) if which < len(left) else high[index - len(sums[0])]
        if all(power <= powers[j] for j, power in term):
            nominees[term] = None
        if len(nominees) == _NOMINEES:
            break
    return list(nominees)


def _distinguished(pool: Factor) -> Integers:
    """The highest power of each input that the data can tell from its lower powers."""
    exponents = pool.design.exponents
    highest = np.zeros(pool.design.inputs, int)
    for axis, powers in enumerate(exponents.T):
        lone = pool.triangle[:, powers == exponents.sum(axis=1)]
        pivots = np.abs(triangle(lone).diagonal())
        highest[axis] = np.logical_and.accumulate(pivots > 1e-10 * pivots[0]).sum() - 1
    return highest
