"""Checking a user's table and indexing it as ChoiceData."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from choicelens.data import choices, ids, names
from choicelens.data.choice_data import ChoiceData
from choicelens.data.columns import Columns, per_case
from choicelens.data.files.tables import TableSource, read_table
from choicelens.data.images import ImageFiles, picture_names
from choicelens.data.indexing import index_long, index_wide
from choicelens.data.layout import IfPresent, Layout
from choicelens.errors import ChoiceError


def read(source: TableSource, layout: Layout) -> ChoiceData:
    """Read a table with a known layout, and check everything but the explanatory variables."""
    table = read_table(source, layout)
    if isinstance(layout.choice, IfPresent):
        present = names.among(layout.choice, table.columns)
        layout = replace(layout, choice=str(layout.choice) if present else None)
    listed = index_wide(table, layout) if layout.alt is None else index_long(table, layout)
    if isinstance(layout.missing, dict) and layout.choice is not None:
        for name in layout.missing:
            names.locate("column", name, {*table.columns, *listed.table.columns})
    if layout.drop_incomplete:
        listed = _complete(listed)

    flags = _availability(listed)
    if (unclear := np.isnan(flags)).any():
        where = listed.describe_cell(str(layout.available), *choices.first_cell(unclear))
        raise ChoiceError(f"Availability must be 0/1, True/False or yes/no, but is not in {where}.")
    data = listed if layout.available is None else listed.offering(flags == 1)
    if layout.choice is not None:
        data = replace(data, chosen=choices.chosen_slots(listed, data.available))
    if (empty := ~data.available.any(axis=0)).any():
        raise ChoiceError(f"No alternative is available in case {data.case_name(empty.argmax())}.")
    if layout.weight is not None:
        data = replace(data, weights=_weights(data, layout.weight))
    if layout.person is not None:
        codes, _ = ids.coded(data.table, [layout.person])
        data = replace(data, persons=per_case(codes[data.rows], Columns(data), layout.person))
    if layout.image is not None:
        folder = Path() if isinstance(source, pd.DataFrame) else Path(source).parent
        data = replace(data, images=_images(data, folder))
    return data


def _availability(listed: ChoiceData) -> np.ndarray:
    """(slots, cases): 1 where the alternative is available, 0 where not, and NaN if unclear."""
    if listed.layout.available is None:
        return listed.available
    values = names.column(listed.table, listed.layout.available)
    flags = np.where(listed.available, names.flags(values)[listed.rows], 0)
    # In a wide table, an alternative may have no such column because it is always there.
    if (origin := listed.origins.get(str(values.name))) is not None:
        for slot, alt in enumerate(listed.alts):
            if alt not in origin.columns and names.among(alt, [listed.layout.opt_out]):
                flags[slot] = 1
            elif alt not in origin.columns:
                name = origin.name_for(str(values.name), alt, listed.layout.sep)
                raise ChoiceError(
                    f"There is no column `{name}` to say when `{alt}` is available. If it always "
                    "is, add that column with a 1 in every row."
                )
    return flags


def _complete(listed: ChoiceData) -> ChoiceData:
    """The cases that have a choice, and whatever else the layout names."""
    layout = listed.layout
    for name in (layout.available, layout.person, layout.weight, *layout.image_columns):
        if name is not None:
            offered = listed if name == layout.available else _offered(listed)
            blank = Columns(offered).blank_cases(name)
            listed = listed.dropping(blank, f"blank `{name}`")
    if layout.choice is not None:
        found = choices.answers(listed, _offered(listed).available)
        listed = listed.dropping(found.unanswered, f"no choice in `{layout.choice}`")
    return listed


def _offered(listed: ChoiceData) -> ChoiceData:
    return listed.offering(_availability(listed) == 1)


def _weights(data: ChoiceData, name: str) -> np.ndarray:
    columns = Columns(data)
    weights = per_case(columns.grid(columns.numbers(name)), columns, name)
    if weights.min() < 0:
        case = data.case_name(weights.argmin())
        raise ChoiceError(f"The weight `{name}` is negative in case {case}.")
    columns.numbers(name, vet=True)
    return weights


def picture_cells(data: ChoiceData, columns: list[str]) -> tuple[np.ndarray, list[str]]:
    """Which picture each cell of some image columns names, and the distinct names.

    The codes are (cases, columns, slots) or, for scenes, (cases, columns, 1).
    """
    cells, offered = [], Columns(data)
    for name in columns:
        cells.append(picture_names(offered.cells(name)))
        if (blank := (cells[-1].fillna("") == "").to_numpy()).any():
            raise ChoiceError(
                f"`{cells[-1].name}` is blank in row {cells[-1].index[blank.argmax()]}. Every "
                "alternative on offer needs a picture, and an opt-out a plain one of its own."
            )
    codes, distinct = pd.factorize(pd.concat(cells))
    shown = np.stack([offered.grid(some) for some in np.split(codes, len(columns))])
    scenes = shown.max(axis=1, keepdims=True)
    if ((shown == scenes) | ~data.available).all():
        return scenes.transpose(2, 0, 1), list(distinct)
    if data.layout.adds_opt_out:  # its rows are copies, and would show another's picture
        raise ChoiceError(
            f"The opt-out `{data.layout.opt_out}` has no rows, and so no picture. Give it a row in "
            "each case, with a plain picture of its own."
        )
    return data.on_offer(shown.transpose(2, 0, 1)), list(distinct)


def _images(data: ChoiceData, folder: Path) -> ImageFiles:
    shown, paths = picture_cells(data, data.layout.image_columns)
    files = [folder / path for path in paths]
    return ImageFiles.read(files, shown.reshape(len(data), -1), data.layout.image_size)
