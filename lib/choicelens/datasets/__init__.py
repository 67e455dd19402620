"""Real choice data. `data/README.md` gives the source and terms of each."""

from choicelens.datasets.binary_outcomes import adult, mortgages
from choicelens.datasets.course_dilemmas import dilemmas
from choicelens.datasets.photo_collections import books, photographs, snacks
from choicelens.datasets.responses import moral_machine
from choicelens.datasets.travel_examples import commuters, rail_tickets, travel_mode
from choicelens.datasets.travel_surveys import SWISSMETRO_TRAITS, mtc, nhts, swissmetro
from choicelens.dilemmas import CHARACTERS, VARIABLES

__all__ = [
    "CHARACTERS", "SWISSMETRO_TRAITS", "VARIABLES", "adult", "books", "commuters", "dilemmas",
    "moral_machine", "mortgages", "mtc", "nhts", "photographs", "rail_tickets", "snacks",
    "swissmetro", "travel_mode",
]  # fmt: skip
