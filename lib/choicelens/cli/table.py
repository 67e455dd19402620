"""The options of `choicelens fit` that say how to read a table."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import choicelens as cl
from choicelens.errors import ChoiceError


def add_options(add: Callable[..., Any]) -> None:
    """Add the options that describe the table."""
    add("file", type=Path, help="delimited text, xlsx, xlsm, Parquet or Stata")
    add("--choice", help="column of 0/1, yes/no or the chosen name")
    add("--rank", help="in its place, a long table's column of ranks, with 1 for the best")
    meaning = "the column, or columns together, that identify a choice; optional in a wide table"
    add("--case", action="extend", type=items, metavar="COL[,COL]", help=meaning)
    add("--alt", help="column of alternatives; without it the table is read as wide")
    add("--alts", help="of a wide table, as car,bus or 1=car,2=bus (default: those chosen)")
    add("--sep", help="joins a wide table's names, as in cost.bus")
    add("--available", help="column that marks the available alternatives")
    add("--person", help="column that identifies the chooser; clusters the errors")
    add("--weight", help="column of weights")
    add("--weight-kind", choices=["sampling", "frequency"])
    add("--opt-out", metavar="ALT", help="the alternative that has only a constant")
    meaning = "codes for a blank, as -1,-99 or age=999; empty if there are none"
    add("--missing", action="append", metavar="[COL=]CODES", help=meaning)
    add("--drop-incomplete", action="store_true", help="drop cases with a blank, and count them")
    add("--decimal", metavar="MARK", help="needed where 1.220 could be read two ways")
    add("--thousands", metavar="MARK", help="the separator; see --decimal")
    add("--sheet", metavar="NAME", help="of a workbook (default: the one that fits)")
    meaning = "column of image paths, relative to the file; repeat it for several pictures"
    add("--image", action="append", metavar="COL", help=meaning)
    add("--image-size", type=int, metavar="PX", help="for trained networks (64)")


def read(file: Path, alts: str = "", sep: str = ".", **options: Any) -> "cl.ChoiceData":
    """Read the table as its options say."""
    if ("choice" in options) == ("rank" in options):
        raise ChoiceError("Name the answers with either --choice or --rank.")
    for name in ("case", "image"):
        if len(options.get(name, [])) == 1:
            (options[name],) = options[name]
    if "missing" in options:
        options["missing"] = _missing(options["missing"])
    if "alt" not in options:
        return cl.ChoiceData.from_wide(file, alts=_alts(alts) if alts else None, sep=sep, **options)
    if "case" not in options or alts:
        raise ChoiceError("A long table needs --case beside --alt, and takes no --alts.")
    return cl.ChoiceData.from_long(file, **options)


def items(text: str) -> list[str]:
    """Split a list at its commas."""
    return [item.strip() for item in text.split(",") if item.strip()]


def _alts(text: str) -> list[str] | dict[str, str]:
    pairs = [[part.strip() for part in item.split("=", 1)] for item in items(text)]
    if all(len(pair) == 1 for pair in pairs):
        return items(text)
    mapping = {pair[0]: pair[-1] for pair in pairs}
    if len(mapping) < len(pairs) or any(len(pair) == 1 for pair in pairs):
        raise ChoiceError("--alts must give every alternative a code of its own: 1=car,2=bus.")
    return mapping


def _missing(entries: list[str]) -> list[str] | dict[str, list[str]]:
    by_column: dict[str, list[str]] = {}
    for column, _, codes in (entry.rpartition("=") for entry in entries):
        by_column.setdefault(column.strip(), []).extend(items(codes))
    if "" in by_column and len(by_column) > 1:
        raise ChoiceError("Give --missing either for the whole table, or column by column.")
    return by_column.get("", by_column)
