"""Finding the coefficients that a name in an option stands for."""

from collections.abc import Iterable, Sequence

from choicelens.data import names
from choicelens.errors import unknown


def coefficients_named(name: str, coefficients: Sequence[str]) -> list[str]:
    """The coefficient with a name, or else all those of a variable, as `asc:bus` is of `asc`."""
    if names.among(name, coefficients):
        return [coefficients[names.locate("coefficient", name, coefficients)]]
    beginnings = tuple(names.spelling(name) + joint for joint in ":[")
    found = [x for x in coefficients if names.spelling(x).startswith(beginnings)]
    if not found:
        raise unknown("coefficient", name, coefficients)
    return found


def selected(given: Iterable[str], coefficients: Sequence[str]) -> list[str]:
    """All the coefficients that some names stand for, in the model's own order."""
    found = {x for name in given for x in coefficients_named(name, coefficients)}
    return [name for name in coefficients if name in found]
