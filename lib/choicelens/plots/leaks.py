"""What images give away, where, and what erasing removed."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from PIL import Image

from choicelens.data.choice_data import ChoiceData
from choicelens.errors import ChoiceError
from choicelens.plots.estimates import bars
from choicelens.plots.pictures import gallery
from choicelens.plots.style import GREEN, ORANGE, SKY, legend, source_note

if TYPE_CHECKING:
    from choicelens.erasure.audit import Audit


def audit(
    audits: "Audit | Mapping[str, Audit]", *, title: str = "What the images give away"
) -> None:
    """The share of each variable that one or more audits could read, against the limit."""
    from choicelens.orthogonal.leakage import WITHHOLD_ABOVE

    named = audits if isinstance(audits, Mapping) else {"revealed": audits}
    table = pd.DataFrame({name: found.table["revealed"] for name, found in named.items()})
    note = source_note({name: found.fit for name, found in named.items()})
    xlabel = f"share of the variance that is read from the images{note}"
    bars(table, [ORANGE, GREEN, SKY][: len(named)], title=title, xlabel=xlabel)
    ax = plt.gca()
    ax.axvline(WITHHOLD_ABOVE, color="black", linestyle="--", label="withheld beyond this")
    ax.set_xlim(0, 1)
    ax.figure.legends.clear()
    legend(ax)


def heat_maps(
    maps: Mapping[str, tuple[np.ndarray, np.ndarray]], *, title: str = "Where each variable shows"
) -> None:
    """A row for each variable of `Audit.heat_maps`: the pictures, lit where the heat is."""
    lit, captions = [], []
    for name, (pictures, heats) in maps.items():
        for picture, heat in zip(pictures, heats, strict=True):
            fine = Image.fromarray(heat).resize(picture.shape[1::-1], Image.Resampling.BILINEAR)
            glow = np.asarray(fine).clip(0, 1)[..., None] ** 0.7
            lit.append(np.uint8(picture * (0.35 + 0.4 * glow) + 0.25 * glow * [255, 220, 0]))
            captions.append(name)
    gallery(lit, captions, title=title, columns=len(lit) // len(maps))


def erased(data: ChoiceData, cases: Sequence[int] | None = None) -> None:
    """Some pictures before `cl.erase`, with its masks, and after. By default, the first four."""
    images: Any = data.images
    if not hasattr(images, "original"):
        raise ChoiceError("Nothing has been erased from these data.")
    some = np.arange(min(4, len(data))) if cases is None else np.array(cases)
    before, after = images.original.pixels(some)[:, 0], images.pixels(some)[:, 0]
    masked = np.where(images.masks(some)[:, 0, ..., None], before // 3, before)
    gallery(
        [*before, *masked, *after],
        [caption for caption in ("before", "mask", "after") for _ in some],
        title=f"Erasing removed {images.share_removed:.0%} of the pixels{source_note({'': data})}",
        columns=len(some),
    )
