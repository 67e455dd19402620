"""What images give away, where, and what erasing removed."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from PIL import Image

from choicelens.data.choice_data import ChoiceData
from choicelens.errors import ChoiceError
from choicelens.orthogonal.leakage import WITHHOLD_ABOVE
from choicelens.plots.estimates import bars
from choicelens.plots.figures import AxesGrid, update_legend
from choicelens.plots.pictures import gallery
from choicelens.plots.style import GREEN, ORANGE, SKY, source_note

if TYPE_CHECKING:
    from choicelens.erasure.audit import Audit

YELLOW = (255, 220, 0)


def audit(
    audits: "Audit | Mapping[str, Audit]",
    *,
    title: str = "What the images give away",
    ax: Axes | None = None,
) -> Axes:
    """Draw the share of each variable that was read from the images, against the limit.

    Parameters
    ----------
    audits : Audit or mapping of str to Audit
        One result of `cl.audit`, or up to three by their names in the legend.
    title : str, default "What the images give away"
        The heading.
    ax : matplotlib.axes.Axes, optional
        Where to draw, in your own style. By default, a new figure in the course's theme.

    Returns
    -------
    matplotlib.axes.Axes
        The axes drawn on.

    Examples
    --------
    >>> import choicelens as cl
    >>> shown = cl.scenes.render(cl.simulate.moral_machine(200), width=64)
    >>> brief = {"patience": 1, "check_every": 5}  # far too little training for real use
    >>> report = cl.audit("Girl + Dog", shown, progress=False, **brief)
    >>> ax = cl.plots.audit(report)
    >>> [label.get_text() for label in ax.get_yticklabels()]
    ['Girl', 'Dog', 'worst combination']
    """
    named = audits if isinstance(audits, Mapping) else {"revealed": audits}
    table = pd.DataFrame({name: found.table["revealed"] for name, found in named.items()})
    note = source_note({name: found.fit for name, found in named.items()})
    xlabel = f"share of the variance that is read from the images{note}"
    ax = bars(table, [ORANGE, GREEN, SKY][: len(named)], title=title, xlabel=xlabel, ax=ax)
    ax.axvline(WITHHOLD_ABOVE, color="black", linestyle="--", label="withheld beyond this")
    ax.set_xlim(0, 1)
    update_legend(ax)
    return ax


def heat_maps(
    maps: Mapping[str, tuple[np.ndarray, np.ndarray]],
    *,
    title: str = "Where each variable shows",
    ax: AxesGrid | None = None,
) -> np.ndarray:
    """Draw a row of pictures for each variable, lit where the variable shows.

    Parameters
    ----------
    maps : mapping of str to (numpy.ndarray, numpy.ndarray)
        As from `Audit.heat_maps`: for each variable its pictures, of shape (examples, height,
        width, 3), and their heat from 0 to 1, on a grid that may be coarser.
    title : str, default "Where each variable shows"
        The heading.
    ax : array of matplotlib.axes.Axes, optional
        Where to draw: axes for each picture, filled row by row.
        By default, a new figure in the course's theme.

    Returns
    -------
    numpy.ndarray of matplotlib.axes.Axes
        The panels: those given, or else the new figure's, as rows by columns.

    Raises
    ------
    ChoiceError
        If `ax` holds too few axes.

    Examples
    --------
    >>> import choicelens as cl
    >>> import numpy as np
    >>> pictures = np.full((3, 32, 32, 3), 200, np.uint8)
    >>> heat = np.zeros((3, 4, 4), np.float32)
    >>> heat[:, 1, 2] = 1
    >>> cl.plots.heat_maps({"windows": (pictures, heat)}).shape
    (1, 3)
    """
    lit, captions = [], []
    for name, (pictures, heats) in maps.items():
        for picture, heat in zip(pictures, heats, strict=True):
            height, width, _ = picture.shape
            fine = Image.fromarray(heat).resize((width, height), Image.Resampling.BILINEAR)
            glow = np.asarray(fine).clip(0, 1)[..., None] ** 0.7
            lit.append(np.uint8(picture * (0.35 + 0.4 * glow) + 0.25 * glow * YELLOW))
            captions.append(name)
    return gallery(lit, captions, title=title, columns=len(lit) // len(maps), ax=ax)


def erased(
    data: ChoiceData, cases: Sequence[int] | None = None, *, ax: AxesGrid | None = None
) -> np.ndarray:
    """Draw some pictures in three rows: before erasing, with their masks, and after.

    Parameters
    ----------
    data : ChoiceData
        A result of `cl.erase`.
    cases : sequence of int, optional
        The positions of the cases whose first picture is shown. By default, the first four.
    ax : array of matplotlib.axes.Axes, optional
        Where to draw: three rows of axes, with a column for each case, filled row by row.
        By default, a new figure in the course's theme.

    Returns
    -------
    numpy.ndarray of matplotlib.axes.Axes
        The panels: those given, or else the new figure's, as rows by columns.

    Raises
    ------
    ChoiceError
        If nothing has been erased from the data, or `ax` holds too few axes.

    Examples
    --------
    >>> import choicelens as cl
    >>> shown = cl.scenes.render(cl.simulate.moral_machine(200), width=64)
    >>> brief = {"patience": 1, "check_every": 5}  # far too little training for real use
    >>> cleaned = cl.erase("CrossingSignal", shown, ["CrossingSignal"], progress=False, **brief)
    >>> cl.plots.erased(cleaned, [0, 1]).shape
    (3, 2)
    """
    images: Any = data.images
    if not hasattr(images, "original"):
        raise ChoiceError("Nothing has been erased from these data.")
    some = np.arange(min(4, len(data))) if cases is None else np.array(cases)
    before = images.original.pixels(some)[:, 0]
    masked = np.where(images.masks(some)[:, 0, ..., None], before // 3, before)
    after = images.pixels(some)[:, 0]
    captions = [caption for caption in ("before", "mask", "after") for _ in some]
    title = f"Erasing removed {images.share_removed:.0%} of the pixels{source_note({'': data})}"
    return gallery([*before, *masked, *after], captions, title=title, columns=len(some), ax=ax)
