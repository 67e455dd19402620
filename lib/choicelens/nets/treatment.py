"""Pictures that were altered before a fit saw them, as erasing alters them."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, Self

from torch import nn

from choicelens.data.choice_data import ChoiceData
from choicelens.data.images import ImageFiles


class Treatment(nn.Module, ABC):
    """A change to pictures. A fit keeps the one that its own had, and applies it to new ones."""

    @abstractmethod
    def forward(self, data: ChoiceData) -> ChoiceData:
        """The data with `Treated` pictures."""

    @abstractmethod
    def settings(self) -> dict[str, Any]:
        """What `blank` needs, for JSON."""

    @classmethod
    @abstractmethod
    def blank(cls, settings: dict[str, Any]) -> Self:
        """One into which saved weights can be loaded."""


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Treated(ImageFiles):
    """Pictures that have had a treatment."""

    treatment: Treatment
