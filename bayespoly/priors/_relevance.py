"""`Smooth` in several inputs: each has its own relevance and decay, which the evidence learns.

The log prior variance of a term's coefficient is a sum of effects: of its degree, of its inputs and
their powers, of the pairs among them, and of the term itself. The effects have priors of their own,
and are set to their most probable values: automatic relevance determination (MacKay, 1994).
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import combinations
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from scipy.linalg import lapack, svd

from bayespoly._engine.conditioned import Conditioned
from bayespoly._engine.problem import Problem
from bayespoly._engine.solver import Cells, log_evidence, score
from bayespoly._numerics.qr import stack_triangles
from bayespoly._terms.chosen import Chosen
from bayespoly._types import Array, Integers
from bayespoly.priors._prior import Prior, WeightedCells

#: The (input, power) of each of a term's factors, by input.
Term: TypeAlias = tuple[tuple[int, int], ...]
#: Its kind, and then what it belongs to.
Effect: TypeAlias = tuple[Any, ...]


class Belief(NamedTuple):
    """An effect's prior: exponential tails with these rates, rounded off near its `usual` value."""

    usual: float
    below: float
    above: float
    rounding: float = 0.5


def _surprise(beliefs: Array, effects: Array) -> tuple[float, Array]:
    """Less the log prior of the effects, from its peak, and its gradient. Each has a `Belief`."""
    _, below, above, rounding = beliefs.T
    steep, lean, middle = (above + below) / 2, (above - below) / 2, np.sqrt(above * below)
    shifted = effects - rounding * lean / middle  # This puts each prior's mode at zero.
    distance = np.hypot(shifted, rounding)
    total = steep @ distance + lean @ shifted - rounding @ middle
    return float(total), steep * shifted / distance + lean


BELIEFS = {
    "level": Belief(3.0, 0.3, 0.05),
    "decay": Belief(0.0, 0.5, 2.0),
    "factorial": Belief(-2.0, 2.0, 2.0),
    "interaction": Belief(0.5, 0.3, 3.0),
    "past degree": Belief(0.0, 0.5, 4.0),
    "input": Belief(0.0, 0.4, 1.0, 4.0),
    "input's decay": Belief(0.0, 0.8, 2.0, 1.0),
    "input's factorial": Belief(0.0, 3.0, 2.0, 1.0),
    "input's interaction": Belief(0.0, 0.7, 3.0, 1.0),
    "past power": Belief(0.0, 0.8, 4.0),
    "power": Belief(0.0, 1.5, 1.5, 1.0),
    "pair": Belief(0.0, 0.8, 1.5, 1.0),
    "term": Belief(0.0, 3.0, 1.5, 1.0),
    # Only a term that has stood out clearly has this one, which frees it from the rest of its kind.
    "shown": Belief(0.0, 0.2, 0.1),
}
#: Beyond these log variances a term is absent, or free, to all digits.
_LOWEST, _HIGHEST = -60.0, 80.0


@lru_cache(maxsize=2**15)
def effects_of(term: Term) -> tuple[tuple[Effect, float], ...]:
    """The effects on a term's log variance, and how many times each counts."""
    degree, others = sum(power for _, power in term), len(term) - 1
    found: list[tuple[Effect, float]] = [(("level",), 1), (("term", term), 1), (("shown", term), 1)]
    found += [(("decay",), degree - 1), (("interaction",), others)]
    # The coefficients of an entire function, such as exp or sin, fall as 1 / power!.
    factorials = {("input's factorial", axis): math.lgamma(power + 1) for axis, power in term}
    found += [(("factorial",), sum(factorials.values())), *factorials.items()]
    found += [(("past degree", lower), 1) for lower in range(1, min(degree, 7))]
    for axis, power in term:
        found += [(("input", axis), 1), (("power", axis, power), 1)]
        found += [(("input's decay", axis), power - 1), (("input's interaction", axis), others > 0)]
        found += [(("past power", axis, lower), 1) for lower in range(1, min(power, 4))]
    found += [(("pair", a, b), 1) for (a, _), (b, _) in combinations(term, 2)]
    return tuple(each for each in found if each[1])


