"""Simulated commuters who choose many times, and whose tastes differ."""

from dataclasses import replace

import numpy as np
import pandas as pd

from choicelens.data.arguments import whole_number
from choicelens.data.choice_data import ChoiceData
from choicelens.simulate.choosing import logit_choices

VARIABLES = ["price", "time", "comfort"]
MEANS = {"price": -1.0, "time": -1.0, "comfort": 0.5}
SPREADS = {"time": 0.6, "comfort": 1.0}
# The thrifty, and then the hurried, who are commoner among those with a high income.
CLASSES = {"price": (-1.5, -0.4), "time": (-0.4, -1.6), "comfort": (0.2, 1.0)}
MEMBERSHIP = {"membership:class2": -0.7, "membership:income:class2": 1.0}


def tastes(persons: int, seed: int = 0, *, cases_a_person: int = 8, alts: int = 3) -> ChoiceData:
    """Simulate commuters whose tastes for time and comfort are normally distributed.

    Parameters
    ----------
    persons : int
        Their number, 1 or more.
    seed : int, default 0
        Fixes the random numbers.
    cases_a_person : int, default 8
        How many choices each makes.
    alts : int, default 3
        The number of routes in each case, 2 or more.

    Returns
    -------
    ChoiceData
        Each route has a `price`, a `time` and a `comfort`. `truth` holds the parameters of
        `cl.mixed`, and the columns `true_time` and `true_comfort` each person's coefficients.

    Raises
    ------
    ChoiceError
        If a number is too small.

    Examples
    --------
    >>> import choicelens as cl
    >>> cl.simulate.tastes(100).truth.to_dict()
    {'price': -1.0, 'time': -1.0, 'comfort': 0.5, 'sd:time': 0.6, 'sd:comfort': 1.0}
    """
    persons, rng = whole_number("persons", persons), np.random.default_rng(seed)
    own = pd.DataFrame({x: rng.normal(MEANS[x], SPREADS.get(x, 0), persons) for x in VARIABLES})
    traits = own[list(SPREADS)].add_prefix("true_")
    truth = MEANS | {f"sd:{name}": spread for name, spread in SPREADS.items()}
    return _commutes(own, traits, cases_a_person, alts, rng, truth)


def classes(persons: int, seed: int = 0, *, cases_a_person: int = 8, alts: int = 3) -> ChoiceData:
    """Simulate commuters of two kinds: the thrifty, and the hurried, who are a third or so.

    Parameters
    ----------
    persons : int
        Their number, 1 or more.
    seed : int, default 0
        Fixes the random numbers.
    cases_a_person : int, default 8
        How many choices each makes.
    alts : int, default 3
        The number of routes in each case, 2 or more.

    Returns
    -------
    ChoiceData
        Each route has a `price`, a `time` and a `comfort`, and each person a standardised `income`
        and a `true_class`. `truth` holds the parameters of `cl.latent_class` with
        `membership="income"`.

    Raises
    ------
    ChoiceError
        If a number is too small.

    Examples
    --------
    >>> import choicelens as cl
    >>> cl.simulate.classes(100).truth[["price:class1", "price:class2"]].tolist()
    [-1.5, -0.4]
    """
    persons, rng = whole_number("persons", persons), np.random.default_rng(seed)
    income, (constant, slope) = rng.standard_normal(persons), MEMBERSHIP.values()
    hurried = (constant + slope * income + rng.logistic(size=persons) > 0).astype(int)
    traits = pd.DataFrame({"income": income, "true_class": hurried + 1})
    truth = {f"{x}:class{c + 1}": CLASSES[x][c] for x in VARIABLES for c in range(2)} | MEMBERSHIP
    return _commutes(pd.DataFrame(CLASSES).iloc[hurried], traits, cases_a_person, alts, rng, truth)


def _commutes(
    coefficients: pd.DataFrame,
    traits: pd.DataFrame,
    cases_a_person: int,
    alts: int,
    rng: np.random.Generator,
    truth: dict[str, float],
) -> ChoiceData:
    """The choices of people who each have a row of coefficients and of traits."""
    alts = whole_number("alts", alts, least=2)
    person = np.arange(len(traits)).repeat(whole_number("cases_a_person", cases_a_person))
    x = rng.uniform([1, 1, 0], [4, 4, 2], (len(person), alts, len(VARIABLES)))
    utilities = (x @ coefficients[VARIABLES].to_numpy()[person, :, None])[..., 0]
    table = pd.DataFrame(
        {"case": np.arange(len(person)).repeat(alts), "person": person.repeat(alts)}
    )
    table["route"] = [f"r{j + 1}" for j in range(alts)] * len(person)
    table["chosen"] = logit_choices(utilities, rng).ravel()
    table[VARIABLES] = x.reshape(-1, len(VARIABLES))
    table = table.join(traits, on="person")
    data = ChoiceData.from_long(table, "case", "route", "chosen", person="person")
    return replace(data, label="simulated commuters", truth=pd.Series(truth))
