"""Finding the highest of a latent class likelihood's many maxima."""

from dataclasses import replace

import numpy as np

from choicelens.estimation import newton
from choicelens.estimation.newton import Maximum
from choicelens.logit.latent.likelihood import ClassLikelihood

START_SPREADS = (0.2, 0.5, 1.0)  # in utility: how far the starts lie from the plain logit, in turn
EM_STEPS, CLIMB_STEPS = 3, 40
CLIMB_GAIN = 0.01  # in log-likelihood: a climb ends when a step promises less
SAME_TOP = 0.05  # in log-likelihood
# With more cases the starts are tried on a sample of the people, and the best few go on.
PILOT_CASES, LEAST_PILOT_PERSONS, FINALISTS, FINAL_WITHIN = 20_000, 1000, 3, 10.0


def search(
    likelihood: ClassLikelihood, plain: np.ndarray, starts: int, seed: int, max_iterations: int
) -> tuple[Maximum, int]:
    """The best maximum from several starts around the plain logit, and how many reached it."""
    rng = np.random.default_rng(seed)
    pilot = _pilot(likelihood, rng)
    by_em = replace(pilot, as_if_known=True)
    tops = []
    for turn in range(starts):
        start = _start(likelihood, plain, START_SPREADS[turn % len(START_SPREADS)], rng)
        start = newton.climb(by_em, start, CLIMB_GAIN, EM_STEPS).theta
        tops.append(newton.climb(pilot, start, CLIMB_GAIN, CLIMB_STEPS))
    tops.sort(key=lambda top: -top.derivatives.value)
    values = np.array([top.derivatives.value for top in tops]) / pilot.weights.mean()
    best = 0
    if pilot is not likelihood:
        distinct = np.append(True, np.diff(values) < -SAME_TOP) & (
            values > values[0] - FINAL_WITHIN
        )
        finalists = np.flatnonzero(distinct)[:FINALISTS].tolist()
        for i in finalists:
            tops[i] = newton.climb(likelihood, tops[i].theta, CLIMB_GAIN, CLIMB_STEPS)
        best = max(finalists, key=lambda i: tops[i].derivatives.value)
    theta = _in_order(likelihood, tops[best].theta)
    likelihood.check_classes(theta)
    reached = np.count_nonzero(np.abs(values - values[best]) < SAME_TOP)
    return newton.maximise(likelihood, theta, max_iterations), int(reached)


def _pilot(likelihood: ClassLikelihood, rng: np.random.Generator) -> ClassLikelihood:
    persons = len(likelihood.unit_weights)
    share = max(PILOT_CASES / len(likelihood.chosen), LEAST_PILOT_PERSONS / persons)
    return likelihood if share > 0.5 else likelihood.of_persons(rng.random(persons) < share)


def _start(
    likelihood: ClassLikelihood, plain: np.ndarray, spread: float, rng: np.random.Generator
) -> np.ndarray:
    """Classes of equal size, whose tastes differ at random. Equal ones would be a saddle."""
    classes = likelihood.classes
    noise = rng.standard_normal(classes.places.shape) * np.isin(
        classes.coefficients, classes.varying
    )
    start = np.zeros(len(classes.names))
    start[classes.places] = plain + spread * (noise - noise.mean(axis=0)) / likelihood.sizes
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
