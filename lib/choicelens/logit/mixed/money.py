"""The mean and the spread, over people, of their willingness to pay."""

import numpy as np

from choicelens.logit.mixed.distributions import moment
from choicelens.logit.mixed.tastes import Tastes


def rows(tastes: Tastes, price: int, count: int) -> list[str]:
    """The names of the `moments` of the first `count` coefficients."""
    valued, varying = _valued(tastes, price, count)
    names = tastes.coefficients
    return [names[k] for k in valued] + [f"sd:{names[k]}" for k in varying]


def moments(tastes: Tastes, theta: np.ndarray, price: int, count: int) -> np.ndarray:
    """The mean of each `-coefficient / price`, and then the spreads of those that vary."""
    covariance = np.zeros((len(tastes.coefficients),) * 2)
    factor = tastes.cholesky(theta)
    covariance[np.ix_(tastes.places, tastes.places)] = factor @ factor.T
    spreads = np.sqrt(covariance.diagonal())
    distributions = [tastes.random.get(name, "normal") for name in tastes.coefficients]

    def of_value(k: int, power: int) -> float:
        if tastes.money is not None:  # the taste is in money already
            return moment(distributions[k], theta[k], spreads[k], power)
        # Weighting people by a power of a lognormal price shifts what is correlated with it.
        location = theta[k] - power * covariance[k, price]
        of_price = moment(distributions[price], theta[price], spreads[price], -power)
        return (-1) ** power * moment(distributions[k], location, spreads[k], power) * of_price

    valued, varying = _valued(tastes, price, count)
    variances = [of_value(k, 2) - of_value(k, 1) ** 2 for k in varying]
    return np.append([of_value(k, 1) for k in valued], np.sqrt(np.clip(variances, 0, None)))


def _valued(tastes: Tastes, price: int, count: int) -> tuple[list[int], list[int]]:
    """The coefficients that have a value in money, and those whose value differs between people."""
    valued = [k for k in range(count) if k != price]
    all_vary = price in tastes.places and tastes.money is None
    return valued, [k for k in valued if all_vary or k in tastes.places]
