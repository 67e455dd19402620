"""The course's figures. All are drawn in one theme."""

from collections.abc import Mapping, Sequence
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes

from choicelens.data.choice_data import ChoiceData
from choicelens.errors import ChoiceError
from choicelens.logit import comparison
from choicelens.logit.fit import Fit

BLUE, ORANGE, GREEN, RED, PINK, BROWN, _, GREY, _, SKY = sns.color_palette("colorblind").as_hex()
# A method keeps its colour through the course: the first of these words in a label decides.
METHOD_COLOURS = {
    "oracle": GREY,
    "orthogonal": GREEN,
    "latent": PINK,
    "VAE": SKY,
    "refitted": BROWN,
    "joint": RED,
    "nested": PINK,
    "without": ORANGE,
    "probit": GREY,
    "MNL": BLUE,
    "logit": BLUE,
}
MARKERS = "osD^vP"


def theme() -> None:
    """Set the look of every later figure, the reader's own too."""
    settings = {"axes.titlelocation": "left", "axes.titleweight": "bold", "figure.dpi": 90}
    sns.set_theme(
        style="whitegrid", palette="colorblind", font="DejaVu Sans", font_scale=0.9, rc=settings
    )


def axes(title: str, xlabel: str = "", ylabel: str = "", height: float = 3.6) -> Axes:
    """A new, labelled figure."""
    theme()
    _, ax = plt.subplots(figsize=(8, height), layout="constrained")
    ax.set(xlabel=xlabel, ylabel=ylabel)
    ax.figure.suptitle(title, x=0.01, ha="left", fontweight="bold", fontsize=11)
    return ax


def legend(ax: Axes) -> None:
    """A legend below the figure, where it hides nothing."""
    columns = 2 if len(ax.get_legend_handles_labels()[1]) in (2, 4) else 3
    ax.figure.legend(loc="outside lower center", ncols=columns, frameon=False)


def colour(label: str, otherwise: int = 0) -> str:
    """The colour of the method that a label names."""
    named = (shade for word, shade in METHOD_COLOURS.items() if word in label)
    return next(named, [BLUE, ORANGE, GREY, SKY, PINK][otherwise % 5])


def intervals(
    tables: Mapping[str, pd.DataFrame],
    *,
    title: str,
    xlabel: str,
    truth: pd.Series | None = None,
    truth_label: str = "truth",
) -> None:
    """Estimates with their intervals: each table has the estimate first, `lower` and `upper`."""
    rows = list(dict.fromkeys(row for table in tables.values() for row in table.index))
    ax = axes(title, xlabel, height=1.6 + len(rows) * (0.13 + 0.06 * len(tables)))
    for i, (label, table) in enumerate(tables.items()):
        y = np.array([rows.index(row) for row in table.index]) + (
            i - (len(tables) - 1) / 2
        ) * 0.7 / len(tables)
        estimate, missing = table.iloc[:, 0], table.iloc[:, 0].isna()
        if missing.any():
            label += ": not identified" + ("" if missing.all() else " where missing")
        ax.hlines(y, table["lower"], table["upper"], color=colour(label, i), linewidth=1.3)
        ax.plot(
            estimate,
            y,
            MARKERS[i % len(MARKERS)],
            color=colour(label, i),
            markersize=4.5,
            label=label,
        )
    if truth is not None:
        y = np.arange(len(rows))
        ax.vlines(
            truth.reindex(rows), y - 0.45, y + 0.45, color="black", linewidth=1.3, label=truth_label
        )
    ax.set_yticks(range(len(rows)), map(str, rows))
    ax.set_ylim(len(rows) - 0.5, -0.5)
    legend(ax)


def coefficients(fits: Mapping[str, Fit], *, title: str, truth: pd.Series) -> None:
    """The coefficients that `truth` names, as each fit estimates them."""
    tables = {
        label: pd.concat([fit.params, fit.conf_int()], axis=1).reindex(truth.index)
        for label, fit in fits.items()
    }
    intervals(
        tables, title=title, xlabel=f"coefficient, with 95% interval{_source(fits)}", truth=truth
    )


def ratios(
    fits: Mapping[str, Fit],
    ref: str = "Girl",
    *,
    title: str = "Coefficients on one scale",
    truth: Fit | pd.Series | None = None,
    truth_label: str = "truth",
) -> None:
    """Each fit's coefficients as multiples of `ref`, without the constants."""
    tables = {}
    for label, fit in fits.items():
        scaled = comparison.ratios(fit, ref)
        known = {name: fit.ratio(name, ref) for name in scaled.dropna().index}
        tables[label] = pd.DataFrame(known, ["estimate", "lower", "upper"]).T.reindex(scaled.index)
    intervals(
        tables,
        title=title,
        xlabel=f"coefficient over {ref}'s, with 95% interval{_source(fits)}",
        truth=None if truth is None else comparison.ratios(truth, ref),
        truth_label=truth_label,
    )


