"""Evaluating the factors of a formula, such as `log(cost)`, without running any Python.

An expression is parsed to a syntax tree, and only the nodes and functions listed here have a
meaning. So a formula from somebody else's saved fit can compute, and do nothing else.
"""

import ast
import re
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from formulaic.transforms import TRANSFORMS

from choicelens.data import names
from choicelens.data.columns import Categorical, Columns
from choicelens.errors import ChoiceError, listing

FUNCTIONS: dict[str, Callable[..., np.ndarray]] = {
    "I": np.asarray,
    "abs": np.abs,
    "exp": np.exp,
    "log": np.log,
    "log10": np.log10,
    "log1p": np.log1p,
    "log2": np.log2,
    "maximum": np.maximum,
    "minimum": np.minimum,
    "sqrt": np.sqrt,
}
# formulaic's transforms that learn something from the data, such as a mean or a spline's knots.
STATEFUL = ("bs", "center", "poly", "scale", "standardize")
OPERATORS: dict[type, Callable[..., np.ndarray]] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.Pow: np.power,
    ast.USub: np.negative,
    ast.BitAnd: np.logical_and,
    ast.BitOr: np.logical_or,
    ast.Eq: np.equal,
    ast.NotEq: np.not_equal,
    ast.Lt: np.less,
    ast.LtE: np.less_equal,
    ast.Gt: np.greater,
    ast.GtE: np.greater_equal,
}
STRUCTURE = (ast.BinOp, ast.UnaryOp, ast.Compare, ast.Call, ast.keyword, ast.Name, ast.Constant)

State = dict[str, Any]


class Expression:
    """One factor of a formula."""

    def __init__(self, text: str, *, is_column: bool) -> None:
        self.text = text
        self.columns: list[str] = []
        self.tree: ast.expr = ast.Name(text) if is_column else _parse(text)
        called = [node.func for node in ast.walk(self.tree) if isinstance(node, ast.Call)]
        for node in ast.walk(self.tree):
            if node in called:
                allowed = isinstance(node, ast.Name) and node.id in (*FUNCTIONS, *STATEFUL, "C")
            else:
                allowed = isinstance(node, (*STRUCTURE, *OPERATORS, ast.Load))
                self.columns += [node.id] if isinstance(node, ast.Name) else []
            if not allowed:
                raise self._refusal()

    def evaluate(self, columns: Columns, state: State) -> np.ndarray | Categorical:
        """The factor's values. What a transform learns is added to `state`, or reused from it."""
        try:
            with np.errstate(all="ignore"):
                values = self._value(self.tree, columns, state)
        except ChoiceError:
            raise
        except (TypeError, ValueError) as error:
            raise ChoiceError(f"`{self.text}` cannot be computed: {error}") from error
        if isinstance(values, Categorical) or isinstance(self.tree, ast.Name):
            return values
        if np.ndim(values) == 0:
            raise ChoiceError(f"`{self.text}` uses no column.")
        for part in np.atleast_2d(values.T):
            columns.finite(part, self.text)
        return values

    def _value(self, node: ast.expr, columns: Columns, state: State) -> Any:
        def value(child: ast.expr) -> Any:
            return self._value(child, columns, state)

        def number(child: ast.expr) -> np.ndarray:
            result = value(child)
            if isinstance(result, Categorical | str):
                raise ChoiceError(
                    f"`{self.text}` needs numbers, but `{ast.unparse(child)}` is text."
                )
            return np.asarray(result, dtype=float)

        match node:
            case ast.Name(name):
                return columns.read(name)
            case ast.Constant(constant):
                return constant
            case ast.UnaryOp(op, operand):
                return OPERATORS[type(op)](number(operand))
            case ast.BinOp(left, op, right):
                return OPERATORS[type(op)](number(left), number(right)).astype(float)
            case ast.Compare(
                ast.Name(name), [ast.Eq() | ast.NotEq() as op], [ast.Constant(str(label))]
            ):
                found = columns.categories(name)
                if ast.unparse(node) not in state:  # a typo would otherwise be a column of zeros
                    state[ast.unparse(node)] = names.locate(f"`{name}` of", label, found.labels)
                return OPERATORS[type(op)](names.recode(*found, [label]), 0).astype(float)
            case ast.Compare(left, [op], [right]):
                return OPERATORS[type(op)](number(left), number(right)).astype(float)
            case ast.Call(ast.Name("C"), [ast.Name(name)], []):
                return columns.categories(name)
            case ast.Call(ast.Name("C"), [argument], []):
                return Categorical(*names.categories(pd.Series(number(argument))))
            case ast.Call(ast.Name("C"), [argument], [ast.keyword("base", ast.Constant(base))]):
                codes, labels = value(ast.Call(ast.Name("C"), [argument], []))
                if self.text in state.get(
                    "levels", {}
                ):  # the order of the levels is already settled
                    return Categorical(codes, labels)
                first = labels[names.locate("category", base, labels)]
                ordered = [first, *(label for label in labels if label != first)]
                return Categorical(names.recode(codes, labels, ordered), ordered)
            case ast.Call(ast.Name(name), arguments, []) if name in FUNCTIONS:
                if len(arguments) == getattr(FUNCTIONS[name], "nin", 1):
                    return FUNCTIONS[name](*map(number, arguments))
            case ast.Call(ast.Name(name), [first, *rest], keywords) if name in STATEFUL:
                options = {str(keyword.arg): value(keyword.value) for keyword in keywords}
                learned = state.setdefault(ast.unparse(node), {})
                result = TRANSFORMS[name](
                    number(first), *map(value, rest), _state=learned, **options
                )
                return np.column_stack([*result.values()]) if name == "bs" else np.asarray(result)
        raise self._refusal()

    def _refusal(self) -> ChoiceError:
        return ChoiceError(
            f"`{self.text}` is not allowed in a formula. Use arithmetic, one comparison at a time "
            f"and {listing(['C', *FUNCTIONS, *STATEFUL], 20)}, or compute the column beforehand."
        )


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
