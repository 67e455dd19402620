"""Checking a user's table and indexing it as ChoiceData."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from choicelens.data import names
from choicelens.data.choice_data import ChoiceData
from choicelens.data.columns import Columns, per_case
from choicelens.data.files import TableSource, read_table
from choicelens.data.images import ImageFiles, picture_names
from choicelens.data.layout import IfPresent, Layout
from choicelens.data.wide import lengthen, unlisted
from choicelens.errors import ChoiceError, listing

MAX_CELLS = 200_000_000
LARGEST_EXACT_FLOAT = 2**53


def read(source: TableSource, layout: Layout) -> ChoiceData:
    """Read a table with a known layout, and check everything but the explanatory variables."""
    table = read_table(source, expected=layout.required, ids=layout.ids)
    if not len(table):
        raise ChoiceError("The table has no rows.")
    if isinstance(layout.choice, IfPresent):
        present = names.places([layout.choice], table.columns)[0] >= 0
        layout = replace(layout, choice=str(layout.choice) if present else None)
    data = _index_wide(table, layout) if layout.alt is None else _index_long(table, layout)
    offered = data.rows
    if layout.available is not None:
        data = _keep_available(data, layout.available)
    if layout.choice is not None:
        data = replace(data, chosen=_choices(data, offered, layout.choice))
    if (empty := ~data.available.any(axis=0)).any():
        raise ChoiceError(f"No alternative is available in case {data.cases[empty.argmax()]}.")
    if layout.weight is not None:
        data = replace(data, weights=_weights(data, layout.weight))
    if layout.person is not None:
        codes, _ = _ids(names.column(data.table, layout.person))
        data = replace(data, persons=per_case(codes[data.rows], data, layout.person))
    if layout.image is not None:
        folder = Path() if isinstance(source, pd.DataFrame) else Path(source).parent
        data = replace(data, images=_images(data, folder))
    return data


def _refuse_blanks(codes: np.ndarray, values: pd.Series) -> None:
    if (codes < 0).any():
        raise ChoiceError(f"`{values.name}` is blank in row {values.index[codes.argmin()]}.")


def _ids(values: pd.Series) -> tuple[np.ndarray, pd.Index]:
    if values.dtype.kind == "f" and values.abs().max() > LARGEST_EXACT_FLOAT:
        raise ChoiceError(
            f"`{values.name}` holds ids too long for a float, so digits are already lost. Read "
            "that column as text (`dtype=str`), or pass the file's path."
        )
    codes, ids = pd.factorize(values, sort=True)
    _refuse_blanks(codes, values)
    return codes, pd.Index(ids, name=values.name)


def _alternatives(values: pd.Series) -> tuple[np.ndarray, list[Any]]:
    codes, alts = names.categories(values)
    _refuse_blanks(codes, values)
    return codes, alts


def _check_size(cases: int, alts: int) -> None:
    if cases * alts > MAX_CELLS:
        raise ChoiceError(
            f"{cases:,} cases by {alts:,} alternatives is over the limit of {MAX_CELLS:,} cells. "
            "If each case has alternatives of its own, number them 1, 2, ... within the case."
        )


def _index_long(table: pd.DataFrame, layout: Layout) -> ChoiceData:
    case_codes, cases = _ids(names.column(table, layout.case))
    alt_codes, alts = _alternatives(names.column(table, layout.alt))
    _check_size(len(cases), len(alts))
    rows = np.full((len(alts), len(cases)), -1)
    positions = np.arange(len(table))
    rows[alt_codes, case_codes] = positions
    if (overwritten := rows[alt_codes, case_codes] != positions).any():
        row = overwritten.argmax()
        raise ChoiceError(
            f"Case {cases[case_codes[row]]} has a duplicated row for `{alts[alt_codes[row]]}` "
            f"(row {table.index[row]}). Keep one; if they are separate choices by one person, give "
            f"each its own `{layout.case}`."
        )
    return ChoiceData(table, layout, cases, alts, rows)


def _index_wide(table: pd.DataFrame, layout: Layout) -> ChoiceData:
    alts = layout.alts
    if alts is None:
        if layout.choice is None:
            raise ChoiceError("Without a choice column, list the alternatives with `alts=`.")
        _, alts = _alternatives(names.column(table, layout.choice))
    if len({names.spelling(alt) for alt in alts}) < len(alts):
        raise ChoiceError(f"An alternative is listed twice in {listing(alts)}.")
    _check_size(len(table), len(alts))
    order = np.arange(len(table))
    cases = table.index if table.index.is_unique else pd.RangeIndex(len(table))
    if layout.case is not None:
        codes, cases = _ids(names.column(table, layout.case))
        if len(cases) < len(table):
            raise ChoiceError(
                f"Case {cases[np.bincount(codes).argmax()]} has a duplicated row, but a wide table "
                "has one row a case. For a long table, name the column of alternatives."
            )
        order = np.argsort(codes)
    long, origins = lengthen(table, alts, layout.sep, keep=layout.required)
    if layout.alts is None and (strays := unlisted(table, origins, layout.sep)):
        raise ChoiceError(
            f"{listing(strays)} may describe an alternative that nobody chose. List the "
            f"alternatives with `alts`; those chosen are {listing(alts)}."
        )
    rows = order + len(table) * np.arange(len(alts))[:, None]
    return ChoiceData(long, replace(layout, alts=alts), cases, alts, rows, origins=origins)


def _first(bad: np.ndarray) -> tuple[int, int]:
    """The alternative and case of the first true cell, going case by case."""
    case = int(bad.any(axis=0).argmax())
    return int(bad[:, case].argmax()), case


def _keep_available(data: ChoiceData, name: str) -> ChoiceData:
    values = names.column(data.table, name)
    flags = names.flags(values)[data.rows]
    if (unclear := np.isnan(flags) & data.available).any():
        where = data.describe_cell(str(values.name), *_first(unclear))
        raise ChoiceError(f"Availability must be 0/1, True/False or yes/no, but is not in {where}.")
    return replace(data, rows=np.where(flags == 1, data.rows, -1))


def _choices(data: ChoiceData, offered: np.ndarray, name: str) -> np.ndarray:
    """Each case's choice. `offered` has the rows of unavailable alternatives too."""
    values = names.column(data.table, name)
    codes, labels = names.categories(values)
    codes = np.where(offered >= 0, codes[offered], -1)
    flags = np.append(names.flags(pd.Series(labels)), np.nan)[codes]
    named = names.recode(codes, labels, data.alts)
    are_names = ((named >= 0) == (codes >= 0)).all()
    # With alternatives called 0 and 1 both readings are possible, but only names repeat in a case.
    repeats = ((codes == codes.max(axis=0)) | (codes < 0)).all(axis=0)
    are_flags = data.layout.alt is not None and not (are_names and repeats.mean() > 0.5)
    are_flags &= np.isfinite(flags).sum() >= (named >= 0).sum()
    unclear = (np.isnan(flags) if are_flags else named < 0) & ((codes >= 0) | data.available)
    # A long table may name the choice on one row of the case only.
    unclear &= are_flags | (codes >= 0) | (codes < 0).all(axis=0)
    if unclear.any():
        alt, case = _first(unclear)
        code = codes[alt, case]
        raise ChoiceError(
            f"The choice is {'blank' if code < 0 else f'`{labels[code]}`'} in "
            f"{replace(data, rows=offered).describe_cell(name, alt, case)}. It must be "
            + ("0/1, True/False or yes/no." if are_flags else f"one of {listing(data.alts)}.")
        )
    if are_flags:
        picked = flags == 1
    else:
        picked = np.zeros(offered.shape, bool)
        picked[named[named >= 0], np.nonzero(named >= 0)[1]] = True
    counts = picked.sum(axis=0)
    if (counts != 1).any():
        case = int((counts != 1).argmax())
        raise ChoiceError(
            f"Case {data.cases[case]} has {counts[case] or 'no'} chosen alternatives in `{name}`, "
            "and must have exactly one. Mend or drop it."
        )
    if (impossible := picked & ~data.available).any():
        alt, case = _first(impossible)
        raise ChoiceError(
            f"Case {data.cases[case]} chose `{data.alts[alt]}`, which is unavailable there. "
            "Mend the choice or the availability, or drop the case."
        )
    return picked.argmax(axis=0)


