"""Giving each row of a long or wide table its case and its alternative."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from choicelens.data import ids, missing, names, slots, wide
from choicelens.data.grid import ChoiceGrid
from choicelens.data.layout import Layout
from choicelens.errors import ChoiceError, listing

TOO_LARGE = "Use fewer cases, or a sample of the alternatives of the largest ones."


def index_long(table: pd.DataFrame, layout: Layout) -> ChoiceGrid:
    """Index a table that has a row for each case and alternative."""
    if layout.case is None:
        raise ChoiceError("A long table needs `case=`, the column that says which rows compete.")
    if layout.opt_out is not None:
        table, layout = _with_opt_out(table, layout)
    case_codes, cases = ids.coded(table, layout.case_columns)
    alt_codes, alts = ids.alternatives(names.column(table, layout.alt))
    ids.refuse_blanks(alt_codes, names.column(table, layout.alt))
    width = slots.packed_width(case_codes, len(alts))
    slots.check_size(len(cases), width or len(alts), TOO_LARGE)
    places = alt_codes if width is None else slots.packed_slots(case_codes, alt_codes)
    rows = np.full((width or len(alts), len(cases)), -1)
    rows[places, case_codes] = np.arange(len(table))
    packed = None if width is None else alt_codes[rows]
    data = ChoiceGrid(table, layout, cases, alts, rows, packed)
    if np.count_nonzero(data.available) < len(table):  # a row has overwritten another
        row = (rows[places, case_codes] != np.arange(len(table))).argmax()
        suggested = list(dict.fromkeys([layout.person or "person", *layout.case_columns]))
        raise ChoiceError(
            f"Case {data.case_name(case_codes[row])} has a duplicated row for "
            f"`{alts[alt_codes[row]]}` (row {table.index[row]}). Keep one. If they are separate "
            "choices, as when the numbers start again for each person, give `case` a list of "
            f"columns: `case={suggested}`."
        )
    return data


def _with_opt_out(table: pd.DataFrame, layout: Layout) -> tuple[pd.DataFrame, Layout]:
    """Give each case a row for the opt-out, if the table has none."""
    alt = names.column(table, layout.alt)
    _, alts = ids.alternatives(alt)
    if names.among(layout.opt_out, alts):
        return table, layout
    if layout.ranked and layout.choice is not None:
        raise ChoiceError(f"The opt-out `{layout.opt_out}` has no rows, and so no rank. Add them.")
    codes, _ = ids.coded(table, layout.case_columns)
    _, first_rows = np.unique(codes, return_index=True)
    added = table.iloc[first_rows].copy()
    added[alt.name] = layout.opt_out
    offered = np.ones(len(table), bool)
    if layout.available is not None:
        available = names.column(table, layout.available)
        added[available.name] = True
        offered = names.flags(available) != 0
    if layout.choice is not None:
        choice = names.column(table, layout.choice)
        _, answers = names.categories(choice)
        if np.isfinite(names.flags(pd.Series(answers))).all():
            # A blank makes the sum NaN, so a case without an answer has not chosen the opt-out.
            added[choice.name] = np.bincount(codes, np.where(offered, names.flags(choice), 0)) == 0
        else:
            added[choice.name] = None
    return pd.concat([table, added]), replace(layout, adds_opt_out=True)


def index_wide(table: pd.DataFrame, layout: Layout) -> ChoiceGrid:
    """Index a table that has a row for each case."""
    layout = replace(_with_alternatives(table, layout), alts_listed=layout.alts is not None)
    alts = layout.alts or []
    slots.check_size(len(table), len(alts), TOO_LARGE)
    order = np.arange(len(table))
    cases = table.index if table.index.is_unique else pd.RangeIndex(len(table))
    if layout.case is not None:
        codes, cases = ids.coded(table, layout.case_columns)
        if len(cases) < len(table):
            raise ChoiceError(
                f"Case {cases.tolist()[np.bincount(codes).argmax()]} has a duplicated row, but a "
                "wide table has one row a case. If the column names persons, pass it as `person=`. "
                "For a long table, name the column of alternatives."
            )
        order = np.argsort(codes)
    long, origins = wide.lengthen(table, layout)
    strays = [] if layout.alts_listed else wide.unlisted(table.columns, origins, layout.sep)
    if strays:
        raise ChoiceError(
            f"{listing(strays)} may describe an alternative that nobody chose. List the "
            f"alternatives with `alts`; those chosen are {listing(alts)}."
        )
    if isinstance(layout.missing, dict):  # it may name a variable, and not each of its columns
        long = missing.blanked(long, layout.missing, layout.ids)
    # The long table holds every case's first alternative, then every case's second, and so on.
    rows = order + len(table) * np.arange(len(alts))[:, None]
    return ChoiceGrid(long, layout, cases, alts, rows, origins=origins)


def _with_alternatives(table: pd.DataFrame, layout: Layout) -> Layout:
    """Return the layout with its alternatives listed: by default, those that somebody chose."""
    alts, codes = layout.alts, layout.codes
    if alts is None:
        if layout.choice is None:
            raise ChoiceError("Without a choice column, list the alternatives with `alts=`.")
        choice = names.column(table, layout.choice)
        found, alts = ids.alternatives(choice)
        if missing.codes_for(layout.missing, layout.choice) != []:
            _refuse_codes(found, alts, choice, layout)
    elif layout.opt_out is not None and not names.among(layout.opt_out, alts + (codes or [])):
        alts = [*alts, layout.opt_out]
        codes = [*codes, layout.opt_out] if codes else codes
    for labels in (alts, codes or []):
        if len({names.spelling(label) for label in labels}) < len(labels):
            raise ChoiceError(f"An alternative is listed twice in {listing(labels)}.")
    if not alts:
        raise ChoiceError("There are no alternatives: `alts` is empty, or every choice is blank.")
    opt_out = layout.opt_out
    if opt_out is not None and not names.among(opt_out, alts):
        opt_out = alts[names.locate("alternative", opt_out, codes or alts)]
    return replace(layout, alts=alts, codes=codes, opt_out=opt_out)


def _refuse_codes(found: np.ndarray, alts: list[Any], choice: pd.Series, layout: Layout) -> None:
    """Refuse to make an alternative of a code for no answer."""
    numbers = np.array(pd.to_numeric(pd.Series(alts, dtype=object), errors="coerce"), float)
    numbers[names.places(alts, [layout.opt_out]) >= 0] = np.nan
    values = numbers[np.isfinite(numbers)]
    if sorted(values) == [-1, 1]:  # a binary choice in effects coding
        return
    code = missing.suspected_code(values)
    # Beside 0 and 1, or beside names, a -1 is more often no answer than a third alternative.
    negatives = values[values < 0]
    are_codes = len(negatives) > 0 and np.isin(negatives, missing.LOW_CODES).all()
    is_scale = len(negatives) > 1 and np.isin(-negatives, values).all()  # as from -2 to 2
    if code is None and are_codes and not is_scale:
        code = values.min()
    if code is not None:
        row = choice.index[np.argmax(found == np.argmax(numbers == code))]
        raise missing.refusal(code, str(choice.name), f"row {row}, column `{choice.name}`")
