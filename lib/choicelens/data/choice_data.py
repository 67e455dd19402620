"""ChoiceData: a table of choices, checked and indexed by case and alternative."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np
import pandas as pd

from choicelens.data import names
from choicelens.data.files import TableSource
from choicelens.data.images import IMAGE_SIZE, ImageFiles, Images, from_files
from choicelens.data.layout import CHOSEN, MODE, Layout, WeightKind
from choicelens.data.splitting import sides_by_picture
from choicelens.errors import ChoiceError, bracketed, listing, require_one_of


@dataclass(frozen=True, eq=False, repr=False)
class ChoiceData:
    """Cases, in each of which somebody chose one of the available alternatives.

    Build it with `from_long` or `from_wide`. Cases are in the order of their ids.
    """

    table: pd.DataFrame  # one row for each case and alternative
    layout: Layout
    cases: pd.Index
    alts: list[Any]
    rows: np.ndarray  # (alternatives, cases): positions in `table`, or -1 if unavailable
    chosen: np.ndarray | None = None  # each case's choice, as a position in `alts`
    weights: np.ndarray | None = None
    persons: np.ndarray | None = None  # a code for each case's chooser
    images: Images | None = None
    label: str = ""  # says where the data come from, wherever they show
    truth: pd.Series | None = None  # a simulation's coefficients
    dropped: pd.Series | None = None  # what a loader left out, by reason
    origins: dict[tuple[str, Any], str] = field(default_factory=dict)  # (column, alt): wide name

    @classmethod
    def from_long(
        cls,
        table: TableSource,
        case: str = "id",
        alt: str = "mode",
        choice: str | None = CHOSEN,
        *,
        available: str | None = None,
        weight: str | None = None,
        weight_kind: WeightKind = "sampling",
        person: str | None = None,
        image: str | list[str] | None = None,
        image_size: int = IMAGE_SIZE,
    ) -> "ChoiceData":
        """Read a table with one row for each case and alternative. A missing row is unavailable.

        `choice` holds 0/1, True/False, yes/no or the chosen alternative's name. Data that are
        only to be predicted need none. `image` holds paths, relative to the table's file; a list
        of columns gives each alternative several pictures. They are read at `image_size` pixels
        square.
        """
        layout = Layout(
            case, alt, choice, available, weight, weight_kind, person, image, image_size=image_size
        )
        return cls.read(table, layout)

    @classmethod
    def from_wide(
        cls,
        table: TableSource,
        choice: str | None = MODE,
        alts: Sequence[Any] | None = None,
        sep: str = ".",
        *,
        case: str | None = None,
        available: str | None = None,
        weight: str | None = None,
        weight_kind: WeightKind = "sampling",
        person: str | None = None,
        image: str | list[str] | None = None,
        image_size: int = IMAGE_SIZE,
    ) -> "ChoiceData":
        """Read a table with one row a case, where `cost.car` and `cost.bus` become `cost`.

        `choice` holds the chosen alternative's name. `alts` defaults to the names found there.
        """
        listed = None if alts is None else pd.Index(alts).tolist()
        layout = Layout(
            case,
            None,
            choice,
            available,
            weight,
            weight_kind,
            person,
            image,
            listed,
            sep,
            image_size,
        )
        return cls.read(table, layout)

    @staticmethod
    def read(table: TableSource, layout: Layout) -> "ChoiceData":
        """Read and check a table whose layout is known."""
        from choicelens.data.reading import read  # that module builds on this one

        return read(table, layout)

    def __len__(self) -> int:
        return len(self.cases)

    def __repr__(self) -> str:
        facts = [f"{len(self):,} cases", f"alternatives {', '.join(map(str, self.alts))}"]
        if self.persons is not None:
            facts.append(f"{len(np.unique(self.persons)):,} persons")
        if self.weights is not None:
            facts.append(f"{self.layout.weight_kind} weights")
        if self.images is not None:
            facts.append("with images")
        return f"ChoiceData{bracketed([self.label])}: {'; '.join(facts)}"

    @cached_property
    def available(self) -> np.ndarray:
        """(alternatives, cases): what could be chosen."""
        return self.rows >= 0

    @property
    def choices(self) -> np.ndarray:
        """`chosen`, for work that cannot be done without it."""
        if self.chosen is None:
            raise ChoiceError("These data record no choices. Name the column with `choice=`.")
        return self.chosen

    @cached_property
    def case_weights(self) -> np.ndarray:
        """Each case's weight in a likelihood. Sampling weights are scaled to a mean of one."""
        if self.weights is None:
            return np.ones(len(self))
        if not self.weights.any():
            raise ChoiceError(f"Every weight in `{self.layout.weight}` is zero.")
        sampling = self.layout.weight_kind == "sampling"
        return self.weights / self.weights[self.weights > 0].mean() if sampling else self.weights

    def shares(self) -> pd.Series:
        """The observed share of each alternative."""
        totals = np.bincount(self.choices, self.case_weights, len(self.alts))
        return pd.Series(totals / totals.sum(), index=self.alts, name="share")

    def wide(self, column: str) -> pd.DataFrame:
        """One column as a table of cases by alternatives, blank where unavailable."""
        values = names.column(self.table, column).to_numpy()[self.rows.T]
        return pd.DataFrame(values, index=self.cases, columns=self.alts).where(self.available.T)

    def assign(self, **columns: Any) -> Self:
        """A copy with columns added or changed, as in `DataFrame.assign`: a scenario."""
        shaping = [*vars(self.layout).values(), *self.layout.image_columns]
        fixed = {names.spelling(name) for name in shaping if name is not None}
        if clashes := [name for name in columns if names.spelling(name) in fixed]:
            raise ChoiceError(
                f"{listing(clashes)} gives the data their shape. Change it in the table, and read "
                "that again with `from_long` or `from_wide`."
            )
        return replace(self, table=self.table.assign(**columns))

    def assign_for(self, alt: Any, **columns: Any) -> Self:
        """As `assign`, for one alternative alone: `assign_for("bus", fare=2.5)`."""
        rows = self.rows[names.locate("alternative", alt, self.alts)]
        own, changed = np.isin(np.arange(len(self.table)), rows), self.assign(**columns).table
        kept = {name: names.column(self.table, name) for name in columns}
        return self.assign(**{name: np.where(own, changed[name], kept[name]) for name in kept})

    def labelled(self, label: str) -> Self:
        """A copy whose tables and figures say where the data come from."""
        return replace(self, label=label)

    def take(self, cases: np.ndarray) -> Self:
        """The cases at these positions, or where this mask is true."""
        cases = np.arange(len(self))[np.asarray(cases)]
        if not len(cases):
            raise ChoiceError("No case is left.")
        rows = self.rows[:, cases]
        kept = np.zeros(len(self.table), bool)
        kept[rows[rows >= 0]] = True
        return replace(
            self,
            table=self.table.iloc[kept],
            cases=self.cases[cases],
            rows=np.where(rows >= 0, kept.cumsum()[rows] - 1, -1),
            chosen=None if self.chosen is None else self.chosen[cases],
            weights=None if self.weights is None else self.weights[cases],
            persons=None if self.persons is None else self.persons[cases],
            images=None if self.images is None else self.images.take(cases),
        )

    def query(self, condition: str) -> Self:
        """The cases in which some available row meets a `DataFrame.query` condition."""
        meets = np.asarray(self.table.eval(condition, level=1), dtype=bool)
        return self.take((meets[self.rows] & self.available).any(axis=0))

    def without(self, *alts: Any) -> Self:
        """The choices made among the other alternatives: those who chose these are left out."""
        gone = [names.locate("alternative", alt, self.alts) for alt in alts]
        kept = np.delete(np.arange(len(self.alts)), gone)
        if self.images is not None:
            raise ChoiceError("An alternative cannot be dropped from data with images.")
        rest = replace(
            self,
            alts=[self.alts[j] for j in kept],
            rows=self.rows[kept],
            chosen=np.searchsorted(kept, self.choices),
        )
        return rest.take(np.isin(self.choices, kept))

    def picture_files(self) -> tuple[ImageFiles, np.ndarray]:
        """The pictures that were read with `image=`, and which of them each alternative shows.

        Returns
        -------
        images : ImageFiles
        shown : ndarray of int, (cases, image columns, alternatives)
            Positions among its files. An unavailable alternative repeats another of its case.

        Raises
        ------
        ChoiceError
            If the data have no pictures, or only drawn ones.
        """
        if not from_files(self.images):
            raise ChoiceError("These data have no picture files. Name their column with `image=`.")
        shown = self.images.shown.reshape(len(self), len(self.layout.image_columns), -1)
        return self.images, self.on_offer(shown)

    def on_offer(self, codes: np.ndarray) -> np.ndarray:
        """(cases, columns, alternatives or 1) codes, with an offered one wherever none is."""
        available = self.available.T[:, None]
        codes = np.broadcast_to(codes, (*codes.shape[:2], len(self.alts)))
        first = np.take_along_axis(codes, available.argmax(axis=2, keepdims=True), axis=2)
        return np.where(available, codes, first)

    def shuffled_persons(self, seed: int) -> np.ndarray:
        """For each case, its person's place in a random order. Without persons, its own."""
        persons = np.arange(len(self)) if self.persons is None else self.persons
        distinct, codes = np.unique(persons, return_inverse=True)
        return np.random.default_rng(seed).permutation(len(distinct))[codes]

    def split(
        self,
        test_share: float = 0.25,
        seed: int = 0,
        *,
        by: Literal["person", "picture"] = "person",
    ) -> tuple[Self, Self]:
        """Split the cases into training and test data.

        Parameters
        ----------
        test_share : float, default 0.25
            The share of the persons, or with `by="picture"` of the cases kept, that is held out.
        seed : int, default 0
        by : {"person", "picture"}, default "person"
            What may not appear on both sides. A case that mixes training pictures with test
            pictures is left out, and counted in `dropped`. A person can then be on both sides.

        Returns
        -------
        train, test : ChoiceData

        Raises
        ------
        ChoiceError
            If one side would be empty, or there are no picture files to split by.

        Examples
        --------
        >>> import choicelens as cl
        >>> [len(side) for side in cl.simulate.confounded(100).split(0.2)]
        [80, 20]
        """
        require_one_of("`by`", by, ["person", "picture"])
        if by == "picture":
            images, shown = self.picture_files()
            pictures = np.array([file.picture for file in images.files])[shown]
            train, test = sides_by_picture(pictures.reshape(len(self), -1), test_share, seed)
            mixed = pd.Series({"cases with pictures of both sides": np.sum(~train & ~test)})
            counted = replace(self, dropped=pd.concat([self.dropped, mixed]))
            return counted.take(train), counted.take(test)
        places = self.shuffled_persons(seed)
        persons = places.max() + 1
        held_out = round(test_share * persons)
        if not 0 < held_out < persons:
            raise ChoiceError(
                f"A test share of {test_share} of {persons} persons leaves one side empty."
            )
        return self.take(places >= held_out), self.take(places < held_out)

    def describe_cell(self, column: str, alt: int, case: int) -> str:
        """Where a value stands, in the words of the user's own table."""
        row = self.table.index[self.rows[alt, case]]
        name = self.origins.get((column, self.alts[alt]), column)
        return f"row {row}, column `{name}` (case {self.cases[case]}, alternative {self.alts[alt]})"
