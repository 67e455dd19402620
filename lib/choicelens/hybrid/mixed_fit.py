"""MixedHybridFit: the result of `cl.lmnl` with random tastes."""

from dataclasses import dataclass, fields
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from choicelens.estimation.fit import Fit
from choicelens.estimation.storage import Stored
from choicelens.hybrid.fit import HybridFit
from choicelens.logit.mixed.distributions import LOGNORMAL_SIGNS
from choicelens.logit.mixed.fit import MixedFit

LEAST_RATIO = 1e-3  # of a lognormal's mean at the end of its allowance, to its estimate


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class MixedHybridFit(MixedFit, HybridFit):
    """A fitted L-MNL with random tastes. It has all that `HybridFit` and `MixedFit` have."""

    model: ClassVar[str] = "Learning MNL with random tastes"

    _complete: list[float]  # the parameters, with arbitrary values for those that are withheld

    @property
    def allowance(self) -> pd.Series:
        """How far each interval is extended for what the readers missed, with its sign."""
        allowance, means = super().allowance, self.tastes["mean"]
        for name, distribution in self.random.items():
            if distribution in LOGNORMAL_SIGNS:  # its parameter is a logarithm
                allowance[name] = np.log(max(1 + allowance[name] / means[name], LEAST_RATIO))
        return allowance

    def _theta(self, params: np.ndarray) -> np.ndarray:
        return super()._theta(np.where(np.isnan(params), self._complete, params))

    def _stored(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        extra, arrays = super()._stored()
        own = [field.name for field in fields(MixedFit)[len(fields(Fit)) :]]
        return extra | {"tastes": {x: getattr(self, x) for x in [*own, "_complete"]}}, arrays

    @classmethod
    def _restored(cls, stored: Stored, device: str | None) -> Self:
        stored = stored._replace(fields=stored.fields | stored.extra["tastes"])
        return super()._restored(stored, device)
