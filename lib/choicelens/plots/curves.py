"""Individuals' curves along a feature."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from choicelens.plots.figures import AxesGrid, panels_for
from choicelens.plots.style import GREY, RED, literal

MOST_CURVES = 30  # in a panel


def curves(
    panels: Mapping[str, pd.DataFrame],
    direction: int,
    *,
    title: str,
    ylabel: str = "prediction",
    ax: AxesGrid | None = None,
) -> np.ndarray:
    """Draw the first 30 individuals' curves of each model, in red where they go the wrong way.

    Parameters
    ----------
    panels : mapping of str to pandas.DataFrame
        For each panel's caption, a result of `cl.monotone.curves` or `cl.monotone.choice_curves`.
    direction : {1, -1}
        Whether the curves should rise or fall.
    title : str
        The heading.
    ylabel : str, default "prediction"
        The label of the vertical axis.
    ax : array of matplotlib.axes.Axes, optional
        Where to draw: axes for each panel, filled row by row.
        By default, a new figure in the course's theme.

    Returns
    -------
    numpy.ndarray of matplotlib.axes.Axes
        The panels: those given, or else the new figure's, as rows by columns.

    Raises
    ------
    ChoiceError
        If `ax` holds too few axes, or a prediction is not a number.

    Examples
    --------
    >>> import choicelens as cl
    >>> data = cl.simulate.confounded(200)
    >>> fit = cl.mnl("price + quality", data)
    >>> paths = cl.monotone.choice_curves(fit, data, "price", "p1", [3, 5, 7])
    >>> cl.plots.curves({"MNL": paths}, -1, title="Demand falls with price (simulated)").shape
    (1, 1)
    """
    from choicelens.monotone.measure import violations  # only now, since it brings torch

    inches = (min(10, 4.5 * len(panels)), 3.4)
    grid = panels_for(title, len(panels), ax, shape=(1, len(panels)), inches=inches, sharey=True)
    side = "left" if ax is None else "center"  # on given axes, the left is the title's
    for panel, (label, paths) in zip(grid.flat, panels.items(), strict=False):
        wrong = violations(paths, direction) > 0
        for path, is_wrong in zip(paths.to_numpy()[:MOST_CURVES], wrong, strict=False):
            shade = RED if is_wrong else GREY
            panel.plot(paths.columns, path, color=shade, linewidth=0.9, alpha=0.7)
        literal(panel.set_xlabel(str(paths.columns.name)))
        caption = f"{label}\n{wrong.mean():.1%} go the wrong way"
        literal(panel.set_title(caption, loc=side, fontsize=9, fontweight="normal"))
    literal(grid.flat[0].set_ylabel(ylabel))
    return grid
