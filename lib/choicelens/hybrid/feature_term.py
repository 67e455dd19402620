"""The part of a fitted utility that is linear in features of pictures or of table columns."""

from dataclasses import asdict, dataclass
from typing import Self

import numpy as np
import pandas as pd
import torch

from choicelens.data.choice_data import ChoiceData
from choicelens.hybrid.picture_features import PictureFeatures
from choicelens.hybrid.utility import Term
from choicelens.nets.inputs import Inputs, Saved
from choicelens.orthogonal.feature_reader import FeatureReading
from choicelens.orthogonal.showings import Showings
from choicelens.orthogonal.table_features import TableFeatures

ARRAYS = ("coefficients", "offsets", "known_keys", "known_utilities")


@dataclass(frozen=True, eq=False)
class FeatureTerm(Term):
    """What the feature reader adds to each utility, and to the guess at x.

    Attributes
    ----------
    features : PictureFeatures or TableFeatures
    coefficients : ndarray, (features, 1 + variables)
        To the utility, and to the guess at each variable.
    offsets : ndarray, (alternatives, variables)
        The constants of that guess.
    known_keys, known_utilities : ndarray, (known,)
        Pictures that recurred in the fitted data have a utility of their own, as the choices
        measured it. It replaces what their features would give.
    """

    features: PictureFeatures | TableFeatures
    coefficients: np.ndarray
    offsets: np.ndarray
    known_keys: np.ndarray
    known_utilities: np.ndarray

    @classmethod
    def of(
        cls,
        features: PictureFeatures | TableFeatures,
        read: FeatureReading,
        mix: np.ndarray,
        offsets: np.ndarray,
        *,
        guessed: np.ndarray | bool,
    ) -> Self:
        """The term of a reading whose r and m the second stage has weighted by `mix`.

        It guesses at the variables that `guessed` marks, and knows no picture yet.
        """
        to_x = read.coefficients[:, 1:] * guessed
        coefficients = np.column_stack([read.coefficients @ mix, to_x])
        return cls(features, coefficients, offsets * guessed, np.zeros(0, np.int64), np.zeros(0))

    @property
    def columns(self) -> list[str]:
        return self.features.columns if isinstance(self.features, PictureFeatures) else []

    def __call__(self, data: ChoiceData, inputs: Inputs) -> tuple[np.ndarray, np.ndarray]:
        available = data.available.T
        places = np.full(available.shape, -1)
        if isinstance(self.features, TableFeatures):
            showings = Showings.of_rows(available, np.arange(len(data)))
            blocks = self.features(inputs.views(data)(torch.arange(len(data))).numpy(), available)
        else:
            album = self.features.album(data)
            showings, blocks = album.showings, self.features(data, album)
            places[available] = pd.Index(self.known_keys).get_indexer(album.keys[available])
        features = np.hstack([np.empty((len(showings), 0)), *blocks])
        outputs = showings.spread(features @ self.coefficients)
        utilities = outputs[..., 0]
        known = places >= 0
        utilities[known] = self.known_utilities.take(places[known])
        return utilities, outputs[..., 1:] + self.offsets

    def stored(self) -> Saved:
        arrays = {name: getattr(self, name) for name in ARRAYS}
        if isinstance(self.features, TableFeatures):
            return {"term": {"table": asdict(self.features)}}, arrays
        values, more = self.features.stored()
        return {"term": {"pictures": values}}, arrays | more

    @classmethod
    def restored(cls, saved: Saved, inputs: Inputs, device: torch.device) -> Self:
        values, arrays = saved
        own = [arrays[name] for name in ARRAYS]
        if "table" in values["term"]:
            return cls(TableFeatures(**values["term"]["table"]), *own)
        return cls(PictureFeatures.restored((values["term"]["pictures"], arrays), device), *own)
