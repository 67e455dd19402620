"""One picture file as it looks, in 8-bit colour."""

import re
import threading
from pathlib import Path
from typing import BinaryIO

import numpy as np
from PIL import ExifTags, Image, ImageFile, JpegImagePlugin, TiffImagePlugin
from PIL.Image import Transpose

from choicelens.errors import ChoiceError

# Raise this when a file would be read differently, so that cached features are not reused.
DECODING_VERSION = 2
MOST_PIXELS = 80_000_000  # that one file is decoded to
MOST_JPEG_PIXELS = 250_000_000  # a JPEG decodes at a fraction of its size; phones reach 200 million
PILLOW_LIMIT_LOCK = threading.Lock()  # its limit on pixels is one for the whole process
JPEG_START = b"\xff\xd8\xff"
HEIC_START = re.compile(rb"....ftyp(hei[cxms]|hev[cxms]|m[is]f1)", re.DOTALL)
TO_UPRIGHT = {  # by EXIF orientation
    2: Transpose.FLIP_LEFT_RIGHT, 4: Transpose.FLIP_TOP_BOTTOM,
    3: Transpose.ROTATE_180, 6: Transpose.ROTATE_270, 8: Transpose.ROTATE_90,
    5: Transpose.TRANSPOSE, 7: Transpose.TRANSVERSE,
}  # fmt: skip
# The usual values of white, each with the least that a picture's brightest value must be to count
# as on that scale. Cameras store 10 to 14 bits in 16, and nothing tells those from a dark picture.
LEAST_PEAKS = {1: 1 / 16, 255: 16, 65535: 2**14}
OVERSHOOT = 0.1  # of white: resampling leaves floats a little outside their range

TOO_LARGE = f"Over the limit of {MOST_PIXELS:,} pixels, or {MOST_JPEG_PIXELS:,} for a JPEG"
UNKNOWN_SCALE = (
    "More than 8 bits a value, on a scale that the file does not give, such as 12 bits stored in "
    "16 (scale the values to 0-255, and save them with 8 bits)"
)


class UnreadablePicture(ChoiceError):
    """A file gives no picture. The message is the reason, which heads a list of such files."""


def read_picture(path: Path, side: int) -> Image.Image:
    """Read a file's picture in RGB: upright, and on white where it is transparent.

    Parameters
    ----------
    path : pathlib.Path
        The file.
    side : int
        About the size at which it is wanted. A large JPEG comes at no less than twice that.

    Returns
    -------
    PIL.Image.Image

    Raises
    ------
    UnreadablePicture
        If the file is missing, corrupt, too large or on an unknown scale.
    """
    try:
        # Given a name and not a stream, Pillow scrambles an uncompressed TIFF that is rotated.
        with path.open("rb") as stream, _opened(stream) as file:
            pixels = file.width * file.height
            file.draft(None, (2 * side, 2 * side))
            if pixels > MOST_JPEG_PIXELS or file.width * file.height > MOST_PIXELS:
                raise UnreadablePicture(TOO_LARGE)
            image = _on_white(_in_8_bits(file))
            turn = TO_UPRIGHT.get(_orientation(file))
            return image if turn is None else image.transpose(turn)
    except UnreadablePicture:
        raise
    except FileNotFoundError as error:
        raise UnreadablePicture("Missing") from error
    except (Image.DecompressionBombError, Image.DecompressionBombWarning) as error:
        raise UnreadablePicture(TOO_LARGE) from error
    except Exception as error:  # Pillow's parsers raise errors of many kinds on a damaged file
        raise UnreadablePicture("Corrupt, or not in a picture format that can be read") from error


def _opened(stream: BinaryIO) -> ImageFile.ImageFile:
    start = stream.read(12)
    stream.seek(0)
    if HEIC_START.match(start):
        raise UnreadablePicture("In the HEIC format, which cannot be read (export it as JPEG)")
    if not start.startswith(JPEG_START):
        return Image.open(stream)
    with PILLOW_LIMIT_LOCK:  # that limit takes a phone's photograph for an attack
        usual, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, MOST_JPEG_PIXELS
        try:
            return JpegImagePlugin.JpegImageFile(stream)
        finally:
            Image.MAX_IMAGE_PIXELS = usual


