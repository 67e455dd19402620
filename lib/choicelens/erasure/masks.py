"""Turning a detector's heat into masks."""

from typing import NamedTuple

import cv2
import numpy as np
import torch
from torch import nn

from choicelens.data.images import Box, Images, distinct
from choicelens.erasure.fills import GREY
from choicelens.erasure.locator import Heat, Locator

HOT_ABOVE = 0.25  # of a variable's usual peak of heat
# The backdrop is estimated from at most this many pictures, and this many bytes.
BACKDROP_PICTURES = 300
BACKDROP_BYTES = 30_000_000
BACKDROP_MARGIN_PIXELS = 8  # so near to heat, a pixel says nothing about the backdrop
BACKDROP_WITHIN_LEVELS = 8  # of colour; pictures that differ by more have no backdrop in common
COMMON_ABOVE_SHARE = 0.05  # of the pictures in which a pixel is masked
HOT_OBJECT_SHARE = 0.15  # of an object's pixels, which must be hot for all of it to be masked
APART_PIXELS = 8  # so far from all heat, part of an object is taken for another object


class MaskSettings(NamedTuple):
    """How masks are made from heat, and filled. A saved fit lists the values in this order."""

    fill: str  # "inpaint", "black", or "flat" for one colour
    margin_pixels: int  # around the heat
    common: bool  # also mask wherever the variables show in other pictures, so that all scars match
    objects: bool = False  # mask whole objects that stand out from a shared backdrop, if hot
    heat: Heat = "cam"
    as_in_0_1_0: bool = False  # that release's fills, which its saved fits must keep


class Masker(nn.Module):
    """Finds the pixels that show a locator's variables, in pictures of one `shape`."""

    # These are the names in saved fits.
    backdrop: torch.Tensor  # what the pictures share, or grey
    always: torch.Tensor  # the mask that every picture gets
    usual: torch.Tensor  # the levels of colour by which a pixel commonly departs from the backdrop

    def __init__(self, locator: Locator, masking: MaskSettings, shape: list[int]) -> None:
        super().__init__()
        self.locator, self.masking = locator, masking
        self.register_buffer("backdrop", torch.zeros(shape, dtype=torch.uint8))
        self.register_buffer("always", torch.zeros(shape[:2], dtype=torch.uint8))
        self.register_buffer("usual", torch.zeros(1))

    @property
    def has_backdrop(self) -> bool:
        """Whether the fitted pictures share a backdrop, as those of a fixed camera do."""
        return self.usual.item() <= BACKDROP_WITHIN_LEVELS

    def fit(self, images: Images, cases: int) -> float:
        """Learn the backdrop and the common mask of some cases, and return the share masked."""
        count, pictures_at, _ = distinct(images, cases)
        size = min(count, BACKDROP_PICTURES, BACKDROP_BYTES // self.backdrop.numel())
        pictures = pictures_at(np.linspace(0, count - 1, size).astype(int))
        regions = images.regions
        self._fit_backdrop(pictures, self._hot(pictures, regions, self.masking.heat))
        masks = self.masks(pictures, regions) > 0
        if self.masking.common:
            self.always.copy_(torch.from_numpy(masks.mean(axis=0) > COMMON_ABOVE_SHARE))
        masks |= self.always.numpy() > 0
        seen = [box.crop(masks[..., None]) for box in regions.values()] if regions else masks
        return float(np.mean(seen))

    def _fit_backdrop(self, pictures: np.ndarray, hot: np.ndarray) -> None:
        """Take each pixel's median over the pictures in which it is far from heat."""
        near = self._widened(hot, BACKDROP_MARGIN_PIXELS) > 0
        # A pixel that is nearly always near heat would have too few pictures left.
        hidden = near & (near.mean(axis=0) < 0.9)
        seen = torch.from_numpy(np.where(hidden[..., None], np.nan, pictures.astype(np.float32)))
        backdrop = seen.nanmedian(dim=0).values
        usual = float(np.nanquantile((seen - backdrop).abs().amax(dim=-1), 0.75))
        shared = usual <= BACKDROP_WITHIN_LEVELS
        self.backdrop.copy_(backdrop if shared else torch.tensor(GREY))
        self.usual.fill_(usual if shared else GREY)

    def masks(
        self, pictures: np.ndarray, regions: dict[str, Box] | None, heat: Heat | None = None
    ) -> np.ndarray:
        """Return (pictures, height, width) bytes, which are one where a pixel is to be removed.

        The locator looks at each of the `regions` alone. `heat` overrides the settings' kind.
        """
        hot = self._hot(pictures, regions, heat or self.masking.heat)
        if self.masking.objects:
            hot = np.stack(list(map(_hot_objects, self.outstanding(pictures), hot)))
        return self._widened(hot, self.masking.margin_pixels) | self.always.cpu().numpy()

    def outstanding(self, pictures: np.ndarray) -> np.ndarray:
        """Return bytes that are one where a picture departs from the backdrop more than usual."""
        backdrop = self.backdrop.cpu().numpy()
        most = 4 + 4 * self.usual.item()
        close = [cv2.inRange(cv2.absdiff(p, backdrop), (0,) * 3, (most,) * 3) for p in pictures]
        return (np.stack(close) == 0).view(np.uint8)

    def _hot(self, pictures: np.ndarray, regions: dict[str, Box] | None, heat: Heat) -> np.ndarray:
        hot = np.zeros((*pictures.shape[:3], 1), np.uint8)
        for box in regions.values() if regions else [Box(0, 0, *pictures.shape[1:3])]:
            view = torch.from_numpy(box.crop(pictures))
            coarse = self.locator.heat(view, heat).amax(dim=-1).cpu()[:, None]
            fine = nn.functional.interpolate(coarse, (box.height, box.width), mode="bilinear")
            box.crop(hot)[..., 0] = (fine[:, 0] > HOT_ABOVE).numpy()
        return hot[..., 0]

    def _widened(self, masks: np.ndarray, pixels: int) -> np.ndarray:
        square = _square(pixels * self.locator.shrink)
        return np.stack([cv2.dilate(mask, square) for mask in masks])


def _hot_objects(outstanding: np.ndarray, hot: np.ndarray) -> np.ndarray:
    """Return the mask of the whole objects in one picture that are partly hot.

    Heat itself covers only an object's most distinctive part, and spills over its neighbours.
    """
    count, found = cv2.connectedComponents(outstanding)
    labels = np.asarray(found, np.intp)
    sizes = np.bincount(labels[outstanding > 0], minlength=count)
    hot_sizes = np.bincount(labels[(outstanding & hot) > 0], minlength=count)
    masked = hot_sizes > HOT_OBJECT_SHARE * sizes
    # A solid part that lies far from all heat is another object, which merely touches the hot one.
    apart = cv2.erode(outstanding, _square(1)) > cv2.dilate(hot, _square(APART_PIXELS))
    spared = cv2.dilate(apart.view(np.uint8), _square(APART_PIXELS // 2)) > 0
    return (masked.take(labels) & ~spared).view(np.uint8)


def _square(reach: int) -> np.ndarray:
    return np.ones((2 * reach + 1, 2 * reach + 1), np.uint8)
