"""The distinct pictures of some data, and the units that they make up."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from choicelens.data.choice_data import ChoiceData
from choicelens.orthogonal.showings import Showings
from choicelens.orthogonal.table_features import products


@dataclass(frozen=True, eq=False)
class Album:
    """Pictures in the order of their fingerprints, so that no result depends on a file's name.

    Attributes
    ----------
    sources : list of ndarray of int
        For each image column, where each distinct picture is to be had: its position among the
        decoded files, or its row of the embeddings.
    pictures : ndarray of int, (units, columns)
        Each unit's pictures, as places in `sources`.
    slots : ndarray, (units, slots)
        An indicator of the alternative that a scene's unit stands for; otherwise a column of ones.
    showings : Showings
    keys : ndarray of int, (cases, alternatives)
        A hash of what each alternative shows, by which a fit knows its pictures again.
    """

    sources: list[np.ndarray]
    pictures: np.ndarray
    slots: np.ndarray
    showings: Showings
    keys: np.ndarray

    @classmethod
    def of_files(cls, data: ChoiceData, scene: bool | None = None) -> Self:
        """The album of data that were read with `image=`. `scene` is as in `of`."""
        images, shown = data.picture_files()
        _, contents, pictures = map(np.array, zip(*images.files, strict=True))
        return cls.of(shown, data.available.T, pictures, contents, scene)

    @classmethod
    def of(
        cls,
        shown: np.ndarray,
        available: np.ndarray,
        identities: np.ndarray,
        contents: np.ndarray,
        scene: bool | None = None,
    ) -> Self:
        """Gather the pictures that are on offer.

        Parameters
        ----------
        shown : ndarray of int, (cases, columns, alternatives)
            Positions in `identities` and `contents`.
        available : ndarray of bool, (cases, alternatives)
        identities, contents : ndarray of int
            Sources with one identity are one picture. `contents` are kept in a saved fit, so they
            may not depend on the version of a decoder.
        scene : bool, optional
            Whether a picture serves all the alternatives of its case. By default, as it is shown.
        """
        if scene is None:
            scene = bool((identities[shown] == identities[shown[..., :1]]).all())
        cases, alts = np.nonzero(available)
        cells = shown[cases, :, alts]
        slot = alts if scene else np.zeros_like(alts)
        sources, pictures = [], []
        for column in cells.T:
            _, first, codes = np.unique(identities[column], return_index=True, return_inverse=True)
            sources.append(column[first])
            pictures.append(codes)
        parts = pd.MultiIndex.from_arrays([*pictures, slot])
        codes, distinct = parts.factorize(sort=True)
        distinct = np.array(distinct.tolist())
        units, keys = np.full(available.shape, -1), np.zeros(available.shape, np.int64)
        units[available] = codes
        # Unsigned arithmetic wraps around, which is what a hash wants.
        factors = 2 * np.arange(cells.shape[1], dtype=np.uint64) + 1
        keys[available] = (contents[cells].astype(np.uint64) @ factors).astype(np.int64) ^ slot
        groups = np.unique(distinct[:, :-1], axis=0, return_inverse=True)[1].ravel()
        slots = np.eye(available.shape[1] if scene else 1)[distinct[:, -1]]
        return cls(sources, distinct[:, :-1], slots, Showings(units, groups), keys)

    @property
    def scene(self) -> bool:
        """Whether a picture serves all the alternatives of its case."""
        return self.slots.shape[1] > 1

    def known(self) -> tuple[np.ndarray, np.ndarray]:
        """Each distinct key, and the unit that it stands for."""
        available = self.showings.available
        keys, first = np.unique(self.keys[available], return_index=True)
        return keys, self.showings.units[available][first]

    def by_unit(self, column: int, features: np.ndarray) -> np.ndarray:
        """From a row for each of a column's pictures to a row for each unit.

        A scene's features get coefficients for each alternative but the first.
        """
        rows = features[self.pictures[:, column]]
        return products(self.slots[:, 1:], rows) if self.scene else rows

    def totals(self, column: int, values: np.ndarray) -> np.ndarray:
        """Sum (cases, alternatives, outputs) values to (pictures, slots, outputs)."""
        totals = np.zeros((len(self.sources[column]), self.slots.shape[1], values.shape[-1]))
        places = (self.pictures[:, column], self.slots.argmax(axis=1))
        np.add.at(totals, places, self.showings.totals(values))
        return totals
