"""Which features are monotone, and which way."""

from collections.abc import Iterable, Mapping
from typing import Any

from choicelens.errors import ChoiceError, require_one_of


def check_directions(directions: Mapping[Any, int], features: Iterable[object] | None) -> None:
    """Refuse a direction other than 1 or -1 and, if `features` is given, a name not among them."""
    if not isinstance(directions, Mapping):
        raise ChoiceError('Give each monotone feature its direction, as in `{"price": -1}`.')
    for name, direction in directions.items():
        if features is not None:
            require_one_of("numeric feature", name, features)
        if direction not in (1, -1) or isinstance(direction, bool):
            raise ChoiceError(
                f"The direction of `{name}` is {direction!r}. Use 1 if the output must never fall "
                "as it rises, and -1 if the output must never rise."
            )
