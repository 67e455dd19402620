"""Turning a command's text into a notebook's parameters, and checking them before anything runs."""

import ast
import math
import re
from collections.abc import Sequence
from contextlib import suppress
from itertools import product
from typing import Any

from choicelens.batch.notebooks import Notebook
from choicelens.errors import ChoiceError, require_one_of

# A parameter has one meaning in every notebook, and so one range.
CHOICES = {
    "source": ["builtin", "real"],
    "profile": ["quick", "full", "paper"],
    "mask_kind": ["inpaint", "black"],
}
RANGES = {"seed": (0, 2**32 - 1), "mask_scale": (0, 1), "congruence": (0, 1), "weight": (0, 10**6)}
MOST_POINTS = 100_000
TRUTH_VALUES = {"true": True, "false": False}
SETTABLE = {"bool": bool, "int": int, "float": float, "str": str}


def parameters_for(
    notebooks: Sequence[Notebook], given: Sequence[Sequence[str]]
) -> list[dict[str, Any]]:
    """For each notebook, those of the given (name, text) pairs that it has, as their types.

    papermill would only warn of a misspelt name, and would read `false` as a true string.
    """
    types = [_types(notebook) for notebook in notebooks]
    _require_names([name for name, _ in given], [name for known in types for name in known])
    return [{x: _convert(x, text, known[x]) for x, text in given if x in known} for known in types]


def grid_for(
    notebook: Notebook, grids: Sequence[str], fixed: Sequence[Sequence[str]]
) -> tuple[list[str], list[dict[str, Any]]]:
    """The names in some `NAME=V1,V2` grids, and their product with the fixed parameters."""
    varied = []
    for grid in grids:
        name, _, listed = grid.partition("=")
        varied.append((name.strip(), [text.strip() for text in _split(listed)]))
    texts = varied + [(name, [text]) for name, text in fixed]
    types = _types(notebook)
    _require_names([name for name, _ in texts], list(types))
    for name, values in varied:
        if not all(values):
            raise ChoiceError(f"The grid of `{name}` lacks a value. Write it as {name}=V1,V2.")
    axes = {}
    for name, values in texts:
        converted = [_convert(name, text, types[name]) for text in values]
        axes[name] = {repr(value): value for value in converted}.values()  # as 1 == True
    size = math.prod(map(len, axes.values()))
    if size > MOST_POINTS:
        raise ChoiceError(f"The grid has {size:,} points, over the limit of {MOST_POINTS:,}.")
    points = [dict(zip(axes, values, strict=True)) for values in product(*axes.values())]
    return [name for name, _ in varied], points


def _split(values: str) -> list[str]:
    """Split at the commas outside brackets, so that `bs(cost, df=4)` is one value."""
    parts: list[str] = []
    for piece in values.split(","):
        if parts and sum(map(parts[-1].count, "([")) > sum(map(parts[-1].count, ")]")):
            parts[-1] += f",{piece}"
        else:
            parts.append(piece)
    return parts


def _require_names(names: list[str], known: list[str]) -> None:
    for name in names:
        require_one_of("parameter", name, dict.fromkeys(known))
        if names.count(name) > 1:
            raise ChoiceError(f"`{name}` is given twice. Several values go in one sweep's --grid.")


def _types(notebook: Notebook) -> dict[str, set[str]]:
    """The names of the types that each parameter may have, by its default and its annotation."""
    declared = {name: text for name, _, text in notebook.parameters() if text}
    types = {}
    for name, default in notebook.defaults().items():
        own = "None" if default is None else type(default).__name__
        types[name] = {own, *re.findall(r"\w+", declared.get(name, ""))}
    return types


def _convert(name: str, text: str, types: set[str]) -> object:
    value = _typed(name, text, types)
    if name in CHOICES:
        require_one_of(name, value, CHOICES[name])
    if isinstance(value, float) and not math.isfinite(value):
        raise ChoiceError(f"`{name}` must be a finite number, and is `{text}`.")
    if name in RANGES and isinstance(value, int | float):
        low, high = RANGES[name]
        if not low <= value <= high:
            raise ChoiceError(f"`{name}` must lie between {low} and {high}, and is {text}.")
    return value


def _typed(name: str, text: str, types: set[str]) -> object:
    if containers := types & {"list", "tuple", "dict", "set", "bytes", "complex"}:
        raise ChoiceError(f"`{name}` is a {min(containers)}, which cannot be set from a command.")
    if "None" in types and text == "None":
        return None
    kinds = [kind for key, kind in SETTABLE.items() if key in types]
    if not kinds:
        return _literal(text)
    for kind in kinds:
        with suppress(KeyError, ValueError):
            return TRUTH_VALUES[text.strip().lower()] if kind is bool else kind(text)
    wanted = {bool: "true or false", int: "a whole number"}.get(kinds[-1], "a number")
    raise ChoiceError(f"`{name}` must be {wanted}, and is `{text}`.")


def _literal(text: str) -> object:
    """Where no type is stated, a plain number is a number. `02139` and `2024_01` stay text."""
    with suppress(SyntaxError, TypeError, ValueError):
        value = ast.literal_eval(text)
        if isinstance(value, int | float) and not re.search("[#_xob]", text):
            return value
    return TRUTH_VALUES.get(text.lower(), text)
