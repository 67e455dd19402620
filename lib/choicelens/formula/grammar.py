"""The checks of a formula that need no data: its size, and whether it means what it seems to."""

import ast
from collections.abc import Iterator
from typing import Any

from formulaic.parser.types import ASTNode

from choicelens.errors import ChoiceError

MAX_COEFFICIENTS = 2000  # Newton's method takes seconds a step at this size
MAX_OPERATIONS = 200  # in one factor


def too_many_operations() -> ChoiceError:
    """Return the error for a factor that is too long to evaluate."""
    return ChoiceError(
        f"A term of the formula is over the limit of {MAX_OPERATIONS} operations. Compute that "
        "column beforehand."
    )


def _nodes(root: Any) -> Iterator[ASTNode]:
    """List the operators of a formula, each after its arguments, without recursing."""
    found = [root] if isinstance(root, ASTNode) else []
    for node in found:  # the list grows as it is read, since a long sum is too deep to recurse
        found += [argument for argument in node.args if isinstance(argument, ASTNode)]
    return reversed(found)


def check_size(root: Any) -> None:
    """Refuse a formula whose products would expand to too many terms, before they are expanded."""
    most_terms: dict[Any, int] = {}
    for node in _nodes(root):
        sizes = [most_terms.get(argument, 1) for argument in node.args] or [1]
        left, right = sizes[0], sizes[-1]
        match node.operator.symbol:
            case ":":
                size = left * right
            case "*":
                size = left + right + left * right
            case "**" | "^":
                power = str(list(node.args)[-1])
                exponent = int(power) if power.isdecimal() else 1
                size = max(left, 2) ** min(exponent, 64)  # far over the limit, yet quick to compute
            case _:
                size = sum(sizes)
        if size > MAX_COEFFICIENTS:
            raise ChoiceError(
                f"The formula expands beyond the limit of {MAX_COEFFICIENTS:,} terms. `a * b` "
                "stands for `a + b + a:b`, so each `*` doubles their number."
            )
        most_terms[node] = size


def check_meaning(root: Any) -> None:
    """Refuse the operators of R's formulas that look like arithmetic, and are not."""
    for node in _nodes(root):
        symbol, arguments = node.operator.symbol, list(node.args)
        if symbol in ("+", "|", "~") or len(arguments) < 2:
            continue
        left, right = ([str(term) for term in argument.to_terms()] for argument in arguments)
        a, b = _shown(left), _shown(right)
        if symbol in ("**", "^"):
            raise ChoiceError(
                f"`{a}{symbol}{b}` is no power in a formula. For the power write `I({a}**{b})`, "
                "and for the interactions of several variables write `a * b`."
            )
        if symbol in ("/", "in"):
            a, b = (a, b) if symbol == "/" else (b, a)
            raise ChoiceError(
                f"`{a} / {b}` is no quotient in a formula. For the quotient write `I({a} / {b})`, "
                f"and for what R means by it write `{a} + {a}:{b}`."
            )
        if symbol == "-" and not set(right) <= {"1", *left}:
            raise ChoiceError(
                f"`- {b}` subtracts nothing in a formula: it removes a term, and there is no such "
                f"term. For a difference write `I(a - {b})`, and for the term itself `+ {b}`."
            )
        shared = _factors(arguments[0]) & _factors(arguments[1])
        if symbol in (":", "*") and shared:
            x = min(shared)
            raise ChoiceError(
                f"`{x}{symbol}{x}` is only `{x}` in a formula. For the square write `I({x}**2)`."
            )


def _shown(terms: list[str]) -> str:
    return f"({' + '.join(terms)})" if len(terms) > 1 else "".join(terms)


def _factors(node: Any) -> set[str]:
    return {factor.expr for term in node.to_terms() for factor in term.factors} - {"1"}


def check_precedence(text: str, tree: ast.expr) -> None:
    """Refuse `a > 1 & b`, which R reads as `(a > 1) & b` and Python as `a > (1 & b)`."""
    for node in ast.walk(tree):
        operands = [node.left, *node.comparators] if isinstance(node, ast.Compare) else []
        if any(isinstance(getattr(x, "op", None), ast.BitAnd | ast.BitOr) for x in operands):
            raise ChoiceError(
                f"`{text}` can be read in two ways, since R compares before `&` and `|`, and "
                "Python after. Write `(a > 1) & b` for R's meaning, or `a > I(1 & b)` for Python's."
            )
