"""What a person came for, as text and as HTML."""

import html
import math
import textwrap
from collections.abc import Iterator, Sequence

import numpy as np

from bayespoly._data.observations import name_rows
from bayespoly._diagnostics import findings
from bayespoly._model.state import State
from bayespoly._report.equation import equation
from bayespoly._report.noise import NoiseModel

_WIDTH = 96
_DEGREES_LISTED, _ROWS_LISTED = 5, 200
#: Noise below this share of the curve is the rounding error of float64.
_EXACT = 1e-13
ERRORS_IN_X = " The stated errors in x come on top; bands and predictions are for exact x."


class Summary(str):
    """Text that shows as itself at the prompt, and as a table in notebooks."""

    _html: str

    @classmethod
    def of(
        cls, head: Sequence[str], table: Sequence[Sequence[str]], notes: Sequence[tuple[str, str]]
    ) -> "Summary":
        summary = cls(_as_text(head, table, notes))
        summary._html = _as_html(head, table, notes)
        return summary

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        return self._html


def summarise(state: State) -> Summary:
    title = f"{state.method.title}: degree {state.degree}, {state.count:,} points"
    return Summary.of([title, equation(state)], _coefficients(state), list(_notes(state)))


def _coefficients(state: State) -> list[tuple[str, ...]]:
    terms = state.design.labels(state.variables.names)
    if not state.posterior.dof:
        rows = zip(terms, state.coef, strict=True)
        return [("term", "estimate"), *((term, f"{value:.8g}") for term, value in rows)]
    table: list[tuple[str, ...]] = [("term", "estimate", "std. error", "95% from", "to")]
    for term, *values in zip(
        terms, state.coef, state.stderr, *state.coef_interval(0.95), strict=True
    ):
        table.append((term, *(_to_match(value, error=values[1]) for value in values)))
    return table


def _to_match(value: float, error: float) -> str:
    """`value` down to the third digit of its error."""
    if not (0 < abs(value) < math.inf and 0 < error < math.inf):
        return f"{value:.6g}"
    order = math.floor(math.log10(abs(value)))
    digits = order - math.floor(math.log10(error)) + 3
    if order < 6:  # 3471 reads better than 3.47e+03.
        digits = max(digits, order + 1)
    # The # keeps trailing zeros, so that the numbers of a row end at the same digit.
    return f"{value:#.{min(max(digits, 3), 14)}g}".removesuffix(".")


def _notes(state: State) -> Iterator[tuple[str, str]]:
    axes = *state.variables.axes, state.variables.response_axis()
    if units := [f"{axis.name} is in {axis.unit}." for axis in axes if axis.unit]:
        yield "Units", " ".join(units)
    in_x = ERRORS_IN_X * (state.share_of_y is not None)
    yield "Noise", state.method.notes.get("Noise") or _noise(state) + in_x
    if state.noise.parts:
        yield "Learnt", str(NoiseModel.of(state))
    if len(discounted := state.noise.discounted):
        rest = " See outliers() for them all." * (len(discounted) > _ROWS_LISTED)
        yield (
            "Outliers",
            f"discounted {name_rows(discounted, _ROWS_LISTED)} (counting from 0).{rest}",
        )
    if len(state.selection.degrees) > 1:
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
    yield from (note for note in state.method.notes.items() if note[0] != "Noise")
    if (spare := state.problem.sizes(state.degree) - state.factor.distinct) > 0:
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


def _noise(state: State) -> str:
    best, factor = state.posterior, state.factor
    if not best.dof:
        return "unknown. The curve interpolates the points, so there are no error bars."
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


def _as_text(
    head: Sequence[str], table: Sequence[Sequence[str]], notes: Sequence[tuple[str, str]]
) -> str:
    first, *widths = (max(map(len, column)) for column in zip(*table, strict=True))
    rows = ["  ".join([row[0].ljust(first), *map(str.rjust, row[1:], widths)]) for row in table]
    indent = max(len(heading) for heading, _ in notes) + 2
    lines = [
        textwrap.fill(
            text, _WIDTH, initial_indent=f"{heading}:".ljust(indent), subsequent_indent=" " * indent
        )
        for heading, text in notes
    ]
    return "\n\n".join([*head, "\n".join(rows), "\n".join(lines)])


def _as_html(
    head: Sequence[str], table: Sequence[Sequence[str]], notes: Sequence[tuple[str, str]]
) -> str:
    def tag(name: str, text: str) -> str:
        return f"<{name}>{html.escape(text)}</{name}>"

    rows = (
        f"<tr>{''.join(tag('td' if i else 'th', cell) for cell in row)}</tr>"
        for i, row in enumerate(table)
    )
    lines = (f"{tag('b', heading + ':')} {html.escape(text)}" for heading, text in notes)
    # The classes keep notebooks from reading a name with two dollar signs as mathematics.
    return (
        f'<div class="tex2jax_ignore mathjax_ignore"><p>{tag("b", head[0])}</p>'
        + "".join(f"<p>{tag('code', line)}</p>" for line in head[1:])
        + f"<table>{''.join(rows)}</table><p>{'<br>'.join(lines)}</p></div>"
    )
