"""A measure along a swept parameter."""

from collections.abc import Sequence
from typing import Any

import matplotlib.pyplot as plt
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator, NullLocator

from choicelens.plots.figures import axes, update_legend
from choicelens.plots.style import MARKERS, colour, legend_label, literal

DASHES = ["-", "--", ":", "-."]
STRIP_HEIGHT = 0.06  # of the axes' height, for each line that has withheld values


def sweep(
    runs: pd.DataFrame,
    x: str,
    y: str,
    by: Sequence[str] = (),
    *,
    title: str,
    log: bool = False,
    ax: Axes | None = None,
) -> Axes:
    """Draw a measure's median and range over seeds, along a swept parameter.

    A missing value is a withheld one, and is counted above the plot. Where half of the seeds or
    more are withheld, the line has no point.

    Parameters
    ----------
    runs : pandas.DataFrame
        A row for each run, as in the `results.csv` of `choicelens sweep`.
    x : str
        The column of the swept parameter. Points are joined only if it holds numbers.
    y : str
        The column of the measure.
    by : sequence of str, default ()
        Columns whose combinations get a line each.
    title : str
        The heading.
    log : bool, default False
        Whether the vertical axis is logarithmic.
    ax : matplotlib.axes.Axes, optional
        Where to draw, in your own style. By default, a new figure in the course's theme.

    Returns
    -------
    matplotlib.axes.Axes
        The axes drawn on.

    Examples
    --------
    >>> import choicelens as cl
    >>> runs = cl.results.stored("figure5")
    >>> ax = cl.plots.sweep(runs, "congruence", "E_beta", ["model"], title="Bias by congruence")
    >>> ax.get_ylabel()
    'E_beta: median and range over seeds'
    """
    ax = axes(title, x.replace("_", " "), f"{y}: median and range over seeds", height=4.6, ax=ax)
    ordered = pd.api.types.is_numeric_dtype(runs[x])
    runs = runs if ordered else runs.astype({x: str})
    lines = runs.groupby(list(by), sort=False, dropna=False) if by else [((y,), runs)]
    shades: list[str] = []
    strips = 0
    for i, (key, line) in enumerate(lines):
        label = legend_label(", ".join(map(str, key)))
        shade = colour(label, i)
        repeat = shades.count(shade)  # a method's second line has other dashes and markers
        shades.append(shade)
        values = line.groupby(x, sort=ordered)[y]
        seeds = values.size()
        withheld = seeds - values.count()
        low, middle, high = (values.quantile(q).where(withheld < seeds / 2) for q in (0, 0.5, 1))
        marker = MARKERS[repeat % len(MARKERS)]
        style: dict[str, Any] = {"color": shade, "marker": marker, "markersize": 4.5}
        dashes = DASHES[repeat % len(DASHES)] if ordered else ""
        ax.plot(middle.index, middle, linestyle=dashes, label=label, **style)
        band = ax.fill_between if ordered and len(middle) > 1 else ax.vlines
        band(middle.index, low, high, color=shade, alpha=0.2, linewidth=0 if ordered else 5)
        if withheld.any():
            strips += 1
            height = 0.98 + STRIP_HEIGHT * strips
            above: dict[str, Any] = {"transform": ax.get_xaxis_transform(), "clip_on": False}
            for place, count in withheld[withheld > 0].items():
                ax.plot(place, height, fillstyle="none", **style, **above)
                ax.text(place, height, f"  {count}/{seeds[place]}", va="center", size=7, **above)
    if strips:  # on a user's axes, the plot's title is in this place too
        note = f"{ax.get_title('left')}\nnot identified, in so many of the seeds:".lstrip()
        literal(ax.set_title(note, loc="left", y=1 + STRIP_HEIGHT * strips, fontsize=8))
    if log:
        ax.set_yscale("log")
        ax.yaxis.set(major_locator=LogLocator(subs=(1, 2, 5)), minor_locator=NullLocator())
        ax.yaxis.set_major_formatter("{x:g}")
    if not ordered:
        literal(*ax.get_xticklabels())
        plt.setp(ax.get_xticklabels(), rotation=25, ha="right")
    update_legend(ax)
    return ax
