"""Which columns of a table hold the case, the alternative, the choice and so on."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal

from choicelens.data import arguments, images
from choicelens.data.missing import Missing, as_codes
from choicelens.data.numbers import Marks
from choicelens.errors import ChoiceError, require_one_of

WeightKind = Literal["sampling", "frequency"]


class IfPresent(str):
    """The name of a column or a sheet, which a table that is only to be predicted may lack."""


# The default choice columns of a long and of a wide table.
CHOSEN, MODE = IfPresent("chosen"), IfPresent("mode")


@dataclass(frozen=True, kw_only=True)
class Layout:
    """How to read a table. A fit keeps this, so that it can read new tables of the same shape.

    The fields without a comment are the arguments of `ChoiceData.from_long` and `from_wide`.
    """

    case: str | list[str] | None
    alt: str | None  # None for a wide table
    choice: str | None
    ranked: bool = False  # whether that column holds ranks
    available: str | None = None
    weight: str | None = None
    weight_kind: WeightKind = "sampling"
    person: str | None = None
    image: str | list[str] | None = None
    image_size: int = images.IMAGE_SIZE
    alts: list[Any] | None = None  # of a wide table
    codes: list[Any] | None = None  # how its choice column writes each of `alts`
    alts_listed: bool = True  # by the user, and not gathered from the choices
    sep: str = "."
    opt_out: Any = None
    adds_opt_out: bool = False  # whether a long table has no rows of its own for it
    missing: Missing = None
    drop_incomplete: bool = False
    decimal: str | None = None
    thousands: str | None = None
    sheet: str | None = None

    def __post_init__(self) -> None:
        require_one_of("weight_kind", self.weight_kind, ["sampling", "frequency"])
        for option in ("case", "image"):
            given = getattr(self, option)
            if isinstance(given, Iterable) and not isinstance(given, str):
                object.__setattr__(self, option, _distinct_columns(option, list(given)))
        for option in ("alt", "choice", "available", "weight", "person"):
            if isinstance(getattr(self, option), list | set | dict):
                raise ChoiceError(f"`{option}` must name one column.")
        object.__setattr__(self, "missing", as_codes(self.missing))
        Marks(self.decimal, self.thousands)  # which refuses marks that cannot be used

    def checked(self) -> "Layout":
        """Return a layout that a user gave, or refuse an option that would have no effect."""
        if self.weight is None and self.weight_kind != "sampling":
            raise ChoiceError("`weight_kind` needs `weight=`, the column of weights.")
        if self.image is None and self.image_size != images.IMAGE_SIZE:
            raise ChoiceError("`image_size` needs `image=`, the column of pictures.")
        return self

    @property
    def marks(self) -> Marks:
        """How the table writes its numbers."""
        return Marks(self.decimal, self.thousands)

    @property
    def case_columns(self) -> list[str]:
        """The columns that together identify a case."""
        return _listed(self.case)

    @property
    def image_columns(self) -> list[str]:
        """The columns that name pictures."""
        return _listed(self.image)

    @property
    def ids(self) -> list[str]:
        """The columns whose values are names, not numbers."""
        return list(dict.fromkeys(self.case_columns + _listed(self.person)))

    @property
    def required(self) -> list[str]:
        """The columns that the header must have, as they are spelt here."""
        names = (*self.ids, self.alt, self.choice, self.weight)
        return [name for name in names if name is not None and not isinstance(name, IfPresent)]

    @property
    def shaping(self) -> list[str]:
        """The columns that were used up in reading, so that changing them later has no effect."""
        names = (self.alt, self.choice, self.available, self.weight)
        return [*self.ids, *self.image_columns, *(name for name in names if name is not None)]


def _distinct_columns(option: str, columns: list[str]) -> list[str]:
    if not columns or len(set(columns)) < len(columns):
        raise ChoiceError(f"`{option}` must name one column or more, each of them once.")
    return columns


def _listed(names: str | list[str] | None) -> list[str]:
    return [] if names is None else arguments.one_or_several(names)
