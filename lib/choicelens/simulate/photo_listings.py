"""Simulated choices among any photographs whose quality is known."""

from dataclasses import replace
from typing import Literal

import numpy as np
import pandas as pd

from choicelens.data.choice_data import ChoiceData
from choicelens.errors import ChoiceError, require_one_of
from choicelens.simulate.choosing import logit_choices
from choicelens.simulate.holiday_houses import LISTINGS

TRUTH = {"price": -1.0, "rating": 0.5}
PRICE_NOISE_SD = 0.7


def listings(
    photos: pd.DataFrame,
    design: Literal["within pictures", "catalogue", "shown once"],
    n: int = 4000,
    seed: int = 0,
    *,
    markup: float = 0.7,
) -> ChoiceData:
    """Simulate choices among three listings, whose utility is `-price + 0.5 rating + quality`.

    Price is `markup` times the quality, plus noise; the rating is unrelated to either. The result's
    table keeps the columns of `photos`, with `quality` standardised, for checking.

    Parameters
    ----------
    photos : pandas.DataFrame
        A `photo` path and a `quality` in each row, as from `house_pictures` or
        `cl.datasets.photographs`.
    design : {"within pictures", "catalogue", "shown once"}
        Price and rating are drawn anew at each showing; or once for each picture; or no picture is
        shown twice, which allows at most a third as many choices as there are pictures.
    n : int, default 4000
        The number of choices.
    seed : int, default 0
        Fixes the random numbers.
    markup : float, default 0.7
        How much price rises with a standard deviation of quality. Zero randomises the price.

    Returns
    -------
    ChoiceData
        With the coefficients as its `truth`.

    Raises
    ------
    ChoiceError
        If there are no choices or too few pictures, or a picture cannot be read.

    Examples
    --------
    >>> import choicelens as cl
    >>> photos = cl.simulate.house_pictures("pictures", 30)
    >>> len(cl.simulate.listings(photos, "shown once"))
    10
    >>> len(cl.simulate.listings(photos, "catalogue", n=100))
    100
    """
    require_one_of("design", design, ["within pictures", "catalogue", "shown once"])
    if not {"photo", "quality"} <= set(photos) or len(photos) < len(LISTINGS) or n < 1:
        raise ChoiceError("Give three or more rows of `photo` and `quality`, and `n` of 1 or more.")
    rng = np.random.default_rng(seed)
    count = len(photos)
    alts = len(LISTINGS)
    if design == "shown once":
        n = min(n, count // alts)
        shown = rng.permutation(count)[: n * alts]
    else:
        shown = np.concatenate([rng.choice(count, alts, replace=False) for _ in range(n)])
    if design == "within pictures":
        noise, rating = rng.normal(size=(2, len(shown)))
    else:
        noise, rating = rng.normal(size=(2, count))[:, shown]
    quality = photos["quality"].to_numpy(float)
    quality = ((quality - quality.mean()) / quality.std())[shown]
    price = markup * quality + PRICE_NOISE_SD * noise
    utility = TRUTH["price"] * price + TRUTH["rating"] * rating + quality
    chosen = logit_choices(utility.reshape(n, alts), rng)
    table = photos.iloc[shown].reset_index(drop=True)
    table = table.assign(id=np.arange(n).repeat(alts), listing=LISTINGS * n, quality=quality)
    table = table.assign(price=price, rating=rating, chosen=chosen.ravel())
    data = ChoiceData.from_long(table, "id", "listing", "chosen", image="photo")
    label = f"simulated choices among {photos.attrs.get('label', 'pictures')}"
    return replace(data, label=label, truth=pd.Series(TRUTH))
