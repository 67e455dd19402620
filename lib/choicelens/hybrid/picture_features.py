"""Everything that the default estimator reads from picture files, as blocks of features."""

from dataclasses import dataclass, fields, replace
from typing import Any, Self

import numpy as np
import torch

from choicelens.data.choice_data import ChoiceData
from choicelens.errors import ChoiceError
from choicelens.hybrid.album import Album
from choicelens.hybrid.embeddings import Embeddings
from choicelens.hybrid.picture_network import PictureNetwork, cross_fit_pictures
from choicelens.hybrid.problem import Problem
from choicelens.nets import weights as stored_weights
from choicelens.nets.pretrained import Pretrained
from choicelens.nets.recipes import Recipe
from choicelens.orthogonal.components import Components
from choicelens.orthogonal.feature_reader import working_response

COMPONENTS = 384  # in all, shared among the image columns and a scene's alternatives
LEAST_COMPONENTS = 64
PICTURES_A_COMPONENT = 4  # with fewer, the components alone could reproduce any variable


@dataclass(frozen=True, eq=False)
class PictureFeatures:
    """For each image column: components of its embeddings, and its trained networks' features.

    Attributes
    ----------
    source : Pretrained or Embeddings or None
        Where the embeddings come from, if there are any.
    components : list of Components
        For each column, if there is a source.
    networks : list of list of PictureNetwork
        For each column, one for each fold.
    scene : bool
    """

    source: Pretrained | Embeddings | None
    components: list[Components]
    networks: list[list[PictureNetwork]]
    scene: bool

    @classmethod
    def learn(
        cls, problem: Problem, album: Album, embeddings: Embeddings | None
    ) -> tuple[Self, list[list[np.ndarray]]]:
        """The features, and for each column the blocks of the fitted units."""
        data, recipe = problem.study.data, problem.recipe
        source: Pretrained | Embeddings | None = embeddings
        if embeddings is None and recipe.frozen:
            source = Pretrained.load(recipe).to(problem.device)
        features, blocks = cls(source, [], [], album.scene), []
        copies = len(album.sources) * max(album.slots.shape[1] - 1, 1)
        for column, positions in enumerate(album.sources):
            by_picture = []
            networks: list[PictureNetwork] = []
            if source is not None:
                embedded = features._embedded(data, positions, progress=problem.progress)
                count = max(COMPONENTS // copies, LEAST_COMPONENTS)
                count = min(count, len(positions) // PICTURES_A_COMPONENT)
                features.components.append(Components.learn(embedded, count))
                by_picture.append(features.components[-1](embedded))
            if embeddings is None:
                networks, trained = cross_fit_pictures(
                    _network_recipe(recipe),
                    _decoded(data),
                    positions,
                    *_targets(problem, album, column),
                    progress=problem.progress,
                )
                by_picture += trained
            features.networks.append(networks)
            blocks.append([album.by_unit(column, block) for block in by_picture])
        return features, blocks

    def _embedded(self, data: ChoiceData, positions: np.ndarray, *, progress: bool) -> np.ndarray:
        if isinstance(self.source, Embeddings):
            return self.source.values[positions]
        assert self.source is not None
        return self.source.features(data.picture_files()[0], positions, progress=progress)

    def album(self, data: ChoiceData) -> Album:
        """The album of new data."""
        if isinstance(self.source, Embeddings):
            return self.source.album(data, self.scene)
        album = Album.of_files(data, self.scene)
        if len(album.sources) != len(self.networks):
            raise ChoiceError(
                f"The fit reads {len(self.networks)} image column(s), and these data have "
                f"{len(album.sources)}. Read them with the same `image=`."
            )
        return album

    def __call__(self, data: ChoiceData, album: Album) -> list[np.ndarray]:
        """The blocks of new units, in which every fold's network has an equal share."""
        blocks = []
        for column, positions in enumerate(album.sources):
            by_picture, networks = [], self.networks[column]
            if self.source is not None:
                embedded = self._embedded(data, positions, progress=False)
                by_picture.append(self.components[column](embedded))
            for network in networks:
                if (shape := [*_decoded(data).shape[1:]]) != network.shape:
                    raise ChoiceError(
                        f"The network was trained on pictures of shape {network.shape}, and these "
                        f"have {shape}. Read them with the same `image_size`."
                    )
                own = network.blocks(network.features_of(_decoded(data), positions))
                by_picture += [block / len(networks) for block in own]
            blocks += [album.by_unit(column, block) for block in by_picture]
        return blocks

    def stored(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        """Values for JSON, and arrays. A backbone's weights are among them, so none is fetched."""
        shapes = [[[each.shape, each.outputs] for each in column] for column in self.networks]
        values: dict[str, Any] = {"scene": self.scene, "networks": shapes}
        arrays = {}
        if isinstance(self.source, Embeddings):
            values["embeddings"] = [self.source.columns, self.source.names]
            arrays["embeddings"] = self.source.values
        elif self.source is not None:
            values["backbone"] = self.source.settings
            arrays |= stored_weights.of("backbone", self.source)
        for column, components in enumerate(self.components):
            arrays |= {f"components.{column}.{name}": x for name, x in vars(components).items()}
        for column, networks in enumerate(self.networks):
            for fold, network in enumerate(networks):
                arrays |= stored_weights.of(f"network.{column}.{fold}", network)
        return values, arrays

    @classmethod
    def restored(
        cls, values: dict[str, Any], arrays: dict[str, np.ndarray], recipe: Recipe
    ) -> Self:
        """The inverse of `stored`."""
        source: Pretrained | Embeddings | None = None
        if "embeddings" in values:
            columns, names = values["embeddings"]
            source = Embeddings(columns, names, arrays["embeddings"])
        elif "backbone" in values:
            source = stored_weights.into("backbone", Pretrained.blank(values["backbone"]), arrays)
        components = [
            Components(*(arrays[f"components.{column}.{part.name}"] for part in fields(Components)))
            for column in range(0 if source is None else len(values["networks"]))
        ]
        networks = [
            [
                stored_weights.into(
                    f"network.{column}.{fold}",
                    PictureNetwork(_network_recipe(recipe), shape, outputs),
                    arrays,
                )
                for fold, (shape, outputs) in enumerate(folds)
            ]
            for column, folds in enumerate(values["networks"])
        ]
        return cls(source, components, networks, values["scene"])


def _network_recipe(recipe: Recipe) -> Recipe:
    """Beside a frozen backbone, the network that is trained is the compact one."""
    return replace(recipe, backbone="compact", frozen=False) if recipe.frozen else recipe


def _decoded(data: ChoiceData) -> np.ndarray:
    return data.picture_files()[0].decoded


def _targets(problem: Problem, album: Album, column: int) -> tuple[torch.Tensor, torch.Tensor]:
    """(pictures, slots, outputs): each picture's mean utility and variables, and their weights."""
    study = problem.study
    assert study.levels is not None
    response, curvature = working_response(study, [])
    values = np.dstack([response, study.x if album.scene else study.levels])
    weights = np.dstack([curvature, *[study.available] * study.x.shape[-1]])
    totals = album.totals(column, weights)
    means = album.totals(column, weights * values) / totals.clip(min=1e-300)
    # More choices tell more of a picture's utility, but its x is one observation.
    totals[..., 1:] = totals[..., 1:] > 0
    totals /= totals.mean(axis=(0, 1))
    means -= (means * totals).mean(axis=(0, 1))
    means /= np.sqrt((means**2 * totals).mean(axis=(0, 1))).clip(min=1e-300)
    targets, weights = torch.tensor(np.stack([means, totals]), dtype=torch.float32).to(
        problem.device
    )
    return targets, weights
