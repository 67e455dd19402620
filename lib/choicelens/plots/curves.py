"""Individuals' curves along a feature."""

from collections.abc import Mapping

import matplotlib.pyplot as plt
import pandas as pd

from choicelens.plots.style import GREY, RED, heading, literal, theme

SHOWN = 30


def curves(
    panels: Mapping[str, pd.DataFrame], direction: int, *, title: str, ylabel: str = "prediction"
) -> None:
    """A panel for each result of `cl.monotone.curves`. Curves that go the wrong way are red."""
    from choicelens.monotone.measure import violations  # only now, since it brings torch

    theme()
    size = (min(10, 4.5 * len(panels)), 3.4)
    figure, grid = plt.subplots(
        1, len(panels), figsize=size, sharey=True, layout="constrained", squeeze=False
    )
    heading(figure, title)
    for ax, (label, paths) in zip(grid.flat, panels.items(), strict=True):
        wrong = violations(paths, direction) > 0
        for path, bad in zip(paths.to_numpy()[:SHOWN], wrong, strict=False):
            ax.plot(paths.columns, path, color=RED if bad else GREY, linewidth=0.9, alpha=0.7)
        literal(ax.set_xlabel(str(paths.columns.name)))
        caption = f"{label}\n{wrong.mean():.1%} go the wrong way"
        literal(ax.set_title(caption, fontsize=9, fontweight="normal"))
    literal(grid[0, 0].set_ylabel(ylabel))
