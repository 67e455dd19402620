"""Tables as text, and back again with their labels and types as they were."""

import io
import json
from typing import Any

import pandas as pd

LEADING_ZERO = r"[+-]?0\d"  # as in a postcode, and in no number that pandas writes


def encode(table: pd.DataFrame) -> dict[str, str]:
    """A table's index, headers, types and cells. It is JSON in a string, to allow NaN."""
    document = {"index": _encode_axis(table.index), "columns": _encode_axis(table.columns)}
    document["cells"] = [_encode_values(column) for _, column in table.items()]
    return {"json": json.dumps(document, default=_plain)}


def decode(text: dict[str, str] | str) -> pd.DataFrame:
    """The inverse of `encode`. Release 0.1.0 kept a table as a string of CSV."""
    if isinstance(text, str):
        return from_csv(text)
    document = json.loads(text["json"])
    index = _decode_axis(document["index"])
    cells = dict(enumerate(map(_decode_values, document["cells"])))
    table = pd.DataFrame(cells, index=range(len(index)))
    return table.set_axis(index).set_axis(_decode_axis(document["columns"]), axis=1)


def from_csv(text: str) -> pd.DataFrame:
    """Read CSV that pandas wrote. Only an empty cell is missing, and `02139` stays text."""
    if not text.strip():
        return pd.DataFrame()
    options: dict[str, Any] = {"keep_default_na": False, "na_values": [""]}
    cells = pd.read_csv(io.StringIO(text), dtype=str, **options)
    codes = {name: str for name in cells if cells[name].str.match(LEADING_ZERO).any()}
    return pd.read_csv(io.StringIO(text), dtype=codes, **options)


def flattened(table: pd.DataFrame) -> pd.DataFrame:
    """A table with one row of headers, and its index as columns unless it only counts the rows."""
    if table.index.names != [None] or not table.index.equals(pd.RangeIndex(len(table))):
        table = table.reset_index(allow_duplicates=True)
    headers = [header if isinstance(header, tuple) else (header,) for header in table.columns]
    names = [" ".join(str(part) for part in header if part != "") for header in headers]
    return table.set_axis(names, axis=1).reset_index(drop=True)


def _encode_axis(axis: pd.Index) -> list[dict[str, Any]]:
    levels = map(axis.get_level_values, range(axis.nlevels))
    return [_encode_values(level) | {"name": level.name} for level in levels]


def _decode_axis(levels: list[dict[str, Any]]) -> pd.Index:
    arrays = [pd.Index(_decode_values(level), name=_hashable(level["name"])) for level in levels]
    return pd.MultiIndex.from_arrays(arrays) if len(arrays) > 1 else arrays[0]


def _encode_values(values: pd.Series | pd.Index) -> dict[str, Any]:
    if isinstance(values.dtype, pd.CategoricalDtype):
        categories = _encode_values(values.dtype.categories)
        codes = pd.Categorical(values).codes.tolist()
        return {"categories": categories, "ordered": values.dtype.ordered, "codes": codes}
    cells = [str(cell) if isinstance(cell, dict) else cell for cell in values.tolist()]
    restorable = values.dtype.kind in "biufmM" or isinstance(values.dtype, pd.StringDtype)
    return {"dtype": str(values.dtype) if restorable else "object", "values": cells}


def _decode_values(column: dict[str, Any]) -> pd.Series:
    if "categories" in column:
        categories = _decode_values(column["categories"])
        return pd.Series(pd.Categorical.from_codes(column["codes"], categories, column["ordered"]))
    return pd.Series(list(map(_hashable, column["values"])), dtype=column["dtype"])


def _hashable(value: Any) -> Any:
    """JSON returns a tuple as a list, which cannot be a label."""
    return tuple(map(_hashable, value)) if isinstance(value, list) else value


def _plain(cell: Any) -> Any:
    """What stands for a cell that JSON cannot hold."""
    if cell is pd.NA or cell is pd.NaT:
        return None
    return cell.tolist() if hasattr(cell, "tolist") else str(cell)
