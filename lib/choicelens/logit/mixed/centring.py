"""Moving each person's draws to the tastes that their own choices make likely.

Someone who chose many times is well described by few of the population's tastes, so most plain
draws are wasted on them. Importance sampling draws from a normal approximation to their posterior
instead, and weights the draws so that their mean is still the likelihood.
"""

from dataclasses import replace
from functools import partial

import numpy as np
from scipy.special import softmax

from choicelens.logit.mixed.draws import Draws
from choicelens.logit.mixed.panels import PIECE_VALUES, Panel, in_parallel
from choicelens.logit.mixed.tastes import Tastes

NEWTON_STEPS = 6
FIRST_STRIDE, STRIDE_DECAY = 1.5, 0.7  # in standard deviations; the decay ends any oscillation
PROBE_STEP = 1e-4
# A logit's posterior has longer tails than a normal, so the draws are spread as if the person had
# made only this share of their choices.
TEMPERING = 0.5
# With many draws, it pays to measure each posterior with a trial sample, and to move them again.
REFINE_FROM, TRIAL_DRAWS, TRIALS = 1024, 512, 2
WIDENING = 1.3  # of the variance that a trial measures, for the same reason as the tempering


def centred(
    draws: Draws,
    panels: list[Panel],
    tastes: Tastes,
    theta: np.ndarray,
    tempering: float = TEMPERING,
) -> Draws:
    """The same draws, moved to each person's posterior under some parameters.

    Halton's stay as they are, so that they match other packages', and so do those of people who
    chose once, whose posterior is little narrower than the population.
    """
    persons, dimensions = draws.shifts.shape
    if draws.sequence == "halton" or not dimensions or all(x.shape[1] == 1 for _, x, _ in panels):
        return draws
    centres, roots = np.empty((persons, dimensions, 1)), np.empty((persons, dimensions, dimensions))
    pieces = [
        piece for panel in panels for piece in panel.pieces(PIECE_VALUES // (8 * panel.x[0].size))
    ]
    posteriors = in_parallel(
        partial(_posterior, tastes=tastes, theta=theta, tempering=tempering), pieces
    )
    for piece, posterior in zip(pieces, posteriors, strict=True):
        centres[piece.persons], roots[piece.persons] = posterior
    draws = replace(draws, centres=centres, roots=roots)
    for _ in range(TRIALS if draws.count >= REFINE_FROM else 0):
        draws = _refined(draws, panels, tastes, theta)
    return draws


def _posterior(
    panel: Panel, tastes: Tastes, theta: np.ndarray, tempering: float
) -> tuple[np.ndarray, np.ndarray]:
    """Each person's most likely draw, and the Cholesky factor of a covariance around it."""
    persons, dimensions = len(panel.persons), len(tastes.random)
    z, prior = np.zeros((persons, dimensions, 1)), np.eye(dimensions)
    probes, mixing = PROBE_STEP * np.eye(dimensions, 1 + dimensions, 1), tastes.mixing(theta)
    for step in range(NEWTON_STEPS):
        utilities = panel.utilities(
            mixing, tastes.products[0].rows(tastes.factors(theta, z + probes))
        )
        slopes = (utilities[..., 1:] - utilities[..., :1]) / PROBE_STEP
        p, _ = panel.probabilities(utilities[..., :1].copy())
        means = (p * slopes).sum(axis=2)
        spread = (np.sqrt(p) * slopes).reshape(persons, -1, dimensions)
        information = spread.mT @ spread - means.mT @ means
        move = np.linalg.solve(prior + information, -means.sum(axis=1)[..., None] - z)
        longest = FIRST_STRIDE * STRIDE_DECAY**step
        z += move * longest / np.linalg.norm(move, axis=1, keepdims=True).clip(min=longest)
    return z, np.linalg.cholesky(np.linalg.inv(prior + tempering * information))


def _refined(draws: Draws, panels: list[Panel], tastes: Tastes, theta: np.ndarray) -> Draws:
    """Centred draws, moved again to the mean and covariance that a sample of them measures.

    A lognormal scale makes a posterior whose bulk lies far from its peak.
    """
    trial = replace(draws, count=TRIAL_DRAWS, seed=draws.seed ^ 1)
    centres, roots, mixing = np.array(draws.centres), np.array(draws.roots), tastes.mixing(theta)

    def move(panel: Panel) -> None:
        z, log_weights = trial(panel.persons, slice(0, TRIAL_DRAWS), np.float32)
        utilities = panel.utilities(mixing, tastes.products[0].rows(tastes.factors(theta, z)))
        shares = softmax(panel.probabilities(utilities)[1] + log_weights, axis=1)[:, None]
        mean = (z * shares).sum(axis=2, keepdims=True)
        covariance = WIDENING * ((z - mean) * shares) @ (z - mean).mT
        # The measurement counts for as many draws as it is worth, and the old guess for a few.
        worth = 1 / (shares**2).sum(axis=2, keepdims=True)
        trust = worth / (worth + z.shape[1])
        old = roots[panel.persons]
        centres[panel.persons] += trust * (mean - centres[panel.persons])
        roots[panel.persons] = np.linalg.cholesky(trust * covariance + (1 - trust) * old @ old.mT)

    pieces = [
        x for panel in panels for x in panel.pieces(PIECE_VALUES // (TRIAL_DRAWS * panel.x[0].size))
    ]
    list(in_parallel(move, pieces))
    return replace(draws, centres=centres, roots=roots)
