"""What a fit remembers of its data. It holds no case, so it is saved with the fit."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from choicelens.data import names
from choicelens.data.choice_data import ChoiceData
from choicelens.data.columns import Columns, varying_cases
from choicelens.formula.terms import Formula
from choicelens.formula.variables import MAX_LEVELS, reading_of


@dataclass(frozen=True)
class Input:
    """One column that a model reads, as it was in the fitted data.

    Attributes
    ----------
    varies : bool
        Whether it describes the alternatives, and not the chooser.
    extent : list of float, optional
        Its lowest, mean and highest value, if it holds numbers.
    levels : list, optional
        Its values, if it is a dummy or a category, or enters the utility only in steps.
    """

    varies: bool
    extent: list[float] | None
    levels: list[Any] | None

    @classmethod
    def of(cls, name: str, formula: Formula, data: ChoiceData) -> Self:
        """Describe one of the columns that a formula reads."""
        read, stepped = reading_of(name, formula, data), formula.only_in_steps(name)
        is_numeric = names.column(data.table, name).dtype.kind in "biuf"
        if read.holds_labels(name) or (stepped and not is_numeric):
            extent, levels = None, _few_levels(read.cells(name))
        else:
            values = read.numbers(name)
            extent = [float(values.min()), float(values.mean()), float(values.max())]
            is_dummy = extent[::2] == [0, 1] and not np.any(values % 1)
            levels = _few_levels(pd.Series(values)) if stepped or is_dummy else None
        every = Columns(data).besides(data.layout.opt_out)
        values = every.floats(name) if is_numeric else names.categories(every.cells(name))[0]
        varies = varying_cases(every.grid(values), every.read_at).any()
        return cls(bool(varies or formula.stands_alone(name)), extent, levels)


def _few_levels(cells: pd.Series) -> list[Any] | None:
    if cells.nunique() > MAX_LEVELS:
        return None
    return [names.plain(label) for label in names.categories(cells)[1]]


@dataclass(frozen=True)
class Sample:
    """The fitted data, in outline.

    Attributes
    ----------
    persons : int, optional
    effective_size : float, optional
        With sampling weights, the number of equal cases that they are worth (Kish 1965).
    dropped : dict of str to int
        The incomplete cases that were left out, by reason.
    choices : str
        A fingerprint of who chose what.
    columns : list of str
        The names of all the table's columns, before and after stacking.
    replaced : list of str
        A wide table's variables that also had a plain column, which was set aside.
    assigned : list of str
        As in `ChoiceData`.
    inputs : dict of str to Input
    """

    persons: int | None
    effective_size: float | None
    dropped: dict[str, int]
    choices: str
    columns: list[str]
    replaced: list[str]
    assigned: list[str]
    inputs: dict[str, Input]

    @classmethod
    def of(cls, data: ChoiceData, formula: Formula) -> Self:
        """The outline of some data, and of the columns that a formula reads of them."""
        weights, persons, effective_size = data.case_weights, None, None
        if data.persons is not None:
            persons = int(np.count_nonzero(np.bincount(data.persons, weights)))
        if data.weights is not None and data.layout.weight_kind == "sampling":
            effective_size = float(weights.sum() ** 2 / (weights @ weights))
        counted = data.layout.drop_incomplete and data.dropped is not None
        dropped = pd.Series(data.dropped).to_dict() if counted else {}
        stacked = [name for origin in data.origins.values() for name in origin.columns.values()]
        columns, assigned = [*map(str, data.table.columns), *stacked], [*map(str, data.assigned)]
        replaced = [name for name, origin in data.origins.items() if origin.replaced is not None]
        read = [name for name in formula.columns if not Columns(data).is_alt(name)]
        inputs = {name: Input.of(name, formula, data) for name in read}
        choices = _fingerprint(data)
        return cls(persons, effective_size, dropped, choices, columns, replaced, assigned, inputs)

    @classmethod
    def restored(cls, values: dict[str, Any]) -> Self:
        """The inverse of `dataclasses.asdict`."""
        inputs = {name: Input(**facts) for name, facts in values["inputs"].items()}
        return replace(cls(**values), inputs=inputs)

    def matches(self, other: Self) -> bool:
        """Whether two fits can have had the same choices, and the same values in shared columns."""
        shared = self.inputs.keys() & other.inputs.keys()
        extents = [(self.inputs[name].extent, other.inputs[name].extent) for name in shared]
        alike = all(np.allclose(ours, theirs) for ours, theirs in extents if ours and theirs)
        return alike and self.choices == other.choices

    def notes(self) -> list[str]:
        """What a summary says of the sample, beyond the number of cases."""
        facts = []
        if self.persons is not None:
            facts.append(f"The cases come from {self.persons:,} persons.")
        if self.effective_size is not None:
            facts.append(f"The effective sample size is {self.effective_size:,.0f}.")
        if self.dropped:
            counts = ", ".join(f"{count:,} with {reason}" for reason, count in self.dropped.items())
            facts.append(f"Incomplete cases dropped: {counts}.")
        return [" ".join(facts)] if facts else []


def _fingerprint(data: ChoiceData) -> str:
    labels = pd.util.hash_array(np.array([*map(names.spelling, data.alts)], object))
    return f"{pd.util.hash_array(np.arange(len(data))) @ labels[data.choices]:016x}"
