"""Giving the alternatives the fixed places that a network needs.

A network has outputs for each place. With a few alternatives, each has its own. The items of a
large catalogue have no constants, so they fill the places of their case in the order of their ids.
An opt-out keeps the first place.
"""

from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np

from choicelens.data import names
from choicelens.data.choice_data import ChoiceData
from choicelens.errors import ChoiceError
from choicelens.formula.design import CONSTANT, Design
from choicelens.formula.specification import Specification
from choicelens.formula.terms import Formula

CATALOGUE_FROM = 100  # alternatives


def specify_for_network(
    formula: str, data: ChoiceData, base: Any, *, pictures: bool
) -> tuple[ChoiceData, Specification, Design]:
    """The data in their places, and the design of the logit that the estimators begin with."""
    catalogue = _is_catalogue(Formula.parse(formula), data, pictures=pictures)
    data = _packed(data, data.layout.opt_out) if catalogue else data.rearranged(data.alts)
    specification, design = Specification.learn(formula, data, base, constants=not catalogue)
    # The network can always add constants, so the checks must see them, whatever the formula says.
    owners = {name: own for name, own in design.owners.items() if name != CONSTANT}
    design = replace(design, chooser={CONSTANT: np.ones(len(data))} | design.chooser, owners=owners)
    if catalogue:
        places = [*range(len(data.rows))]
        owners = {CONSTANT: [0] if specification.state.get("opt_out constant") else []}
        design = replace(design, alts=places, base=None, packed=None, owners=owners)
    return data, specification, design


def _is_catalogue(formula: Formula, data: ChoiceData, *, pictures: bool) -> bool:
    if data.packed is None or len(data.alts) < CATALOGUE_FROM:
        return False
    if formula.chooser or formula.specific:
        return False
    # An item that nobody chose has no finite constant, and its picture's effect takes that place.
    some_unchosen = not np.bincount(data.choices, minlength=len(data.alts)).all()
    return not formula.constants or (pictures and some_unchosen)


def _packed(data: ChoiceData, opt_out: Any, places: int | None = None) -> ChoiceData:
    reserved = opt_out is not None
    is_item = np.ones(len(data.alts), bool)
    if reserved:
        is_item = names.places(data.alts, [opt_out]) < 0
    needed = int((data.available & is_item[data.alt_codes]).sum(axis=0).max()) + reserved
    if needed > (places := places or needed):
        raise ChoiceError(
            f"A case offers {needed} alternatives, and this L-MNL was fitted on {places} at most."
        )
    alts = [*[opt_out] * reserved, *compress(data.alts, is_item)]
    return data.rearranged(alts, places, reserved=reserved)


def aligned(data: ChoiceData, specification: Specification, places: int) -> ChoiceData:
    """New data, with their alternatives in the places where a fitted network knows them."""
    data = replace(data, chosen=None)
    if data.layout.opt_out is not None and "opt_out" not in specification.state:
        raise ChoiceError("This L-MNL was fitted without an opt-out, and has no constant for one.")
    if not specification.allows_constants:
        return _packed(data, specification.state.get("opt_out"), places)
    if (unknown := names.places(data.alts, specification.alts) < 0).any():
        raise ChoiceError(
            f"`{data.alts[unknown.argmax()]}` was not among the fitted alternatives. An L-MNL "
            "cannot forecast a new one, since its network has absorbed the constants."
        )
    return data.rearranged(specification.alts)


def moved_back(values: np.ndarray, source: ChoiceData, data: ChoiceData) -> np.ndarray:
    """(slots, cases) values of aligned data, in the slots of the `data` that those came from."""
    by_row = np.zeros(len(data.table))
    by_row[source.rows[source.available]] = values[source.available]
    return by_row[data.rows]
