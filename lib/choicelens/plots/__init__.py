"""The course's figures."""

from choicelens.plots.curves import curves
from choicelens.plots.diagrams import diagram
from choicelens.plots.estimates import bars, coefficients, intervals, ratios
from choicelens.plots.leaks import audit, erased, heat_maps
from choicelens.plots.pictures import favourites, gallery, scenes
from choicelens.plots.style import (
    BLUE,
    BROWN,
    GREEN,
    GREY,
    ORANGE,
    PINK,
    RED,
    SKY,
    axes,
    colour,
    legend,
    theme,
)
from choicelens.plots.sweeps import sweep

__all__ = [
    "BLUE",
    "BROWN",
    "GREEN",
    "GREY",
    "ORANGE",
    "PINK",
    "RED",
    "SKY",
    "audit",
    "axes",
    "bars",
    "coefficients",
    "colour",
    "curves",
    "diagram",
    "erased",
    "favourites",
    "gallery",
    "heat_maps",
    "intervals",
    "legend",
    "ratios",
    "scenes",
    "sweep",
    "theme",
]
