"""A pretrained backbone that is not trained further, so that each picture passes it once."""

import math
from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor, nn

from choicelens.data.choice_data import ChoiceData
from choicelens.data.images import distinct
from choicelens.nets import weights
from choicelens.nets.architecture import Architecture
from choicelens.nets.backbones import LargeBackbone
from choicelens.nets.inputs import Inputs, Saved, Views
from choicelens.nets.picture_inputs import PictureInputs, cropper

BATCH_VALUES = 1_000_000
SAMPLE_CASES = 16


class FrozenBackbone(nn.Module):
    """A backbone, with the mean and the spread that its features had on the fitted pictures."""

    mean: Tensor
    spread: Tensor

    def __init__(self, architecture: Architecture, shape: list[int], sample: Tensor | None) -> None:
        super().__init__()
        self.encoder = LargeBackbone(architecture, shape, sample).eval()
        self.register_buffer("mean", torch.zeros(self.encoder.width))
        self.register_buffer("spread", torch.ones(self.encoder.width))


@dataclass(frozen=True, eq=False, kw_only=True)
class FrozenInputs(Inputs):
    """A frozen backbone's standardised features of pictures, as (cases, views, features)."""

    reads_pictures = True

    pictures: PictureInputs
    backbone: FrozenBackbone

    @classmethod
    def prepare(
        cls, data: ChoiceData, architecture: Architecture, device: torch.device
    ) -> tuple[Self, Views]:
        """The inputs and the views of the data to be fitted."""
        some = data.take(torch.arange(len(data))[:SAMPLE_CASES].numpy())
        pictures, views = PictureInputs.prepare(some, whole_scene=architecture.whole_scene)
        backbone = FrozenBackbone(architecture, pictures.shape, views(torch.arange(len(some))))
        inputs = cls.of(pictures, backbone.to(device))
        features, shown = inputs._features(data)
        spread = features.std(dim=(0, 1), correction=0)
        backbone.mean = features.mean(dim=(0, 1))
        backbone.spread = spread + 0.1 * spread.mean() + 1e-9  # a dead feature must not blow up
        return inputs, inputs._standardised(features, shown)

    @classmethod
    def of(cls, pictures: PictureInputs, backbone: FrozenBackbone) -> Self:
        """Some pictures as seen through a backbone."""
        shape = [pictures.shape[0], backbone.encoder.width]
        return cls(shape=shape, pictures=pictures, backbone=backbone)

    def views(self, data: ChoiceData) -> Views:
        self.pictures.check_shape(data)
        return self._standardised(*self._features(data))

    def stored(self) -> Saved:
        values, _ = self.pictures.stored()
        return values | {"frozen": True}, weights.of("frozen", self.backbone)

    @torch.no_grad()
    def _features(self, data: ChoiceData) -> tuple[Tensor, Tensor]:
        """The features of each distinct picture, and which of them each case shows."""
        assert data.images is not None
        count, pictures_at, shown = distinct(data.images, len(data))
        crop = cropper(data, whole_scene=self.pictures.whole_scene)
        batch, features = BATCH_VALUES // math.prod(self.pictures.shape[1:]) + 1, []
        for some in torch.arange(count).split(batch):
            pixels = crop(pictures_at(some.numpy())[:, None])
            features.append(self.backbone.encoder(pixels.to(self.backbone.mean.device)))
        return torch.cat(features), torch.from_numpy(shown)

    def _standardised(self, features: Tensor, shown: Tensor) -> Views:
        features = (features - self.backbone.mean) / self.backbone.spread
        return lambda cases: features[shown[cases]].flatten(1, 2)