def _weights(data: ChoiceData, name: str) -> np.ndarray:
    columns = Columns(data)
    weights = per_case(columns.grid(columns.numbers(name)), data, name)
    if weights.min() < 0:
        raise ChoiceError(
            f"The weight `{name}` is negative in case {data.cases[weights.argmin()]}."
        )
    return weights


def picture_cells(data: ChoiceData, columns: list[str]) -> tuple[np.ndarray, list[str]]:
    """Which picture each cell of some image columns names, and the distinct names.

    The codes are (cases, columns, alternatives) or, for scenes, (cases, columns, 1).
    """
    cells = []
    for name in columns:
        cells.append(picture_names(names.column(data.table, name).iloc[data.rows[data.available]]))
        _refuse_blanks(np.where(cells[-1].fillna("") == "", -1, 0), cells[-1])
    codes, distinct = pd.factorize(pd.concat(cells))
    shown = np.stack([Columns(data).grid(some) for some in np.split(codes, len(columns))])
    scenes = shown.max(axis=1, keepdims=True)
    if ((shown == scenes) | ~data.available).all():
        shown = scenes
    return shown.transpose(2, 0, 1), list(distinct)


def _images(data: ChoiceData, folder: Path) -> ImageFiles:
    shown, paths = picture_cells(data, data.layout.image_columns)
    files = [folder / path for path in paths]
    return ImageFiles.read(files, shown.reshape(len(data), -1), data.layout.image_size)
