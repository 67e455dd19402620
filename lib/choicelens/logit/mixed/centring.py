"""Moving each person's draws to the tastes that their own choices make likely.

Someone who chose many times is well described by few of the population's tastes, so most plain
draws are wasted on them. Importance sampling draws from a normal approximation to their posterior
instead, and weights the draws so that their mean is still the likelihood.
"""

from dataclasses import replace
from functools import partial

import numpy as np

from choicelens.logit.mixed.draws import Draws
from choicelens.logit.mixed.panels import PIECE_VALUES, Panel, in_parallel
from choicelens.logit.mixed.tastes import Tastes

NEWTON_STEPS = 6
FIRST_STRIDE, STRIDE_DECAY = 1.5, 0.7  # in standard deviations; the decay ends any oscillation
PROBE_STEP = 1e-4
# A logit's posterior has longer tails than a normal, so the draws are spread as if the person had
# made only this share of their choices.
TEMPERING = 0.5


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
    return replace(draws, centres=centres, roots=roots)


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
