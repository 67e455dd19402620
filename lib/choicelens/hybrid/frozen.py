"""A pretrained backbone that is not trained further, so that each picture passes it once."""

import numpy as np
import torch
from torch import Tensor, nn

from choicelens.data.choice_data import ChoiceData
from choicelens.data.images import distinct
from choicelens.nets.backbones import encoder
from choicelens.nets.inputs import Inputs, Views, cropper
from choicelens.nets.recipes import Recipe

BATCH_VALUES = 1_000_000


class FrozenBackbone(nn.Module):
    """From data to standardised features of their pictures."""

    mean: Tensor
    spread: Tensor

    def __init__(self, recipe: Recipe, shape: list[int], sample: Tensor | None) -> None:
        super().__init__()
        self.encoder = encoder(recipe, shape, sample, scene=shape[0] == 1).eval()
        self.register_buffer("mean", torch.zeros(self.encoder.width))
        self.register_buffer("spread", torch.ones(self.encoder.width))

    @torch.no_grad()
    def forward(self, data: ChoiceData, inputs: Inputs, *, standardise_anew: bool = False) -> Views:
        assert data.images is not None
        count, pictures_at, shown = distinct(data.images, len(data))
        crop, batch = (
            cropper(data, inputs.whole_scene),
            BATCH_VALUES // np.prod(inputs.shape[1:]) + 1,
        )
        features = torch.cat(
            [
                self.encoder(crop(pictures_at(some.numpy())[:, None]).to(self.mean.device))
                for some in torch.arange(count).split(int(batch))
            ]
        )
        if standardise_anew:
            spread = features.std(dim=(0, 1), correction=0)
            self.mean, self.spread = features.mean(dim=(0, 1)), spread + 0.1 * spread.mean() + 1e-9
        features, places = (features - self.mean) / self.spread, torch.from_numpy(shown)
        return lambda cases: features[places[cases]].flatten(1, 2)
