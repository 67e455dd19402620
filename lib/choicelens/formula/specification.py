"""A formula together with what it learned from the fitted data."""

import ast
from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from choicelens.data import names
from choicelens.data.choice_data import ChoiceData
from choicelens.data.columns import Columns, first_available, per_case
from choicelens.data.grid import ChoiceGrid
from choicelens.errors import ChoiceError, IdentificationError, listing
from choicelens.formula.design import CONSTANT, Design
from choicelens.formula.evaluation import Evaluator, State
from choicelens.formula.expressions import STATEFUL
from choicelens.formula.grammar import MAX_COEFFICIENTS
from choicelens.formula.terms import Formula
from choicelens.formula.variables import Expander, check_opt_out_terms, names_opt_out


@dataclass(frozen=True)
class Specification:
    """A formula with all that it learned from the fitted data, so that it reads new data alike.

    Attributes
    ----------
    formula : str
        As the user wrote it.
    alts : list
        The fitted alternatives.
    base : object
        The alternative that has no constant.
    state : dict
        What was learned. It is saved with a fit, under these keys, each only if it is needed:
        "levels" (each categorical factor's), "cancelling" (the factors that are constant within
        cases), "constants" (False if there are none), "opt_out" (its name), "opt_out constant",
        "lacking" (the alternatives without a coefficient for a specific variable), and the text of
        each transform or `only(...)`.
    """

    formula: str
    alts: list[Any]
    base: Any
    state: State

    @classmethod
    def learn(
        cls, formula: str, data: ChoiceData, base: Any = None, *, constants: bool = True
    ) -> tuple[Self, Design]:
        """Return the specification and the design of the data that are to be fitted.

        Without `constants` there are none, whatever the formula says.
        """
        if len(data.alts) < 2:
            raise ChoiceError(f"There is only one alternative, {listing(data.alts)}, to choose.")
        # Alphabetical, so that the fit does not depend on the order of rows or of `alts`.
        if base is None:
            base = names.categories(pd.Series(data.alts))[1][0]
        base = data.alts[names.locate("alternative", base, data.alts)]
        state: State = {} if constants else {"constants": False}
        if data.layout.opt_out is not None:
            check_opt_out_terms(Formula.parse(formula), Columns(data))
            state["opt_out"] = _chosen_opt_out(data)
        specification = cls(formula, list(data.alts), base, state)
        design = specification._build(Evaluator(Columns(data), state, learning=True))
        size = len(design.generic) + sum(len(design.owners_of(x)) for x in design.by_alternative)
        if size > MAX_COEFFICIENTS:
            raise ChoiceError(
                f"With {len(data.alts):,} alternatives this formula has {size:,} coefficients, and "
                f"the limit is {MAX_COEFFICIENTS:,}. To fit no constants, end it with `| 0`."
            )
        return specification, design

    def design(self, data: ChoiceData) -> Design:
        """Return the design of new data, whose alternatives may differ from the fitted ones."""
        return self._build(self._evaluator(data, None))

    def levels(self, data: ChoiceData, stand_ins: list[Any] | None = None) -> Design:
        """As `design`, with the variables themselves and not their differences within a case.

        `stand_ins` says what the formula is to take each alternative for.
        """
        return self._build(self._evaluator(data, stand_ins), differences=False)

    def _evaluator(self, data: ChoiceData, stand_ins: list[Any] | None) -> Evaluator:
        data, state = self.with_opt_out(data), deepcopy(self.state)
        state["opt_out"] = data.layout.opt_out
        return Evaluator(Columns(data, stand_ins=stand_ins), state, learning=False)

    def with_opt_out(self, data: ChoiceData) -> ChoiceData:
        """Mark the fitted opt-out in new data. If there was none, they may bring their own."""
        fitted, own = self.state.get("opt_out"), data.layout.opt_out
        if fitted is None or (names.among(fitted, [own]) and own is not None):
            return data
        if own is not None:
            raise ChoiceError(f"The fitted opt-out is `{fitted}`, and that of these data `{own}`.")
        return replace(data, layout=replace(data.layout, opt_out=fitted))

    def _build(self, evaluator: Evaluator, *, differences: bool = True) -> Design:
        """Expand the three parts of the formula in turn."""
        formula = Formula.parse(self.formula)
        expander = Expander(evaluator)
        data, has_constants = evaluator.columns.data, self.has_constants
        variables = expander.variables(
            formula.generic, has_constant=True, given=formula.chooser, has_alt=has_constants
        )
        generic = {name: _differences(x, data) if differences else x for name, x in variables}

        chooser, owners = {}, {}
        if has_constants:
            chooser[CONSTANT] = np.ones(len(data))
        elif self._opt_out_needs_constant(evaluator, generic):
            chooser[CONSTANT] = np.ones(len(data))
            is_opt_out = names.places(evaluator.columns.alts, [expander.opt_out]) >= 0
            owners[CONSTANT] = np.flatnonzero(is_opt_out).tolist()
        remedy = "It describes the alternatives: move it before the first bar, or after the second."
        for name, grid in expander.variables(formula.chooser, has_constant=has_constants):
            if name == CONSTANT:
                raise ChoiceError(f"`{CONSTANT}` names the constants. Rename that column.")
            chooser[name] = per_case(grid, expander.attributes.columns, name, remedy)
        specific = dict(expander.variables(formula.specific, has_constant=True))

        alts = _respelt(data.alts, self.alts)
        for name, grid in specific.items():
            lacking = self._lacking(name, grid, evaluator)
            if lacking:
                owners[name] = np.flatnonzero(names.places(alts, lacking) < 0).tolist()
        base = alts.index(self.base) if self.base in alts else None
        return Design(generic, chooser, specific, data.available, alts, base, data.packed, owners)

    @property
    def allows_constants(self) -> bool:
        """False if it was learned without constants, as for an L-MNL's catalogue."""
        return self.state.get("constants", True)

    @property
    def has_constants(self) -> bool:
        """Whether every alternative but the base has a constant."""
        return self.allows_constants and Formula.parse(self.formula).constants

    def _opt_out_needs_constant(self, evaluator: Evaluator, generic: dict[str, np.ndarray]) -> bool:
        """An opt-out always has a constant, but the formula may have given it one already."""
        state, columns = evaluator.state, evaluator.columns
        if evaluator.learning and "opt_out" in state:
            dummy = _differences(columns.data.offers(state["opt_out"]).astype(float), columns.data)
            named = any(names_opt_out(x, columns) for x in Formula.parse(self.formula).generic)
            given = named and any(np.array_equal(abs(x), abs(dummy)) for x in generic.values())
            state["opt_out constant"] = not given
        return state.get("opt_out constant", False)

    def _lacking(self, name: str, grid: np.ndarray, evaluator: Evaluator) -> list[Any]:
        """List the alternatives to which a specific variable does not apply."""
        state, data = evaluator.state, evaluator.columns.data
        if evaluator.learning and ("opt_out" in state or "only(" in name):
            codes = np.broadcast_to(data.alt_codes, grid.shape)[grid != 0]
            idle = [data.alts[j] for j in np.setdiff1d(np.arange(len(data.alts)), codes)]
            idle = [alt for alt in idle if "only(" in name or alt == state["opt_out"]]
            state.setdefault("lacking", {})[name] = idle
        return state.get("lacking", {}).get(name, [])

    def dummies_of(self, column: str, levels: list[Any]) -> list[Any] | None:
        """Return a column's levels in the order of its dummies, or None if it has none."""
        for factor in Formula.parse(self.formula).factors:
            own = self.state.get("levels", {}).get(factor.text, [])
            if factor.columns == [column] and sorted(map(str, own)) == sorted(map(str, levels)):
                return own
        return None

    def check(self, coefficients: Sequence[str]) -> None:
        """Raise ValueError unless the state holds all that these coefficients were fitted with."""
        check_state(Formula.parse(self.formula), self.state, coefficients)
        if self.base not in self.alts:
            raise ValueError("its base is not among its alternatives")


