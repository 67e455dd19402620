"""The covariates of class membership, as numbers."""

from typing import Any

import numpy as np

from choicelens.data.arguments import name_list
from choicelens.data.choice_data import ChoiceData
from choicelens.data.columns import Columns, per_case
from choicelens.errors import ChoiceError, IdentificationError, listing
from choicelens.formula.evaluation import Evaluator, State
from choicelens.formula.terms import Formula
from choicelens.formula.variables import Expander

REMEDY = "Membership can depend only on what describes the person."


def as_formula(membership: Any, data: ChoiceData) -> str | None:
    """The option `membership` as the text of a formula, so that a column may have any name."""
    entries = [] if membership is None else name_list("membership", membership)
    if not entries:
        return None
    text = " + ".join(f"`{entry}`" if entry in data.table else entry for entry in entries)
    formula = Formula.vetted(text, data)
    if formula.chooser or formula.specific or not formula.constants:
        raise ChoiceError('`membership` must be columns or terms, with no bar: `"age + income"`.')
    return text


def covariates(
    text: str | None, data: ChoiceData, state: State, *, learning: bool
) -> dict[str, np.ndarray]:
    """Each covariate's (cases,) values. `state` keeps what they learn, such as their categories."""
    if text is None:
        return {}
    columns = Columns(data).besides(data.layout.opt_out)
    expander = Expander(Evaluator(columns, state, learning=learning))
    grids = expander.variables(Formula.parse(text).generic, has_constant=True)
    return {name: per_case(grid, columns, name, REMEDY) for name, grid in grids}


def by_person(values: dict[str, np.ndarray], persons: np.ndarray, data: ChoiceData) -> np.ndarray:
    """(1 + covariates, persons): ones, and the covariates, which must not change between cases."""
    first_cases = np.unique(persons, return_index=True)[1]
    for name, x in values.items():
        if (changed := x != x[first_cases][persons]).any():
            raise ChoiceError(
                f"`{name}` changes between one person's cases, as in case "
                f"{data.case_name(changed.argmax())}. {REMEDY}"
            )
    return np.array([np.ones(len(first_cases)), *(x[first_cases] for x in values.values())])


def check_rank(traits: np.ndarray, names: list[str]) -> None:
    """Refuse covariates that are constant, or combinations of each other."""
    scaled = traits / np.linalg.norm(traits, axis=1, keepdims=True).clip(min=1e-300)
    values, vectors = np.linalg.eigh(scaled @ scaled.T)
    involved = np.linalg.norm(vectors[1:, values < 1e-12], axis=1) > 1e-4
    if involved.any():
        raise IdentificationError(
            f"In `membership`, {listing(np.array(names)[involved])} is the same for everybody, or "
            "a combination of the others. Remove one."
        )
