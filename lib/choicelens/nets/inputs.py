"""What a network is shown of each case: one view of it, or one view for each alternative."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from typing import Any, ClassVar, NamedTuple

import numpy as np
from torch import Tensor

from choicelens.data.choice_data import ChoiceData
from choicelens.formula.terms import Formula

# From the positions of some cases to their views, (cases, views, ...).
Views = Callable[[Tensor], Tensor]
# What something saves: values for JSON, and arrays by name.
Saved = tuple[dict[str, Any], dict[str, np.ndarray]]


@dataclass(frozen=True, eq=False, kw_only=True)
class Inputs(ABC):
    """How to make a network's views from any data. There is a subclass for each kind of input.

    Attributes
    ----------
    shape : list of int
        That of one case's views. It is empty where pictures are read one by one instead.
    monotone : list of tuple
        For each monotone column: its place in a view, its direction, and its knots.
    """

    reads_pictures: ClassVar[bool]

    shape: list[int]
    monotone: list[tuple[int, int, list[float]]] = field(default_factory=list)

    @abstractmethod
    def views(self, data: ChoiceData) -> Views:
        """The views of new data."""

    @property
    def one_view(self) -> bool:
        """Whether one view serves all the alternatives of a case."""
        return self.shape[0] == 1

    @property
    def width(self) -> int:
        """The length of a view's last axis."""
        return self.shape[-1]

    @property
    def columns(self) -> list[str]:
        """The table's columns that go into the views."""
        return []

    def with_terms(self, formula: Formula) -> Formula:
        """A formula, extended by the terms that go into the views."""
        return formula

    def stored(self) -> Saved:
        """What a fit saves of them."""
        return {"inputs": asdict(self)}, {}


class Shown(NamedTuple):
    """What a network is shown: the views of the fitted data, and how to make those of any other."""

    inputs: Inputs
    views: Views
