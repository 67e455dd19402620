"""Computing a factor of a formula on some data."""

import ast
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from formulaic.transforms import TRANSFORMS

from choicelens.data import names
from choicelens.data.columns import Categorical, Columns
from choicelens.errors import ChoiceError
from choicelens.formula.expressions import FUNCTIONS, OPERATORS, STATEFUL, Expression, is_step

MAX_DEGREE = 50  # of a polynomial, and of a spline's `df`

# What a formula has learned from the fitted data, in values that JSON can hold.
type State = dict[str, Any]


@dataclass(frozen=True)
class Evaluator:
    """Evaluates factors. While `learning` it adds to `state`; afterwards it only follows it."""

    columns: Columns
    state: State
    learning: bool

    def __call__(self, factor: Expression) -> np.ndarray | Categorical:
        """Return the factor's values, for each entry of the columns."""
        try:
            with np.errstate(all="ignore"):
                values = _Nodes(self.columns, self.state, self.learning, factor).value(factor.tree)
        except ChoiceError:
            raise
        except (TypeError, ValueError, OverflowError) as error:
            raise ChoiceError(f"`{factor.text}` cannot be computed: {error}") from error
        if isinstance(values, Categorical) or isinstance(factor.tree, ast.Name):
            return values
        if np.ndim(values) == 0:
            raise ChoiceError(f"`{factor.text}` uses no column.")
        for part in np.atleast_2d(values.T):
            self.columns.finite(part, factor.text)
        return values


