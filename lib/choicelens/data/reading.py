"""Reading a user's table step by step: its rows, availability, choices, weights and pictures."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from choicelens.data import choices, ids, names, ranks
from choicelens.data.columns import Columns, per_case
from choicelens.data.files.tables import TableSource, read_table
from choicelens.data.grid import ChoiceGrid
from choicelens.data.images import ImageFiles, picture_names
from choicelens.data.indexing import index_long, index_wide
from choicelens.data.layout import IfPresent, Layout
from choicelens.errors import ChoiceError


def read_grid(source: TableSource, layout: Layout) -> ChoiceGrid:
    """Read a table with a known layout, and check everything but the explanatory variables."""
    # `listed` has every row of the table, and `data` only those that are marked as available.
    listed = _indexed(read_table(source, layout), layout)
    layout = listed.layout
    if layout.drop_incomplete:
        listed = _complete_cases(listed)
    flags = _availability(listed)
    if np.isnan(flags).any():
        where = listed.describe_cell(str(layout.available), *choices.first_cell(np.isnan(flags)))
        raise ChoiceError(f"Availability must be 0/1, True/False or yes/no, but is not in {where}.")
    data = listed if layout.available is None else listed.offering(flags == 1)

    if layout.choice is not None:
        chosen = ranks.best(data) if layout.ranked else choices.chosen_slots(listed, data.available)
        data = replace(data, chosen=chosen)
    empty = ~data.available.any(axis=0)
    if empty.any():
        raise ChoiceError(f"No alternative is available in case {data.case_name(empty.argmax())}.")
    if layout.weight is not None:
        data = replace(data, weights=_weights(data, layout.weight))
    if layout.person is not None:
        codes, _ = ids.coded(data.table, [layout.person])
        data = replace(data, persons=per_case(codes[data.rows], Columns(data), layout.person))
    if layout.image is not None:
        folder = Path() if isinstance(source, pd.DataFrame) else Path(source).parent
        shown, paths = picture_cells(data, layout.image_columns)
        files = [folder / path for path in paths]
        images = ImageFiles.read(files, shown.reshape(len(data), -1), layout.image_size)
        data = replace(data, images=images)
    return data


def _indexed(table: pd.DataFrame, layout: Layout) -> ChoiceGrid:
    """Give every row of a table its case and its slot."""
    if isinstance(layout.choice, IfPresent):
        present = names.among(layout.choice, table.columns)
        layout = replace(layout, choice=str(layout.choice) if present else None)
    if isinstance(layout.person, IfPresent):
        present = names.among(layout.person, table.columns)
        known = present and names.column(table, layout.person).notna().all()
        layout = replace(layout, person=str(layout.person) if known else None)
    listed = index_wide(table, layout) if layout.alt is None else index_long(table, layout)
    # Refuse a misspelt column in `missing`. A table that is only to be predicted may lack some.
    if isinstance(layout.missing, dict) and layout.choice is not None:
        for name in layout.missing:
            names.locate("column", name, {*table.columns, *listed.table.columns})
    return listed


def _availability(listed: ChoiceGrid) -> np.ndarray:
    """Return (slots, cases) flags: 1 where available, 0 where not, and NaN where it is unclear."""
    if listed.layout.available is None:
        return listed.available
    column = names.column(listed.table, listed.layout.available)
    flags = np.where(listed.available, names.flags(column)[listed.rows], 0)
    origin = listed.origins.get(str(column.name))
    if origin is None:
        return flags
    # A wide table needs such a column for each alternative but the opt-out, which is always there.
    for slot, alt in enumerate(listed.alts):
        if alt in origin.columns:
            continue
        if not names.among(alt, [listed.layout.opt_out]):
            name = origin.name_for(str(column.name), alt, listed.layout.sep)
            raise ChoiceError(
                f"There is no column `{name}` to say when `{alt}` is available. If it always "
                "is, add that column with a 1 in every row."
            )
        flags[slot] = 1
    return flags


def _complete_cases(listed: ChoiceGrid) -> ChoiceGrid:
    """Drop the cases that lack a choice, or a value in another column that the layout names."""
    layout = listed.layout
    needed = [layout.available, layout.person, layout.weight, *layout.image_columns]
    for name in filter(None, needed):
        # A blank on an unavailable row does no harm, unless it is the availability itself.
        within = None if name == layout.available else _availability(listed) == 1
        listed = listed.dropping(Columns(listed, within).blank_cases(name), f"blank `{name}`")
    if layout.choice is not None and layout.ranked:
        unranked = np.isinf(ranks.as_grid(listed.offering(_availability(listed) == 1))).all(axis=0)
        listed = listed.dropping(unranked, f"no rank in `{layout.choice}`")
    elif layout.choice is not None:
        answers = choices.answers(listed, _availability(listed) == 1)
        listed = listed.dropping(answers.unanswered, f"no choice in `{layout.choice}`")
    return listed


def _weights(data: ChoiceGrid, name: str) -> np.ndarray:
    """Return each case's weight."""
    columns = Columns(data)
    weights = per_case(columns.grid(columns.numbers(name)), columns, name)
    if weights.min() < 0:
        case = data.case_name(weights.argmin())
        raise ChoiceError(f"The weight `{name}` is negative in case {case}.")
    # Codes such as 999 are looked for last, so that a weight of -1 is reported as negative.
    columns.numbers(name, vet=True)
    return weights


def picture_cells(data: ChoiceGrid, columns: list[str]) -> tuple[np.ndarray, list[str]]:
    """Find which picture each cell of some image columns names.

    Returns
    -------
    shown : ndarray of int, (cases, columns, slots or 1)
        Positions in `pictures`. The last axis has length 1 if all the alternatives of each case
        name the same picture, which is then a scene of the whole choice.
    pictures : list of str
        The distinct names.
    """
    reader = Columns(data)
    cells = [picture_names(reader.cells(name)) for name in columns]
    for column in cells:
        blank = (column.fillna("") == "").to_numpy()
        if blank.any():
            raise ChoiceError(
                f"`{column.name}` is blank in row {column.index[blank.argmax()]}. Every "
                "alternative on offer needs a picture, and an opt-out a plain one of its own."
            )
    codes, pictures = pd.factorize(pd.concat(cells))
    grids = [reader.grid(column_codes) for column_codes in np.split(codes, len(columns))]
    shown = np.stack(grids).transpose(2, 0, 1)
    scenes = shown.max(axis=2, keepdims=True)
    if np.all(shown == scenes, where=data.available.T[:, None]):
        return scenes, list(pictures)
    if data.layout.adds_opt_out:  # its rows are copies, and would show another's picture
        raise ChoiceError(
            f"The opt-out `{data.layout.opt_out}` has no rows, and so no picture. Give it a row in "
            "each case, with a plain picture of its own."
        )
    return data.on_offer(shown), list(pictures)
