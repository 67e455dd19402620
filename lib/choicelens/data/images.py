"""The pictures that go with choice data."""

import hashlib
import math
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple, Protocol, Self, TypeGuard

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from PIL import Image

from choicelens.data.arguments import whole_number
from choicelens.data.decoding import UnreadablePicture, read_picture, resized
from choicelens.errors import ChoiceError, listing

IMAGE_SIZE = 64  # pixels square, by default
IMAGE_SIZES = (16, 1024)  # the least and the most
IN_MEMORY_BYTES = 500_000_000
FILES_A_TASK = 64

# From a picture's width and height to those at which it is wanted.
ShapeFor = Callable[[int, int], tuple[int, int]]


class Box(NamedTuple):
    """A rectangle of pixels."""

    top: int
    left: int
    height: int
    width: int

    def crop(self, pixels: np.ndarray) -> np.ndarray:
        """Return the part of (..., height, width, channels) pixels that lies in the box."""
        return pixels[..., self.top : self.top + self.height, self.left : self.left + self.width, :]


class Images(Protocol):
    """Pictures for a sequence of cases."""

    @property
    def regions(self) -> dict[str, Box] | None:
        """Where a scene shows each alternative, if it says. All the boxes have one size."""

    def take(self, cases: np.ndarray) -> Self:
        """Return the pictures of the cases at these positions."""

    def pixels(self, cases: np.ndarray) -> np.ndarray:
        """Return RGB bytes of shape (cases, pictures, height, width, 3).

        A case has one picture if that is a scene of the whole choice, or one for each alternative.
        """


def blank_bytes(*shape: int) -> np.ndarray:
    """Return an array of zero bytes. A large one is kept in a temporary file, not in memory."""
    if math.prod(shape) <= IN_MEMORY_BYTES:
        return np.zeros(shape, np.uint8)
    with tempfile.TemporaryFile() as file:
        return np.memmap(file, np.uint8, "w+", shape=shape)


def fingerprint(content: bytes) -> int:
    """Return a 63-bit hash, by which pictures are told apart."""
    return int.from_bytes(hashlib.sha256(content).digest()[:8]) >> 1


def picture_names(cells: pd.Series) -> pd.Series:
    """Return an image column as text, with forward slashes. Blanks stay blank."""
    return cells.astype(str).str.strip().str.replace("\\", "/").where(cells.notna())


class File(NamedTuple):
    """A picture's file, as it was when the table was read."""

    path: Path
    content: int  # the fingerprint of its bytes
    picture: int  # that of its pixels, which is the same under any name and metadata


@dataclass(frozen=True, eq=False)
class ImageFiles:
    """Pictures from disk, each file decoded once.

    Attributes
    ----------
    decoded : ndarray of bytes, (files, height, width, 3)
        The pixels of each file.
    shown : ndarray of int, (cases, pictures)
        Positions in `decoded`. The pictures of the first image column come first, and so on.
    regions : dict of str to Box, optional
        Where a scene shows each alternative.
    files : sequence of File
        One for each of `decoded`. It is empty if the pictures were drawn and not read.
    """

    decoded: np.ndarray
    shown: np.ndarray
    regions: dict[str, Box] | None = None
    files: Sequence[File] = field(default=(), repr=False)

    @classmethod
    def read(cls, paths: Sequence[Path], shown: np.ndarray, size: int) -> Self:
        """Decode the files to `size` pixels square, or list every one that cannot be read."""
        size = whole_number("image_size", size, *IMAGE_SIZES)
        decoded = blank_bytes(len(paths), size, size, 3)

        def decode(i: int, path: Path) -> Any:
            """Fill in one picture, and return its File or else why it cannot be read."""
            try:
                decoded[i] = resized(read_picture(path, size), (size, size))
            except UnreadablePicture as error:
                return str(error)
            content = fingerprint(path.read_bytes())
            return File(path.absolute(), content, fingerprint(decoded[i].tobytes()))

        threads = Parallel(n_jobs=-1, backend="threading", batch_size=FILES_A_TASK)
        outcomes = threads(delayed(decode)(i, path) for i, path in enumerate(paths))
        faults = {i: outcome for i, outcome in enumerate(outcomes) if isinstance(outcome, str)}
        if faults:
            message = f"{len(faults)} of {len(paths)} images cannot be read."
            for reason in sorted(set(faults.values())):
                files = [paths[i] for i in faults if faults[i] == reason]
                message += f"\n{reason}: {listing(files, len(files))}."
            raise ChoiceError(message)
        return cls(decoded, shown, files=outcomes)

    def content(self, position: int) -> int:
        """Return the fingerprint of all that `at_size` depends on, for one of `decoded`."""
        return self.files[position].content

    def at_size(self, position: int, side: int, shape_for: ShapeFor) -> np.ndarray:
        """Decode one picture from its file again, to a shape of about `side` pixels square."""
        picture = self.reread(position, side)
        return resized(picture, shape_for(*picture.size))

    def reread(self, position: int, side: int) -> Image.Image:
        """Read one picture from its file, with at least the detail of `side` pixels square."""
        path, content, _ = self.files[position]
        if not path.is_file() or fingerprint(path.read_bytes()) != content:
            raise ChoiceError(
                f"`{path}` has changed or gone since the table was read, and the pretrained "
                "backbone needs the file itself. Read the table again."
            )
        return read_picture(path, side)

    def take(self, cases: np.ndarray) -> Self:
        return replace(self, shown=self.shown[cases])

    def pixels(self, cases: np.ndarray) -> np.ndarray:
        pictures = self.shown[cases]
        return np.asarray(self.decoded[pictures])


def from_files(images: Images | None) -> TypeGuard[ImageFiles]:
    """Whether pictures came from files, erased since or not. Otherwise they were drawn."""
    return isinstance(images, ImageFiles) and bool(images.files)


def distinct(
    images: Images, cases: int
) -> tuple[int, Callable[[np.ndarray], np.ndarray], np.ndarray]:
    """List the different pictures of some cases, so that each is processed once.

    Returns
    -------
    count : int
        How many there are.
    pictures_at : callable
        From positions among them to (pictures, height, width, 3) bytes.
    shown : ndarray of int, (cases, pictures)
        The positions of each case's pictures.
    """
    if isinstance(images, ImageFiles):
        used, shown = np.unique(images.shown, return_inverse=True)
        return len(used), lambda some: np.asarray(images.decoded[used[some]]), shown
    each = images.pixels(np.arange(1)).shape[1]

    def pictures_at(some: np.ndarray) -> np.ndarray:
        return images.pixels(some // each)[np.arange(len(some)), some % each]

    return cases * each, pictures_at, np.arange(cases * each).reshape(cases, each)