@dataclass(frozen=True)
class _Nodes(Evaluator):
    """Evaluates the nodes of one factor's syntax tree."""

    factor: Expression

    def value(self, node: ast.expr) -> Any:
        """Return the value of a node that may be categorical."""
        match node:
            case ast.Name(name):
                # Once fitted, a column is what it was then, whatever type new data give it.
                had_levels = self.factor.text in self.state.get("levels", {})
                is_category = self.columns.holds_labels(name) if self.learning else had_levels
                return self.columns.categories(name) if is_category else self.number(node)
            case ast.Call(ast.Name("C"), [argument], keywords):
                return self._before_nudge()._category(argument, keywords)
            case ast.Call(ast.Name("only"), [argument, *alts]):
                return self._only(node, argument, alts, categorical=True)
        return self.number(node)

    def number(self, node: ast.expr) -> np.ndarray:
        """Return the value of a node that must be numeric."""
        # A derivative is that of the smooth part, so a step does not see the nudge.
        inner = self._before_nudge() if is_step(node) else self
        match node:
            case ast.Name(name):
                return self.columns.numbers(name, vet=self.learning)
            case ast.Constant(int() | float() as constant):
                return np.asarray(constant, float)
            case ast.UnaryOp(op, operand):
                return OPERATORS[type(op)](self.number(operand))
            case ast.Compare(left, [ast.Eq() | ast.NotEq() as op], [right]):
                equal = inner._equal(left, right)
                return np.asarray(equal if isinstance(op, ast.Eq) else ~equal, float)
            case ast.BinOp(left, op, right) | ast.Compare(left, [op], [right]):
                operands = inner.number(left), inner.number(right)
                return np.asarray(OPERATORS[type(op)](*operands), float)
            case ast.Call(ast.Name("only"), [argument, *alts]):
                return self._only(node, argument, alts, categorical=False)
            case ast.Call(ast.Name(name), arguments, []) if name in FUNCTIONS:
                if len(arguments) == getattr(FUNCTIONS[name], "nin", 1):  # a ufunc's arity
                    return FUNCTIONS[name](*map(self.number, arguments))
            case ast.Call(ast.Name(name)) if name in STATEFUL and node.args:
                return self._transform(name, node)
            case ast.Constant() | ast.Call(ast.Name("C")):
                raise ChoiceError(
                    f"`{self.factor.text}` needs numbers, but `{ast.unparse(node)}` is text."
                )
        raise self.factor.refusal()

    def _before_nudge(self) -> "_Nodes":
        return replace(self, columns=self.columns.before_nudge())

    def _equal(self, left: ast.expr, right: ast.expr) -> np.ndarray:
        """Compare two nodes: as labels, whatever their spelling, or else as numbers."""
        match left, right:
            case (ast.Name(name), ast.Constant(label)) | (ast.Constant(label), ast.Name(name)):
                if self.columns.is_alt(name):
                    self._check_labels("alternative", [label], self.columns.alts)
                    return self.columns.entries_of([label])
                if isinstance(label, str):
                    return self._has_label(name, label)
            case (ast.Name(one), ast.Name(other)):
                if self.columns.holds_labels(one) and self.columns.holds_labels(other):
                    codes, labels = self.columns.categories(one)
                    return names.recode(*self.columns.categories(other), labels) == codes
        return self.number(left) == self.number(right)

    def _has_label(self, name: str, label: str) -> np.ndarray:
        codes, labels = self.columns.categories(name)
        self._check_labels(f"`{name}` of", [label], labels)
        if not self.learning and labels and not any(isinstance(found, str) for found in labels):
            # The column was text when fitted, such as `007`, and is now read as numbers.
            meant = names.FLAGS.get(names.spelling(label), pd.to_numeric(label, errors="coerce"))
            if np.isnan(meant):
                raise ChoiceError(
                    f"`{name}` held text such as `{label}` when fitted, and now holds "
                    f"`{labels[0]}`. Write it as it was."
                )
            return np.array([found == meant for found in labels], bool)[codes]
        return names.recode(codes, labels, [label]) == 0

    def _check_labels(self, kind: str, labels: list[Any], known: list[Any]) -> None:
        """Refuse a misspelt label, which would otherwise give a column of zeros."""
        if self.learning:
            for label in labels:
                names.locate(kind, label, known)

    def _category(self, argument: ast.expr, keywords: list[ast.keyword]) -> Categorical:
        """Evaluate `C(argument)` or `C(argument, base=label)`."""
        if isinstance(argument, ast.Name):
            codes, labels = self.columns.categories(argument.id)
            if self.learning and self.columns.cells(argument.id).dtype.kind in "iuf":
                self.columns.numbers(argument.id, vet=True)  # or -99 would become the base
        else:
            values = self.columns.finite(np.atleast_1d(self.number(argument)), self.factor.text)
            codes, labels = names.categories(pd.Series(values))
        match keywords:
            case [ast.keyword("base", base)] if self.learning:
                first = labels[names.locate("category", ast.literal_eval(base), labels)]
                ordered = [first, *(label for label in labels if label != first)]
                return Categorical(names.recode(codes, labels, ordered), ordered)
            case [] | [ast.keyword("base")]:
                return Categorical(codes, labels)
        raise self.factor.refusal()

    def _only(
        self, node: ast.expr, argument: ast.expr, alts: list[ast.expr], *, categorical: bool
    ) -> Any:
        """Evaluate `only(argument, *alts)`: elsewhere it is zero, or no category."""
        labels = [ast.literal_eval(alt) for alt in alts]
        self._check_labels("alternative", labels, self.columns.alts)
        # A transform in here sees other rows than its namesake outside, so it has its own state.
        state = self.state.setdefault(ast.unparse(node), {})
        state = state if self.learning else state | {"levels": self.state.get("levels", {})}
        inner = replace(self, columns=self.columns.only(labels), state=state)
        values = inner.value(argument) if categorical else inner.number(argument)
        applies = self.columns.entries_of(labels)
        if isinstance(values, Categorical):
            codes = np.full(len(applies), -1)
            codes[applies] = values.codes
            return Categorical(codes, values.labels)
        spread = np.zeros((len(applies), *values.shape[1:]))
        spread[applies] = values
        return spread

    def _transform(self, name: str, call: ast.Call) -> np.ndarray:
        """Evaluate a transform of formulaic's. Its `_state` argument holds what it has learned."""
        first, *rest = call.args
        options = {str(keyword.arg): ast.literal_eval(keyword.value) for keyword in call.keywords}
        arguments = [ast.literal_eval(argument) for argument in rest]
        sizes = [*arguments[:3], options.get("df"), options.get("degree")]
        if name in ("bs", "poly") and max(x or 0 for x in sizes) > MAX_DEGREE:
            raise ChoiceError(f"`{self.factor.text}` is over the limit of {MAX_DEGREE} columns.")
        if name == "bs":  # beyond the fitted range the last piece goes on, as in R
            options.setdefault("extrapolation", "extend")
        learned = self.state.setdefault(ast.unparse(call), {})
        result = TRANSFORMS[name](self.number(first), *arguments, _state=learned, **options)
        return np.column_stack(list(result.values())) if name == "bs" else np.asarray(result)
