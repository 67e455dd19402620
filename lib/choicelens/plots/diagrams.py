"""Boxes and arrows."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.mathtext import MathTextParser

from choicelens.plots.figures import axes
from choicelens.plots.style import BLUE, RED

# After Pandoc: dollar signs hug a formula, and stand against no word or digit outside it.
FORMULA = re.compile(r"(?<![\w$])\$[^$\s]([^$]*[^$\s])?\$(?![\w$])")


def diagram(
    boxes: Mapping[str, tuple[float, float]],
    arrows: Sequence[tuple[Any, ...]],
    *,
    title: str,
    ax: Axes | None = None,
) -> Axes:
    r"""Draw labelled boxes at given places, joined by arrows.

    Parameters
    ----------
    boxes : mapping of str to (float, float)
        Each box's label and its centre. A label may hold a formula such as `$\beta x$`, and prices
        such as `$5 to $10` stay text.
    arrows : sequence of tuple
        The positions in `boxes`, from 0, of each arrow's start and end. A third item is a remark,
        with which the arrow is dashed and red.
    title : str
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
    >>> boxes = {"price": (0, 0), "picture": (0, 1), "utility": (2, 0.5)}
    >>> ax = cl.plots.diagram(boxes, [(0, 2), (1, 2), (1, 0, "reveals")], title="A leak")
    """
    places = np.array(list(boxes.values()))
    ax = axes(title, height=1.4 + np.ptp(places[:, 1]), ax=ax)
    frame = {"boxstyle": "round,pad=0.5", "facecolor": "#e8f1f8", "edgecolor": BLUE}
    outlines = []
    for label, (x, y) in boxes.items():
        box = ax.text(x, y, label, ha="center", va="center", bbox=frame, parse_math=_is_math(label))
        outlines.append(box.get_bbox_patch())
    for start, end, *remark in arrows:
        style = {"color": RED, "ls": "--"} if remark else {"color": "black", "ls": "-"}
        ends = {"arrowstyle": "-|>", "patchA": outlines[start], "patchB": outlines[end]}
        ax.annotate("", places[end], places[start], arrowprops=style | ends)
        x, y = places[[start, end]].mean(axis=0) + 0.04
        text = "".join(remark)
        ax.text(x, y, text, color=RED, fontsize=8, parse_math=_is_math(text))
    low = places.min(axis=0) - 0.45
    high = places.max(axis=0) + 0.45
    ax.set(xlim=(low[0], high[0]), ylim=(low[1], high[1]))
    ax.axis("off")
    return ax


def _is_math(text: str) -> bool:
    """Whether every dollar sign belongs to a formula that can be typeset."""
    if "$" not in text or "$" in FORMULA.sub("", text):
        return False
    try:
        for line in text.splitlines():
            MathTextParser("path").parse(line)
    except ValueError:
        return False
    return True