class Shrunk(NamedTuple):
    """The posterior of all the coefficients under given prior variances."""

    log_evidence: float
    mean: Array
    #: root @ rootᵀ is the covariance, for unit noise.
    root: Array
    #: The noise's variance.
    noise: float
    #: How far the data determine each coefficient, from 0 to 1. The constant is left out.
    determined: Array

    @classmethod
    def of(cls, problem: Problem, log_variances: Array) -> "Shrunk":
        """The constant is flat and has no entry in `log_variances`. The evidence is relative."""
        stiffness = np.append(0, np.exp(-log_variances / 2))
        upper, fitted, rest = stack_triangles(
            problem.triangle[0], np.diag(stiffness).T, problem.target.T
        )
        squares = float(np.square(rest).sum() + problem.misfit[0] + problem.rounding[0])
        evidence = -log_variances.sum() / 2 - np.log(np.abs(upper.diagonal())).sum()
        if problem.noise is None:
            dof = max(problem.count[0] - 1, 1)
            noise, evidence = squares / dof, evidence - dof / 2 * math.log(squares)
        else:
            noise = problem.noise[0] ** 2
            evidence -= squares / noise / 2
        root = lapack.dtrtri(upper)[0]
        left = np.einsum("ij,ij->i", root, root) * stiffness**2
        return cls(evidence, root @ fitted[:, 0], root, noise, np.maximum(1 - left[1:], 0))


@dataclass(frozen=True)
class Relevance:
    """The effects that have been learnt, as departures from their usual values."""

    inputs: int
    effects: Mapping[Effect, float] = field(default_factory=dict)

    def log_variance(self, term: Term) -> float:
        learnt = self.effects.get
        total = sum(n * (BELIEFS[e[0]].usual + learnt(e, 0.0)) for e, n in effects_of(term))
        return total - self._crowding(term)

    def _crowding(self, term: Term) -> float:
        """Among many inputs, interactions are so many that they would soon mimic the noise."""
        return (len(term) - 1) * 2 * math.log(max(self.inputs / 9, 1))

    @property
    def log_prior(self) -> float:
        beliefs = np.array([BELIEFS[effect[0]] for effect in self.effects]).reshape(-1, 4)
        return -_surprise(beliefs, np.array(list(self.effects.values())))[0]

    def without_chance(self) -> "Relevance":
        """Without the small effects of single terms and pairs, which noise alone would give."""
        effects = self.effects.items()
        kept = {e: v for e, v in effects if e[0] not in ("term", "pair") or abs(v) > 1.5}
        return replace(self, effects=kept)

    def log_variances(self, terms: Sequence[Term]) -> Array:
        return np.clip([self.log_variance(term) for term in terms], _LOWEST, _HIGHEST)

    def tuned(self, problem: Problem, terms: Sequence[Term], steps: int) -> "Relevance":
        """After at most so many steps of L-BFGS. `terms` are the problem's, less the constant."""
        from scipy import optimize, sparse

        if not terms:
            return self
        columns: dict[Effect, int] = {}
        entries = [
            (count, row, columns.setdefault(effect, len(columns)))
            for row, term in enumerate(terms)
            for effect, count in effects_of(term)
            if effect[0] != "shown" or effect in self.effects
        ]
        counts, *where = zip(*entries, strict=True)
        features = sparse.csr_array((np.array(counts, float), tuple(where)))
        transposed = features.T.tocsr()
        beliefs = np.array([BELIEFS[effect[0]] for effect in columns])
        usual, steep = beliefs[:, 0], beliefs[:, 1:3].mean(axis=1)
        start = np.array([self.effects.get(effect, 0.0) for effect in columns])
        crowding = np.array([self._crowding(term) for term in terms])
        # Steps are measured in rough standard errors, which makes the problem nearly round.
        seen = Shrunk.of(problem, self.log_variances(terms)).determined
        unit = (transposed.power(2) @ (seen**2 / 2 + 0.01) + steep / (1 + abs(start))) ** -0.5

        def cost(step: Array) -> tuple[float, Array]:
            effects = start + unit * step
            wanted = features @ (usual + effects) - crowding
            logs = wanted.clip(_LOWEST, _HIGHEST)
            found = Shrunk.of(problem, logs)
            pull = (found.mean[1:] ** 2 * np.exp(-logs) / found.noise - found.determined) / 2
            surprise, slope = _surprise(beliefs, effects)
            slope -= transposed @ (pull * (logs == wanted))
            return surprise - found.log_evidence - before, unit * slope

        before = 0.0
        before = cost(0 * start)[0]
        options = {"maxfun": steps, "maxiter": steps, "gtol": 0.03, "ftol": 1e-5, "maxcor": 20}
        step = optimize.minimize(cost, 0 * start, jac=True, method="L-BFGS-B", options=options).x
        learnt = dict(zip(columns, (start + unit * step).tolist(), strict=True))
        return replace(self, effects={**self.effects, **learnt})

    def woken(
        self, problem: Problem, terms: Sequence[Term], rivals: int
    ) -> tuple["Relevance", list[Term]]:
        """With room for terms that the data show, whose variance is too small to grow; and those.

        Each must stand out among so many `rivals`. The statistic is Tipping and Faul's (2003).
        """
        logs = self.log_variances(terms)
        lifted = np.maximum(logs, -math.log(problem.count[0]) - 9)
        found = Shrunk.of(problem, lifted)
        seen, variances = found.determined.clip(1e-9, 1 - 1e-9), np.exp(lifted)
        squares = found.mean[1:] ** 2 / found.noise / (variances * seen * (1 - seen))
        growth = squares * (1 - seen) / seen
        hurdles = 2 * math.log(rivals) + 3 * np.array([len(term) for term in terms]) + 2
        clear = np.flatnonzero((growth > 10) & (squares > hurdles))
        effects, first = dict(self.effects), clear[np.argsort(-squares[clear])[:8]].tolist()
        for index in first:
            wanted = growth[index] * variances[index]
            effect = "shown", terms[index]
            effects[effect] = effects.get(effect, 0.0) + math.log(wanted) - logs[index]
        return replace(self, effects=effects), [terms[index] for index in first]


