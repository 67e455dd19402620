"""Painting over the masks in some data's pictures."""

from dataclasses import dataclass, replace
from typing import Any, Self

import cv2
import numpy as np
import torch
from joblib import Parallel, delayed
from PIL import Image

from choicelens.data.choice_data import ChoiceData
from choicelens.data.images import Images, blank_bytes, distinct, fingerprint, from_files
from choicelens.erasure.fills import filled, filled_as_in_0_1_0
from choicelens.erasure.locator import Locator
from choicelens.erasure.masks import Masker, MaskSettings
from choicelens.errors import ChoiceError
from choicelens.nets.picture_inputs import Treated, Treatment

BATCH_PIXELS = 1_000_000


class Eraser(Masker, Treatment):
    """Removes some variables from any picture like those that it was fitted to.

    It looks at nothing but the picture, so a saved fit can erase new ones in the same way.
    """

    def forward(self, data: ChoiceData) -> ChoiceData:
        """Return the data with their pictures erased."""
        images = data.images
        if images is None:
            raise ChoiceError("These data have no images to erase. Name the column with `image=`.")
        count, pictures_at, shown = distinct(images, len(data))
        shape = pictures_at(np.arange(1)).shape[1:]
        if shape != self.backdrop.shape:
            raise ChoiceError(
                f"The eraser was made for pictures of shape {tuple(self.backdrop.shape)}, and "
                f"these have {shape}. Make them in the same way."
            )
        pixels = blank_bytes(count, *shape)
        masks = blank_bytes(count, *shape[:2])

        def erase_some(some: np.ndarray) -> None:
            pictures = pictures_at(some)
            masks[some] = self.masks(pictures, images.regions)
            pixels[some] = self._filled(pictures, masks[some])

        batches = np.array_split(np.arange(count), min(count, masks.size // BATCH_PIXELS + 1))
        Parallel(torch.get_num_threads(), "threading")(map(delayed(erase_some), batches))
        files = [images.files[i] for i in np.unique(images.shown)] if from_files(images) else []
        own: dict[str, Any] = {"treatment": self, "original": images, "removed": masks}
        return replace(data, images=Erased(pixels, shown, images.regions, files, **own))

    def _filled(self, pictures: np.ndarray, masks: np.ndarray) -> np.ndarray:
        paint = filled_as_in_0_1_0 if self.masking.as_in_0_1_0 else filled
        fill, backdrop = self.masking.fill, self.backdrop.cpu().numpy()
        # A neighbour that stands out is no source of paint, or it would smear into the hole and
        # so mark it.
        avoided = self.outstanding(pictures) if fill == "inpaint" else masks
        each = zip(pictures, masks, avoided, strict=True)
        return np.stack([paint(fill, x, mask, backdrop, avoid) for x, mask, avoid in each])

    def settings(self) -> dict[str, Any]:
        """Return what `blank` needs, for JSON."""
        locator = [self.locator.names, self.locator.shrink]
        return {"locator": locator, "plan": self.masking, "shape": list(self.backdrop.shape)}

    @classmethod
    def blank(cls, settings: dict[str, Any]) -> Self:
        """Make an eraser into which saved weights can be loaded."""
        saved = dict(zip(MaskSettings._fields, settings["plan"], strict=False))
        saved.setdefault("as_in_0_1_0", True)  # that release saved no such field
        return cls(Locator(*settings["locator"]), MaskSettings(**saved), settings["shape"])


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
        """The names of the variables that were erased."""
        return self.eraser.locator.names

    @property
    def share_removed(self) -> float:
        """The share of the pixels that was painted over."""
        shares = np.array([mask.mean() for mask in self.removed])
        return float(shares[self.shown].mean())

    def masks(self, cases: np.ndarray) -> np.ndarray:
        """Say which pixels were painted over, as (cases, pictures, height, width)."""
        pictures = self.shown[cases]
        return np.asarray(self.removed[pictures]) > 0

    def content(self, position: int) -> int:
        parts = (super().content(position), self.decoded[position], self.removed[position])
        return fingerprint(b"".join(np.asarray(part).tobytes() for part in parts))

    def reread(self, position: int, side: int) -> Image.Image:
        """Return the file's own pixels where nothing was removed, so that no detail is lost.

        The fill goes in before any resizing, which would spread masked pixels beyond the mask.
        """
        picture = np.array(super().reread(position, side))
        size = (picture.shape[1], picture.shape[0])
        fill = cv2.resize(np.asarray(self.decoded[position]), size)
        removed = cv2.resize(np.asarray(255 * self.removed[position]), size)
        return Image.fromarray(cv2.copyTo(fill, removed, picture))

    def take(self, cases: np.ndarray) -> Self:
        return replace(self, shown=self.shown[cases], original=self.original.take(cases))

    def __repr__(self) -> str:
        return f"Erased {', '.join(self.variables)}: {self.share_removed:.1%} of the pixels"
