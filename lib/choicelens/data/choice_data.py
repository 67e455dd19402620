"""ChoiceData: a table of choices, checked and indexed by case and alternative."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from scipy import sparse

from choicelens.data import names, slots
from choicelens.data.assigning import Assignment, computed, meant_by, with_column
from choicelens.data.files.tables import TableSource
from choicelens.data.images import IMAGE_SIZE, ImageFiles, Images, from_files
from choicelens.data.layout import CHOSEN, MODE, Layout, WeightKind
from choicelens.data.splitting import sides_by_picture
from choicelens.data.wide import Origin
from choicelens.errors import ChoiceError, bracketed, listing, require_one_of

MOST_SHOWN = 12  # alternatives, when the data are printed


@dataclass(frozen=True, eq=False, repr=False)
class ChoiceData:
    """Cases, in each of which somebody chose one of the available alternatives.

    Build it with `from_long` or `from_wide`. Cases are in the order of their ids. Each has a slot
    for every alternative or, if they come from a large catalogue, for those that it offers.
    """

    table: pd.DataFrame  # one row for each case and alternative
    layout: Layout
    cases: pd.Index
    alts: list[Any]
    rows: np.ndarray  # (slots, cases): positions in `table`, or -1 if unavailable
    packed: np.ndarray | None = None  # (slots, cases): positions in `alts`, unless slots are those
    chosen: np.ndarray | None = None  # each case's choice, as a slot
    weights: np.ndarray | None = None
    persons: np.ndarray | None = None  # a code for each case's chooser
    images: Images | None = None
    label: str = ""  # says where the data come from, wherever they show
    truth: pd.Series | None = None  # a simulation's coefficients
    dropped: pd.Series | None = None  # what was left out, by reason
    origins: dict[str, Origin] = field(default_factory=dict)  # of a wide table's stacked columns
    assigned: tuple[Assignment, ...] = ()  # so that a model can refuse what it would ignore
    before_nudge: pd.DataFrame | None = None  # the table at which a derivative is being taken

    @classmethod
    def from_long(
        cls,
        table: TableSource,
        case: str | list[str] = "id",
        alt: str = "mode",
        choice: str | None = CHOSEN,
        *,
        available: str | None = None,
        weight: str | None = None,
        weight_kind: WeightKind = "sampling",
        person: str | None = None,
        image: str | list[str] | None = None,
        image_size: int = IMAGE_SIZE,
        opt_out: Any = None,
        missing: Any = None,
        drop_incomplete: bool = False,
        decimal: str | None = None,
        thousands: str | None = None,
        sheet: str | None = None,
    ) -> "ChoiceData":
        """Read a table with one row for each case and alternative. A missing row is unavailable.

        Parameters
        ----------
        table : pandas.DataFrame or path
            Delimited text, which may be compressed, or an xlsx, xlsm, Parquet or Stata file.
        case : str or list of str, default "id"
            The column, or the columns together, that identify a choice.
        alt : str, default "mode"
        choice : str, optional, default "chosen"
            Holds 0/1, True/False, yes/no or the chosen alternative's name. Data that are only to
            be predicted need none.
        available : str, optional
            A column of 0/1. Values on unavailable rows are ignored.
        weight : str, optional
        weight_kind : {"sampling", "frequency"}, default "sampling"
        person : str, optional
            Who chose. It clusters the errors, and keeps a person whole in splits and folds.
        image : str or list of str, optional
            Columns of paths, relative to the table's file.
        image_size : int, default 64
            Pictures are read at this many pixels square.
        opt_out : optional
            The alternative that has no attributes, only a constant. If the table has no rows for
            it, it is the choice of each case in which every row has a 0.
        missing : list, or mapping of column to list, optional
            Codes that stand for a blank. An empty list says that a value such as -99 is real.
        drop_incomplete : bool, default False
            Drop the cases that have a blank where one is needed, and count them in `dropped`. A
            model does the same for the columns that it reads.
        decimal : {".", ","}, optional
        thousands : {".", ",", " ", "'"}, optional
            One of them is needed if a column's cells, such as `1.220`, do not show the marks.
        sheet : str, optional
            Of a workbook. By default, the visible one that has these columns.

        Returns
        -------
        ChoiceData

        Raises
        ------
        ChoiceError
            If the table cannot be read, or can be read in more than one way.

        Examples
        --------
        >>> import choicelens as cl
        >>> table = pd.DataFrame({"id": [1, 1], "mode": ["bus", "car"], "chosen": [0, 1]})
        >>> cl.ChoiceData.from_long(table)
        ChoiceData: 1 cases; alternatives bus, car
        """
        options = {name: value for name, value in locals().items() if name not in ("cls", "table")}
        return cls.read(table, Layout(**options).checked())

    @classmethod
    def from_wide(
        cls,
        table: TableSource,
        choice: str | None = MODE,
        alts: Sequence[Any] | Mapping[Any, Any] | None = None,
        sep: str = ".",
        **options: Any,
    ) -> "ChoiceData":
        """Read a table with one row a case, where `cost.car` and `cost.bus` become `cost`.

        Parameters
        ----------
        table : pandas.DataFrame or path
        choice : str, optional, default "mode"
            Holds the chosen alternative's name or code.
        alts : list, or mapping of code to name, optional
            By default, the names found in `choice`. Use `{1: "car", 2: "bus"}` if it holds codes.
        sep : str, default "."
            What joins a variable and an alternative, in either order, in a column's name.
        **options
            `case`, which by default is the row's label, and those of `from_long` from `available`
            on.

        Returns
        -------
        ChoiceData

        Raises
        ------
        ChoiceError
            If the table cannot be read, or can be read in more than one way.

        Examples
        --------
        >>> import choicelens as cl
        >>> table = pd.DataFrame({"choice": [2], "cost_car": [9], "cost_bus": [3]})
        >>> cl.ChoiceData.from_wide(table, "choice", {1: "car", 2: "bus"}, sep="_")
        ChoiceData: 1 cases; alternatives car, bus
        """
        for name in options:
            require_one_of("option", name, ["case", *(cls.from_long.__kwdefaults__ or ())])
        if isinstance(alts, str):
            raise ChoiceError("`alts` must be a list of names, or a mapping from codes to names.")
        if isinstance(alts, Mapping):
            options["codes"], alts = pd.Index([*alts]).tolist(), [*alts.values()]
        listed = None if alts is None else pd.Index(alts).tolist()
        options.setdefault("case", None)
        layout = Layout(**options, alt=None, choice=choice, alts=listed, sep=sep)
        return cls.read(table, layout.checked())

    @staticmethod
    def read(table: TableSource, layout: Layout) -> "ChoiceData":
        """Read and check a table whose layout is known."""
        from choicelens.data.reading import read  # that module builds on this one

        return read(table, layout)

    def __len__(self) -> int:
        return len(self.cases)

    def __repr__(self) -> str:
        shown = ", ".join(map(str, self.alts[:MOST_SHOWN]))
        if len(self.alts) > MOST_SHOWN:
            shown += f" and {len(self.alts) - MOST_SHOWN:,} more"
        facts = [f"{len(self):,} cases", f"alternatives {shown}"]
        if self.persons is not None:
            facts.append(f"{len(np.unique(self.persons)):,} persons")
        if self.weights is not None:
            facts.append(f"{self.layout.weight_kind} weights")
        if self.images is not None:
            facts.append("with images")
        if self.layout.drop_incomplete and self.dropped is not None:
            facts.append(f"{self.dropped.sum():,} dropped")
        return f"ChoiceData{bracketed([self.label])}: {'; '.join(facts)}"

    @cached_property
    def available(self) -> np.ndarray:
        """(slots, cases): what could be chosen."""
        return self.rows >= 0

    @property
    def alt_codes(self) -> np.ndarray:
        """(slots, cases or 1): each slot's alternative, as a position in `alts`."""
        return np.arange(len(self.alts))[:, None] if self.packed is None else self.packed

    @property
    def chosen_slots(self) -> np.ndarray:
        """`chosen`, for work that cannot be done without it."""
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
        sampling = self.layout.weight_kind == "sampling"
        return self.weights / self.weights[self.weights > 0].mean() if sampling else self.weights

    def shares(self) -> pd.Series:
        """The observed share of each alternative."""
        totals = np.bincount(self.choices, self.case_weights, len(self.alts))
        return pd.Series(totals / totals.sum(), index=self.alts, name="share")

    def wide(self, column: str) -> pd.DataFrame:
        """One column as a table of cases by alternatives, blank where unavailable."""
        values = names.column(self.table, column).to_numpy()[self.rows]
        return self.by_alternative(values)

    def by_alternative(self, values: np.ndarray) -> pd.DataFrame:
        """(slots, cases) values as a table of cases by alternatives, blank where unavailable."""
        if self.packed is None:
            return pd.DataFrame(values.T, self.cases, self.alts).where(self.available.T)
        slots.check_size(len(self), len(self.alts), "Ask for fewer cases.")
        offered, shape = self.available, (len(self), len(self.alts))
        table = np.full(shape, np.nan, float if values.dtype.kind in "iuf" else object)
        table[np.nonzero(offered)[1], self.packed[offered]] = values[offered]
        return pd.DataFrame(table, self.cases, self.alts, copy=False)

    def probability_table(self, p: np.ndarray) -> pd.DataFrame:
        """As `by_alternative`, with zeros where unavailable. A large catalogue's is sparse."""
        if self.packed is None:
            return pd.DataFrame(p.T, self.cases, self.alts, copy=False)
        offered, shape = self.available, (len(self), len(self.alts))
        cells = sparse.csc_array(
            (p[offered], (np.nonzero(offered)[1], self.packed[offered])), shape
        )
        if np.prod(shape) < slots.SPARSE_FROM_CELLS:
            return pd.DataFrame(cells.toarray(), self.cases, self.alts, copy=False)
        table = pd.DataFrame.sparse.from_spmatrix(cells, self.cases, self.alts)
        return table if table.dtypes.iloc[0].fill_value == 0 else table.fillna(0.0)  # NaN in 3.0

    def by_row(self, values: np.ndarray) -> pd.Series:
        """(slots, cases) values with an entry for each case and available alternative."""
        cases, places = np.nonzero(self.available.T)
        codes = np.broadcast_to(self.alt_codes, self.rows.shape)[places, cases]
        index = self.cases[cases]
        levels = [index.get_level_values(level) for level in range(index.nlevels)]
        index = pd.MultiIndex.from_arrays([*levels, pd.Index(self.alts)[codes]])
        return pd.Series(values[places, cases], index)

    def totals(self, values: np.ndarray) -> np.ndarray:
        """For each alternative, the weighted mean over the cases of (slots, cases) values."""
        weights = self.case_weights / self.case_weights.sum()
        if self.packed is None:
            return values @ weights
        return np.bincount(self.packed.ravel(), (values * weights).ravel(), len(self.alts))

    def offers(self, alt: Any) -> np.ndarray:
        """(slots, cases): where one alternative is available."""
        return (self.alt_codes == names.locate("alternative", alt, self.alts)) & self.available

    def offering(self, kept: np.ndarray) -> Self:
        """A copy in which only the slots of this (slots, cases) mask remain available."""
        data = replace(self, rows=np.where(kept, self.rows, -1))
        if self.images is None:
            return data
        # A network sees every slot's picture, so one that is not on offer must not stay there.
        sources = np.where(kept, np.arange(len(kept))[:, None], data.available.argmax(axis=0))
        return replace(data, images=self._images_from(sources))

    def _images_from(self, sources: np.ndarray) -> Images | None:
        """The images, with each new slot showing the picture of the old one in `sources`."""
        if not isinstance(images := self.images, ImageFiles):
            return images
        shown = images.shown.reshape(len(self), len(self.layout.image_columns) or 1, -1)
        if shown.shape[-1] > 1:  # a scene serves every slot
            shown = np.take_along_axis(shown, sources.T[:, None], axis=2)
        return replace(images, shown=shown.reshape(len(self), -1))

    def assign(self, **columns: Any) -> Self:
        """A copy with columns added or changed, as in `DataFrame.assign`: a scenario.

        Parameters
        ----------
        **columns
            Values for the rows of `table`, or functions of it. A name matches whatever its case,
            and that of a wide table's column, such as `cost_rail`, changes that alternative alone.

        Returns
        -------
        ChoiceData

        Raises
        ------
        ChoiceError
            If the column says which case, choice or picture a row has, or the values do not fit.
        """
        data = self
        for name, values in columns.items():
            data = data._assigned(*meant_by(name, data.table, data.origins), values)
        return data

    def assign_for(self, alt: Any, **columns: Any) -> Self:
        """As `assign`, for one alternative alone: `assign_for("bus", fare=2.5)`."""
        data = self
        for name, values in columns.items():
            data = data._assigned(names.column(data.table, name).name, alt, values)
        return data

    def _assigned(self, name: Any, alt: Any, values: Any) -> Self:
        if names.among(name, self.layout.shaping):
            raise ChoiceError(
                f"`{name}` gives the data their shape. Change it in the table, and read that "
                "again with `from_long` or `from_wide`."
            )
        rows, aliases, origins = None, {}, dict(self.origins)
        if alt is not None:
            alt = self.alts[names.locate("alternative", alt, self.alts)]
            rows = self.rows[self.offers(alt)]
            aliases = {x.columns[alt]: key for key, x in origins.items() if alt in x.columns}
        values = computed(values, self.table, aliases)
        table = with_column(self.table, name, values, rows)
        if name in origins:
            # A column that one alternative alone has is in the table under its own name too.
            if (own := origins[name].columns.get(alt)) in table:
                table = with_column(table, own, self._across_case(table[name], alt), None)
            filled = self.alts if alt is None else [alt]
            origins[name] = origins[name].covering(name, filled, self.layout.sep)
        assigned = (*self.assigned, Assignment(str(name), alt))
        return replace(self, table=table, origins=origins, assigned=assigned)

    def _across_case(self, cells: pd.Series, alt: Any) -> Any:
        """A wide table's column, with one alternative's value on every row of its case."""
        source, own = np.arange(len(cells)), self.rows[self.alts.index(alt)]
        both = self.available & (own >= 0)
        source[self.rows[both]] = np.broadcast_to(own, both.shape)[both]
        return cells.array[source]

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
            packed=None if self.packed is None else self.packed[:, cases],
            chosen=None if self.chosen is None else self.chosen[cases],
            weights=None if self.weights is None else self.weights[cases],
            persons=None if self.persons is None else self.persons[cases],
            images=None if self.images is None else self.images.take(cases),
        )

    def dropping(self, cases: np.ndarray, reason: str) -> Self:
        """The data without the cases where this mask is true, which `dropped` then counts."""
        if not cases.any():
            return self
        if cases.all():
            raise ChoiceError(f"Every case has {reason}, so none is left.")
        dropped = pd.concat([self.dropped, pd.Series({reason: cases.sum()})])
        return replace(self.take(~cases), dropped=dropped.groupby(level=0, sort=False).sum())

    def query(self, condition: str) -> Self:
        """The cases in which some available row meets a `DataFrame.query` condition."""
        try:
            meets = np.asarray(self.table.eval(condition, level=1), dtype=bool)
        except (pd.errors.UndefinedVariableError, SyntaxError) as error:
            columns = listing(self.table.columns, 30)
            raise ChoiceError(f"`{condition}`: {error}. The columns are {columns}.") from error
        # A column that was made in order to select by it has served, and is no scenario.
        named = re.findall(r"\w+", condition)
        data = replace(self, assigned=tuple(x for x in self.assigned if x.column not in named))
        return data.take((meets[self.rows] & self.available).any(axis=0))

    def without(self, *alts: Any) -> Self:
        """The choices made among the other alternatives: those who chose these are left out."""
        gone = [names.locate("alternative", alt, self.alts) for alt in alts]
        if self.images is not None:
            raise ChoiceError("An alternative cannot be dropped from data with images.")
        kept = [alt for j, alt in enumerate(self.alts) if j not in gone]
        width = None if self.packed is None else len(self.packed)
        data = self.rearranged(kept, width)
        if not names.among(self.layout.opt_out, kept):
            data = replace(data, layout=replace(self.layout, opt_out=None, adds_opt_out=False))
        return data.take(~np.isin(self.choices, gone))

    def rearranged(
        self, alts: list[Any], width: int | None = None, *, reserved: bool = False
    ) -> Self:
        """The same cases with a slot for each of `alts`, or packed into `width` slots.

        An alternative that is not listed becomes unavailable. The caller must drop its choosers.
        With `reserved`, the first packed slot is kept for the first of `alts`.
        """
        if width is None and self.packed is None and alts == self.alts:
            return self
        slots.check_size(len(self), width or len(alts), "Fit no constants: `... | 0`.")
        codes = np.broadcast_to(names.places(self.alts, alts)[self.alt_codes], self.rows.shape)
        sources, filled = slots.sources_of(
            np.where(self.available, codes, -1), len(alts), width, reserved=reserved
        )
        return replace(
            self,
            alts=alts,
            rows=np.where(filled, np.take_along_axis(self.rows, sources, axis=0), -1),
            packed=None if width is None else np.take_along_axis(codes, sources, 0).clip(min=0),
            chosen=None if self.chosen is None else (filled & (sources == self.chosen)).argmax(0),
            images=self._images_from(sources),
        )

    def picture_files(self) -> tuple[ImageFiles, np.ndarray]:
        """The pictures that were read with `image=`, and which of them each alternative shows.

        Returns
        -------
        images : ImageFiles
        shown : ndarray of int, (cases, image columns, slots)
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
        """(cases, columns, slots or 1) codes, with an offered one wherever none is."""
        available = self.available.T[:, None]
        codes = np.broadcast_to(codes, (*codes.shape[:2], len(self.rows)))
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

    def case_name(self, case: int | np.integer) -> Any:
        """The id of the case at a position, for messages."""
        return self.cases[[case]].tolist()[0]

    def alt_at(self, slot: int, case: int) -> Any:
        """The alternative in one slot of a case."""
        return self.alts[slot if self.packed is None else self.packed[slot, case]]

    def describe_cell(self, column: str, slot: int, case: int) -> str:
        """Where a value stands, in the words of the user's own table."""
        row, alt = self.table.index[self.rows[slot, case]], self.alt_at(slot, case)
        if (origin := self.origins.get(column)) is not None:
            column = origin.name_for(column, alt, self.layout.sep)
        return f"row {row}, column `{column}` (case {self.case_name(case)}, alternative {alt})"
