"""Finding the highest of a latent class likelihood's many maxima."""

from dataclasses import replace
from itertools import compress
from typing import NamedTuple

import numpy as np

from choicelens.estimation import newton
from choicelens.estimation.newton import Maximum
from choicelens.logit.latent.likelihood import ClassLikelihood

STARTS_A_CLASS = 10  # for each class beyond the first
RIVALLED_STARTS = 40  # at least, if those end at several tops that are nearly as good
NEARLY_AS_GOOD = 10.0  # in log-likelihood
START_SPREAD = 1.0  # in utility: how far a class starts from the plain logit
CLIMB_STEPS = 50
CLIMB_GAIN = 0.01  # in log-likelihood: a climb ends when a step promises less
SAME_TOP = 0.05  # in log-likelihood
# With more cases the starts are tried on a sample of the people, and the best few go on.
PILOT_CASES, LEAST_PILOT_PERSONS, FINALISTS = 10_000, 1000, 3


class Solution(NamedTuple):
    """The best maximum, the number of starts, and how many of them ended there."""

    maximum: Maximum
    starts: int
    reached: int


def search(
    likelihood: ClassLikelihood,
    plain: np.ndarray,
    starts: int | None,
    seed: int,
    max_iterations: int,
) -> Solution:
    """Climb from several starts around the plain logit, and check the highest top."""
    rng = np.random.default_rng(seed)
    pilot = replace(_pilot(likelihood, rng), dtype=np.float32)

    def climbs(count: int) -> list[Maximum]:
        return [_climb(pilot, _start(likelihood, plain, rng)) for _ in range(count)]

    tops = climbs(starts or STARTS_A_CLASS * (likelihood.classes.count - 1))
    if starts is None and len(_contenders(pilot, tops)) > 1:
        tops += climbs(RIVALLED_STARTS - len(tops))
    finalists = _contenders(pilot, tops)[:FINALISTS]
    finals = [_climb(likelihood, top.theta) for top in finalists]
    best = int(_heights(likelihood, finals).argmax())
    gaps = _heights(pilot, tops) - _heights(pilot, finalists)[best]
    theta = _in_order(likelihood, finals[best].theta)
    likelihood.check_classes(theta)
    maximum = newton.maximise(likelihood, theta, max_iterations)
    return Solution(maximum, len(tops), int(np.sum(np.abs(gaps) < SAME_TOP)))


def _climb(likelihood: ClassLikelihood, start: np.ndarray) -> Maximum:
    return newton.climb(likelihood, start, CLIMB_GAIN, CLIMB_STEPS)


def _heights(likelihood: ClassLikelihood, tops: list[Maximum]) -> np.ndarray:
    return np.array([top.derivatives.value for top in tops]) / likelihood.weights.mean()


def _contenders(likelihood: ClassLikelihood, tops: list[Maximum]) -> list[Maximum]:
    """The distinct tops that are nearly as good as the best, from the best down."""
    tops = sorted(tops, key=lambda top: -top.derivatives.value)
    heights = _heights(likelihood, tops)
    distinct = np.append(True, np.diff(heights) < -SAME_TOP)
    return list(compress(tops, distinct & (heights > heights[0] - NEARLY_AS_GOOD)))


def _pilot(likelihood: ClassLikelihood, rng: np.random.Generator) -> ClassLikelihood:
    persons = len(likelihood.unit_weights)
    share = max(PILOT_CASES / len(likelihood.chosen), LEAST_PILOT_PERSONS / persons)
    return likelihood if share > 0.5 else likelihood.of_persons(rng.random(persons) < share)


def _start(likelihood: ClassLikelihood, plain: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Classes of equal size, whose tastes differ at random. Equal ones would be a saddle."""
    classes = likelihood.classes
    noise = rng.standard_normal(classes.places.shape) * np.isin(
        classes.coefficients, classes.varying
    )
    start = np.zeros(len(classes.names))
    start[classes.places] = plain + START_SPREAD * (noise - noise.mean(axis=0)) / likelihood.sizes
    return start


def _in_order(likelihood: ClassLikelihood, theta: np.ndarray) -> np.ndarray:
    """Put the classes in order of falling size. One that has a fixed parameter keeps its number."""
    classes, fixed = likelihood.classes, ~likelihood.free
    if fixed[classes.membership_places].any():
        return theta
    pinned = (fixed[classes.places] & np.isin(classes.coefficients, classes.varying)).any(axis=1)
    shares = np.exp(classes.log_shares(theta, likelihood.traits)) @ likelihood.unit_weights
    order, loose = np.arange(classes.count), np.flatnonzero(~pinned)
    order[loose] = loose[np.argsort(-shares[loose], kind="stable")]
    return classes.reordered(theta, order)
