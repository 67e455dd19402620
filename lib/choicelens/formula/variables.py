"""Expanding the terms of a formula into named variables."""

import ast
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from itertools import product
from typing import Any

import numpy as np

from choicelens.data import names
from choicelens.data.choice_data import ChoiceData
from choicelens.data.columns import Categorical, Columns, varying_cases
from choicelens.errors import ChoiceError, listing
from choicelens.formula.evaluation import Evaluator
from choicelens.formula.expressions import Expression
from choicelens.formula.grammar import MAX_COEFFICIENTS
from choicelens.formula.terms import Formula, Term

MAX_LEVELS = 500
MAX_VALUES = 200_000_000  # in all the variables, unless the table itself is nearly that large


@dataclass(frozen=True)
class _Expanded:
    """The variables of one factor. A category's dummies are made only when they are wanted."""

    labels: list[str]
    values: np.ndarray  # (entries, variables), or (entries,) codes into `labels`

    def __getitem__(self, i: int) -> np.ndarray:
        return 1.0 * (self.values == i) if self.values.ndim == 1 else self.values[:, i]


class Expander:
    """Makes the (slots, cases) variables of a formula's parts, and keeps their number in bounds.

    Parameters
    ----------
    evaluator : Evaluator
    """

    def __init__(self, evaluator: Evaluator) -> None:
        self.evaluator, self.count = evaluator, 0
        self.opt_out = evaluator.state.get("opt_out")
        self.attributes = replace(evaluator, columns=evaluator.columns.besides(self.opt_out))

    def variables(
        self,
        terms: list[Term],
        *,
        has_constant: bool,
        given: Sequence[Term] | None = None,
        has_alt: bool = False,
    ) -> Iterator[tuple[str, np.ndarray]]:
        """The named variables that some terms expand to.

        As in R, a categorical factor loses its first level when the rest of its term is in the
        model too, since all its levels would then add up to that. For generic terms, `given` lists
        the chooser's. A chooser's variable then counts as being in the model, as it cancels out.
        With `has_alt`, each alternative has a constant, and so any function of `alt` is there too.
        """
        present = {_texts(term) for term in [*terms, *(given or ())]}
        present |= {frozenset()} if has_constant else set()
        cancelling = set() if given is None else self._cancelling(terms)
        for term in terms:
            texts, evaluator = _texts(term), self._evaluator_of(term)
            # `brand * income` includes `income`, which drops out of every comparison.
            idle = texts <= cancelling or texts in map(_texts, given or ())
            if idle and any(texts < _texts(x) and _texts(x) - cancelling for x in terms):
                continue
            of_alt = {
                x.text for x in term if has_alt and all(map(evaluator.columns.is_alt, x.columns))
            }
            factors = []
            for factor in term:
                rest = texts - {factor.text}
                implied = rest in present or bool(rest and (rest <= cancelling or rest <= of_alt))
                factors.append(_expand(factor, evaluator, drop_first=implied))
            self._count(math.prod(len(factor.labels) for factor in factors), term)
            for picks in product(*(range(len(factor.labels)) for factor in factors)):
                pairs = [*zip(factors, picks, strict=True)]
                values = reduce(np.multiply, (factor[i] for factor, i in pairs))
                name = ":".join(factor.labels[i] for factor, i in pairs)
                yield name, evaluator.columns.grid(values)
            if len(term) == 1 and term[0].text in evaluator.state["levels"]:
                present.add(frozenset())  # one category's full set of levels acts as a constant

    def _evaluator_of(self, term: Term) -> Evaluator:
        return self.evaluator if names_opt_out(term, self.evaluator.columns) else self.attributes

    def _cancelling(self, terms: list[Term]) -> set[str]:
        """The factors of interactions that were the same within each fitted case."""
        state = self.evaluator.state
        if self.evaluator.learning and self.opt_out is None:
            factors = {factor.text: factor for term in terms if len(term) > 1 for factor in term}
            if found := [text for text, factor in factors.items() if not self._varies(factor)]:
                state["cancelling"] = found
        return set(state.get("cancelling", []))

    def _varies(self, factor: Expression) -> bool:
        values, columns = self.evaluator(factor), self.evaluator.columns
        parts = np.atleast_2d((values.codes if isinstance(values, Categorical) else values).T)
        return any(varying_cases(columns.grid(part), columns.read_at).any() for part in parts)

    def _count(self, added: int, term: Term) -> None:
        self.count += added
        data, text = self.evaluator.columns.data, ":".join(factor.text for factor in term)
        most_values = max(MAX_VALUES, 2 * data.table.size)
        if self.count > MAX_COEFFICIENTS or self.count * data.rows.size > most_values:
            raise ChoiceError(
                f"With `{text}` the formula has {self.count:,} variables on {data.rows.size:,} "
                f"rows. The limits are {MAX_COEFFICIENTS:,} variables and {most_values:,} values. "
                "Merge some categories, or drop an interaction."
            )


