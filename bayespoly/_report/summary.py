"""What a person came for, as text and as HTML."""

import html
import math
import textwrap
from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from bayespoly._data.axes import Axis
from bayespoly._data.observations import name_rows
from bayespoly._diagnostics import findings
from bayespoly._model.slices import Slice
from bayespoly._model.state import State
from bayespoly._posterior.distribution import Band
from bayespoly._report.equation import Expansion, tolerance
from bayespoly._report.goodness import goodness
from bayespoly._report.inputs import chosen_terms, held_inputs, inputs_that_matter
from bayespoly._report.noise import NoiseModel

_WIDTH = 96
_DEGREES_LISTED, _ROWS_LISTED = 5, 200
#: Noise below this share of the curve is the rounding error of float64.
_EXACT = 1e-13
ERRORS_IN_X = " The stated errors in x come on top; bands and predictions are for exact x."


Table = Sequence[Sequence[str]]
#: Sentences, each with its heading.
Notes = Sequence[tuple[str, str]]


class Summary(str):
    """Text that shows as itself at the prompt, and as a table in notebooks."""

    _html: str

    @classmethod
    def of(cls, head: Sequence[str], table: Table, notes: Notes, first: Notes = ()) -> "Summary":
        """The notes that come `first` stand between the title and the rest of the head."""
        summary = cls(_as_text(head, table, notes, first))
        summary._html = _as_html(head, table, notes, first)
        return summary

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        return self._html


def summarise(state: State) -> Summary:
    title = f"{state.method.title}: degree {state.degree}, {state.count:,} points"
    curve = Expansion.of(state)
    notes, first = list(_notes(state, curve)), list(_findings(state))
    return Summary.of([title, str(curve)], _coefficients(state, curve), notes, first)


def _coefficients(state: State, curve: Expansion) -> Table:
    """Coefficients are correlated, so the curve can need more digits than their errors suggest."""
    coef = state.coef if curve.is_raw else curve.coef
    steps = tolerance(state, 1e-3) / len(coef) / curve.reach
    if not state.posterior.dof:
        errors = np.minimum(100 * steps, 1e-5 * np.abs(coef))
        estimates = (_to_match(*pair, 17) for pair in zip(coef, errors, strict=True))
        return [("term", "estimate"), *zip(curve.labels(), estimates, strict=True)]
    if curve.is_raw:
        errors, ends = state.stderr, state.coef_interval(0.95)
    else:
        errors = np.hypot.reduce(curve.rows @ state.posterior.root, axis=1, initial=0)
        marginals = state.posterior.linear(curve.rows)
        ends = Band(marginals.ppf(0.025), marginals.ppf(0.975))
    table: list[Sequence[str]] = [("term", "estimate", "std. error", "95% from", "to")]
    for term, value, step, *rest in zip(curve.labels(), coef, steps, errors, *ends, strict=True):
        finer = not 0 < rest[0] <= 100 * step
        estimate = _to_match(value, 100 * step, 17) if finer else _to_match(value, rest[0])
        table.append((term, estimate, *(_to_match(each, rest[0]) for each in rest)))
    return table


def _to_match(value: float, error: float, most: int = 14) -> str:
    """`value` down to the third digit of its error, in at `most` so many digits."""
    if not (0 < abs(value) < math.inf and 0 < error < math.inf):
        return f"{value:.6g}"
    order = math.floor(math.log10(abs(value)))
    digits = order - math.floor(math.log10(error)) + 3
    if order < 6:  # 3471 reads better than 3.47e+03.
        digits = max(digits, order + 1)
    # The # keeps trailing zeros, so that the numbers of a row end at the same digit.
    return f"{value:#.{min(max(digits, 3), most)}g}".removesuffix(".")


def _findings(state: State) -> Iterator[tuple[str, str]]:
    if isinstance(state, Slice):
        yield from _findings(state.whole)
        return
    spare = state.problem.sizes(state.degree) - state.factor.distinct
    if spare > 0 and state.pool is None:
        yield (
            "Warning",
            (
                f"There are more coefficients than distinct x, by {spare}. The prior settles "
                "what the data leave open, so between the points the curve is only as good as that."
            ),
        )
    if state.conflict:
        yield (
            "Warning",
            (
                f"The data conflict with through=: their own curve misses it by "
                f"{state.conflict:,.0f} standard errors. This curve is forced through it, at the "
                "degree that the data ask for, and so misses them. Check the point, or leave "
                "through= out."
            ),
        )
    for finding in findings(state):
        yield "Warning", finding
    if len(discounted := state.noise.discounted):
        rest = " See outliers() for them all." * (len(discounted) > _ROWS_LISTED)
        yield (
            "Outliers",
            f"discounted {name_rows(discounted, _ROWS_LISTED)} (counting from 0).{rest}",
        )


