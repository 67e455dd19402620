"""The pictures that go with choice data."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple, Protocol, Self

import numpy as np
from PIL import Image, ImageOps

from choicelens.errors import ChoiceError, listing

FILE_IMAGE_SIZE = (64, 64)


class Box(NamedTuple):
    """A rectangle of pixels."""

    top: int
    left: int
    height: int
    width: int

    def crop(self, pixels: np.ndarray) -> np.ndarray:
        """The part of (..., height, width, channels) pixels that lies in the box."""
        return pixels[..., self.top : self.top + self.height, self.left : self.left + self.width, :]


class Images(Protocol):
    """Pictures for a sequence of cases."""

    @property
    def regions(self) -> dict[str, Box] | None:
        """Where a scene shows each alternative, if it says. All the boxes have one size."""

    def take(self, cases: np.ndarray) -> Self:
        """The pictures of the cases at these positions."""

    def pixels(self, cases: np.ndarray) -> np.ndarray:
        """RGB bytes, (cases, pictures, height, width, 3): one scene, or one an alternative."""


@dataclass(frozen=True, eq=False)
class ImageFiles:
    """Pictures from disk, each file decoded once."""

    decoded: np.ndarray
    shown: np.ndarray  # (cases, pictures): positions in `decoded`
    regions: None = None

    @classmethod
    def read(cls, paths: Sequence[Path], shown: np.ndarray) -> Self:
        """Decode and resize the files, or list every one that cannot be read."""
        decoded = np.zeros((len(paths), *FILE_IMAGE_SIZE, 3), np.uint8)
        unreadable = []
        for i, path in enumerate(paths):
            try:
                with Image.open(path) as file:
                    image = ImageOps.exif_transpose(file).convert("RGBA").resize(FILE_IMAGE_SIZE)
                white = Image.new("RGBA", FILE_IMAGE_SIZE, "white")
                decoded[i] = np.asarray(Image.alpha_composite(white, image))[..., :3]
            except (OSError, ValueError, Image.DecompressionBombError):
                unreadable.append(path)
        if unreadable:
            raise ChoiceError(f"These images are missing or corrupt: {listing(unreadable, 100)}.")
        return cls(decoded, shown)

    def take(self, cases: np.ndarray) -> Self:
        return replace(self, shown=self.shown[cases])

    def pixels(self, cases: np.ndarray) -> np.ndarray:
        return self.decoded[self.shown[cases]]
