"""Refusing new data whose prediction would not mean what the analyst takes it to."""

import difflib
from collections import Counter
from itertools import product
from typing import Any

import numpy as np

from choicelens.data import missing, names, wide
from choicelens.data.choice_data import Assignment, ChoiceData
from choicelens.errors import ChoiceError, listing
from choicelens.estimation.sample import Sample
from choicelens.formula.terms import Formula
from choicelens.formula.variables import reading_of

MISSPELT_FROM = 0.75  # difflib's similarity: that of `cots` to `cost`


def check_assignments(
    data: ChoiceData,
    stand_ins: list[Any],
    formula: Formula,
    others: list[str],
    fitted: Sample | None,
) -> None:
    """Refuse a scenario that sets nothing which the model reads, or misspells something.

    `others` are the columns that it reads outside its formula. A scenario may set a column that is
    not read on its way to one that is.
    """
    inputs = [*formula.columns, *others]

    def is_read(assignment: Assignment) -> bool:
        name, alt = assignment
        if alt is None or not names.among(name, formula.columns):
            return names.among(name, inputs)
        if not names.among(alt, data.alts):  # it has been left out since
            return False
        return bool((reading_of(name, formula, data, stand_ins).read_at & data.offers(alt)).any())

    fresh = _fresh_assignments(data, fitted)
    unread = [assignment for assignment in fresh if not is_read(assignment)]
    if len(unread) < len(fresh):
        known = [*inputs, *(fitted.columns if fitted else ())]
        unread = [x for x in unread if not names.among(x.column, known) and _resembles(x, inputs)]
    if unread:
        raise ChoiceError(
            f"The scenario sets {', '.join(map(str, unread))}, which this model never reads, so it "
            f"would change nothing. The model reads {listing(inputs) or 'no column'}."
        )


def _fresh_assignments(data: ChoiceData, fitted: Sample | None) -> list[Assignment]:
    """Those beyond the ones by which the fitted data were prepared."""
    by_name = {str(assignment): assignment for assignment in data.assigned}
    fresh = Counter(map(str, data.assigned)) - Counter(fitted.assigned if fitted else ())
    return [by_name[name] for name in fresh]


def _resembles(assignment: Assignment, inputs: list[str]) -> bool:
    spelt = names.spelling(assignment.column)
    return bool(difflib.get_close_matches(spelt, [*map(names.spelling, inputs)], 1, MISSPELT_FROM))


def check_added_columns(data: ChoiceData, fitted: Sample) -> None:
    """Refuse a new column that is named like one of the model's, and that it would not read."""
    read = [str(names.column(data.table, name).name) for name in fitted.inputs]
    origins = {name: origin for name, origin in data.origins.items() if name in read}
    stacked = [name for origin in origins.values() for name in origin.columns.values()]
    added = sorted({*map(str, data.table.columns)} - {*fitted.columns, *read, *stacked})
    if strays := wide.unlisted(added, origins, data.layout.sep):
        raise ChoiceError(
            f"{listing(strays)} is new, and would be ignored. If it describes a new alternative, "
            "name that in `constants=` or `like=`. Otherwise drop the column."
        )
    for name, origin in origins.items():
        if origin.replaced is not None and not names.among(name, fitted.replaced):
            raise _ignored(origin.replaced, [*origin.columns.values()])
    for name, label in product(added, read):
        if _names_variable(name, label, data):
            raise _ignored(name, [label])


def _names_variable(name: str, variable: str, data: ChoiceData) -> bool:
    """Whether a name is a variable's in another case, or joined to an alternative: `cost_rail`."""
    before, found, after = names.spelling(name).partition(names.spelling(variable))
    if not found or (before and after):
        return False
    joint, alt = (before[-1:], before[:-1]) if before else (after[:1], after[1:])
    return not joint or (joint in "._" and names.among(alt, data.alts))


def _ignored(name: str, read: list[str]) -> ChoiceError:
    return ChoiceError(
        f"`{name}` is new, and would be ignored: the model reads {listing(read)}. Change that, or "
        "make the scenario with `data.assign` or `data.assign_for`."
    )


def check_codes(data: ChoiceData, formula: Formula, fitted: Sample) -> None:
    """Refuse a code for a missing value that the fitted data did not have."""
    assigned = [assignment.column for assignment in _fresh_assignments(data, fitted)]
    for name, facts in fitted.inputs.items():
        if facts.extent is None or names.among(name, assigned):
            continue
        columns = reading_of(name, formula, data)
        if columns.may_hide_codes(name):
            values = columns.floats(name)
            if (codes := missing.unseen_code(values, *facts.extent[::2])).any():
                entry = np.argmax(codes)
                raise missing.refusal(values[entry], name, columns.describe(name, entry))
