"""Simulated purchases, in which a logit that is linear in the table gets price wrong."""

from dataclasses import replace

import numpy as np
import pandas as pd

from choicelens.data.arguments import whole_number
from choicelens.data.choice_data import ChoiceData
from choicelens.simulate.choosing import logit_choices

TRUTH = {"price": -1.0, "quality": 0.5}


def confounded(
    n: int, seed: int = 0, *, alts: int = 2, weighted: bool = False, cases_a_person: int = 1
) -> ChoiceData:
    """Simulate purchases in which `price` goes with a pull that is not linear in its causes.

    Utility is `-price + 0.5 quality + pull(age, style)`, so a logit that leaves the pull out, or
    enters `age` and `style` linearly, gets price wrong.

    Parameters
    ----------
    n : int
        The number of cases, 1 or more.
    seed : int, default 0
        Fixes the random numbers.
    alts : int, default 2
        The number of products in each case, 2 or more.
    weighted : bool, default False
        Whether the cases carry sampling weights, which are larger for the young.
    cases_a_person : int, default 1
        How many cases each person has. A person keeps their age, and half the time meets their
        first offers again and answers as before, so their cases are far from independent.

    Returns
    -------
    ChoiceData
        Each product has a `price`, a `quality` and a `style`, and each buyer an `age`. `truth`
        holds the coefficients of the first two.

    Raises
    ------
    ChoiceError
        If a number is too small.

    Examples
    --------
    >>> import choicelens as cl
    >>> data = cl.simulate.confounded(2000)
    >>> data.truth.to_dict()
    {'price': -1.0, 'quality': 0.5}
    >>> print(cl.mnl("price + quality", data).params["price"].round(1))
    -0.4
    """
    n, alts = whole_number("n", n), whole_number("alts", alts, least=2)
    cases_a_person = whole_number("cases_a_person", cases_a_person)
    rng = np.random.default_rng(seed)
    person = np.arange(n) // cases_a_person
    age = rng.uniform(20, 70, person[-1] + 1)[person, None]
    style = rng.uniform(-2, 2, (n, alts))
    maturity = (age - 45) / 25  # from -1 to 1
    pull = np.cos(1.5 * style) + 0.6 * maturity * style + np.linspace(-0.5, 0.5, alts) * maturity**2
    price = 5 + 0.6 * pull + rng.normal(0, 0.8, (n, alts))
    quality = rng.normal(0, 1, (n, alts))
    chosen = logit_choices(TRUTH["price"] * price + TRUTH["quality"] * quality + pull, rng)
    # The case whose offers and answer each one shows: its person's first, or its own.
    source = np.where(rng.random(n) < 0.5, person * cases_a_person, np.arange(n))
    ids: dict[str, object] = {"case": np.arange(n).repeat(alts), "person": person.repeat(alts)}
    ids["product"] = [f"p{j + 1}" for j in range(alts)] * n
    offers = {"chosen": chosen, "price": price, "quality": quality, "style": style}
    traits = {"age": age.repeat(alts), "weight": np.exp(-maturity).repeat(alts)}
    table = pd.DataFrame(ids | {name: x[source].ravel() for name, x in offers.items()} | traits)
    weight = "weight" if weighted else None
    chooser = "person" if cases_a_person > 1 else None
    data = ChoiceData.from_long(table, "case", "product", "chosen", weight=weight, person=chooser)
    return replace(data, label="simulated purchases", truth=pd.Series(TRUTH))
