"""Estimates with their intervals, and bars."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from choicelens.estimation import comparison
from choicelens.estimation.fit import Fit
from choicelens.plots.style import (
    MARKERS,
    axes,
    colour,
    legend,
    legend_label,
    literal,
    source_note,
)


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
    for i, (name, table) in enumerate(tables.items()):
        label = legend_label(name)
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
        y = np.arange(len(rows), dtype=float)
        label = legend_label(truth_label)
        ax.vlines(
            truth.reindex(rows), y - 0.45, y + 0.45, color="black", linewidth=1.3, label=label
        )
    ax.set_yticks(range(len(rows)), map(str, rows))
    literal(*ax.get_yticklabels())
    ax.set_ylim(len(rows) - 0.5, -0.5)
    legend(ax)


def coefficients(fits: Mapping[str, Fit], *, title: str, truth: pd.Series) -> None:
    """The coefficients that `truth` names, as each fit estimates them."""
    tables = {
        label: pd.concat([fit.params, fit.conf_int()], axis=1).reindex(truth.index)
        for label, fit in fits.items()
    }
    intervals(
        tables,
        title=title,
        xlabel=f"coefficient, with 95% interval{source_note(fits)}",
        truth=truth,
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
        xlabel=f"coefficient over {ref}'s, with 95% interval{source_note(fits)}",
        truth=None if truth is None else comparison.ratios(truth, ref),
        truth_label=truth_label,
    )


def bars(table: pd.DataFrame, colours: Sequence[str], *, title: str, xlabel: str) -> None:
    """Horizontal bars: a group for each row, and a colour for each column."""
    ax = axes(title, height=1.8 + 0.08 * (len(table) + table.size))
    table = table.rename(columns=legend_label)
    table.plot.barh(ax=ax, color=colours, width=0.8, legend=False, xlabel=xlabel, ylabel="")
    literal(*ax.get_yticklabels())
    ax.axvline(0, color="black", linewidth=0.8)
    ax.grid(False, axis="y")
    ax.invert_yaxis()
    if len(colours) > 1:
        legend(ax)
