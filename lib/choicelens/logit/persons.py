"""Who keeps one set of tastes, in the models where tastes differ between people."""

import numpy as np
import pandas as pd

from choicelens.data import ids
from choicelens.data.choice_data import ChoiceData


def codes(data: ChoiceData, *, panel: bool) -> np.ndarray:
    """(cases,): each one's person, counted from zero. Outside a panel, each case is its own."""
    if not panel or data.persons is None:
        return np.arange(len(data))
    return np.unique(data.persons, return_inverse=True)[1]


def file_order(data: ChoiceData, persons: np.ndarray) -> np.ndarray:
    """(persons,): how many others appear before each one in the table."""
    beyond = len(data.table)
    # A wide table was stacked an alternative at a time, in the order of its lines.
    lines = data.rows if data.layout.alt else pd.factorize(data.table.index)[0][data.rows]
    firsts = np.full(persons.max() + 1, beyond)
    np.minimum.at(firsts, persons, np.where(data.available, lines, beyond).min(axis=0))
    return firsts.argsort(kind="stable").argsort()


def index(data: ChoiceData, *, panel: bool) -> pd.Index:
    """The ids of the persons, in the order of their `codes`."""
    if not panel or data.persons is None or data.layout.person is None:
        return data.cases
    by_row, known = ids.coded(data.table, [data.layout.person])
    first_cases = np.unique(data.persons, return_index=True)[1]
    return known[by_row[data.rows.max(axis=0)[first_cases]]]