def _notes(state: State, curve: Expansion) -> Iterator[tuple[str, str]]:
    if curve.chebyshev:
        yield (
            "Terms",
            "Tk(u) is the Chebyshev polynomial cos(k arccos u). Powers would lose the curve.",
        )
    if isinstance(state, Slice):
        yield "Held", held_inputs(state)
    else:
        yield "Fit", goodness(state)
    if state.design.inputs > 1:
        yield "Inputs", inputs_that_matter(state)
    ranges = zip(state.variables.axes, state.design.lower, state.design.upper, strict=True)
    yield "Range", f"{'; '.join(_range(*each) for each in ranges)}."
    axes = *state.variables.axes, state.variables.response_axis()
    if units := [f"{axis.name} is in {axis.unit}." for axis in axes if axis.unit]:
        yield "Units", " ".join(units)
    in_x = ERRORS_IN_X * (state.share_of_y is not None)
    yield "Noise", state.method.notes.get("Noise") or _noise(state) + in_x
    if state.noise.parts:
        yield "Learnt", str(NoiseModel.of(state))
    if state.pool is not None:
        yield "Choice", chosen_terms(state)
    elif len(state.selection.degrees) > 1 and not isinstance(state, Slice):
        yield "Degree", _degrees(state)
    if exact := len(state.model.through):
        yield "Through", f"{exact} exact point{'s' * (exact > 1)}."
    found = ", ".join(
        f"{name} = {value:.4g}" for name, value in state.posterior.hyperparameters.items()
    )
    if "gamma" in state.posterior.hyperparameters:
        found += " (gamma is the effective number of parameters)"
    if state.method.bayesian:
        yield "Prior", f"{state.model.prior!r}{': ' * bool(found)}{found}."
    elif found:
        yield "Settings", f"{found}."
    yield from (note for note in state.method.notes.items() if note[0] not in ("Noise", "Warning"))


def _range(axis: Axis, lower: float, upper: float) -> str:
    # Enough digits to tell the ends apart, where they are far from zero.
    spent = (
        math.log10(max(abs(lower), abs(upper)) / (upper / 2 - lower / 2)) if upper > lower else 0
    )
    digits = min(6 + int(spent), 17)
    return f"{axis.name} from {lower:.{digits}g} to {upper:.{digits}g}"


def _noise(state: State) -> str:
    best, factor = state.posterior, state.factor
    if not best.dof:
        return "unknown. The curve interpolates the points, so there are no error bars."
    stated = factor.noise_known or state.model.prior.states_noise
    if not stated and factor.count <= state.problem.sizes(min(state.degree, 1)):
        return "unknown. No point is left to tell it by, so the errors are a guess. Pass sigma=."
    varies = state.noise.stated.kind in ("weights", "sigmas") or "varying" in state.noise.names
    size = f"standard deviation {state.noise_std:.4g}{' at average precision' * varies}"
    if factor.noise_known:
        return f"{size}, as stated."
    freedom = f", with {best.dof:,.0f} degree{'s' * (best.dof != 1)} of freedom"
    text = f"{size}{freedom * math.isfinite(best.dof)}."
    if best.noise < _EXACT * np.abs(best.mean).sum():
        return f"{text} The points lie exactly on the curve; if they are rounded, pass sigma=."
    return text


def _degrees(state: State) -> str:
    selection = state.selection
    degrees, probability = selection.degrees, selection.probability
    ranked = np.argsort(-probability, kind="stable")[: np.count_nonzero(selection.plausible)]
    percent = [f"{p:.0%}" if p < 0.995 else "over 99%" for p in probability]
    contiguous = degrees[-1] - degrees[0] == len(degrees) - 1
    among = f"{degrees[0]} to {degrees[-1]}" if contiguous else ", ".join(map(str, degrees))
    text = f"{state.degree} has probability {percent[ranked[0]]} among {among}. "
    if len(ranked) == 1:
        text += "No other degree is plausible."
    else:
        others = ", ".join(f"{degrees[i]} ({percent[i]})" for i in ranked[1:_DEGREES_LISTED])
        if len(rest := ranked[_DEGREES_LISTED:]) == 1:
            others += f", {degrees[rest[0]]} ({percent[rest[0]]})"
        elif len(rest):
            span = f"from {degrees[rest].min()} to {degrees[rest].max()}"
            others += f", and {len(rest)} more {span} ({probability[rest].sum():.0%} together)"
        text += f"Also plausible: {others}. "
        text += "The bands cover both." if len(ranked) == 2 else "The bands cover them all."
    if state.still_rising:
        text += " The evidence is still rising at the highest degree tried."
    return text


def _as_text(head: Sequence[str], table: Table, notes: Notes, first: Notes) -> str:
    left, *widths = (max(map(len, column)) for column in zip(*table, strict=True))
    rows = ["  ".join([row[0].ljust(left), *map(str.rjust, row[1:], widths)]) for row in table]
    indent = " " * (max(len(heading) for heading, _ in (*first, *notes)) + 2)

    def paragraph(notes: Notes) -> str:
        fill = partial(textwrap.fill, width=_WIDTH, subsequent_indent=indent)
        return "\n".join(
            fill(text, initial_indent=f"{heading}:".ljust(len(indent))) for heading, text in notes
        )

    parts = head[0], paragraph(first), *head[1:], "\n".join(rows), paragraph(notes)
    return "\n\n".join(filter(None, parts))


def _as_html(head: Sequence[str], table: Table, notes: Notes, first: Notes) -> str:
    def tag(name: str, text: str) -> str:
        return f"<{name}>{html.escape(text)}</{name}>"

    def paragraph(notes: Notes) -> str:
        lines = (f"{tag('b', heading + ':')} {html.escape(text)}" for heading, text in notes)
        return f"<p>{'<br>'.join(lines)}</p>" * bool(notes)

    rows = (
        f"<tr>{''.join(tag('td' if i else 'th', cell) for cell in row)}</tr>"
        for i, row in enumerate(table)
    )
    # The classes keep notebooks from reading a name with two dollar signs as mathematics.
    return (
        f'<div class="tex2jax_ignore mathjax_ignore"><p>{tag("b", head[0])}</p>{paragraph(first)}'
        + "".join(f"<p>{tag('code', line)}</p>" for line in head[1:])
        + f"<table>{''.join(rows)}</table>{paragraph(notes)}</div>"
    )