@dataclass(frozen=True)
class Learnt(Prior):
    """The prior of `Chosen` terms. Their variances keep their learnt ratios.

    The common level is found afresh, since it is relative to the noise, whose model may change.
    """

    def condition(self, problem: Problem) -> Conditioned:
        cells, evidence, squares = _weigh(problem, np.array([problem.size]))
        return Conditioned(problem, cells, np.ones((1, 1)), squares[:, 0], evidence[:, 0, 0])

    def log_evidence(self, problem: Problem, degrees: Integers) -> Array:
        """The same data set the doubtful terms apart, so they cannot also judge between the two
        candidates with and without them. Both get the evidence of the smaller."""
        design = problem.design
        assert isinstance(design, Chosen)
        listed = problem.up_to(design.listed_degree)
        return _weigh(listed, listed.sizes(degrees))[1][..., 0]

    def cells(self, problem: Problem, count: float) -> WeightedCells:
        return WeightedCells(problem, _cell(problem), np.zeros(1))


def _weigh(problem: Problem, sizes: Integers) -> tuple[Cells, Array, Array]:
    cells = _cell(problem)
    scores = score(problem, cells, sizes)
    return cells, log_evidence(problem, cells, scores), scores.squares


def _cell(problem: Problem) -> Cells:
    """The variances at their most probable level, which one singular value decomposition gives."""
    assert isinstance(problem.design, Chosen)
    logs, flat = problem.design.log_variances, int(np.count_nonzero(problem.orders == 0))
    if problem.directions is not None:  # Each direction ends with its own term.
        logs = logs[len(logs) - 1 - (problem.directions[::-1] != 0).argmax(axis=0)]
    deviations, shifts = np.exp(logs[flat:] / 2), np.linspace(-30, 30, 601)
    if len(deviations):
        scaled = problem.triangle[0, flat:, flat:] * deviations
        left, singular, _ = svd(scaled, check_finite=False)
        gains = 1 + np.exp(shifts)[:, None] * singular**2
        squares = (1 / gains) @ (problem.target[0, flat:] @ left) ** 2
        squares += problem.misfit + problem.rounding
        dof = problem.count - flat
        cost = dof * np.log(squares) if problem.noise is None else squares / problem.noise**2
        cost += np.log(gains).sum(axis=1) + np.abs(shifts)
        deviations = deviations * math.exp(shifts[cost.argmin()] / 2)
    return Cells(np.append(np.zeros(flat), 1 / deviations)[None, None], flat)
