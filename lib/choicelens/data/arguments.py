"""Checks of an option's type and range. Each returns a plain Python value or raises."""

import math
from collections.abc import Iterable, Mapping
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd

from choicelens.errors import ChoiceError


def whole_number(name: str, value: Any, least: int = 1, most: float = math.inf) -> int:
    """Check that the option `name` is a whole number from `least` to `most`."""
    whole = isinstance(value, Integral) and not isinstance(value, bool)
    if not (whole and least <= int(value) <= most):
        raise ChoiceError(f"`{name}` must be a whole number{_span(least, most)}, and is {value!r}.")
    return int(value)


def number(name: str, value: Any, most: float = math.inf) -> float:
    """Check that the option `name` is a finite number from zero to `most`."""
    real = isinstance(value, Real) and not isinstance(value, bool)
    if not (real and math.isfinite(value) and 0 <= value <= most):
        raise ChoiceError(f"`{name}` must be a number{_span(0, most)}, and is {value!r}.")
    return float(value)


def flag(name: str, value: Any) -> bool:
    """Check that the option `name` is True or False. Text such as "no" would count as true."""
    if not isinstance(value, Integral | np.bool_) or value not in (0, 1):
        raise ChoiceError(f"`{name}` must be True or False, and is {value!r}.")
    return bool(value)


def one_or_several(value: Any) -> list[Any]:
    """Return an option as a list, though it may be a single value. Text is a single value."""
    return list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]


def name_list(name: str, value: Any) -> list[str]:
    """Check that the option `name` is one name or several, and return them as a list."""
    listed = one_or_several(value)
    if not all(isinstance(entry, str) for entry in listed):
        raise ChoiceError(f"`{name}` must be a name or a list of names, and is {value!r}.")
    return listed


def by_name(option: str, given: Any, keys: str) -> dict[Any, Any]:
    """Check that an option maps names to something. `keys` says of what, as in "an alternative"."""
    if given is not None and not isinstance(given, Mapping | pd.Series):
        raise ChoiceError(f"`{option}` must be a mapping, with {keys}'s name as each key.")
    return {} if given is None else dict(given)


def fixed_values(given: Any) -> dict[str, float]:
    """Check the option `fixed`, which maps coefficients to finite numbers."""
    values = by_name("fixed", given, "a coefficient")
    for name, value in values.items():
        if not (isinstance(value, Real) and math.isfinite(value)):
            raise ChoiceError(f"`{name}` must be fixed at a finite number, and not at {value!r}.")
    return {name: float(value) for name, value in values.items()}


def random_seed(value: Any) -> int:
    """Check that a seed is one that both numpy and torch accept."""
    return whole_number("seed", value, 0, 2**64 - 1)


def _span(least: int, most: float) -> str:
    return f", {least or 'zero'} or more" if most == math.inf else f" from {least} to {most}"
