"""The part of a fitted utility that is linear in features of pictures or of table columns."""

from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
import torch

from choicelens.data.choice_data import ChoiceData
from choicelens.hybrid.picture_features import PictureFeatures
from choicelens.nets.inputs import Inputs
from choicelens.nets.recipes import Recipe
from choicelens.orthogonal.showings import Showings
from choicelens.orthogonal.table_features import TableFeatures

ARRAYS = ("coefficients", "offsets", "known_keys", "known_utilities")


@dataclass(frozen=True, eq=False)
class FeatureTerm:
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

    def __call__(self, data: ChoiceData, inputs: Inputs) -> tuple[np.ndarray, np.ndarray]:
        """The (cases, alternatives) utilities, and the (cases, alternatives, variables) guess."""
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
        utilities[places >= 0] = self.known_utilities[places[places >= 0]]
        return utilities, outputs[..., 1:] + self.offsets

    def stored(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        """Values for JSON, and arrays."""
        arrays = {name: getattr(self, name) for name in ARRAYS}
        if isinstance(self.features, TableFeatures):
            return {"table": asdict(self.features)}, arrays
        values, more = self.features.stored()
        return {"pictures": values}, arrays | more

    @classmethod
    def restored(
        cls, values: dict[str, Any], arrays: dict[str, np.ndarray], recipe: Recipe
    ) -> Self:
        """The inverse of `stored`."""
        features = (
            TableFeatures(**values["table"])
            if "table" in values
            else PictureFeatures.restored(values["pictures"], arrays, recipe)
        )
        return cls(features, *(arrays[name] for name in ARRAYS))
