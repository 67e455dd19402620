"""Applying fitted coefficients to data that may have other alternatives or values."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from choicelens.data import names
from choicelens.data.choice_data import ChoiceData
from choicelens.data.columns import Columns, varying_cases
from choicelens.data.design import CONSTANT, Specification
from choicelens.errors import ChoiceError


class Scenario:
    """Data to predict, with what the analyst assumes about new and removed alternatives."""

    def __init__(
        self,
        data: ChoiceData,
        constants: Mapping[Any, float] | None = None,
        like: Mapping[Any, Any] | None = None,
        remove: Sequence[Any] = (),
    ) -> None:
        def position(alt: Any) -> int:
            return names.locate("alternative", alt, data.alts)

        self.constants = {position(alt): float(value) for alt, value in (constants or {}).items()}
        self.like = {position(alt): model for alt, model in (like or {}).items()}
        self.offered = np.ones(len(data.alts), bool)
        self.offered[[position(alt) for alt in ([remove] if np.isscalar(remove) else remove)]] = (
            False
        )
        if not np.isfinite([*self.constants.values()]).all():
            raise ChoiceError("Each of `constants` must be a finite number.")
        if not self.offered.all():
            data = replace(data, rows=np.where(self.offered[:, None], data.rows, -1))
            if (stranded := ~data.available.any(axis=0)).any():
                raise ChoiceError(f"Case {data.cases[stranded.argmax()]} has no alternative left.")
        self.data = data

    def stand_in(self, j: int, fitted: Sequence[Any]) -> Any:
        """The fitted alternative whose coefficients alternative `j` takes, if any."""
        if j in self.like:
            return fitted[names.locate("fitted alternative", self.like[j], fitted)]
        spelt = names.spelling(self.data.alts[j])
        return next((alt for alt in fitted if names.spelling(alt) == spelt), None)

    def utilities(
        self, specification: Specification, coefficients: list[str]
    ) -> Callable[[np.ndarray], np.ndarray]:
        """The function from the estimates to this scenario's linear utilities."""
        design = replace(specification.design(self.data), base=None)
        source = {name: i for i, name in enumerate(coefficients)}
        zero = -1  # the position of a zero appended to the estimates
        taken = {name: source[name] for name in design.generic}
        offsets = np.zeros((len(design.alts), 1))
        for j, alt in enumerate(design.alts):
            model = self.stand_in(j, specification.alts)
            offsets[j] = self.constants.get(j, 0.0)
            for variable in [*design.chooser, *design.specific]:
                assumed = variable == CONSTANT and j in self.constants
                is_base = variable in design.chooser and model == specification.base
                unused = assumed or is_base or not design.available[j].any()
                if model is None and not unused:
                    raise _new_alternative(alt, variable, specification.base)
                taken[f"{variable}:{alt}"] = zero if unused else source[f"{variable}:{model}"]
        order = [taken[name] for name in design.names]
        return lambda theta: design.utilities(np.append(theta, 0.0)[order]) + offsets


def _new_alternative(alt: Any, variable: str, base: Any) -> ChoiceError:
    borrow = f"borrow a fitted alternative's with `like={{{alt!r}: {base!r}}}`"
    if variable == CONSTANT:
        return ChoiceError(
            f"`{alt}` is not a fitted alternative, so its constant is unknown. Assume one "
            f"with `constants={{{alt!r}: 0.0}}`, or {borrow}."
        )
    return ChoiceError(f"`{alt}` is new, so it has no coefficient for `{variable}`: {borrow}.")


def nudged(
    data: ChoiceData, column: str, *, relative: bool
) -> tuple[float, Iterator[tuple[Any, ChoiceData, ChoiceData]]]:
    """A small step, and the data with a column that step higher and lower for each alternative.

    A chooser's variable moves for all the alternatives at once.
    """
    columns = Columns(data)
    label = names.column(data.table, column).name
    grid = columns.grid(columns.numbers(column))
    step = 1e-5 * (
        1.0 if relative else float(np.abs(grid[grid != 0]).mean()) if grid.any() else 1.0
    )
    moves = {"chooser": np.ones((len(grid), 1))}
    if varying_cases(grid, data).any():
        moves = dict(zip(data.alts, np.eye(len(grid))[:, :, None], strict=True))

    def moved(change: np.ndarray) -> ChoiceData:
        values = np.full(len(data.table), np.nan)
        values[columns.rows] = (grid + change * (grid if relative else 1))[data.available]
        table = data.table.copy(deep=False)
        table[label] = values
        return replace(data, table=table)

    return step, ((row, moved(step * move), moved(-step * move)) for row, move in moves.items())
