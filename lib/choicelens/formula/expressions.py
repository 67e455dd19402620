"""The factors of a formula, such as `log(cost)`, as syntax trees.

Only the nodes and functions listed here have a meaning, and no Python is ever run. So a formula
from somebody else's saved fit can compute, and do nothing else.
"""

import ast
import re
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from choicelens.errors import ChoiceError, listing
from choicelens.formula.grammar import MAX_OPERATIONS, too_many_operations

NUMPY_FUNCTIONS = ("abs", "exp", "log", "log10", "log1p", "log2", "maximum", "minimum", "sqrt")
FUNCTIONS: dict[str, Any] = {"I": np.asarray} | {x: getattr(np, x) for x in NUMPY_FUNCTIONS}
# formulaic's transforms that learn something from the data, such as a mean or a spline's knots.
STATEFUL = ("bs", "center", "poly", "scale", "standardize")
CALLABLE = ("C", "only", *FUNCTIONS, *STATEFUL)
OPERATORS: dict[type, Callable[..., np.ndarray]] = {
    ast.Add: np.add, ast.Sub: np.subtract, ast.USub: np.negative,
    ast.Mult: np.multiply, ast.Div: np.divide, ast.Pow: np.power,
    ast.BitAnd: np.logical_and, ast.BitOr: np.logical_or,
    ast.Eq: np.equal, ast.NotEq: np.not_equal,
    ast.Lt: np.less, ast.LtE: np.less_equal, ast.Gt: np.greater, ast.GtE: np.greater_equal,
}  # fmt: skip
OPERATIONS = (ast.BinOp, ast.UnaryOp, ast.Compare, ast.Call)
ALLOWED_NODES = (*OPERATIONS, *OPERATORS, ast.keyword, ast.Name, ast.Constant, ast.Load)


class Use(NamedTuple):
    """One place where a factor reads a column."""

    column: str
    only: list[list[Any]]  # the alternatives of each `only(...)` around it
    stepped: bool  # whether it goes through a comparison or `C`, and so has no slope


class Expression:
    """One factor of a formula, checked to contain only what is allowed.

    Parameters
    ----------
    text : str
        The factor as it is written.
    is_column : bool
        Whether the text is just a column's name, which need not be valid Python.
    """

    def __init__(self, text: str, *, is_column: bool) -> None:
        self.text = text
        self.tree: ast.expr = ast.Name(text) if is_column else _parse(text)
        nodes = list(ast.walk(self.tree))
        if sum(isinstance(node, OPERATIONS) for node in nodes) > MAX_OPERATIONS:
            raise too_many_operations()
        called = [node.func for node in nodes if isinstance(node, ast.Call)]
        if not all(isinstance(node, ast.Name) and node.id in CALLABLE for node in called):
            raise self.refusal()
        if not all(isinstance(node, ALLOWED_NODES) for node in nodes):
            raise self.refusal()
        self.uses = list(self._uses(self.tree, [], stepped=False))

    @property
    def columns(self) -> list[str]:
        """The columns that the factor reads."""
        return [use.column for use in self.uses]

    @property
    def constants(self) -> list[Any]:
        """The labels and numbers that are written in it."""
        return [node.value for node in ast.walk(self.tree) if isinstance(node, ast.Constant)]

    def _uses(self, node: ast.AST, only: list[list[Any]], *, stepped: bool) -> Iterator[Use]:
        """Walk down to the columns, noting each `only` and each step on the way."""
        match node:
            case ast.Name(name):
                yield Use(name, only, stepped)
            case ast.Call(ast.Name("only"), [argument, *alts], []) if alts and _are_labels(alts):
                labels = [ast.literal_eval(alt) for alt in alts]
                yield from self._uses(argument, [*only, labels], stepped=stepped)
            case ast.Call(ast.Name("only")):
                raise ChoiceError(
                    f"`{self.text}` needs a variable and then some alternatives in quotes, as in "
                    "`only(headway, 'bus', 'rail')`."
                )
            case ast.Call(ast.Name(function), arguments, keywords):
                for child in [*arguments, *keywords]:
                    yield from self._uses(child, only, stepped=stepped or function == "C")
            case _:
                for child in ast.iter_child_nodes(node):
                    yield from self._uses(child, only, stepped=stepped or is_step(node))

    def refusal(self) -> ChoiceError:
        """Return the error for a factor that has no meaning here."""
        power = " A power is written `**`." if "^" in self.text else ""
        return ChoiceError(
            f"`{self.text}` is not allowed in a formula.{power} Use arithmetic, one comparison at "
            f"a time, as in `(a > 1) & (a < 5)`, and {listing(CALLABLE, 20)}, or compute the "
            "column beforehand."
        )


def is_step(node: ast.AST) -> bool:
    """Whether a node gives true or false."""
    logical = isinstance(node, ast.BinOp) and isinstance(node.op, ast.BitAnd | ast.BitOr)
    return logical or isinstance(node, ast.Compare)


def _are_labels(nodes: list[ast.expr]) -> bool:
    return all(isinstance(node, ast.Constant) for node in nodes)


def _parse(text: str) -> ast.expr:
    # Python cannot parse a `quoted name`, so each is swapped for a plain one and then put back.
    quoted = {f"_quoted{i}": name for i, name in enumerate(re.findall(r"`([^`]*)`", text))}
    stand_ins = iter(quoted)
    plain = re.sub(r"`[^`]*`", lambda _: next(stand_ins), text)
    try:
        tree = ast.parse(re.sub(r"\bnp\.(?=\w+\()", "", plain), mode="eval").body
    except SyntaxError as error:
        raise ChoiceError(f"`{text}` is not a valid expression: {error.msg}.") from error
    for node in ast.walk(tree):
        if isinstance(node, ast.Name):
            node.id = quoted.get(node.id, node.id)
    return tree