def names_opt_out(term: Term, columns: Columns) -> bool:
    """Whether a term is meant for the opt-out too, as `I(income * (alt == 'none'))` is."""
    opt_out = columns.data.layout.opt_out
    return opt_out is not None and any(
        names.among(opt_out, factor.constants)
        and any(use.only or columns.is_alt(use.column) for use in factor.uses)
        for factor in term
    )


def check_opt_out_terms(formula: Formula, columns: Columns) -> None:
    """Refuse `alt != 'car'`, which seems to hold of the opt-out, where terms leave that out."""
    for term in formula.terms:
        nodes = (node for factor in term for node in ast.walk(factor.tree))
        for node in () if names_opt_out(term, columns) else nodes:
            match node:
                case ast.Compare(ast.Name(name), [ast.NotEq()]) if columns.is_alt(name):
                    raise ChoiceError(
                        f"`{ast.unparse(node)}` may or may not be meant for the opt-out, "
                        f"`{columns.data.layout.opt_out}`. List the alternatives that are meant, "
                        "as in `only(income, 'bus', 'rail')`."
                    )


def reading_of(
    column: str, formula: Formula, data: ChoiceData, stand_ins: list[Any] | None = None
) -> Columns:
    """A reader of the cells in which a formula reads a column."""
    everywhere, read = Columns(data, stand_ins=stand_ins), np.zeros(data.rows.shape, bool)
    for term, use in formula.uses_of(column):
        own = everywhere.besides(None if names_opt_out(term, everywhere) else data.layout.opt_out)
        read |= reduce(Columns.only, use.only, own).read_at
    return Columns(data, within=read)


def complete_cases(formula: Formula, data: ChoiceData) -> ChoiceData:
    """The cases with no blank where a formula reads, if the layout says to drop the others."""
    for column in formula.columns if data.layout.drop_incomplete else ():
        blank = reading_of(column, formula, data).blank_cases(column)
        data = data.dropping(blank, f"blank `{column}`")
    return data


def _texts(term: Term) -> frozenset[str]:
    return frozenset(factor.text for factor in term)


def _expand(factor: Expression, evaluator: Evaluator, *, drop_first: bool) -> _Expanded:
    known = evaluator.state.setdefault("levels", {})
    values = evaluator(factor)
    if not isinstance(values, Categorical):
        if values.ndim == 1:
            return _Expanded([factor.text], values[:, None])
        return _Expanded([f"{factor.text}[{i + 1}]" for i in range(values.shape[1])], values)
    levels = known.setdefault(factor.text, [*map(names.plain, values.labels)])
    if not 2 <= len(levels) <= MAX_LEVELS:
        raise ChoiceError(
            f"`{factor.text}` is read as {len(levels):,} categories ({listing(levels, 3)}), "
            f"where 2 is the least and {MAX_LEVELS} the limit. If it should hold numbers, mend the "
            "text in it."
        )
    codes = names.recode(*values, levels)
    if (unseen := (codes < 0) & (values.codes >= 0)).any():
        entry = int(unseen.argmax())
        raise ChoiceError(
            f"The category `{values.labels[values.codes[entry]]}` in "
            f"{evaluator.columns.describe(factor.text, entry)} was not seen in fitting, so it has "
            f"no coefficient. The known ones are {listing(levels)}."
        )
    labels = [f"{factor.text}[{level}]" for level in levels]
    return _Expanded(labels[drop_first:], codes - drop_first)
