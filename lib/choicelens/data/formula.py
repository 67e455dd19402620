"""Formulas as in R's mlogit: `generic | chooser's | alternative-specific`."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce
from itertools import product
from typing import Any

import formulaic
import numpy as np

from choicelens.data import names
from choicelens.data.columns import Categorical, Columns
from choicelens.data.expressions import Expression, State
from choicelens.errors import ChoiceError, listing

MAX_LEVELS = 500

Term = tuple[Expression, ...]  # a product of factors
Variable = tuple[str, np.ndarray]


@dataclass(frozen=True)
class Formula:
    """The terms of each part of a formula, and whether the alternatives get constants."""

    generic: list[Term]
    chooser: list[Term]
    specific: list[Term]
    constants: bool

    @classmethod
    def parse(cls, text: str) -> "Formula":
        """Parse a formula, refusing any factor that is not plain arithmetic on columns."""
        try:
            parsed: Any = formulaic.Formula(text, _ordering="none")
        except (formulaic.errors.FormulaicError, SyntaxError) as error:
            reason = str(error).splitlines()[0]
            raise ChoiceError(f"The formula `{text}` cannot be read: {reason}") from error
        if hasattr(parsed, "lhs"):
            raise ChoiceError(f"Leave `{parsed.lhs} ~` out: the data already name the choice.")
        parts = [parsed] if isinstance(parsed, formulaic.SimpleFormula) else list(parsed.root)
        if len(parts) > 3:
            raise ChoiceError(f"`{text}` has more parts than `generic | chooser's | specific`.")
        if len(parts) == 1 and len(parts[0]) and "1" not in parts[0]:
            raise ChoiceError("To leave the constants out, put the `0` after a bar: `cost | 0`.")
        terms = [[_term(term) for term in part if term != "1"] for part in parts] + [[], []]
        return cls(terms[0], terms[1], terms[2], len(parts) == 1 or "1" in parts[1])

    @property
    def columns(self) -> list[str]:
        """The columns that the formula reads."""
        terms = self.generic + self.chooser + self.specific
        return [name for term in terms for factor in term for name in factor.columns]


def _term(term: Any) -> Term:
    kinds = [factor.eval_method.value for factor in term.factors]
    if "literal" in kinds:
        raise ChoiceError(f"To compute `{term}` in a formula, wrap it: `I(2 * cost)`.")
    return tuple(
        Expression(factor.expr, is_column=kind == "lookup")
        for factor, kind in zip(term.factors, kinds, strict=True)
    )


def variables(
    terms: list[Term], columns: Columns, state: State, *, has_constant: bool
) -> Iterator[Variable]:
    """The named variables that some terms expand to.

    As in R, a categorical factor loses its first level when the rest of its term is in the model
    too, since all its levels would then add up to that.
    """
    present = {frozenset(factor.text for factor in term) for term in terms}
    present |= {frozenset()} if has_constant else set()
    for term in terms:
        texts = frozenset(factor.text for factor in term)
        expanded = [
            _expand(factor, columns, state, drop_first=texts - {factor.text} in present)
            for factor in term
        ]
        for combination in product(*expanded):
            labels, values = zip(*combination, strict=True)
            yield ":".join(labels), reduce(np.multiply, values)
        if len(term) == 1 and term[0].text in state["levels"]:
            present.add(frozenset())  # one category's full set of levels acts as a constant


def _expand(
    factor: Expression, columns: Columns, state: State, *, drop_first: bool
) -> list[Variable]:
    values = factor.evaluate(columns, state)
    known = state.setdefault("levels", {})
    if not isinstance(values, Categorical):
        if factor.text in known:
            raise ChoiceError(
                f"`{factor.text}` held categories when fitted, and now holds numbers."
            )
        if values.ndim == 1:
            return [(factor.text, values)]
        return [(f"{factor.text}[{i + 1}]", part) for i, part in enumerate(values.T)]
    levels = known.setdefault(factor.text, [_plain(label) for label in values.labels])
    if not 2 <= len(levels) <= MAX_LEVELS:
        raise ChoiceError(
            f"`{factor.text}` is read as {len(levels):,} categories ({listing(levels, 3)}), "
            f"where 2 to {MAX_LEVELS} are needed. If it should hold numbers, mend the text in it."
        )
    codes = names.recode(*values, levels)
    if (codes < 0).any():
        entry = int(codes.argmin())
        raise ChoiceError(
            f"The category `{values.labels[values.codes[entry]]}` in "
            f"{columns.describe(factor.text, entry)} was not seen in fitting, so it has no "
            f"coefficient. The known ones are {listing(levels)}."
        )
    dummies = [(f"{factor.text}[{level}]", 1.0 * (codes == i)) for i, level in enumerate(levels)]
    return dummies[drop_first:]


def _plain(label: object) -> object:
    """A label that JSON can hold."""
    return label if isinstance(label, str | int | float) else str(label)
