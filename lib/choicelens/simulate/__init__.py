"""Simulated choices with known coefficients, kept in the result's `truth`."""

from choicelens.simulate.commuters import classes, tastes
from choicelens.simulate.dilemmas import moral_machine
from choicelens.simulate.holiday_houses import house_pictures, houses
from choicelens.simulate.photo_listings import listings
from choicelens.simulate.purchases import confounded

__all__ = [
    "classes",
    "confounded",
    "house_pictures",
    "houses",
    "listings",
    "moral_machine",
    "tastes",
]
