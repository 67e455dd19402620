"""Turning heat maps into masks, and filling them in."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import cv2
import numpy as np
import torch
from joblib import Parallel, delayed
from PIL import Image
from torch import nn

from choicelens.data.choice_data import ChoiceData
from choicelens.data.images import (
    Box,
    Images,
    blank_bytes,
    distinct,
    fingerprint,
    from_files,
)
from choicelens.erasure.fills import GREY, filled, filled_as_in_0_1_0
from choicelens.erasure.locator import Heat, Locator
from choicelens.errors import ChoiceError
from choicelens.nets.treatment import Treated, Treatment

THRESHOLD = 0.25  # of a variable's usual peak of heat
BATCH_PIXELS = 1_000_000
BACKDROP_PIXELS, BACKDROP_PICTURES = 10_000_000, 300
BACKDROP_MARGIN = 8  # pixels around the heat, which say nothing about the backdrop
SHARED_WITHIN = 8  # levels of colour; pictures that differ more have no backdrop in common
COMMON_ABOVE = 0.05  # the share of pictures in which a pixel is masked
HOT_OBJECT = 0.15  # the share of an object that must be hot for all of it to go
APART = 8  # pixels


class Plan(NamedTuple):
    """How to get from heat to an erased picture."""

    fill: str  # "inpaint", "black", or "flat" for one colour
    widening: int  # pixels around the heat
    common: bool  # also mask wherever the variables show in other pictures, so that all scars match
    objects: bool = False  # mask whole things that stand out from a shared backdrop, if hot
    heat: Heat = "cam"
    as_in_0_1_0: bool = False  # that release's fills, which its saved fits must keep


class Eraser(Treatment):
    """Removes some variables from any picture like those that it was made for.

    It looks at nothing but the picture, so a saved fit can erase new ones in the same way.
    """

    backdrop: torch.Tensor
    always: torch.Tensor  # the mask that every picture gets
    usual: torch.Tensor  # how far a pixel commonly departs from the backdrop

    def __init__(self, locator: Locator, plan: Plan, shape: list[int]) -> None:
        """`shape` is that of one whole picture."""
        super().__init__()
        self.locator, self.plan = locator, plan
        self.register_buffer("backdrop", torch.zeros(shape, dtype=torch.uint8))
        self.register_buffer("always", torch.zeros(shape[:2], dtype=torch.uint8))
        self.register_buffer("usual", torch.zeros(1))

    def masks(
        self, pictures: np.ndarray, regions: dict[str, Box] | None, heat: Heat | None = None
    ) -> np.ndarray:
        """(pictures, height, width): one where a variable's heat, or a pixel near it, is high."""
        hot = self._hot(pictures, regions, heat or self.plan.heat)
        if self.plan.objects:
            hot = np.stack([*map(_hot_objects, self._outstanding(pictures), hot)])
        return self._widened(hot, self.plan.widening) | self.always.cpu().numpy()

    def _hot(self, pictures: np.ndarray, regions: dict[str, Box] | None, heat: Heat) -> np.ndarray:
        hot = np.zeros((*pictures.shape[:3], 1), np.uint8)
        for box in regions.values() if regions else [Box(0, 0, *pictures.shape[1:3])]:
            view = torch.from_numpy(box.crop(pictures))
            coarse = self.locator.heat(view, heat).amax(dim=-1).cpu()
            fine = nn.functional.interpolate(
                coarse[:, None], (box.height, box.width), mode="bilinear"
            )
            box.crop(hot)[..., 0] = (fine[:, 0] > THRESHOLD).numpy()
        return hot[..., 0]

    def _widened(self, masks: np.ndarray, pixels: int) -> np.ndarray:
        square = _square(pixels * self.locator.shrink)
        return np.stack([cv2.dilate(mask, square) for mask in masks])

    def _outstanding(self, pictures: np.ndarray) -> np.ndarray:
        """One where a picture departs from the backdrop by more than is usual."""
        backdrop, reach = self.backdrop.cpu().numpy(), 4 + 4 * self.usual.item()
        close = [cv2.inRange(cv2.absdiff(p, backdrop), (0,) * 3, (reach,) * 3) for p in pictures]
        return (np.stack(close) == 0).view(np.uint8)

    @property
    def has_backdrop(self) -> bool:
        """Whether the surveyed pictures share one, as those of a fixed camera do."""
        return self.usual.item() <= SHARED_WITHIN

    def survey(self, data: ChoiceData) -> float:
        """Learn what the pictures and their masks have in common. Returns the share masked."""
        count, pictures_at, _ = distinct(_images(data), len(data))
        size = min(count, BACKDROP_PICTURES, 3 * BACKDROP_PIXELS // self.backdrop.numel())
        pictures = pictures_at(np.linspace(0, count - 1, size).astype(int))
        regions = _images(data).regions
        near = self._widened(self._hot(pictures, regions, self.plan.heat), BACKDROP_MARGIN) > 0
        hidden = near & (near.mean(axis=0) < 0.9)
        seen = torch.from_numpy(np.where(hidden[..., None], np.nan, pictures.astype("f4")))
        backdrop = seen.nanmedian(dim=0).values
        usual = float(np.nanquantile((seen - backdrop).abs().amax(dim=-1), 0.75))
        shared = usual <= SHARED_WITHIN
        self.backdrop.copy_(backdrop if shared else torch.tensor(GREY))
        self.usual.fill_(usual if shared else GREY)
        masks = self.masks(pictures, regions) > 0
        if self.plan.common:
            self.always.copy_(torch.from_numpy(masks.mean(axis=0) > COMMON_ABOVE))
        masks |= self.always.numpy() > 0
        parts = [box.crop(masks[..., None]) for box in regions.values()] if regions else masks
        return float(np.mean(parts))

    def forward(self, data: ChoiceData) -> ChoiceData:
        """The data with their pictures erased."""
        images = _images(data)
        count, pictures_at, shown = distinct(images, len(data))
        if (shape := pictures_at(np.arange(1)).shape[1:]) != self.backdrop.shape:
            raise ChoiceError(
                f"The eraser was made for pictures of shape {tuple(self.backdrop.shape)}, and "
                f"these have {shape}. Make them in the same way."
            )
        pixels, masks = blank_bytes(count, *shape), blank_bytes(count, *shape[:2])

        def erase_some(some: np.ndarray) -> None:
            pictures = pictures_at(some)
            masks[some] = found = self.masks(pictures, images.regions)
            pixels[some] = self._filled(pictures, found)

        batches = np.array_split(np.arange(count), min(count, masks.size // BATCH_PIXELS + 1))
        Parallel(torch.get_num_threads(), "threading")(map(delayed(erase_some), batches))
        files = [images.files[i] for i in np.unique(images.shown)] if from_files(images) else []
        erased = Erased(
            pixels, shown, images.regions, files, treatment=self, original=images, removed=masks
        )
        return replace(data, images=erased)

    def _filled(self, pictures: np.ndarray, masks: np.ndarray) -> np.ndarray:
        fill = filled_as_in_0_1_0 if self.plan.as_in_0_1_0 else filled
        backdrop = self.backdrop.cpu().numpy()
        # A neighbour that stands out is no source of paint, or it would smear into the hole and
        # so mark it.
        outstanding = self._outstanding(pictures) if self.plan.fill == "inpaint" else masks
        return np.stack(
            [
                fill(self.plan.fill, picture, mask, backdrop, avoided)
                for picture, mask, avoided in zip(pictures, masks, outstanding, strict=True)
            ]
        )

    def settings(self) -> dict[str, Any]:
        """What `blank` needs, for JSON."""
        locator = [self.locator.names, self.locator.shrink]
        return {"locator": locator, "plan": self.plan, "shape": [*self.backdrop.shape]}

    @classmethod
    def blank(cls, settings: dict[str, Any]) -> Self:
        """An eraser into which saved weights can be loaded."""
        saved = dict(zip(Plan._fields, settings["plan"], strict=False))
        saved.setdefault("as_in_0_1_0", True)  # that release saved no such field
        return cls(Locator(*settings["locator"]), Plan(**saved), settings["shape"])


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Erased(Treated):
    """Pictures from which `cl.erase` has removed some variables."""

    treatment: Eraser
    original: Images
    removed: np.ndarray  # a mask for each of `decoded`

    @property
    def eraser(self) -> Eraser:
        """What erased them, and can erase others in the same way."""
        return self.treatment

    @property
    def variables(self) -> list[str]:
        """What was erased."""
        return self.eraser.locator.names

    @property
    def share_removed(self) -> float:
        """The share of the pixels that was painted over."""
        shares = np.array([mask.mean() for mask in self.removed])
        return float(shares[self.shown].mean())

    def masks(self, cases: np.ndarray) -> np.ndarray:
        """(cases, pictures, height, width): which pixels were painted over."""
        return np.asarray(self.removed[self.shown[cases]]) > 0

    def content(self, position: int) -> int:
        parts = (super().content(position), self.decoded[position], self.removed[position])
        return fingerprint(b"".join(np.asarray(part).tobytes() for part in parts))

    def reread(self, position: int, side: int) -> Image.Image:
        """The file's own pixels where nothing was removed, so that erasing costs no detail.

        The fill goes in before any resizing, which would spread masked pixels beyond the mask.
        """
        picture = np.array(super().reread(position, side))
        fill, removed = (
            cv2.resize(np.asarray(small), picture.shape[1::-1])
            for small in (self.decoded[position], 255 * self.removed[position])
        )
        return Image.fromarray(cv2.copyTo(fill, removed, picture))

    def take(self, cases: np.ndarray) -> Self:
        return replace(self, shown=self.shown[cases], original=self.original.take(cases))

    def __repr__(self) -> str:
        return f"Erased {', '.join(self.variables)}: {self.share_removed:.1%} of the pixels"


def _hot_objects(outstanding: np.ndarray, hot: np.ndarray) -> np.ndarray:
    """Heat sits on a thing's most telling part, and spills over its neighbours. This does not."""
    count, found = cv2.connectedComponents(outstanding)
    labels = np.asarray(found, np.intp)
    inside = labels[outstanding > 0]
    hot_share = np.bincount(labels[(outstanding & hot) > 0], minlength=count)
    going = hot_share > HOT_OBJECT * np.bincount(inside, minlength=count)
    # A solid part that lies far from all heat is another thing, which merely touches the hot one.
    apart = cv2.erode(outstanding, _square(1)) > cv2.dilate(hot, _square(APART))
    spared = cv2.dilate(apart.view(np.uint8), _square(APART // 2)) > 0
    return (going.take(labels) & ~spared).view(np.uint8)


def _square(reach: int) -> np.ndarray:
    return np.ones((2 * reach + 1, 2 * reach + 1), np.uint8)


def _images(data: ChoiceData) -> Images:
    if data.images is None:
        raise ChoiceError("These data have no images to erase. Name their column with `image=`.")
    return data.images