def check_state(formula: Formula, state: State, variables: Sequence[str]) -> None:
    """Raise ValueError if a saved state lacks a transform, or the levels behind some variables."""
    for factor in formula.factors:
        calls = [node for node in ast.walk(factor.tree) if isinstance(node, ast.Call)]
        functions = [ast.unparse(call.func) for call in calls]
        if "only" in functions:  # it came with format 2, whose checksum covers the state
            continue
        for call, function in zip(calls, functions, strict=True):
            learns = function in STATEFUL and "raw=True" not in factor.text
            if learns and not state.get(ast.unparse(call)):
                raise ValueError(f"it lacks what `{ast.unparse(call)}` learned")
        if {"bs", "poly"} & set(functions):
            continue
        # The colons make a level match a whole factor of an interaction's name.
        labels = [f":{factor.text}[{x}]:" for x in state.get("levels", {}).get(factor.text, [])]
        dummies = [f":{name}:" for name in variables if f":{factor.text}[" in f":{name}"]
        if not all(any(label in name for label in labels) for name in dummies):
            raise ValueError(f"it lacks some of the categories of `{factor.text}`")
        if dummies and not all(any(label in name for name in dummies) for label in labels[1:]):
            raise ValueError(f"its categories of `{factor.text}` do not match its coefficients")


def _chosen_opt_out(data: ChoiceData) -> Any:
    """Return the opt-out as the data spell it, or refuse one that nobody chose."""
    place = names.locate("alternative", data.layout.opt_out, data.alts)
    if place not in data.choices:
        raise IdentificationError(
            f"Nobody chose the opt-out, so it has no finite constant. Check that "
            f"`{data.layout.opt_out}` is its name among {listing(data.alts)}, or omit it."
        )
    return data.alts[place]


def _respelt(alts: list[Any], fitted: list[Any]) -> list[Any]:
    """Spell the alternatives of new data as the fitted data did, where those had them."""
    if alts == fitted:
        return fitted
    places = names.places(alts, fitted).tolist()
    return [alt if j < 0 else fitted[j] for alt, j in zip(alts, places, strict=True)]


def _differences(grid: np.ndarray, data: ChoiceGrid) -> np.ndarray:
    """Subtract one of each case's values from them all. If only rounding is left, return zeros.

    Only differences within a case matter, and sums of them lose fewer digits. The chosen
    alternative's value is the one subtracted, since a placeholder such as a cost of ten million is
    never chosen.
    """
    if data.chosen is None:
        own = first_available(grid, data.available)
    else:
        own = grid[data.chosen, np.arange(len(data))]
    grid = grid - own
    if not data.available.all():
        grid *= data.available
    rounding = 1e-14 * np.abs(own).max()
    # The first cases nearly always show that the variable differs, and save a pass over the rest.
    rounding_only = all(np.abs(part).max() <= rounding for part in (grid[:, :100], grid))
    return np.zeros_like(grid) if rounding_only else grid
