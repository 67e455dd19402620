"""The course's figures.

Each plot makes a new figure in the course's theme, or draws on the axes given as `ax`, and returns
the axes. Only `theme` changes matplotlib's settings.
"""

from choicelens.plots.curves import curves
from choicelens.plots.diagrams import diagram
from choicelens.plots.estimates import bars, coefficients, intervals, ratios
from choicelens.plots.figures import axes, legend
from choicelens.plots.leaks import audit, erased, heat_maps
from choicelens.plots.pictures import favourites, gallery, scenes
from choicelens.plots.style import BLUE, BROWN, GREEN, GREY, ORANGE, PINK, RED, SKY, colour, theme
from choicelens.plots.sweeps import sweep

__all__ = [
    "BLUE", "BROWN", "GREEN", "GREY", "ORANGE", "PINK", "RED", "SKY", "audit", "axes", "bars",
    "coefficients", "colour", "curves", "diagram", "erased", "favourites", "gallery", "heat_maps",
    "intervals", "legend", "ratios", "scenes", "sweep", "theme",
]  # fmt: skip
