"""A table's columns as a network's views."""

import re
from collections import defaultdict
from copy import deepcopy
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import torch

from choicelens.data.arguments import name_list
from choicelens.data.choice_data import ChoiceData
from choicelens.data.columns import Columns, per_case, varying_cases
from choicelens.errors import ChoiceError
from choicelens.formula.evaluation import Evaluator, State
from choicelens.formula.specification import check_state
from choicelens.formula.terms import Formula
from choicelens.formula.variables import Expander
from choicelens.nets.inputs import Inputs, Views


@dataclass(frozen=True, eq=False, kw_only=True)
class TableInputs(Inputs):
    """Standardised numbers and indicators of categories, as (cases, views, variables).

    Attributes
    ----------
    learn : list of str
        The terms that are read.
    state : dict
        What they learned from the fitted data: categories, means and spreads.
    """

    reads_pictures = False

    learn: list[str]
    state: State

    @classmethod
    def prepare(cls, data: ChoiceData, learn: list[str]) -> tuple[Self, Views]:
        """The inputs and the views of the data to be fitted."""
        state: State = {} if data.layout.opt_out is None else {"opt_out": data.layout.opt_out}
        views = _table_views(learn, Evaluator(Columns(data), state, learning=True))
        return cls(shape=[*views(torch.arange(1)).shape[1:]], learn=learn, state=state), views

    @classmethod
    def restored(cls, saved: dict[str, Any]) -> Self:
        """The saved inputs, or a ValueError if they lack what the network was trained with."""
        inputs = cls(**{name: saved[name] for name in ("shape", "monotone", "learn", "state")})
        check_state(learned_formula(inputs.learn), inputs.state, inputs.variables)
        if len(inputs.variables) != inputs.width or "a view each" not in inputs.state:
            raise ValueError("it lacks the scaling of its network's inputs")
        return inputs

    def views(self, data: ChoiceData) -> Views:
        evaluator = Evaluator(Columns(data), deepcopy(self.state), learning=False)
        return _table_views(self.learn, evaluator)

    @property
    def columns(self) -> list[str]:
        return learned_formula(self.learn).columns

    def with_terms(self, formula: Formula) -> Formula:
        return formula.including(learned_formula(self.learn))

    @property
    def variables(self) -> list[str]:
        """The name of each place in a view."""
        return [*self.state["scaling"]]

    @property
    def free_terms(self) -> list[list[int]]:
        """The places in a view that are not monotone, with a category's indicators together."""
        monotone = {place for place, *_ in self.monotone}
        terms = defaultdict(list)
        for place, name in enumerate(self.variables):
            if place not in monotone:
                terms[re.sub(r"\[.*?\]", "", name)].append(place)
        return [*terms.values()]


def as_terms(learn: str | list[str], data: ChoiceData) -> list[str]:
    """The entries of `learn` as formula terms, so that a column may have any name."""
    entries = name_list("learn", learn)
    if not entries:
        raise ChoiceError("`learn` is empty. List some columns, or fit `cl.mnl`.")
    terms = [f"`{entry}`" if entry in data.table else entry for entry in entries]
    for term in terms:
        formula = Formula.vetted(term, data)
        if formula.chooser or formula.specific or not formula.constants or not formula.generic:
            raise ChoiceError(
                f"`{term}` in `learn` must be a column or a term, with no bar. The network tells "
                "a chooser's columns from the alternatives' itself, so list each of them."
            )
    return terms


def learned_formula(terms: list[str]) -> Formula:
    """The terms of `learn` as one formula."""
    return Formula.parse(" + ".join(terms))


def _table_views(learn: list[str], evaluator: Evaluator) -> Views:
    columns, state = evaluator.columns, evaluator.state
    terms = learned_formula(learn).generic
    grids = {}
    for name, grid in Expander(evaluator).variables(terms, has_constant=False):
        values = grid[columns.read_at]
        # Indicators stay as they are: scaling a rare one up would invite the network to memorise.
        indicator = np.isin(values, (0, 1)).all()
        scaling = [values.mean(), 1.0 if indicator else values.std() or 1.0]
        mean, spread = state.setdefault("scaling", {}).setdefault(name, scaling)
        grids[name] = columns.grid((values - mean) / spread)
    attributes = columns.besides(state.get("opt_out"))
    varying = any(varying_cases(grid, attributes.read_at).any() for grid in grids.values())
    if not state.setdefault("a view each", varying):
        remedy = "The network was trained on it as the chooser's."
        grids = {name: per_case(x, attributes, name, remedy)[None] for name, x in grids.items()}
    views = torch.tensor(np.stack([*grids.values()]).T, dtype=torch.float32).contiguous()
    return lambda cases: views.index_select(0, cases)
