"""Simulated choices with known coefficients, kept in the result's `truth`."""

from dataclasses import replace

import numpy as np
import pandas as pd

from choicelens.data.choice_data import ChoiceData
from choicelens.errors import ChoiceError
from choicelens.simulate.dilemmas import moral_machine
from choicelens.simulate.holiday_houses import house_pictures, houses
from choicelens.simulate.photo_listings import listings

__all__ = ["confounded", "house_pictures", "houses", "listings", "moral_machine"]


def confounded(
    n: int, seed: int = 0, *, alts: int = 2, weighted: bool = False, cases_a_person: int = 1
) -> ChoiceData:
    """Purchases in which `price` goes with a pull that is not linear in `age` and `style`.

    Utility is `-price + 0.5 quality + pull(age, style)`, so a logit that leaves the pull out, or
    enters its causes linearly, gets price wrong. With `weighted`, the young carry larger sampling
    weights. With several cases a person, a person keeps their age, and half the time meets their
    first offers again and answers as before, so their cases are far from independent.
    """
    if n < 1 or alts < 2 or cases_a_person < 1:
        raise ChoiceError("`n` and `cases_a_person` must be 1 or more, and `alts` 2 or more.")
    rng = np.random.default_rng(seed)
    person = np.arange(n) // cases_a_person
    age = rng.uniform(20, 70, person[-1] + 1)[person, None]
    style = rng.uniform(-2, 2, (n, alts))
    maturity = (age - 45) / 25
    pull = np.cos(1.5 * style) + 0.6 * maturity * style + np.linspace(-0.5, 0.5, alts) * maturity**2
    price = 5 + 0.6 * pull + rng.normal(0, 0.8, (n, alts))
    quality = rng.normal(0, 1, (n, alts))
    truth = pd.Series({"price": -1.0, "quality": 0.5})
    utility = truth["price"] * price + truth["quality"] * quality + pull
    utility += rng.gumbel(size=(n, alts))
    met = np.where(rng.random(n) < 0.5, person * cases_a_person, np.arange(n))
    table = pd.DataFrame(
        {
            "case": np.arange(n).repeat(alts),
            "person": person.repeat(alts),
            "product": [f"p{j + 1}" for j in range(alts)] * n,
            "chosen": (utility == utility.max(axis=1, keepdims=True))[met].ravel(),
            "price": price[met].ravel(),
            "quality": quality[met].ravel(),
            "style": style[met].ravel(),
            "age": age.repeat(alts),
            "weight": np.exp(-maturity).repeat(alts),
        }
    )
    data = ChoiceData.from_long(
        table,
        *("case", "product", "chosen"),
        weight="weight" if weighted else None,
        person="person" if cases_a_person > 1 else None,
    )
    return replace(data, label="simulated purchases", truth=truth)
