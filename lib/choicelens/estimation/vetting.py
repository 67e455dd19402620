"""Refusing new data whose prediction would not mean what the analyst takes it to."""

import difflib
from collections import Counter
from itertools import product
from typing import Any

import numpy as np

from choicelens.data import missing, names, wide
from choicelens.data.assigning import Assignment
from choicelens.data.choice_data import ChoiceData
from choicelens.data.columns import Columns
from choicelens.data.layout import Layout
from choicelens.errors import ChoiceError, listing
from choicelens.estimation.sample import Sample
from choicelens.formula.terms import Formula
from choicelens.formula.variables import reading_of

MISSPELT_FROM = 0.75  # difflib's similarity: that of `cots` to `cost`


def check_assignments(
    data: ChoiceData, stand_ins: list, formula: Formula, others: list[str], fitted: Sample | None
) -> None:
    """Refuse a scenario that sets what the model never reads.

    `others` are the columns that it reads outside its formula. On its way to a column that is read,
    a scenario may make a new one that is not, unless that looks like a misspelling.
    """
    inputs = [*formula.columns, *others]

    def is_read(assignment: Assignment) -> bool:
        name, alt = assignment
        if alt is None or not names.among(alt, data.alts):
            return alt is None and names.among(name, inputs)
        origin = data.origins.get(name)
        if names.among(name, others) or (origin and names.among(origin.columns.get(alt), inputs)):
            return True
        return bool((reading_of(name, formula, data, stand_ins).read_at & data.offers(alt)).any())

    fresh = _fresh_assignments(data, fitted)
    unread = [assignment for assignment in fresh if not is_read(assignment)]
    if len(unread) < len(fresh):
        known = fitted.columns if fitted else []
        unread = [x for x in unread if names.among(x.column, known) or _resembles(x, inputs)]
    if unread:
        raise ChoiceError(
            f"The scenario sets {', '.join(map(str, unread))}, which this model never reads, so "
            f"that would change nothing. Set only what it reads: {listing(inputs) or 'no column'}."
        )


def check_alternatives(data: ChoiceData, alts: list[Any], layout: Layout) -> None:
    """Refuse data that have lost a fitted alternative only because nobody there chose it."""
    own = data.layout
    if own.alts is not None and not own.alts_listed:
        lost, remedy = [alt for alt in alts if not names.among(alt, own.alts)], "`alts=`"
    elif layout.adds_opt_out and not names.among(layout.opt_out, data.alts):
        lost, remedy = [layout.opt_out], "`opt_out=`"
    else:
        return
    if lost:
        raise ChoiceError(
            f"These data lack {listing(lost)}, which was on offer in the fitted ones. Name it with "
            f"{remedy} when you read them, and to take it away, predict with `remove=`."
        )


def _fresh_assignments(data: ChoiceData, fitted: Sample | None) -> list[Assignment]:
    """Those beyond the ones by which the fitted data were prepared."""
    by_name = {str(assignment): assignment for assignment in data.assigned}
    fresh = Counter(map(str, data.assigned)) - Counter(fitted.assigned if fitted else ())
    return [by_name[name] for name in fresh]


def _resembles(assignment: Assignment, inputs: list[str]) -> bool:
    spelt = names.spelling(assignment.column)
    return bool(difflib.get_close_matches(spelt, [*map(names.spelling, inputs)], 1, MISSPELT_FROM))


def check_added_columns(
    data: ChoiceData, stand_ins: list[Any], formula: Formula, fitted: Sample
) -> None:
    """Refuse a new column that is named like one of the model's, and that it would not read."""
    read = [str(names.column(data.table, name).name) for name in fitted.inputs]
    origins = {name: origin for name, origin in data.origins.items() if name in read}
    stacked = [name for origin in origins.values() for name in origin.columns.values()]
    numeric = [str(name) for name, dtype in data.table.dtypes.items() if dtype.kind in "biuf"]
    added = sorted({*map(str, data.table.columns)} - {*fitted.columns, *read, *stacked})
    if strays := wide.unlisted([x for x in added if x in numeric], origins, data.layout.sep):
        raise ChoiceError(
            f"{listing(strays)} is new, and would be ignored. If it describes a new alternative, "
            "name that in `constants=` or `like=`. Otherwise drop the column."
        )
    for name, origin in origins.items():
        if origin.replaced is not None and not names.among(name, fitted.replaced):
            raise _ignored(origin.replaced, [*origin.columns.values()])
        known = [x for x in origin.columns.values() if names.among(x, fitted.columns)]
        if known and name not in (assignment.column for assignment in data.assigned):
            is_read = reading_of(name, formula, data, stand_ins).read_at
            for alt, own in origin.columns.items():
                offered = data.offers(alt) if alt in data.alts else False
                if own not in known and np.any(offered) and not (is_read & offered).any():
                    raise _ignored(own, known)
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


def check_values(data: ChoiceData, formula: Formula, fitted: Sample) -> None:
    """Refuse a code for a missing value that the fitted data did not have, and recoded labels."""
    assigned = [assignment.column for assignment in _fresh_assignments(data, fitted)]
    for name, facts in fitted.inputs.items():
        columns = reading_of(name, formula, data)
        if facts.extent is None:
            _check_labels(name, columns, facts.levels)
        elif not names.among(name, assigned):
            values = columns.floats(name)
            codes = missing.unseen_code(values, *facts.extent[::2])
            if (codes := codes & columns.by_entry(columns.may_hide_codes(name))).any():
                entry = np.argmax(codes)
                raise missing.refusal(values[entry], name, columns.describe(name, entry))


def _check_labels(name: str, columns: Columns, known: list[Any] | None) -> None:
    """A comparison with a label is false of any other, so it would not notice a recoding."""
    labels = columns.categories(name).labels
    if known and labels and (names.places(labels, known) < 0).all():
        raise ChoiceError(
            f"`{name}` holds {listing(labels, 3)}, which was not seen in fitting. Write it as it "
            f"was then: {listing(known)}."
        )