def bars(table: pd.DataFrame, colours: Sequence[str], *, title: str, xlabel: str) -> None:
    """Horizontal bars: a group for each row, and a colour for each column."""
    ax = axes(title, height=1.8 + 0.08 * (len(table) + table.size))
    table.plot.barh(ax=ax, color=colours, width=0.8, legend=False, xlabel=xlabel, ylabel="")
    ax.axvline(0, color="black", linewidth=0.8)
    ax.grid(False, axis="y")
    ax.invert_yaxis()
    if len(colours) > 1:
        legend(ax)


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
        label = ", ".join(map(str, key))
        shades.append(colour(label, i))
        repeat = shades.count(shades[-1]) - 1  # a method's second line is dashed
        values = line.groupby(x, sort=ordered)[y]
        withheld = 1 - values.count() / values.size()
        low, middle, high = (values.quantile(q).where(withheld < 0.5) for q in (0, 0.5, 1))
        style = {"color": shades[-1], "marker": MARKERS[repeat % len(MARKERS)], "markersize": 4.5}
        dashes = ["-", "--", ":", "-."][repeat % 4] if ordered else ""
        ax.plot(middle.index, middle, linestyle=dashes, label=label, **style)
        band = ax.fill_between if ordered and len(middle) > 1 else ax.vlines
        band(middle.index, low, high, color=shades[-1], alpha=0.2, linewidth=0 if ordered else 5)
        if withheld.any():
            gaps += 1
            strip = {"transform": ax.get_xaxis_transform(), "clip_on": False}
            for place, count in (values.size() - values.count())[withheld > 0].items():
                ax.plot(place, 0.98 + 0.06 * gaps, fillstyle="none", **style, **strip)
                share = f"  {count}/{values.size()[place]}"
                ax.text(place, 0.98 + 0.06 * gaps, share, va="center", fontsize=7, **strip)
    if gaps:
        ax.set_title("not identified, in so many of the seeds:", y=1 + 0.06 * gaps, fontsize=8)
    if log:
        ax.set_yscale("log")
        ax.yaxis.set_major_formatter("{x:g}")
    if not ordered:
        plt.setp(ax.get_xticklabels(), rotation=25, ha="right")
    legend(ax)


def diagram(
    boxes: Mapping[str, tuple[float, float]], arrows: Sequence[tuple[Any, ...]], *, title: str
) -> None:
    """Labelled boxes at given places. An arrow joins two by number; with a remark, it is dashed."""
    ax, places = axes(title), np.array([*boxes.values()])
    frame = {"boxstyle": "round,pad=0.5", "facecolor": "#e8f1f8", "edgecolor": BLUE}
    drawn = [ax.text(*at, text, ha="center", va="center", bbox=frame) for text, at in boxes.items()]
    for start, end, *remark in arrows:
        style = {
            "arrowstyle": "-|>",
            "color": RED if remark else "black",
            "ls": "--" if remark else "-",
        }
        ends = {"patchA": drawn[start].get_bbox_patch(), "patchB": drawn[end].get_bbox_patch()}
        ax.annotate("", places[end], places[start], arrowprops=style | ends)
        ax.text(*(places[[start, end]].mean(axis=0) + 0.04), "".join(remark), color=RED, fontsize=8)
    low, high = places.min(axis=0) - 0.45, places.max(axis=0) + 0.45
    ax.set(xlim=(low[0], high[0]), ylim=(low[1], high[1]))
    ax.axis("off")


def gallery(
    pictures: Sequence[Any], captions: Sequence[str], *, title: str, columns: int = 2
) -> None:
    """Pictures in a grid."""
    theme()
    height, width = np.shape(pictures[0])[:2]
    rows = -(-len(pictures) // columns)
    size = (9, 0.4 + rows * (9 / columns * height / width + 0.3))
    figure, grid = plt.subplots(rows, columns, figsize=size, layout="constrained", squeeze=False)
    figure.suptitle(title, x=0.01, ha="left", fontweight="bold", fontsize=11)
    for ax in grid.flat:
        ax.axis("off")
    for ax, picture, caption in zip(grid.flat, pictures, captions, strict=False):
        ax.imshow(np.full((height, width, 3), 0.72))  # shows through where a picture is clear
        ax.imshow(
            picture, interpolation="nearest" if width < 200 and columns < 4 else "antialiased"
        )
        ax.set_title(caption, loc="center", fontsize=9, fontweight="normal")


def scenes(shown: Mapping[str, ChoiceData], cases: Sequence[int], *, title: str) -> None:
    """The scenes at some positions, with a column for each version of the data."""
    pictures, captions = [], []
    for case in cases:
        for label, data in shown.items():
            if data.images is None:
                raise ChoiceError(f"`{label}` has no images. Render it first.")
            pictures.append(data.images.pixels(np.array([case]))[0, 0])
            captions.append(label)
    gallery(pictures, captions, title=title + _source(shown), columns=max(2, len(shown)))


def _source(labelled: Mapping[str, Fit | ChoiceData]) -> str:
    """Where the data come from, so that a simulation is never taken for real."""
    labels = "; ".join(dict.fromkeys(item.label for item in labelled.values() if item.label))
    return f" ({labels})" if labels else ""
