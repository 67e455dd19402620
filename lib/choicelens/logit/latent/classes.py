"""Where each class's coefficients, and those of its membership, stand among the parameters."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from choicelens.estimation.likelihood import log_probabilities

MEMBERSHIP = "membership"


@dataclass(frozen=True, eq=False)
class Classes:
    """The parameters are the coefficients, class by class where they vary, and then membership's.

    Membership is a logit over the classes, with the first as its base.

    Attributes
    ----------
    count : int
    coefficients : list of str
    varying : list of str
        Those that differ between the classes.
    covariates : list of str
        Those of membership, beside its constant.
    """

    count: int
    coefficients: list[str]
    varying: list[str]
    covariates: list[str]

    @cached_property
    def labels(self) -> list[str]:
        """The names of the classes."""
        return [f"class{number + 1}" for number in range(self.count)]

    def name(self, coefficient: str, label: str) -> str:
        """The parameter that is some coefficient for a class."""
        return f"{coefficient}:{label}" if coefficient in self.varying else coefficient

    @cached_property
    def names(self) -> list[str]:
        """Of the parameters."""
        labels = [self.labels if x in self.varying else self.labels[:1] for x in self.coefficients]
        pairs = zip(self.coefficients, labels, strict=True)
        of_tastes = [self.name(x, label) for x, some in pairs for label in some]
        terms = [MEMBERSHIP, *(f"{MEMBERSHIP}:{name}" for name in self.covariates)]
        return of_tastes + [f"{term}:{label}" for term in terms for label in self.labels[1:]]

    @cached_property
    def places(self) -> np.ndarray:
        """(classes, coefficients): the place of each among the parameters."""
        varies = np.array([name in self.varying for name in self.coefficients])
        widths = np.where(varies, self.count, 1)
        return widths.cumsum() - widths + np.outer(np.arange(self.count), varies)

    @cached_property
    def membership_places(self) -> np.ndarray:
        """(classes - 1, 1 + covariates): those of membership."""
        return np.arange(self.places.max() + 1, len(self.names)).reshape(-1, self.count - 1).T

    def membership(self, theta: np.ndarray) -> np.ndarray:
        """(classes, 1 + covariates): membership's coefficients, which are zero for the first."""
        return np.insert(theta[self.membership_places], 0, 0, axis=0)

    def log_shares(self, theta: np.ndarray, traits: np.ndarray) -> np.ndarray:
        """(classes, persons): the chances of each class, from (1 + covariates, persons) traits."""
        return log_probabilities(self.membership(theta) @ traits, np.array(True))

    def reordered(self, theta: np.ndarray, order: np.ndarray) -> np.ndarray:
        """The same model, with its classes in another order."""
        moved, membership = theta.copy(), self.membership(theta)[order]
        moved[self.places] = theta.take(self.places[order])
        moved[self.membership_places] = membership[1:] - membership[0]
        return moved
