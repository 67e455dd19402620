"""Features of pictures that the user has computed."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from choicelens.data.choice_data import ChoiceData
from choicelens.data.images import fingerprint, from_files, picture_names
from choicelens.data.reading import picture_cells
from choicelens.errors import ChoiceError, listing
from choicelens.hybrid.album import Album

ROUNDING = 0.01  # of a column's spread; two passes of one picture through a network differ by less


@dataclass(frozen=True, eq=False)
class Embeddings:
    """A row of numbers for each name that the table's image columns may hold."""

    columns: list[str]  # of the choice table
    names: list[str]
    values: np.ndarray

    @classmethod
    def checked(cls, table: Any, data: ChoiceData) -> Self:
        """Read the `embeddings` argument of `cl.lmnl`."""
        if not isinstance(table, pd.DataFrame) or table.empty:
            raise ChoiceError(
                "`embeddings` must be a DataFrame of numbers, with a row for each picture, indexed "
                "by the values of the image column."
            )
        columns = data.layout.image_columns or [table.index.name]
        if columns == [None]:
            raise ChoiceError(
                "Nothing links `embeddings` to these data. Read them with `image=`, or name the "
                "index of `embeddings` after the table's column of pictures."
            )
        if texts := [*table.select_dtypes(exclude=["number", "bool"])]:
            raise ChoiceError(
                f"{listing(texts)} in `embeddings` is not numeric. The pictures' names belong in "
                "the index: use `set_index`."
            )
        names, values = _plain(table.index), table.to_numpy(np.float32, na_value=np.nan)
        if (bad := ~np.isfinite(values).all(axis=1)).any():
            raise ChoiceError(f"The embedding of {listing(names[bad])} is blank or infinite.")
        if names.has_duplicates:
            raise ChoiceError(
                f"`embeddings` has several rows for {listing(names[names.duplicated()].unique())}. "
                "Keep one for each picture."
            )
        return cls(columns, names.tolist(), values)._with_copies_merged(data)

    def _rows(self, data: ChoiceData) -> np.ndarray:
        """(cases, columns, alternatives): the row of each picture that is shown."""
        shown, wanted = picture_cells(data, self.columns)
        rows = pd.Index(self.names).get_indexer(_plain(pd.Index(wanted)))
        if (rows < 0).any():
            raise ChoiceError(
                f"`embeddings` has no row for {listing(np.array(wanted)[rows < 0])}. Its index "
                f"must hold the values of {listing(self.columns)}, and holds "
                f"{listing(self.names, 3)}. A fit predicts for any picture in the table that it "
                "was given, so include those of the data to be predicted."
            )
        return data.on_offer(rows[shown])

    def _with_copies_merged(self, data: ChoiceData) -> Self:
        """Give one row to copies of a picture whose embeddings differ only by rounding."""
        if not from_files(data.images):
            return self
        images, shown = data.picture_files()
        pictures = np.array([file.picture for file in images.files])[shown]
        pairs = pd.DataFrame({"row": self._rows(data).ravel(), "picture": pictures.ravel()})
        pairs = pairs.drop_duplicates("row")
        own, first = pairs["row"], pairs.groupby("picture")["row"].transform("first")
        values = self.values.copy()
        close = (np.abs(values[own] - values[first]) <= ROUNDING * values.std(axis=0)).all(axis=1)
        values[own[close]] = values[first[close]]
        return replace(self, values=values)

    def album(self, data: ChoiceData, scene: bool | None = None) -> Album:
        """The album of some data, in which names with equal rows are one picture."""
        identities = np.array([fingerprint(row.tobytes()) for row in self.values])
        return Album.of(self._rows(data), data.available.T, identities, identities, scene)


def _plain(names: pd.Index) -> pd.Index:
    """Names as the image column spells them, where an id of 3.0 is 3."""
    return pd.Index(picture_names(pd.Series(names)).str.removesuffix(".0"))
