"""The vocabulary of Moral Machine dilemmas, shared by their reader, simulator and renderer."""

import pandas as pd

from choicelens.data.choice_data import ChoiceData

SIDES = ["ahead", "aside"]  # who dies if the car goes straight, and who if it swerves
CHARACTERS = [
    "Man", "Woman", "Pregnant", "Stroller", "OldMan", "OldWoman", "Boy", "Girl", "Homeless",
    "LargeWoman", "LargeMan", "Criminal", "MaleExecutive", "FemaleExecutive", "FemaleAthlete",
    "MaleAthlete", "FemaleDoctor", "MaleDoctor", "Dog", "Cat",
]  # fmt: skip
# The variables of a dilemma between two groups of pedestrians. `Barrier` joins them otherwise.
VARIABLES = ["CrossingSignal", *CHARACTERS]
MOST_CHARACTERS = 5  # on one side


def as_choice_data(table: pd.DataFrame) -> ChoiceData:
    """Index a table of dilemmas that has the reader's column names."""
    return ChoiceData.from_long(table, "ResponseID", "side", "Saved", person="UserID")
