"""Everything that the default estimator reads from picture files, as blocks of features."""

from dataclasses import asdict, dataclass, fields, replace
from typing import Any, Self

import numpy as np
import torch

from choicelens.data.choice_data import ChoiceData
from choicelens.errors import ChoiceError
from choicelens.hybrid.album import Album
from choicelens.hybrid.embeddings import Embeddings
from choicelens.hybrid.picture_network import Lesson, PictureNetwork, cross_fit_pictures
from choicelens.hybrid.recipes import Recipe
from choicelens.nets import weights
from choicelens.nets.architecture import COMPACT, Architecture
from choicelens.nets.devices import Run
from choicelens.nets.inputs import Saved
from choicelens.nets.pretrained import Pretrained
from choicelens.orthogonal.components import Components
from choicelens.orthogonal.feature_reader import working_response
from choicelens.orthogonal.study import Study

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
        Whether a picture serves all the alternatives of its case.
    architecture : Architecture
        That of the networks.
    """

    source: Pretrained | Embeddings | None
    components: list[Components]
    networks: list[list[PictureNetwork]]
    scene: bool
    architecture: Architecture

    @classmethod
    def learn(
        cls, study: Study, album: Album, embeddings: Embeddings | None, recipe: Recipe, run: Run
    ) -> tuple[Self, list[list[np.ndarray]]]:
        """The features, and for each column the blocks of the fitted units."""
        data, architecture = study.data, recipe.architecture
        source: Pretrained | Embeddings | None = embeddings
        if architecture.frozen:
            source = Pretrained.load(architecture).to(run.device)
            # Beside a frozen backbone, the network that is trained is the compact one.
            architecture = replace(architecture, backbone=COMPACT, frozen=False)
            recipe = recipe._replace(architecture=architecture)
        features = cls(source, [], [], album.scene, architecture)
        copies = len(album.sources) * max(album.slots.shape[1] - 1, 1)
        blocks = []
        for column, positions in enumerate(album.sources):
            by_picture = []
            networks: list[PictureNetwork] = []
            if source is not None:
                embedded = features._embedded(data, positions, progress=run.progress)
                count = max(COMPONENTS // copies, LEAST_COMPONENTS)
                count = min(count, len(positions) // PICTURES_A_COMPONENT)
                features.components.append(Components.learn(embedded, count))
                by_picture.append(features.components[-1](embedded))
            if embeddings is None:
                lesson = _lesson(study, album, column, run.device)
                networks, trained = cross_fit_pictures(lesson, recipe, run)
                by_picture += trained
            features.networks.append(networks)
            blocks.append([album.by_unit(column, block) for block in by_picture])
        return features, blocks

    @property
    def columns(self) -> list[str]:
        """The table's columns that name embeddings."""
        return self.source.columns if isinstance(self.source, Embeddings) else []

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
                decoded = data.picture_files()[0].decoded
                if (shape := [*decoded.shape[1:]]) != network.shape:
                    raise ChoiceError(
                        f"The network was trained on pictures of shape {network.shape}, and these "
                        f"have {shape}. Read them with the same `image_size`."
                    )
                own = network.blocks(network.features_of(decoded, positions))
                by_picture += [block / len(networks) for block in own]
            blocks += [album.by_unit(column, block) for block in by_picture]
        return blocks

    def stored(self) -> Saved:
        """Values for JSON, and arrays. A backbone's weights are among them, so none is fetched."""
        shapes = [[[each.shape, each.outputs] for each in column] for column in self.networks]
        values: dict[str, Any] = {"scene": self.scene, "networks": shapes}
        values["architecture"] = asdict(self.architecture)
        arrays = {}
        if isinstance(self.source, Embeddings):
            values["embeddings"] = [self.source.columns, self.source.names]
            arrays["embeddings"] = self.source.values
        elif self.source is not None:
            values["backbone"] = self.source.settings
            arrays |= weights.of("backbone", self.source)
        for column, components in enumerate(self.components):
            arrays |= {f"components.{column}.{name}": x for name, x in vars(components).items()}
        for column, networks in enumerate(self.networks):
            for fold, network in enumerate(networks):
                arrays |= weights.of(f"network.{column}.{fold}", network)
        return values, arrays

    @classmethod
    def restored(cls, saved: Saved, device: torch.device) -> Self:
        """The inverse of `stored`."""
        values, arrays = saved
        architecture = Architecture.among(values["architecture"])
        source: Pretrained | Embeddings | None = None
        if "embeddings" in values:
            columns, names = values["embeddings"]
            source = Embeddings(columns, names, arrays["embeddings"])
        elif "backbone" in values:
            source = weights.into("backbone", Pretrained.blank(values["backbone"]), arrays, device)
        features = cls(source, [], [], values["scene"], architecture)
        for column, shapes in enumerate(values["networks"]):
            if source is not None:
                parts = [arrays[f"components.{column}.{part.name}"] for part in fields(Components)]
                features.components.append(Components(*parts))
            features.networks.append([])
            for fold, (shape, outputs) in enumerate(shapes):
                blank = PictureNetwork(architecture, shape, outputs)
                network = weights.into(f"network.{column}.{fold}", blank, arrays, device)
                features.networks[column].append(network)
        return features


def _lesson(study: Study, album: Album, column: int, device: torch.device) -> Lesson:
    """A column's pictures, each with its mean utility and variables as standardised targets."""
    response, curvature = working_response(study, [])
    values = np.dstack([response, study.x if album.scene else study.levels])
    by_showing = np.dstack([curvature, *[study.available] * study.x.shape[-1]])
    totals = album.totals(column, by_showing)
    means = album.totals(column, by_showing * values) / totals.clip(min=1e-300)
    # More choices tell more of a picture's utility, but its x is one observation.
    totals[..., 1:] = totals[..., 1:] > 0
    totals /= totals.mean(axis=(0, 1))
    means -= (means * totals).mean(axis=(0, 1))
    means /= np.sqrt((means**2 * totals).mean(axis=(0, 1))).clip(min=1e-300)
    tensors = torch.tensor(np.stack([means, totals]), dtype=torch.float32, device=device)
    return Lesson(study.data.picture_files()[0].decoded, album.sources[column], *tensors)
