"""Which columns of a table hold the case, the alternative, the choice and so on."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal

from choicelens.data.images import IMAGE_SIZE
from choicelens.errors import ChoiceError, require_one_of

WeightKind = Literal["sampling", "frequency"]


class IfPresent(str):
    """A default column name, which a table that is only to be predicted may lack."""


CHOSEN, MODE = IfPresent("chosen"), IfPresent("mode")


@dataclass(frozen=True)
class Layout:
    """How to read a table. A fit keeps this, so that it can read new tables of the same shape."""

    case: str | None
    alt: str | None  # None for a wide table
    choice: str | None
    available: str | None = None
    weight: str | None = None
    weight_kind: WeightKind = "sampling"
    person: str | None = None
    image: str | list[str] | None = None
    alts: list[Any] | None = None  # of a wide table
    sep: str = "."
    image_size: int = IMAGE_SIZE

    def __post_init__(self) -> None:
        require_one_of("weight_kind", self.weight_kind, ["sampling", "frequency"])
        if isinstance(self.image, Iterable) and not isinstance(self.image, str):
            columns = list(self.image)
            if not columns or len(set(columns)) < len(columns):
                raise ChoiceError("`image` must name one column or more, each of them once.")
            object.__setattr__(self, "image", columns)

    @property
    def image_columns(self) -> list[str]:
        """The columns that name pictures."""
        if isinstance(self.image, list):
            return self.image
        return [] if self.image is None else [self.image]

    @property
    def ids(self) -> list[str]:
        """The columns whose values are names, not numbers."""
        return [name for name in (self.case, self.person) if name is not None]

    @property
    def required(self) -> list[str]:
        """The columns that the header must have, as they are spelt here."""
        names = (*self.ids, self.alt, self.choice, self.weight)
        return [name for name in names if name is not None and not isinstance(name, IfPresent)]