def _orientation(file: Image.Image) -> int:
    """The EXIF orientation, whether the camera wrote it as a number, a byte or text.

    `ImageOps.exif_transpose` also writes every other tag back, and fails on one of an odd type.
    """
    try:
        value = file.getexif().get(ExifTags.Base.Orientation, 1)
    except SyntaxError:  # Pillow's word for a damaged block, which viewers ignore too
        return 1
    return next((n for n in TO_UPRIGHT if value in (n, str(n), bytes([n]))), 1)


def _in_8_bits(file: ImageFile.ImageFile) -> Image.Image:
    """The picture with white at 255. Pillow's own conversion clips larger values."""
    bits = _stored_bits(file)
    file.load()
    if file.mode != "F" and not file.mode.startswith("I"):
        # Of 16-bit colour, Pillow keeps the high bytes.
        if bits == 16 and _brightest(np.asarray(file.convert("RGB"))) < LEAST_PEAKS[65535] / 256:
            raise UnreadablePicture(UNKNOWN_SCALE)
        return file
    values = np.asarray(file)
    levels = (values * np.float32(255 / _white(values, bits))).round().clip(0, 255).astype(np.uint8)
    if getattr(file, "tag_v2", {}).get(TiffImagePlugin.PHOTOMETRIC_INTERPRETATION) == 0:
        levels = 255 - levels  # in such a TIFF, zero is white
    if "transparency" in file.info:
        levels[values == file.info["transparency"]] = 255
    return Image.fromarray(levels)


def _stored_bits(file: ImageFile.ImageFile) -> int:
    """The bits of one value in a file that is not yet loaded. Its mode does not always tell."""
    if isinstance(file, TiffImagePlugin.TiffImageFile):
        return max(file.tag_v2.get(TiffImagePlugin.BITSPERSAMPLE, [1]))
    layout = str([tile[3] for tile in file.tile])  # a raw mode, and for a PPM its value of white
    return 16 if re.search(r";16[BLN]|65535", layout) or file.mode.startswith("I;16") else 8


def _white(values: np.ndarray, bits: int) -> int:
    """The value of white in a grey picture, judged by that picture alone.

    Stretching each picture to its own brightest value would make a dark one look like a light one.
    """
    if bits == 12:
        return 2**12 - 1
    lowest, peak, bright = values.min(), values.max(), _brightest(values)
    for white in [65535] if bits == 16 else LEAST_PEAKS:
        fits = lowest >= -OVERSHOOT * white and peak <= (1 + OVERSHOOT) * white
        if fits and bright >= LEAST_PEAKS[white]:
            return white
    # Bytes that were widened to 16 bits are multiples of 257, however dark the picture.
    if lowest >= 0 and peak <= 65535 and not (values % 257).any():
        return 65535
    raise UnreadablePicture(UNKNOWN_SCALE)


def _brightest(values: np.ndarray) -> float:
    """The largest value, apart from a sensor's few hot pixels."""
    return float(np.quantile(values, 0.999, method="lower"))


def _on_white(image: Image.Image) -> Image.Image:
    if not image.has_transparency_data:
        return image.convert("RGB")
    clear = image.convert("RGBA")
    flat = Image.alpha_composite(Image.new("RGBA", image.size, "white"), clear).convert("RGB")
    if flat.getcolors(1) and not clear.getcolors(1):  # one colour, where the file has several
        raise UnreadablePicture("Blank on a white background (save it on a background of its own)")
    return flat


def resized(image: Image.Image, shape: tuple[int, int]) -> np.ndarray:
    """Return (height, width, 3) bytes of a picture, at a `shape` of width and height."""
    return np.asarray(image.resize(shape, reducing_gap=3))
