"""Boxes and arrows."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from choicelens.plots.style import (
    BLUE,
    RED,
    axes,
)


def diagram(
    boxes: Mapping[str, tuple[float, float]], arrows: Sequence[tuple[Any, ...]], *, title: str
) -> None:
    """Labelled boxes at given places. An arrow joins two by number; with a remark, it is dashed."""
    places = np.array([*boxes.values()])
    ax = axes(title, height=1.4 + np.ptp(places[:, 1]))
    frame = {"boxstyle": "round,pad=0.5", "facecolor": "#e8f1f8", "edgecolor": BLUE}
    drawn = [
        ax.text(at[0], at[1], text, ha="center", va="center", bbox=frame)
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
        ax.text(x, y, "".join(remark), color=RED, fontsize=8)
    low, high = places.min(axis=0) - 0.45, places.max(axis=0) + 0.45
    ax.set(xlim=(low[0], high[0]), ylim=(low[1], high[1]))
    ax.axis("off")
