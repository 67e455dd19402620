"""A measure along a swept parameter."""

from collections.abc import Sequence
from typing import Any

import matplotlib.pyplot as plt
import pandas as pd
from matplotlib.ticker import LogLocator, NullLocator

from choicelens.plots.style import (
    MARKERS,
    axes,
    colour,
    legend,
    legend_label,
    literal,
)


def sweep(
    runs: pd.DataFrame,
    x: str,
    y: str,
    by: Sequence[str] = (),
    *,
    title: str,
    log: bool = False,
) -> None:
    """The median and range over seeds, with a line for each combination of the columns `by`.

    A missing value is a withheld one. Its point is drawn as such above the plot, and off the line.
    """
    ax = axes(title, x.replace("_", " "), f"{y}: median and range over seeds", height=4.6)
    ordered = pd.api.types.is_numeric_dtype(runs[x])
    runs = runs if ordered else runs.astype({x: str})
    lines = runs.groupby(list(by), sort=False, dropna=False) if by else [((y,), runs)]
    shades, gaps = [], 0
    for i, (key, line) in enumerate(lines):
        label = legend_label(", ".join(map(str, key)))
        shades.append(colour(label, i))
        repeat = shades.count(shades[-1]) - 1  # a method's second line is dashed
        values = line.groupby(x, sort=ordered)[y]
        withheld = 1 - values.count() / values.size()
        low, middle, high = (values.quantile(q).where(withheld < 0.5) for q in (0, 0.5, 1))
        style: dict[str, Any] = {
            "color": shades[-1],
            "marker": MARKERS[repeat % len(MARKERS)],
            "markersize": 4.5,
        }
        dashes = ["-", "--", ":", "-."][repeat % 4] if ordered else ""
        ax.plot(middle.index, middle, linestyle=dashes, label=label, **style)
        band = ax.fill_between if ordered and len(middle) > 1 else ax.vlines
        band(middle.index, low, high, color=shades[-1], alpha=0.2, linewidth=0 if ordered else 5)
        if withheld.any():
            gaps += 1
            strip: dict[str, Any] = {"transform": ax.get_xaxis_transform(), "clip_on": False}
            for place, count in (values.size() - values.count())[withheld > 0].items():
                ax.plot(place, 0.98 + 0.06 * gaps, fillstyle="none", **style, **strip)
                share = f"  {count}/{values.size()[place]}"
                ax.text(place, 0.98 + 0.06 * gaps, share, va="center", fontsize=7, **strip)
    if gaps:
        ax.set_title("not identified, in so many of the seeds:", y=1 + 0.06 * gaps, fontsize=8)
    if log:
        ax.set_yscale("log")
        ax.yaxis.set(major_locator=LogLocator(subs=(1, 2, 5)), minor_locator=NullLocator())
        ax.yaxis.set_major_formatter("{x:g}")
    if not ordered:
        literal(*ax.get_xticklabels())
        plt.setp(ax.get_xticklabels(), rotation=25, ha="right")
    legend(ax)
