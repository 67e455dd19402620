"""Estimates with their intervals, and bars."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from choicelens.estimation import comparison
from choicelens.estimation.fit import Fit
from choicelens.plots.figures import axes, update_legend
from choicelens.plots.style import MARKERS, colour, legend_label, literal, source_note


def intervals(
    tables: Mapping[str, pd.DataFrame],
    *,
    title: str,
    xlabel: str,
    truth: pd.Series | None = None,
    truth_label: str = "truth",
    ax: Axes | None = None,
) -> Axes:
    """Draw estimates with their intervals, with a row for each quantity.

    Parameters
    ----------
    tables : mapping of str to pandas.DataFrame
        For each name in the legend, a table with a row for each quantity. Its first column is the
        estimate, and `lower` and `upper` are the interval. A missing estimate is a withheld one.
    title : str
        The heading.
    xlabel : str
        The label of the horizontal axis.
    truth : pandas.Series, optional
        A reference value for each quantity, drawn as a black line.
    truth_label : str, default "truth"
        The reference's name in the legend.
    ax : matplotlib.axes.Axes, optional
        Where to draw, in your own style. By default, a new figure in the course's theme.

    Returns
    -------
    matplotlib.axes.Axes
        The axes drawn on.

    Examples
    --------
    >>> import choicelens as cl
    >>> fit = cl.mnl("price + quality", cl.simulate.confounded(200))
    >>> shares = {"MNL": fit.share_intervals()}
    >>> ax = cl.plots.intervals(shares, title="Market shares (simulated)", xlabel="share")
    >>> [label.get_text() for label in ax.get_yticklabels()]
    ['p1', 'p2']
    """
    rows = list(dict.fromkeys(row for table in tables.values() for row in table.index))
    ax = axes(title, xlabel, height=1.6 + len(rows) * (0.13 + 0.06 * len(tables)), ax=ax)
    for i, (name, table) in enumerate(tables.items()):
        estimate = table.iloc[:, 0]
        label = legend_label(name)
        if estimate.isna().any():
            label += ": not identified" + ("" if estimate.isna().all() else " where missing")
        offset = (i - (len(tables) - 1) / 2) * 0.7 / len(tables)  # side by side within a row
        y = [rows.index(row) + offset for row in table.index]
        shade = colour(label, i)
        ax.hlines(y, table["lower"], table["upper"], color=shade, linewidth=1.3)
        ax.plot(estimate, y, MARKERS[i % len(MARKERS)], color=shade, markersize=4.5, label=label)
    places = np.arange(len(rows))
    if truth is not None:
        x = truth.reindex(rows)
        label = legend_label(truth_label)
        ax.vlines(x, places - 0.45, places + 0.45, color="black", linewidth=1.3, label=label)
    ax.set_yticks(places, map(str, rows))
    literal(*ax.get_yticklabels())
    ax.set_ylim(len(rows) - 0.5, -0.5)
    update_legend(ax)
    return ax


def coefficients(
    fits: Mapping[str, Fit], *, title: str, truth: pd.Series, ax: Axes | None = None
) -> Axes:
    """Draw each fit's coefficients and their 95% intervals against the true values.

    Parameters
    ----------
    fits : mapping of str to Fit
        The fits, by their names in the legend.
    title : str
        The heading.
    truth : pandas.Series
        The true values, by coefficient. Only these coefficients are drawn.
    ax : matplotlib.axes.Axes, optional
        Where to draw, in your own style. By default, a new figure in the course's theme.

    Returns
    -------
    matplotlib.axes.Axes
        The axes drawn on.

    Examples
    --------
    >>> import choicelens as cl
    >>> data = cl.simulate.confounded(200)
    >>> fits = {"MNL": cl.mnl("price + quality", data)}
    >>> ax = cl.plots.coefficients(fits, truth=data.truth, title="Omitted style biases price")
    >>> [label.get_text() for label in ax.get_yticklabels()]
    ['price', 'quality']
    """
    tables = {}
    for label, fit in fits.items():
        tables[label] = pd.concat([fit.params, fit.conf_int()], axis=1).reindex(truth.index)
    xlabel = f"coefficient, with 95% interval{source_note(fits)}"
    return intervals(tables, title=title, xlabel=xlabel, truth=truth, ax=ax)


def ratios(
    fits: Mapping[str, Fit],
    ref: str = "Girl",
    *,
    title: str = "Coefficients on one scale",
    truth: Fit | pd.Series | None = None,
    truth_label: str = "truth",
    ax: Axes | None = None,
) -> Axes:
    """Draw each fit's coefficients as multiples of one of them, with 95% intervals.

    Ratios can be compared between models whose errors differ in scale. Constants are left out.

    Parameters
    ----------
    fits : mapping of str to Fit
        The fits, by their names in the legend.
    ref : str, default "Girl"
        The coefficient by which the others are divided.
    title : str, default "Coefficients on one scale"
        The heading.
    truth : Fit or pandas.Series, optional
        Reference coefficients, whose ratios are drawn as black lines.
    truth_label : str, default "truth"
        The reference's name in the legend.
    ax : matplotlib.axes.Axes, optional
        Where to draw, in your own style. By default, a new figure in the course's theme.

    Returns
    -------
    matplotlib.axes.Axes
        The axes drawn on.

    Raises
    ------
    ChoiceError
        If a fit has no coefficient `ref`.

    Examples
    --------
    >>> import choicelens as cl
    >>> data = cl.simulate.confounded(200)
    >>> fits = {"MNL": cl.mnl("price + quality", data)}
    >>> ax = cl.plots.ratios(fits, "quality", truth=data.truth)
    >>> ax.get_xlabel()
    "coefficient over quality's, with 95% interval (simulated...)"
    """
    tables = {}
    for label, fit in fits.items():
        scaled = comparison.ratios(fit, ref)
        known = {name: fit.ratio(name, ref) for name in scaled.dropna().index}
        tables[label] = pd.DataFrame(known, ["estimate", "lower", "upper"]).T.reindex(scaled.index)
    xlabel = f"coefficient over {ref}'s, with 95% interval{source_note(fits)}"
    truth = None if truth is None else comparison.ratios(truth, ref)
    labels = {"title": title, "xlabel": xlabel, "truth_label": truth_label}
    return intervals(tables, truth=truth, ax=ax, **labels)


def bars(
    table: pd.DataFrame, colours: Sequence[str], *, title: str, xlabel: str, ax: Axes | None = None
) -> Axes:
    """Draw horizontal bars, with a group for each row of a table.

    Parameters
    ----------
    table : pandas.DataFrame
        The bars' lengths. Its index labels the groups, and its columns the legend.
    colours : sequence of str
        A colour for each column. With only one there is no legend.
    title : str
        The heading.
    xlabel : str
        The label of the horizontal axis.
    ax : matplotlib.axes.Axes, optional
        Where to draw, in your own style. By default, a new figure in the course's theme.

    Returns
    -------
    matplotlib.axes.Axes
        The axes drawn on.

    Examples
    --------
    >>> import choicelens as cl
    >>> shares = cl.datasets.travel_mode().shares().to_frame("observed")
    >>> ax = cl.plots.bars(shares, [cl.plots.BLUE], title="Modes chosen", xlabel="share")
    >>> len(ax.patches)
    4
    """
    ax = axes(title, height=1.8 + 0.08 * (len(table) + table.size), ax=ax)
    table = table.rename(columns=legend_label)
    table.plot.barh(ax=ax, color=colours, width=0.8, legend=False, xlabel=xlabel, ylabel="")
    literal(*ax.get_yticklabels())
    ax.axvline(0, color="black", linewidth=0.8)
    ax.grid(visible=True, axis="x")
    ax.grid(visible=False, axis="y")
    ax.yaxis.set_inverted(True)
    if len(colours) > 1:
        update_legend(ax)
    return ax
