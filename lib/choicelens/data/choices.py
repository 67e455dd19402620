"""Decoding the column that says what was chosen."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from choicelens.data import names
from choicelens.data.grid import ChoiceGrid
from choicelens.errors import ChoiceError, listing

DROP_ADVICE = "`drop_incomplete=True` drops such cases and counts them."


class Answers(NamedTuple):
    """A choice column, decoded into masks of slots by cases."""

    picked: np.ndarray  # where the alternative was chosen
    blank: np.ndarray  # where an answer is needed, and there is none
    unknown: np.ndarray  # where the answer means nothing
    are_flags: bool  # 0/1 on every row, and not the chosen alternative's name

    @property
    def unanswered(self) -> np.ndarray:
        """The cases that lack an answer, as opposed to having a wrong one."""
        silent = self.blank.any(axis=0) | ~self.picked.any(axis=0)
        return np.asarray(silent & ~self.unknown.any(axis=0))


def answers(listed: ChoiceGrid, available: np.ndarray) -> Answers:
    """Decode the choices of data that still have the rows of unavailable alternatives."""
    codes, labels = names.categories(names.column(listed.table, listed.layout.choice))
    codes = np.where(listed.available, codes[listed.rows], -1)
    filled = codes >= 0
    # Each cell is read in both ways. A blank's code of -1 picks the value that is appended.
    flags = np.append(names.flags(pd.Series(labels)), np.nan)[codes]
    named = np.append(_positions(labels, listed), -1)[codes]
    are_flags = listed.layout.alt is not None and np.isfinite(flags).sum() >= (named >= 0).sum()
    if are_flags and ((named >= 0) == filled).all():
        # With alternatives called 0 and 1 both readings fit, but only names repeat in a case.
        repeats = ((codes == codes.max(axis=0)) | ~filled).all(axis=0)
        has_rivals = listed.available.sum(axis=0) > 1
        are_flags = np.sum(repeats & has_rivals) <= np.sum(has_rivals) / 2
    if are_flags:
        return Answers(flags == 1, ~filled & available, filled & np.isnan(flags), are_flags=True)
    # A long table may name the choice on one row of the case only.
    choice = named.max(axis=0)
    picked = (listed.alt_codes == choice) & listed.available
    unknown = filled & ((named != choice) | ~picked.any(axis=0) | (named < 0))
    return Answers(picked, ~filled.any(axis=0) & listed.available, unknown, are_flags=False)


def _positions(labels: list[Any], data: ChoiceGrid) -> np.ndarray:
    """Find the alternative that each label means: by its code if it has one, or else by name."""
    by_code = names.places(labels, data.layout.codes or [])
    return np.where(by_code >= 0, by_code, names.places(labels, data.alts))


def chosen_slots(listed: ChoiceGrid, available: np.ndarray) -> np.ndarray:
    """Return each case's choice, checked to be exactly one of its available alternatives."""
    found, name = answers(listed, available), listed.layout.choice
    if found.unknown.any():
        raise _unknown_answer(listed, found)
    if found.blank.any():
        where = listed.describe_cell(str(name), *first_cell(found.blank))
        raise ChoiceError(f"The choice is blank in {where}. {DROP_ADVICE}")
    counts = found.picked.sum(axis=0)
    if (counts != 1).any():
        case = int((counts != 1).argmax())
        remedy = "If several choices share that id, give `case=` a list of the columns that differ."
        if not counts[case]:
            remedy = f"If the chooser took none, name that option with `opt_out=`. {DROP_ADVICE}"
        raise ChoiceError(
            f"Case {listed.case_name(case)} has {counts[case] or 'no'} chosen alternatives in "
            f"`{name}`, and must have exactly one. {remedy}"
        )
    impossible = found.picked & ~available
    if impossible.any():
        slot, case = first_cell(impossible)
        raise _unavailable(listed, case, listed.alt_at(slot, case))
    return found.picked.argmax(axis=0)


def _unknown_answer(listed: ChoiceGrid, found: Answers) -> ChoiceError:
    """Return the error for the first answer that means nothing."""
    layout = listed.layout
    slot, case = first_cell(found.unknown)
    answer = names.column(listed.table, layout.choice).iloc[listed.rows[slot, case]]
    label = names.categories(pd.Series([answer]))[1][0]
    if not found.are_flags and _positions([label], listed)[0] >= 0:
        if not found.picked[:, case].any():
            return _unavailable(listed, case, label)
        return ChoiceError(
            f"Case {listed.case_name(case)} has several chosen alternatives in `{layout.choice}`, "
            "and must have exactly one."
        )
    alternatives = listing(layout.codes or listed.alts)
    allowed = "0/1, True/False or yes/no" if found.are_flags else f"one of {alternatives}"
    mapping = ""
    if layout.alt is None and layout.codes is None:
        mapping = " If the column holds codes, map each to its name: `alts={1: 'car', 2: 'bus'}`."
    return ChoiceError(
        f"The choice is `{label}` in {listed.describe_cell(str(layout.choice), slot, case)}. It "
        f"must be {allowed}.{mapping} If it means that there was no answer, pass "
        f"`missing={{{layout.choice!r}: [{label!r}]}}`."
    )


def _unavailable(data: ChoiceGrid, case: int, alt: Any) -> ChoiceError:
    return ChoiceError(
        f"Case {data.case_name(case)} chose `{alt}`, which is unavailable there. Mend the choice "
        "or the availability, or drop the case."
    )


def first_cell(bad: np.ndarray) -> tuple[int, int]:
    """Return the slot and case of the first true cell of a mask, going case by case."""
    case = int(bad.any(axis=0).argmax())
    return int(bad[:, case].argmax()), case
