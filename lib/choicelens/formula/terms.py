"""Formulas as in R's mlogit: `generic | chooser's | alternative-specific`."""

from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import formulaic
from formulaic.parser import DefaultFormulaParser

from choicelens.data import names
from choicelens.data.choice_data import ChoiceData
from choicelens.data.columns import Columns
from choicelens.errors import ChoiceError, IdentificationError
from choicelens.formula import grammar
from choicelens.formula.expressions import Expression, Use

MAX_CHARACTERS = 100_000
Term = tuple[Expression, ...]  # a product of factors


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
        return _parsed(_text(text))

    @classmethod
    def vetted(cls, text: str, data: ChoiceData) -> "Formula":
        """Parse a formula that is about to be fitted, refusing one that would mislead.

        A saved fit's formula is only parsed, since it must go on meaning what it meant.
        """
        grammar.check_meaning(_syntax_tree(_text(text)))
        formula, parts = cls.parse(text), _parts(text)
        if formula.constants and any(len(part) and "1" not in part for part in parts):
            raise ChoiceError("To leave the constants out, put the `0` after a bar: `cost | 0`.")
        for factor in formula.factors:
            grammar.check_precedence(factor.text, factor.tree)
        choice, columns = data.layout.choice, Columns(data)
        if any(names.among(x, [choice]) and not columns.is_alt(x) for x in formula.columns):
            raise IdentificationError(
                f"`{choice}` is the choice itself, so it cannot explain the choice. For the "
                "alternative that a row describes, write `alt`, as in `time:alt`."
            )
        return formula

    @property
    def terms(self) -> list[Term]:
        """The terms of all the parts."""
        return self.generic + self.chooser + self.specific

    @property
    def factors(self) -> list[Expression]:
        """The factors of all the terms."""
        return [factor for term in self.terms for factor in term]

    def including(self, other: "Formula") -> "Formula":
        """Return a formula that also reads the columns of another.

        They join the chooser's part, so that `stands_alone` does not take them for attributes.
        """
        return replace(self, chooser=self.chooser + other.terms)

    def uses_of(self, column: str) -> list[tuple[Term, Use]]:
        """List the places where a column is read."""
        uses = ((term, use) for term in self.terms for factor in term for use in factor.uses)
        return [(term, use) for term, use in uses if names.among(use.column, [column])]

    def only_in_steps(self, column: str) -> bool:
        """Whether a column is read only through comparisons and `C`, and so has no slope."""
        return all(use.stepped for _, use in self.uses_of(column))

    def stands_alone(self, column: str) -> bool:
        """Whether a column meets no other, so that it must be an attribute of the alternatives."""
        uses = self.uses_of(column)
        met = {name for term, _ in uses for factor in term for name in factor.columns}
        return len(met) == 1 and not any(use.only or term in self.chooser for term, use in uses)

    @property
    def columns(self) -> list[str]:
        """The columns that the formula reads."""
        return list(dict.fromkeys(name for factor in self.factors for name in factor.columns))


def _text(formula: object) -> str:
    if not isinstance(formula, str):
        raise ChoiceError(f'The formula must be text, such as "cost + time", and is {formula!r}.')
    if len(formula) > MAX_CHARACTERS:
        raise ChoiceError(f"The formula is over the limit of {MAX_CHARACTERS:,} characters.")
    return formula


def _unreadable(text: str, error: Exception) -> ChoiceError:
    return ChoiceError(f"The formula `{text}` cannot be read: {str(error).splitlines()[0]}")


@lru_cache(maxsize=64)
def _syntax_tree(text: str) -> Any:
    try:
        tree = DefaultFormulaParser().get_ast(text)
    except (formulaic.errors.FormulaicError, SyntaxError, ValueError) as error:
        raise _unreadable(text, error) from error
    except (RecursionError, MemoryError):  # both are how Python's parser says "too deep"
        raise grammar.too_many_operations() from None
    grammar.check_size(tree)
    return tree


@lru_cache(maxsize=64)
def _parsed(text: str) -> Formula:
    """Parse a formula. The result is cached, since every prediction needs it."""
    parts = _parts(text)
    terms = [[_term(term) for term in part if term != "1"] for part in parts]
    generic, chooser, specific = [*terms, [], []][:3]  # a part that is left out has no terms
    return Formula(generic, chooser, specific, constants=len(parts) == 1 or "1" in parts[1])


@lru_cache(maxsize=64)
def _parts(text: str) -> list[Any]:
    """Return formulaic's terms for each part."""
    _syntax_tree(text)  # which refuses a formula that is too large to expand
    try:
        parsed: Any = formulaic.Formula(text, _ordering="none")
    except formulaic.errors.FormulaicError as error:
        raise _unreadable(text, error) from error
    if hasattr(parsed, "lhs"):
        raise ChoiceError(f"Leave `{parsed.lhs} ~` out: the data already name the choice.")
    parts = [parsed] if isinstance(parsed, formulaic.SimpleFormula) else list(parsed.root)
    if len(parts) > 3:
        raise ChoiceError(f"`{text}` has more parts than `generic | chooser's | specific`.")
    return parts


def _term(term: Any) -> Term:
    kinds = [factor.eval_method.value for factor in term.factors]
    if "literal" in kinds:
        raise ChoiceError(f"To compute `{term}` in a formula, wrap it: `I(2 * cost)`.")
    factors = zip(term.factors, kinds, strict=True)
    return tuple(Expression(factor.expr, is_column=kind == "lookup") for factor, kind in factors)


def has_factor(coefficient: str, factor: str) -> bool:
    """Whether a name such as `brand[b]:price:bus` has a factor such as `brand` or `price`."""
    return any(f":{factor}{end}" in f":{coefficient}:" for end in ":[")
