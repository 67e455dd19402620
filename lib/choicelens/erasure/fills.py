"""What takes the place of a picture's masked pixels."""

import cv2
import numpy as np

GREY = 128
RIM = np.ones((5, 5), np.uint8)  # reaches two pixels beyond a mask


def filled(
    fill: str, picture: np.ndarray, mask: np.ndarray, backdrop: np.ndarray, avoided: np.ndarray
) -> np.ndarray:
    """Replace a picture's masked pixels, in a way that does not depend on what they were.

    Parameters
    ----------
    fill : {"black", "flat", "inpaint"}
        "flat" is one colour, the median of the pixels around the mask.
    picture, backdrop : ndarray of bytes, (height, width, 3)
        The backdrop is what all the pictures share, or `GREY`.
    mask, avoided : ndarray of bytes, (height, width)
        One where a pixel is removed, and where it is no source of paint for inpainting.

    Returns
    -------
    ndarray of bytes, (height, width, 3)
    """
    # The pixels go first: OpenCV reads under a mask that touches an edge or covers everything.
    picture = picture * (1 - mask[..., None])
    if fill == "black":
        return picture
    if fill == "flat":
        rim = picture[cv2.dilate(mask, RIM) > mask]
        picture[mask > 0] = np.median(rim, axis=0) if len(rim) else GREY
        return picture
    return _inpainted(np.where(mask[..., None], backdrop, picture), mask, backdrop, avoided)


def filled_as_in_0_1_0(
    fill: str, picture: np.ndarray, mask: np.ndarray, backdrop: np.ndarray, avoided: np.ndarray
) -> np.ndarray:
    """Fill as release 0.1.0 did, which read masked pixels. Its saved networks expect this."""
    if fill == "inpaint":
        return _inpainted(picture, mask, backdrop, avoided)
    colour = np.median(picture[mask > 0], axis=0) if fill == "flat" and mask.any() else 0
    return np.where(mask[..., None], np.uint8(colour), picture)


def _inpainted(
    picture: np.ndarray, mask: np.ndarray, backdrop: np.ndarray, avoided: np.ndarray
) -> np.ndarray:
    """Return the picture, with its departure from the backdrop inpainted where it is masked.

    Inpainting only continues colours inwards. If it is given the departure in place of the picture,
    lines that all the pictures share come back unbroken.
    """
    # Halved, and around grey, so that it fits bytes.
    departure = (GREY + ((picture.astype(np.int16) - backdrop) >> 1)).astype(np.uint8)
    continued = cv2.inpaint(departure, mask | avoided, 1, cv2.INPAINT_NS)
    painted = (backdrop + 2 * (continued.astype(np.int16) - GREY)).clip(0, 255)
    return np.where(mask[..., None], painted.astype(np.uint8), picture)
