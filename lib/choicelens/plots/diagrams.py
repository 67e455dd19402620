"""Boxes and arrows."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.mathtext import MathTextParser

from choicelens.plots.style import (
    BLUE,
    RED,
    axes,
)

# After Pandoc: dollar signs hug a formula, and stand against no word or digit outside it.
FORMULA = re.compile(r"(?<![\w$])\$[^$\s]([^$]*[^$\s])?\$(?![\w$])")


def diagram(
    boxes: Mapping[str, tuple[float, float]], arrows: Sequence[tuple[Any, ...]], *, title: str
) -> None:
    """Labelled boxes at given places. An arrow joins two by number; with a remark, it is dashed.

    A label may hold a formula such as `$\\beta x$`. Prices such as `$5 to $10` stay text.
    """
    places = np.array([*boxes.values()])
    ax = axes(title, height=1.4 + np.ptp(places[:, 1]))
    frame = {"boxstyle": "round,pad=0.5", "facecolor": "#e8f1f8", "edgecolor": BLUE}
    drawn = [
        ax.text(at[0], at[1], text, ha="center", va="center", bbox=frame, parse_math=_is_math(text))
        for text, at in boxes.items()
    ]
    for start, end, *remark in arrows:
        style = {
            "arrowstyle": "-|>",
            "color": RED if remark else "black",
            "ls": "--" if remark else "-",
        }
        ends = {"patchA": drawn[start].get_bbox_patch(), "patchB": drawn[end].get_bbox_patch()}
        ax.annotate("", places[end], places[start], arrowprops=style | ends)
        x, y = places[[start, end]].mean(axis=0) + 0.04
        text = "".join(remark)
        ax.text(x, y, text, color=RED, fontsize=8, parse_math=_is_math(text))
    low, high = places.min(axis=0) - 0.45, places.max(axis=0) + 0.45
    ax.set(xlim=(low[0], high[0]), ylim=(low[1], high[1]))
    ax.axis("off")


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
