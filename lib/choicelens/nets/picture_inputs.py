"""Pictures as a network's views, and the treatments that they may have had before."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn

from choicelens.data.choice_data import ChoiceData
from choicelens.data.images import ImageFiles, from_files
from choicelens.errors import ChoiceError, listing
from choicelens.nets.inputs import Inputs, Views

CACHE_BYTES = 1_500_000_000  # scenes that would take more are painted again for each batch
BATCH_BYTES = 4_000_000


@dataclass(frozen=True, eq=False, kw_only=True)
class PictureInputs(Inputs):
    """The bytes of pictures, as (cases, views, height, width, 3).

    Attributes
    ----------
    whole_scene : bool
        Whether a scene is one view, even if it declares a region for each alternative.
    """

    reads_pictures = True

    whole_scene: bool = False

    @classmethod
    def prepare(cls, data: ChoiceData, *, whole_scene: bool = False) -> tuple[Self, Views]:
        """The inputs and the views of the data to be fitted."""
        views = picture_views(data, whole_scene=whole_scene)
        return cls(shape=[*views(torch.arange(1)).shape[1:]], whole_scene=whole_scene), views

    def views(self, data: ChoiceData) -> Views:
        self.check_shape(data)
        views = picture_views(data, whole_scene=self.whole_scene)
        return lambda cases: views(cases).expand(-1, *self.shape)  # one picture may serve all slots

    def check_shape(self, data: ChoiceData) -> None:
        """Refuse new data whose pictures are not of the fitted shape."""
        first, _ = PictureInputs.prepare(data.take(np.arange(1)), whole_scene=self.whole_scene)
        # New cases may each happen to show one picture throughout, which then serves every slot.
        one_file = from_files(data.images) and first.shape == [1, *self.shape[1:]]
        if first.shape != self.shape and not one_file:
            raise ChoiceError(
                f"The network was trained on pictures of shape {self.shape} (views, height, width, "
                f"colours), and these have {first.shape}. Make them in the same way."
            )


def cropper(data: ChoiceData, *, whole_scene: bool) -> Callable[[np.ndarray], Tensor]:
    """The function from pixels to views: the alternatives' regions, if a scene declares them."""
    regions = None if whole_scene or data.images is None else data.images.regions
    if regions is None:
        return torch.from_numpy
    boxes = [regions[alt] for alt in data.alts]
    return lambda pixels: torch.from_numpy(np.stack([box.crop(pixels[:, 0]) for box in boxes], 1))


def picture_views(data: ChoiceData, *, whole_scene: bool = False) -> Views:
    """The views of some data's pictures."""
    images = data.images
    if images is None:
        raise ChoiceError(
            "The network has nothing to look at. Give it images, or list columns in `learn`."
        )
    columns = data.layout.image_columns
    if len(columns) > 1:
        raise ChoiceError(
            f"These data have several pictures for an alternative ({listing(columns)}), which only "
            "the default estimator reads. Joint training, heat maps and erasing take one. If a "
            "picture gives a variable away, leave its column out of `image`."
        )
    crop = cropper(data, whole_scene=whole_scene)

    def paint(cases: Tensor) -> Tensor:
        return crop(images.pixels(cases.numpy()))

    first = paint(torch.arange(1))
    ready = isinstance(images, ImageFiles) and images.regions is None
    if ready or len(data) * first.numel() > CACHE_BYTES:
        return paint
    cache = first.new_empty((len(data), *first.shape[1:]))
    for cases in torch.arange(len(data)).split(max(1, BATCH_BYTES // first.numel())):
        cache[cases[0] : cases[-1] + 1] = paint(cases)
    return lambda cases: cache.index_select(0, cases)


class Treatment(nn.Module, ABC):
    """A change to pictures. A fit keeps the one that its own had, and applies it to new ones."""

    @abstractmethod
    def forward(self, data: ChoiceData) -> ChoiceData:
        """The data with `Treated` pictures."""

    @abstractmethod
    def settings(self) -> dict[str, Any]:
        """What `blank` needs, for JSON."""

    @classmethod
    @abstractmethod
    def blank(cls, settings: dict[str, Any]) -> Self:
        """One into which saved weights can be loaded."""


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Treated(ImageFiles):
    """Pictures that have had a treatment."""

    treatment: Treatment
