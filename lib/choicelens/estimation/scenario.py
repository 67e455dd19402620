"""Applying fitted coefficients to data that may have other alternatives or values."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np

from choicelens.data import arguments, names
from choicelens.data.choice_data import ChoiceData
from choicelens.errors import ChoiceError
from choicelens.formula.design import CONSTANT
from choicelens.formula.specification import Specification

ByAlt = Mapping[Any, Any] | None  # something for each of some alternatives


class Scenario:
    """Data to predict, with what the analyst assumes about new and removed alternatives."""

    def __init__(
        self, data: ChoiceData, constants: ByAlt = None, like: ByAlt = None, remove: Any = ()
    ) -> None:
        def position(alt: Any) -> int:
            return names.locate("alternative", alt, data.alts)

        self.constants = {position(alt): value for alt, value in (constants or {}).items()}
        self.like = {position(alt): model for alt, model in (like or {}).items()}
        removed = [position(alt) for alt in arguments.one_or_several(remove)]
        self.offered = ~np.isin(np.arange(len(data.alts)), removed)
        if not all(isinstance(x, Real) and math.isfinite(x) for x in self.constants.values()):
            raise ChoiceError("Each of `constants` must be a finite number.")
        if removed:
            kept = data.available & self.offered[data.alt_codes]
            if (stranded := ~kept.any(axis=0)).any():
                case = data.case_name(stranded.argmax())
                raise ChoiceError(f"Case {case} has no alternative left.")
            data = data.offering(kept)
        self.data = data

    def models(self, fitted: Sequence[Any]) -> np.ndarray:
        """For each alternative, the position of the fitted one that it is taken for, or -1."""
        places = names.places(self.data.alts, fitted)
        for j, model in self.like.items():
            places[j] = names.locate("fitted alternative", model, fitted)
        return places

    def stand_ins(self, fitted: Sequence[Any]) -> list[Any]:
        """The name by which the formula is to know each alternative."""
        pairs = zip(self.data.alts, self.models(fitted).tolist(), strict=True)
        return [alt if j < 0 else fitted[j] for alt, j in pairs]

    def utilities(
        self, specification: Specification, coefficients: list[str]
    ) -> Callable[[np.ndarray], np.ndarray]:
        """The function from the estimates to this scenario's linear utilities."""
        data, models = self.data, self.models(specification.alts)
        stand_ins = self.stand_ins(specification.alts)
        design = specification.levels(data, stand_ins)
        source = {name: i for i, name in enumerate(coefficients)}
        taken, owners = {name: source[name] for name in design.generic}, {}
        for variable, values in (design.chooser | design.specific).items():
            assumed = [*self.constants] if variable == CONSTANT else []
            if variable != CONSTANT or specification.has_constants:
                used = data.available & ((values != 0) | (variable in design.chooser))
                new = np.setdiff1d(np.flatnonzero(models < 0), assumed)
                self._refuse_new(variable, used, new, specification.base)
            # The base has no coefficient, and nor has an alternative that lacks the variable.
            fitted = [j for j, model in enumerate(stand_ins) if f"{variable}:{model}" in source]
            owners[variable] = [j for j in fitted if j not in assumed]
            for j in owners[variable]:
                taken[f"{variable}:{design.alts[j]}"] = source[f"{variable}:{stand_ins[j]}"]
        design = replace(design, owners=owners)
        order, offsets = [taken[name] for name in design.names], np.zeros(len(data.alts))
        offsets[[*self.constants]] = [*self.constants.values()]
        return lambda theta: design.utilities(theta[order]) + offsets[data.alt_codes]

    def _refuse_new(self, variable: str, used: np.ndarray, new: np.ndarray, base: Any) -> None:
        """Refuse new alternatives that would need a coefficient for a variable."""
        if not len(new) or not (lacking := used & np.isin(self.data.alt_codes, new)).any():
            return
        alt = self.data.alt_at(*np.argwhere(lacking)[0])
        borrow = f"borrow a fitted alternative's with `like={{{alt!r}: {base!r}}}`"
        if variable == CONSTANT:
            raise ChoiceError(
                f"`{alt}` is not a fitted alternative, so its constant is unknown. Assume one "
                f"with `constants={{{alt!r}: 0.0}}`, or {borrow}."
            )
        raise ChoiceError(f"`{alt}` is new, so it has no coefficient for `{variable}`: {borrow}.")
