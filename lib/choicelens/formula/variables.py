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

    def variable(self, i: int) -> np.ndarray:
        return (self.values == i).astype(float) if self.values.ndim == 1 else self.values[:, i]


class Expander:
    """Makes the (slots, cases) variables of a formula's parts, and keeps their number in bounds.

    Parameters
    ----------
    evaluator : Evaluator
        Computes the factors. Its state keeps the levels of the categorical ones.
    """

    def __init__(self, evaluator: Evaluator) -> None:
        self.evaluator = evaluator
        self.count = 0  # of the variables made so far
        self.opt_out = evaluator.state.get("opt_out")
        # An opt-out has no attributes, so most terms are not read on its rows.
        self.attributes = replace(evaluator, columns=evaluator.columns.besides(self.opt_out))

    def variables(
        self,
        terms: list[Term],
        *,
        has_constant: bool,
        given: Sequence[Term] | None = None,
        has_alt: bool = False,
    ) -> Iterator[tuple[str, np.ndarray]]:
        """Yield the name and the (slots, cases) values of each variable that some terms expand to.

        As in R, a categorical factor loses its first level when the rest of its term is in the
        model too, since all its levels would then add up to that.

        Parameters
        ----------
        terms : list of Term
            One part of a formula.
        has_constant : bool
            Whether a constant is in the model, or cancels out of it.
        given : sequence of Term, optional
            For the generic part, the terms of the chooser's part. A chooser's variable then counts
            as being in the model, since it cancels out of every comparison.
        has_alt : bool, default False
            Whether each alternative has a constant, so that any function of `alt` is in the model.
        """
        # A term is compared as the set of its factors' texts. The empty set is the constant.
        of_chooser = {_texts(term) for term in given or ()}
        present = of_chooser | {_texts(term) for term in terms}
        if has_constant:
            present.add(frozenset())
        cancelling = set() if given is None else self._cancelling(terms)
        for term in terms:
            texts = _texts(term)
            # `brand * income` includes `income`, which drops out of every comparison.
            cancels = texts <= cancelling or texts in of_chooser
            if cancels and any(texts < _texts(x) and _texts(x) - cancelling for x in terms):
                continue
            columns = self.evaluator.columns
            evaluator = self.evaluator if names_opt_out(term, columns) else self.attributes
            of_alt = {x.text for x in term if has_alt and all(map(columns.is_alt, x.columns))}
            factors = []
            for factor in term:
                rest = texts - {factor.text}
                implied = rest in present or bool(rest and (rest <= cancelling or rest <= of_alt))
                factors.append(_expand(factor, evaluator, drop_first=implied))
            self._count(math.prod(len(factor.labels) for factor in factors), term)
            for name, values in _products(factors):
                yield name, evaluator.columns.grid(values)
            if len(term) == 1 and term[0].text in evaluator.state["levels"]:
                present.add(frozenset())  # one category's full set of levels acts as a constant

    def _cancelling(self, terms: list[Term]) -> set[str]:
        """Return the factors of interactions that were the same within each fitted case."""
        state = self.evaluator.state
        if self.evaluator.learning and self.opt_out is None:
            factors = {factor.text: factor for term in terms if len(term) > 1 for factor in term}
            found = [text for text, factor in factors.items() if not self._varies(factor)]
            if found:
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
    naming = [x for x in term if opt_out is not None and names.among(opt_out, x.constants)]
    return any(use.only or columns.is_alt(use.column) for factor in naming for use in factor.uses)


def check_opt_out_terms(formula: Formula, columns: Columns) -> None:
    """Refuse `alt != 'car'`, which seems to hold of the opt-out, where terms leave that out."""
    for term in formula.terms:
        if names_opt_out(term, columns):
            continue
        for node in (node for factor in term for node in ast.walk(factor.tree)):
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
    """Return a reader of the cells in which a formula reads a column."""
    everywhere = Columns(data, stand_ins=stand_ins)
    read = np.zeros(data.rows.shape, bool)
    for term, use in formula.uses_of(column):
        own = everywhere.besides(None if names_opt_out(term, everywhere) else data.layout.opt_out)
        read |= reduce(Columns.only, use.only, own).read_at
    return Columns(data, within=read)


def complete_cases(formula: Formula, data: ChoiceData) -> ChoiceData:
    """Drop the cases that have a blank where a formula reads, if the layout asks for that."""
    if data.layout.drop_incomplete:
        for column in formula.columns:
            blank = reading_of(column, formula, data).blank_cases(column)
            data = data.dropping(blank, f"blank `{column}`")
    return data


def _texts(term: Term) -> frozenset[str]:
    return frozenset(factor.text for factor in term)


def _products(factors: list[_Expanded]) -> Iterator[tuple[str, np.ndarray]]:
    """Yield every product of one variable from each factor, with its name."""
    for picks in product(*(enumerate(factor.labels) for factor in factors)):
        positions, labels = zip(*picks, strict=True)
        yield ":".join(labels), reduce(np.multiply, map(_Expanded.variable, factors, positions))


def _expand(factor: Expression, evaluator: Evaluator, *, drop_first: bool) -> _Expanded:
    """Evaluate one factor, and name its variables. A category's levels are learned only once."""
    known = evaluator.state.setdefault("levels", {})
    values = evaluator(factor)
    if not isinstance(values, Categorical):
        if values.ndim == 1:
            return _Expanded([factor.text], values[:, None])
        return _Expanded([f"{factor.text}[{i + 1}]" for i in range(values.shape[1])], values)
    levels = known.setdefault(factor.text, [names.plain(label) for label in values.labels])
    if not 2 <= len(levels) <= MAX_LEVELS:
        raise ChoiceError(
            f"`{factor.text}` is read as {len(levels):,} categories ({listing(levels, 3)}), "
            f"where 2 is the least and {MAX_LEVELS} the limit. If it should hold numbers, mend the "
            "text in it."
        )
    codes = names.recode(*values, levels)
    unseen = (codes < 0) & (values.codes >= 0)
    if unseen.any():
        entry = int(unseen.argmax())
        raise ChoiceError(
            f"The category `{values.labels[values.codes[entry]]}` in "
            f"{evaluator.columns.describe(factor.text, entry)} was not seen in fitting, so it has "
            f"no coefficient. The known ones are {listing(levels)}."
        )
    labels = [f"{factor.text}[{level}]" for level in levels]
    return _Expanded(labels[1:], codes - 1) if drop_first else _Expanded(labels, codes)
