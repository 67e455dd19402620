"""What a plot is drawn on: a new figure in the course's theme, or the axes that a user gives."""

import inspect
import io
from collections.abc import Sequence
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes

from choicelens.errors import ChoiceError
from choicelens.plots.style import THEME, literal

AxesGrid = Axes | Sequence[Axes] | np.ndarray
HEADING: dict[str, Any] = {"fontweight": "bold", "fontsize": 11, "parse_math": False}


class Quiet:
    """A value for which a notebook prints nothing, since it shows the figure anyway."""

    def _ipython_display_(self) -> None:
        pass


class Panels(Quiet, np.ndarray):
    """The axes of a new figure, as rows by columns."""


class ThemedAxes(Quiet, Axes):
    """Axes on which everything is drawn in the theme, whatever matplotlib's settings are."""


# An artist reads the settings when it is made and drawn, which may be long after its axes were
# made. So each method such as `plot`, `hist` or `text` puts the theme in force while it runs.
in_theme: Any = plt.rc_context(THEME)
for name, method in [*vars(Axes).items(), ("draw", Axes.draw)]:
    if inspect.isfunction(method) and not name.startswith("_"):
        setattr(ThemedAxes, name, in_theme(method))


def axes(
    title: str, xlabel: str = "", ylabel: str = "", height: float = 3.6, *, ax: Axes | None = None
) -> Axes:
    """Labelled axes for a plot of your own, in a new figure with the course's look.

    Parameters
    ----------
    title : str
        The heading. It is shown as written, as are the labels, so `$` starts no formula.
    xlabel, ylabel : str, default ""
        The labels of the horizontal and the vertical axis.
    height : float, default 3.6
        The new figure's height in inches. Its width is 8.
    ax : matplotlib.axes.Axes, optional
        Existing axes to label, in place of a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The labelled axes.

    Examples
    --------
    >>> import choicelens as cl
    >>> ax = cl.plots.axes("Demand falls with price", "price", "share")
    >>> lines = ax.plot([1, 2, 3], [0.6, 0.4, 0.3])
    >>> ax.figure.savefig("demand.png")
    """
    if ax is None:
        ax = new_panels(title, (1, 1), (8, height)).item()
    else:
        ax.set_title(title, loc="left", **HEADING)
    literal(ax.set_xlabel(xlabel), ax.set_ylabel(ylabel))
    return ax


def new_panels(title: str, shape: Sequence[int], inches: Any, **options: Any) -> np.ndarray:
    """The axes of a new figure in the theme, with `shape` as rows by columns.

    `inches` is its width and height, and `options` are those of `Figure.subplots`.
    """
    # Outside the theme: a notebook's first figure sets up its backend, and leaving `rc_context`
    # would undo that, so that no later figure was shown.
    figure = plt.figure(figsize=inches, dpi=THEME["figure.dpi"], layout="constrained")
    with plt.rc_context(THEME):
        figure.set_facecolor("white")
        figure.suptitle(title, x=0.01, ha="left", **HEADING)
        options["subplot_kw"] = {"axes_class": ThemedAxes}
        grid = figure.subplots(*shape, squeeze=False, **options)
        for ax in grid.flat:  # ticks are made only when drawn, and their number follows this size
            ax.tick_params(labelsize=THEME["xtick.labelsize"])
    return grid.view(Panels)


def panels_for(title: str, count: int, ax: AxesGrid | None, **new: Any) -> np.ndarray:
    """Axes for so many panels under a title: the user's, or `new_panels` with those options."""
    if ax is None:
        return new_panels(title, **new)
    given = np.atleast_1d(np.asanyarray(ax))
    if given.size < count:
        raise ChoiceError(f"This plot has {count} panels, and `ax` holds only {given.size} axes.")
    # The figure's own heading is the user's. The blank lines lift this one over the captions.
    given.flat[0].set_title(f"{title}\n\n", loc="left", **HEADING)
    return given


def legend(ax: Axes) -> None:
    """Put a legend below the figure, where it hides nothing.

    Parameters
    ----------
    ax : matplotlib.axes.Axes
        Axes whose lines have labels, in a figure with constrained layout, as from `axes`.

    Examples
    --------
    >>> import choicelens as cl
    >>> ax = cl.plots.axes("Demand falls with price", "price", "share")
    >>> lines = ax.plot([1, 2, 3], [0.6, 0.4, 0.3], label="car")
    >>> cl.plots.legend(ax)
    >>> ax.figure.legends[0].get_texts()[0].get_text()
    'car'
    """
    _, labels = ax.get_legend_handles_labels()
    columns = 2 if len(labels) in (2, 4) else 3
    with plt.rc_context(THEME):
        box = ax.figure.legend(loc="outside lower center", ncols=columns, frameon=False)
    literal(*box.get_texts())


def update_legend(ax: Axes) -> None:
    """Give a plot its legend: below a figure of ours, and within the axes in a user's figure."""
    if isinstance(ax, ThemedAxes):
        ax.figure.legends.clear()
        legend(ax)
    else:
        literal(*ax.legend().get_texts())


def as_png(drawn: Axes | np.ndarray) -> bytes:
    """Close the figure that a plot has made, and return it as a PNG file's content."""
    figure = np.ravel(np.asarray(drawn))[0].figure
    picture = io.BytesIO()
    figure.savefig(picture, format="png")
    plt.close(figure)
    return picture.getvalue()
