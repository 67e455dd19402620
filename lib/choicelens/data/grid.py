"""ChoiceGrid: the rows of a table of choices, laid out as slots by cases."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse

from choicelens.data import names, slots
from choicelens.data.images import ImageFiles, Images
from choicelens.data.layout import Layout
from choicelens.data.wide import Origin
from choicelens.errors import ChoiceError


@dataclass(frozen=True, eq=False, repr=False)
class ChoiceGrid:
    """The arrays behind `ChoiceData`, which adds the methods that an analyst calls.

    A slot is an alternative or, in a large catalogue, a place among those that its case offers
    (see `slots`). The modules that read and check a table need only this class.

    Attributes
    ----------
    table : pandas.DataFrame
        One row for each case and alternative.
    layout : Layout
        How the table was read.
    cases : pandas.Index
        The ids of the cases.
    alts : list
        The names of the alternatives.
    rows : ndarray of int, (slots, cases)
        Positions in `table`, or -1 where no alternative is available.
    packed : ndarray of int, (slots, cases), or None
        Positions in `alts`. It is None if each alternative has a slot of its own.
    chosen : ndarray of int, (cases,), or None
        The slot that each case chose.
    weights : ndarray of float, (cases,), or None
        The weights, as the table gives them.
    persons : ndarray of int, (cases,), or None
        A code for each case's chooser.
    images : Images or None
        The pictures of the cases.
    dropped : pandas.Series or None
        How many cases were left out, by reason.
    origins : dict of str to Origin
        For each variable that was stacked from a wide table, the columns that it came from.
    before_nudge : pandas.DataFrame or None
        While a derivative is taken by nudging a column of `table`, the table as it was.
    """

    table: pd.DataFrame
    layout: Layout
    cases: pd.Index
    alts: list[Any]
    rows: np.ndarray
    packed: np.ndarray | None = None
    chosen: np.ndarray | None = None
    weights: np.ndarray | None = None
    persons: np.ndarray | None = None
    images: Images | None = None
    dropped: pd.Series | None = None
    origins: dict[str, Origin] = field(default_factory=dict)
    before_nudge: pd.DataFrame | None = None

    def __len__(self) -> int:
        return len(self.cases)

    @cached_property
    def available(self) -> np.ndarray:
        """A (slots, cases) mask of the alternatives that could be chosen."""
        return self.rows >= 0

    @property
    def alt_codes(self) -> np.ndarray:
        """Each slot's alternative as a position in `alts`, of shape (slots, cases or 1)."""
        return np.arange(len(self.alts))[:, None] if self.packed is None else self.packed

    @property
    def chosen_slots(self) -> np.ndarray:
        """The same as `chosen`, but a ChoiceError if the data record no choices."""
        if self.chosen is None:
            raise ChoiceError("These data record no choices. Name the column with `choice=`.")
        return self.chosen

    @property
    def choices(self) -> np.ndarray:
        """Each case's choice, as a position in `alts`."""
        if self.packed is None:
            return self.chosen_slots
        return self.packed[self.chosen_slots, np.arange(len(self))]

    @cached_property
    def case_weights(self) -> np.ndarray:
        """Each case's weight in a likelihood. Sampling weights are scaled to a mean of one."""
        if self.weights is None:
            return np.ones(len(self))
        if not self.weights.any():
            raise ChoiceError(f"Every weight in `{self.layout.weight}` is zero.")
        if self.layout.weight_kind == "frequency":
            return self.weights
        return self.weights / self.weights[self.weights > 0].mean()

    def offers(self, alt: Any) -> np.ndarray:
        """Return a (slots, cases) mask of where the alternative named `alt` is available."""
        return (self.alt_codes == names.locate("alternative", alt, self.alts)) & self.available

    # From (slots, cases) arrays back to alternatives.

    def by_alternative(self, values: np.ndarray) -> pd.DataFrame:
        """Return (slots, cases) values as cases by alternatives, blank where unavailable."""
        if self.packed is None:
            return pd.DataFrame(values.T, self.cases, self.alts).where(self.available.T)
        slots.check_size(len(self), len(self.alts), "Ask for fewer cases.")
        dtype = float if values.dtype.kind in "iuf" else object
        table = np.full((len(self), len(self.alts)), np.nan, dtype)
        table[np.nonzero(self.available)[1], self.packed[self.available]] = values[self.available]
        return pd.DataFrame(table, self.cases, self.alts, copy=False)

    def probability_table(self, p: np.ndarray) -> pd.DataFrame:
        """Return (slots, cases) probabilities as cases by alternatives, zero where unavailable.

        The table of a large catalogue is sparse.
        """
        if self.packed is None:
            return pd.DataFrame(p.T, self.cases, self.alts, copy=False)
        positions = (np.nonzero(self.available)[1], self.packed[self.available])
        cells = sparse.csc_array((p[self.available], positions), (len(self), len(self.alts)))
        if np.prod(cells.shape) < slots.SPARSE_FROM_CELLS:
            return pd.DataFrame(cells.toarray(), self.cases, self.alts, copy=False)
        table = pd.DataFrame.sparse.from_spmatrix(cells, self.cases, self.alts)
        # The cells that are not stored are zero in pandas 2, and NaN in pandas 3.
        return table if table.dtypes.iloc[0].fill_value == 0 else table.fillna(0.0)

    def by_row(self, values: np.ndarray) -> pd.Series:
        """Return (slots, cases) values with an entry for each case and available alternative."""
        cases, places = np.nonzero(self.available.T)
        codes = np.broadcast_to(self.alt_codes, self.rows.shape)[places, cases]
        ids = self.cases[cases]
        levels = [ids.get_level_values(level) for level in range(ids.nlevels)]
        index = pd.MultiIndex.from_arrays([*levels, pd.Index(self.alts)[codes]])
        return pd.Series(values[places, cases], index)

    def totals(self, values: np.ndarray) -> np.ndarray:
        """Return each alternative's weighted mean, over the cases, of (slots, cases) values."""
        weights = self.case_weights / self.case_weights.sum()
        if self.packed is None:
            return values @ weights
        return np.bincount(self.packed.ravel(), (values * weights).ravel(), len(self.alts))

    def on_offer(self, codes: np.ndarray) -> np.ndarray:
        """Give each unavailable slot the code of its case's first available one.

        `codes` is (cases, image columns, slots or 1). The result has a code for every slot.
        """
        available = self.available.T[:, None]
        codes = np.broadcast_to(codes, (*codes.shape[:2], len(self.rows)))
        first = np.take_along_axis(codes, available.argmax(axis=2, keepdims=True), axis=2)
        return np.where(available, codes, first)

    # Copies with fewer cases, or other slots.

    def take(self, cases: np.ndarray) -> Self:
        """Select cases by their positions, or by a mask.

        Parameters
        ----------
        cases : array-like of int or of bool
            Positions, which may repeat, as in a bootstrap, or a mask with an entry for each case.

        Returns
        -------
        ChoiceData
            The selected cases in the order given, with their choices, weights and pictures.

        Raises
        ------
        ChoiceError
            If no case is selected.

        Examples
        --------
        >>> import choicelens as cl
        >>> cl.simulate.confounded(100).take([7, 3]).cases.tolist()
        [7, 3]
        """
        cases = np.arange(len(self))[np.asarray(cases)]
        if not len(cases):
            raise ChoiceError("No case is left.")
        rows = self.rows[:, cases]
        kept = np.zeros(len(self.table), bool)
        kept[rows[rows >= 0]] = True
        new_positions = kept.cumsum() - 1
        return replace(
            self,
            table=self.table.take(np.flatnonzero(kept)),
            cases=self.cases[cases],
            rows=np.where(rows >= 0, new_positions[rows], -1),
            packed=None if self.packed is None else self.packed[:, cases],
            chosen=None if self.chosen is None else self.chosen[cases],
            weights=None if self.weights is None else self.weights[cases],
            persons=None if self.persons is None else self.persons[cases],
            images=None if self.images is None else self.images.take(cases),
        )

    def dropping(self, cases: np.ndarray, reason: str) -> Self:
        """Leave out the cases where a mask is true, and count them in `dropped` under `reason`."""
        if not cases.any():
            return self
        if cases.all():
            raise ChoiceError(f"Every case has {reason}, so none is left.")
        dropped = pd.concat([self.dropped, pd.Series({reason: cases.sum()})])
        return replace(self.take(~cases), dropped=dropped.groupby(level=0, sort=False).sum())

    def offering(self, kept: np.ndarray) -> Self:
        """Return a copy in which only the slots of a (slots, cases) mask remain available."""
        data = replace(self, rows=np.where(kept, self.rows, -1))
        if self.images is None:
            return data
        # A network sees every slot's picture, so one that is not on offer must not stay there.
        sources = np.where(kept, np.arange(len(kept))[:, None], data.available.argmax(axis=0))
        return replace(data, images=self._images_from(sources))

    def rearranged(
        self, alts: list[Any], width: int | None = None, *, reserved: bool = False
    ) -> Self:
        """Return the same cases with a slot for each of `alts`, or packed into `width` slots.

        An alternative that is not listed becomes unavailable. The caller must drop its choosers.
        With `reserved`, the first packed slot is kept for the first of `alts`.
        """
        if width is None and self.packed is None and alts == self.alts:
            return self
        slots.check_size(len(self), width or len(alts), "Fit no constants: `... | 0`.")
        codes = np.where(self.available, names.places(self.alts, alts)[self.alt_codes], -1)
        sources, filled = slots.sources_of(codes, len(alts), width, reserved=reserved)
        return replace(
            self,
            alts=alts,
            rows=np.where(filled, np.take_along_axis(self.rows, sources, axis=0), -1),
            packed=None if width is None else np.take_along_axis(codes, sources, 0).clip(min=0),
            chosen=None if self.chosen is None else (filled & (sources == self.chosen)).argmax(0),
            images=self._images_from(sources),
        )

    def _images_from(self, sources: np.ndarray) -> Images | None:
        """Return the images, with each new slot showing the picture of its old one in `sources`."""
        if not isinstance(self.images, ImageFiles):
            return self.images
        shown = self.images.shown.reshape(len(self), len(self.layout.image_columns) or 1, -1)
        if shown.shape[-1] > 1:  # otherwise one scene serves every slot
            shown = np.take_along_axis(shown, sources.T[:, None], axis=2)
        return replace(self.images, shown=shown.reshape(len(self), -1))

    # Names for messages.

    def case_name(self, case: int | np.integer) -> Any:
        """Return the id of the case at a position."""
        return self.cases[[case]].tolist()[0]

    def alt_at(self, slot: int, case: int) -> Any:
        """Return the name of the alternative in one slot of a case."""
        return self.alts[slot if self.packed is None else self.packed[slot, case]]

    def describe_cell(self, column: str, slot: int, case: int) -> str:
        """Say where a value stands, in the words of the user's own table."""
        row = self.table.index[self.rows[slot, case]]
        alt = self.alt_at(slot, case)
        if column in self.origins:
            column = self.origins[column].name_for(column, alt, self.layout.sep)
        return f"row {row}, column `{column}` (case {self.case_name(case)}, alternative {alt})"
