"""ChoiceData: what an analyst does with a table of choices."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, Literal, Self

import numpy as np
import pandas as pd

from choicelens.data import names, reading
from choicelens.data.assigning import Assignment, assign_column, meant_by
from choicelens.data.files.tables import TableSource
from choicelens.data.grid import ChoiceGrid
from choicelens.data.images import IMAGE_SIZE, ImageFiles, from_files
from choicelens.data.layout import CHOSEN, MODE, Layout, WeightKind
from choicelens.data.splitting import shuffled_groups, sides_by_picture
from choicelens.errors import ChoiceError, bracketed, listing, require_one_of

MOST_ALTERNATIVES_PRINTED = 12


@dataclass(frozen=True, eq=False, repr=False)
class ChoiceData(ChoiceGrid):
    """Cases, in each of which somebody chose one of the available alternatives.

    Build it with `from_long` or `from_wide`. It never changes: its methods return copies. `len`
    gives the number of cases. Its arrays are slots by cases, where a slot is an alternative or, if
    the alternatives come from a large catalogue, a place among those that the case offers.

    Attributes
    ----------
    table : pandas.DataFrame
        One row for each case and alternative, whichever layout was read.
    cases : pandas.Index
        The ids of the cases, in sorted order.
    alts : list
        The names of the alternatives.
    available : ndarray of bool, (slots, cases)
        Which alternatives could be chosen.
    choices : ndarray of int
        Each case's choice, as a position in `alts`.
    layout : Layout
        The options with which the table was read.
    weights : ndarray or None
        Each case's weight, as the table gives it.
    persons : ndarray of int or None
        A code for each case's chooser.
    images : Images or None
        The pictures. `images.pixels(cases)` gives those of the cases at some positions.
    dropped : pandas.Series or None
        How many cases were left out, by reason.
    label : str
        Where the data come from. Tables and figures show it.
    truth : pandas.Series or None
        The true coefficients, if the data are simulated.
    assigned : tuple
        The columns that `assign` has set, so that a model can refuse a change that it would ignore.

    Examples
    --------
    >>> import choicelens as cl
    >>> data = cl.datasets.travel_mode()
    >>> len(data), data.alts
    (210, ['air', 'bus', 'car', 'train'])
    """

    label: str = ""
    truth: pd.Series | None = None
    assigned: tuple[Assignment, ...] = ()

    @classmethod
    def from_long(
        cls,
        table: TableSource,
        case: str | list[str] = "id",
        alt: str = "mode",
        choice: str | None = CHOSEN,
        *,
        rank: str | None = None,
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
    ) -> Self:
        """Read a table with one row for each case and alternative.

        An alternative that has no row in a case is unavailable there. Column names match whatever
        their case and padding.

        Parameters
        ----------
        table : pandas.DataFrame, str or path
            The table, or its file: delimited text, which may be compressed, or an xlsx, xlsm,
            Parquet or Stata file.
        case : str or list of str, default "id"
            The column, or the columns together, that identify a choice.
        alt : str, default "mode"
            The column that names each row's alternative.
        choice : str or None, default "chosen"
            The column that holds 0/1, True/False, yes/no or the chosen alternative's name. Data
            that are only to be predicted need none.
        rank : str, optional
            In place of `choice`, a column that ranks each case's alternatives, with 1 for the best.
            Those that are blank, or tied at the bottom, count as below all the others.
        available : str, optional
            A column of 0/1, True/False or yes/no. Values on unavailable rows are ignored.
        weight : str, optional
            A column of weights, zero or more, that is constant within each case.
        weight_kind : {"sampling", "frequency"}, default "sampling"
            Sampling weights are scaled to a mean of one. Frequency weights count repeated cases.
        person : str, optional
            The column that says who chose. It clusters the standard errors, and keeps a person's
            cases together in splits and folds.
        image : str or list of str, optional
            Columns of paths to pictures, relative to the table's file.
        image_size : int, default 64
            Pictures are read at this many pixels square, from 16 to 1024.
        opt_out : str or number, optional
            The alternative that has no attributes, only a constant. If the table has no rows for
            it, it is the choice of each case in which every row has a 0.
        missing : list, or mapping of column to list, optional
            Codes that stand for a blank. An empty list says that a value such as -99 is real.
        drop_incomplete : bool, default False
            Drop the cases that have a blank where a value is needed, and count them in `dropped`.
            A model does the same for the columns that it reads.
        decimal : {".", ","}, optional
            The decimal mark of numbers that are written as text. This or `thousands` is needed
            only if a column's cells, such as `1.220`, can be read in two ways.
        thousands : {".", ",", " ", "'"}, optional
            The thousands separator of such numbers.
        sheet : str, optional
            The sheet of a workbook. By default, the visible one that has these columns.

        Returns
        -------
        ChoiceData
            The cases, in the order of their ids.

        Raises
        ------
        ChoiceError
            If the table cannot be read, can be read in more than one way, or has a case that did
            not choose exactly one available alternative.

        Examples
        --------
        >>> import choicelens as cl
        >>> import pandas as pd
        >>> table = pd.DataFrame(
        ...     [[1, "bus", 2.0, 0], [1, "car", 5.5, 1], [2, "bus", 2.5, 1], [2, "rail", 4.0, 0]],
        ...     columns=["trip", "mode", "cost", "chosen"],
        ... )
        >>> data = cl.ChoiceData.from_long(table, case="trip")
        >>> data
        ChoiceData: 2 cases; alternatives bus, car, rail
        >>> data.wide("cost")
              bus  car  rail
        trip
        1     2.0  5.5   NaN
        2     2.5  NaN   4.0
        """
        # Every other argument is a field of Layout, under the same name.
        options = {name: x for name, x in locals().items() if name not in ("cls", "table", "rank")}
        if rank is not None:
            if choice is not CHOSEN and choice is not None:
                raise ChoiceError("Give `choice` or `rank`, and not both.")
            options |= {"choice": rank, "ranked": True}
        return cls.read(table, Layout(**options).checked())

    @classmethod
    def from_wide(
        cls,
        table: TableSource,
        choice: str | None = MODE,
        alts: Sequence[Any] | Mapping[Any, Any] | None = None,
        sep: str = ".",
        **options: Any,
    ) -> Self:
        """Read a table with one row for each case, where `cost.car` and `cost.bus` become `cost`.

        Parameters
        ----------
        table : pandas.DataFrame, str or path
            The table, or its file, in any format that `from_long` reads.
        choice : str or None, default "mode"
            The column that holds the chosen alternative's name or code. Data that are only to be
            predicted need none, but must then list their `alts`.
        alts : list, or mapping of code to name, optional
            The alternatives. By default, the names found in `choice`. Use `{1: "car", 2: "bus"}`
            if that column holds codes.
        sep : str, default "."
            What joins a variable and an alternative, in either order, in a column's name.
        **options : dict
            `case`, the column or columns of ids, which by default are the rows' labels; and
            `available`, `weight`, `weight_kind`, `person`, `image`, `image_size`, `opt_out`,
            `missing`, `drop_incomplete`, `decimal`, `thousands` and `sheet`, as in `from_long`.
            They can name a stacked variable: `available="av"` reads `av.car` and `av.bus`.

        Returns
        -------
        ChoiceData
            The cases, whose `table` has one row for each case and alternative.

        Raises
        ------
        ChoiceError
            If an option is unknown, or the table cannot be read, can be read in more than one way,
            or has a case that did not choose an available alternative.

        Examples
        --------
        >>> import choicelens as cl
        >>> import pandas as pd
        >>> table = pd.DataFrame({"choice": [2, 1], "cost_car": [9, 4], "cost_bus": [3, 5]})
        >>> data = cl.ChoiceData.from_wide(table, "choice", {1: "car", 2: "bus"}, sep="_")
        >>> data
        ChoiceData: 2 cases; alternatives car, bus
        >>> data.wide("cost")
           car  bus
        0    9    3
        1    4    5
        """
        if "rank" in options:
            raise ChoiceError("Ranks are read from a long table: use `from_long`, or `--alt`.")
        for name in options:
            require_one_of("option", name, ["case", *(cls.from_long.__kwdefaults__ or ())])
        if isinstance(alts, str):
            raise ChoiceError("`alts` must be a list of names, or a mapping from codes to names.")
        # Passing through an Index turns numpy's scalars into plain ones, which a fit can save.
        if isinstance(alts, Mapping):
            options["codes"] = pd.Index(list(alts)).tolist()
            alts = list(alts.values())
        listed = None if alts is None else pd.Index(alts).tolist()
        options.setdefault("case", None)
        layout = Layout(**options, alt=None, choice=choice, alts=listed, sep=sep)
        return cls.read(table, layout.checked())

    @classmethod
    def read(cls, table: TableSource, layout: Layout) -> Self:
        """Read a table in the same way as other data were read.

        Parameters
        ----------
        table : pandas.DataFrame, str or path
            The table, or its file.
        layout : Layout
            The `layout` of the other data, or of a fit.

        Returns
        -------
        ChoiceData
            The cases of the table.

        Raises
        ------
        ChoiceError
            If the table does not have that layout, or for the reasons that `from_long` gives.

        Examples
        --------
        >>> import choicelens as cl
        >>> data = cl.datasets.travel_mode()
        >>> len(cl.ChoiceData.read(data.table.head(8), data.layout))
        2
        """
        grid = reading.read_grid(table, layout)
        return cls(**{field.name: getattr(grid, field.name) for field in fields(grid)})

    def __repr__(self) -> str:
        shown = ", ".join(map(str, self.alts[:MOST_ALTERNATIVES_PRINTED]))
        if len(self.alts) > MOST_ALTERNATIVES_PRINTED:
            shown += f" and {len(self.alts) - MOST_ALTERNATIVES_PRINTED:,} more"
        facts = [f"{len(self):,} cases", f"alternatives {shown}"]
        if self.layout.ranked:
            facts.append("ranked")
        if self.persons is not None:
            facts.append(f"{len(np.unique(self.persons)):,} persons")
        if self.weights is not None:
            facts.append(f"{self.layout.weight_kind} weights")
        if self.images is not None:
            facts.append("with images")
        if self.layout.drop_incomplete and self.dropped is not None:
            facts.append(f"{self.dropped.sum():,} dropped")
        return f"ChoiceData{bracketed([self.label])}: {'; '.join(facts)}"

    take = ChoiceGrid.take  # named here so that the reference lists it

    def shares(self) -> pd.Series:
        """Compute the observed share of each alternative.

        Returns
        -------
        pandas.Series
            The shares by alternative, which sum to one. They are weighted if the data are.

        Raises
        ------
        ChoiceError
            If the data record no choices.

        Examples
        --------
        >>> import choicelens as cl
        >>> cl.datasets.travel_mode().shares().round(2).to_dict()
        {'air': 0.28, 'bus': 0.14, 'car': 0.28, 'train': 0.3}
        """
        totals = np.bincount(self.choices, self.case_weights, len(self.alts))
        return pd.Series(totals / totals.sum(), index=self.alts, name="share")

    def wide(self, column: str) -> pd.DataFrame:
        """Lay one column out as a table of cases by alternatives.

        Parameters
        ----------
        column : str
            The name of a column of `table`.

        Returns
        -------
        pandas.DataFrame
            A row for each case and a column for each alternative, with NaN where it is unavailable.

        Raises
        ------
        ChoiceError
            If there is no such column, or the result would have over 200 million cells.

        Examples
        --------
        >>> import choicelens as cl
        >>> cl.datasets.travel_mode().wide("wait").iloc[0].to_dict()
        {'air': 69, 'bus': 35, 'car': 0, 'train': 34}
        """
        values = names.column(self.table, column).to_numpy()[self.rows]
        return self.by_alternative(values)

    def assign(self, **columns: Any) -> Self:
        """Add or change columns, as `DataFrame.assign` does, to describe a scenario.

        Parameters
        ----------
        **columns : scalar, array-like or callable
            Values for the rows of `table`, or functions of that table. A name matches whatever its
            case. The name of a wide table's column, such as `cost_rail`, changes that alternative
            alone.

        Returns
        -------
        ChoiceData
            A copy with the new values.

        Raises
        ------
        ChoiceError
            If the column says which case, choice or picture a row has, or the values do not fit.

        Examples
        --------
        >>> import choicelens as cl
        >>> data = cl.datasets.travel_mode()
        >>> slower = data.assign(wait=lambda table: table["wait"] + 10)
        >>> slower.wide("wait").iloc[0].to_dict()
        {'air': 79, 'bus': 45, 'car': 10, 'train': 44}
        """
        data = self
        for name, values in columns.items():
            column, alt = meant_by(name, data)
            data = data._with_assignment(column, alt, values)
        return data

    def assign_for(self, alt: Any, **columns: Any) -> Self:
        """Change columns for one alternative alone, to describe a scenario.

        Parameters
        ----------
        alt : str or number
            The name of the alternative.
        **columns : scalar, array-like or callable
            As in `assign`, but the columns must exist. Only the alternative's rows take the values.

        Returns
        -------
        ChoiceData
            A copy with the new values.

        Raises
        ------
        ChoiceError
            If there is no such alternative or column, or for the reasons that `assign` gives.

        Examples
        --------
        >>> import choicelens as cl
        >>> quicker = cl.datasets.travel_mode().assign_for("bus", wait=5)
        >>> quicker.wide("wait").iloc[0].to_dict()
        {'air': 69.0, 'bus': 5.0, 'car': 0.0, 'train': 34.0}
        """
        alt = self.alts[names.locate("alternative", alt, self.alts)]
        data = self
        for name, values in columns.items():
            data = data._with_assignment(names.column(data.table, name).name, alt, values)
        return data

    def _with_assignment(self, column: Any, alt: Any, values: Any) -> Self:
        table, origins = assign_column(self, column, alt, values)
        assigned = (*self.assigned, Assignment(str(column), alt))
        return replace(self, table=table, origins=origins, assigned=assigned)

    def labelled(self, label: str) -> Self:
        """Say where the data come from, in every table and figure that is made from them.

        Parameters
        ----------
        label : str
            A few words, such as "simulated" or the name of a survey.

        Returns
        -------
        ChoiceData
            A copy with that label.

        Examples
        --------
        >>> import choicelens as cl
        >>> cl.datasets.travel_mode().labelled("Australia, 1987")
        ChoiceData (Australia, 1987): 210 cases; alternatives air, bus, car, train
        """
        return replace(self, label=label)

    def query(self, condition: str) -> Self:
        """Select the cases in which some available row meets a condition.

        Parameters
        ----------
        condition : str
            An expression in the columns of `table`, as for `DataFrame.query`.

        Returns
        -------
        ChoiceData
            Those cases, with all their alternatives.

        Raises
        ------
        ChoiceError
            If the condition cannot be parsed, names an unknown column, or holds in no case.

        Examples
        --------
        >>> import choicelens as cl
        >>> len(cl.datasets.travel_mode().query("income > 50"))
        39
        """
        try:
            meets = np.asarray(self.table.eval(condition, level=1), dtype=bool)
        except (pd.errors.UndefinedVariableError, SyntaxError) as error:
            columns = listing(self.table.columns, 30)
            raise ChoiceError(f"`{condition}`: {error}. The columns are {columns}.") from error
        # A column that was assigned in order to select by it is no scenario.
        named = re.findall(r"\w+", condition)
        data = replace(self, assigned=tuple(x for x in self.assigned if x.column not in named))
        return data.take((meets[self.rows] & self.available).any(axis=0))

    def without(self, *alts: Any) -> Self:
        """Remove alternatives, and the cases that chose them.

        Parameters
        ----------
        *alts : str or number
            The names of the alternatives to remove.

        Returns
        -------
        ChoiceData
            The choices that were made among the other alternatives.

        Raises
        ------
        ChoiceError
            If an alternative is unknown, no case is left, or the data have pictures or no choices.

        Examples
        --------
        >>> import choicelens as cl
        >>> ground = cl.datasets.travel_mode().without("air")
        >>> len(ground), ground.alts
        (152, ['bus', 'car', 'train'])
        """
        removed = [names.locate("alternative", alt, self.alts) for alt in alts]
        if self.images is not None:
            raise ChoiceError("An alternative cannot be dropped from data with images.")
        kept = [alt for j, alt in enumerate(self.alts) if j not in removed]
        width = None if self.packed is None else len(self.packed)
        data = self.rearranged(kept, width)
        if not names.among(self.layout.opt_out, kept):
            data = replace(data, layout=replace(self.layout, opt_out=None, adds_opt_out=False))
        return data.take(~np.isin(self.choices, removed))

    def picture_files(self) -> tuple[ImageFiles, np.ndarray]:
        """Return the pictures that were read with `image=`, and which each alternative shows.

        Returns
        -------
        images : ImageFiles
            The decoded pictures and their files.
        shown : ndarray of int, (cases, image columns, slots)
            Positions among those files. An unavailable alternative repeats another of its case.

        Raises
        ------
        ChoiceError
            If the data have no pictures, or only drawn ones.

        Examples
        --------
        >>> import choicelens as cl
        >>> images, shown = cl.simulate.houses("houses", 5).picture_files()
        >>> len(images.files), shown.shape
        (15, (5, 1, 3))
        """
        if not from_files(self.images):
            raise ChoiceError("These data have no picture files. Name their column with `image=`.")
        shown = self.images.shown.reshape(len(self), len(self.layout.image_columns), -1)
        return self.images, self.on_offer(shown)

    def shuffled_persons(self, seed: int) -> np.ndarray:
        """Put the persons in a random order, from which splits and folds are cut.

        Parameters
        ----------
        seed : int
            The seed of the order.

        Returns
        -------
        ndarray of int, (cases,)
            The place of each case's person. If the data name no persons, each case counts as one.

        Examples
        --------
        >>> import choicelens as cl
        >>> data = cl.simulate.confounded(6, cases_a_person=2)
        >>> sorted(data.shuffled_persons(seed=0).tolist())
        [0, 0, 1, 1, 2, 2]
        """
        return shuffled_groups(np.arange(len(self)) if self.persons is None else self.persons, seed)

    def split(
        self,
        test_share: float = 0.25,
        seed: int = 0,
        *,
        by: Literal["person", "picture"] = "person",
    ) -> tuple[Self, Self]:
        """Split the cases at random into training and test data.

        Parameters
        ----------
        test_share : float, default 0.25
            The share that is held out, between 0 and 1: of the persons or, with `by="picture"`, of
            the cases that are kept. If the data name no persons, each case counts as one.
        seed : int, default 0
            The seed of the split.
        by : {"person", "picture"}, default "person"
            What may not appear on both sides. With "picture", a case that mixes training pictures
            with test pictures is left out and counted in `dropped`, and a person can be on both
            sides.

        Returns
        -------
        train, test : ChoiceData
            The two sides.

        Raises
        ------
        ChoiceError
            If one side would be empty, or there are no picture files to split by.

        Examples
        --------
        >>> import choicelens as cl
        >>> train, test = cl.simulate.confounded(100).split(0.2)
        >>> len(train), len(test)
        (80, 20)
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
