"""One pass over some people's draws, for the sums that `MixedLikelihood` is made of."""

from dataclasses import dataclass
from functools import cached_property, reduce
from typing import NamedTuple

import numpy as np

from choicelens.logit.dots import dots
from choicelens.logit.mixed.draws import Draws
from choicelens.logit.mixed.panels import Panel
from choicelens.logit.mixed.tastes import Tastes

LEAST_SHARE = 1e-12  # of a person's likelihood; a draw with less is left out of the derivatives


class Sums(NamedTuple):
    """What the draws say of some people. `w` is each draw's share of its person's likelihood.

    A *contrast* is the sum over the first half of the draws less that over the second. The halves
    would agree if there were no simulation error, so it measures that error.
    """

    log_likelihoods: np.ndarray  # (persons,)
    tastes: np.ndarray  # (persons, dimensions): the sum of w × the random tastes
    contrast: np.ndarray  # (persons,): that of w
    scores: np.ndarray  # (persons, parameters)
    score_contrasts: np.ndarray  # (persons, parameters): that of w S
    curvature: np.ndarray  # (parameters, parameters): -sum(w (H + S S')), over the weighted people


@dataclass(frozen=True, eq=False)
class Pass:
    """The work on each piece of the data, at one value of the parameters.

    Attributes
    ----------
    tastes : Tastes
    draws : Draws
    weights : ndarray, (persons,)
    dtype : type
    theta : ndarray, (parameters,)
    derivatives : bool
        Whether they are wanted.
    """

    tastes: Tastes
    draws: Draws
    weights: np.ndarray
    dtype: type
    theta: np.ndarray
    derivatives: bool

    @cached_property
    def _mixing(self) -> np.ndarray:
        return self.tastes.mixing(self.theta)

    @cached_property
    def _gather(self) -> np.ndarray:
        """The matrix from the products that make up the first derivatives, to the parameters."""
        first = self.tastes.products[1]
        return (
            np.eye(len(self.theta))[first.parameters[:, 0]] * first.constants(self.theta)[:, None]
        )

    def over_all_draws(self, piece: tuple[Panel, int]) -> Sums:
        """The sums for some people, whose draws are taken so many at a time."""
        panel, length = piece
        count = self.draws.count
        runs = (slice(start, min(start + length, count)) for start in range(0, count, length))
        return reduce(_merged, (self._over(panel, run) for run in runs))

    def _over(self, panel: Panel, run: slice) -> Sums:
        """The sums over a run of the draws, with shares that add up to one within it."""
        tastes, draws, dtype = self.tastes, self.draws, self.dtype
        z, log_weights = draws(panel.persons, run, dtype)
        factors = tastes.factors(self.theta, z)
        p, log_p = panel.probabilities(
            panel.utilities(self._mixing, tastes.products[0].rows(factors))
        )
        log_p += log_weights
        top = log_p.max(axis=1, keepdims=True)
        shares = np.exp(log_p - top)
        totals = shares.sum(axis=1, keepdims=True)
        shares /= totals
        signs = np.ones(z.shape[2], z.dtype)
        signs[max(draws.count // 2 - run.start, 0) :] = -1

        log_likelihoods = (top + np.log(totals / draws.count, dtype=float))[:, 0]
        means = (factors[:, 1 + z.shape[1] :] @ shares[..., None])[..., 0]
        if self.derivatives:
            derivatives = self._derivatives(panel, factors, p, shares, signs)
        else:
            derivatives = (np.zeros((len(z), 0)), np.zeros((len(z), 0)), np.zeros((0, 0)))
        return Sums(log_likelihoods, means, shares @ signs, *derivatives)

    def _derivatives(
        self,
        panel: Panel,
        factors: np.ndarray,
        p: np.ndarray,
        shares: np.ndarray,
        signs: np.ndarray,
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The last three of the `Sums`.

        Each product of the first derivatives acts as a variable: its coefficient's x, times its
        row. With the root of w in the rows, a sum over draws of w × two things is a matrix product.
        """
        (_, first, second), weights = self.tastes.products, self.weights[panel.persons]
        x = panel.x.astype(p.dtype)
        roots = np.sqrt(shares * (shares > LEAST_SHARE))
        rows = first.rows(factors)
        rows *= roots[:, None]
        multipliers = rows.take(first.row_of, axis=1)

        # A logit's score is minus the mean of x under p, and its information the variance.
        mean_x = x.mT @ p
        means = mean_x.take(first.coefficients, axis=2)
        means *= multipliers[:, None]
        squares = dots(means, means).sum(axis=1)
        if len(x[0]) == 1:  # one choice, whose mean is the whole score
            minus_scores, squares = means[:, 0], 2 * squares
        else:
            minus_scores = means.sum(axis=1)
            squares += dots(minus_scores, minus_scores)
        information = self._mean_squares(x, p, rows, weights) - np.tensordot(weights, squares, 1)
        curvature = self._gather.T @ information @ self._gather

        if len(second):  # the coefficients are not linear in the parameters
            slopes = mean_x.sum(axis=1) * shares[:, None] @ second.rows(factors).mT
            bends = weights @ slopes[:, second.coefficients, second.row_of]
            np.add.at(curvature, tuple(second.parameters.T), bends * second.constants(self.theta))
        totals = dots(np.stack([roots, roots * signs], axis=1), minus_scores)
        return -totals[:, 0] @ self._gather, -totals[:, 1] @ self._gather, curvature

    def _mean_squares(
        self, x: np.ndarray, p: np.ndarray, rows: np.ndarray, weights: np.ndarray
    ) -> np.ndarray:
        """(products, products): the sum over people, rivals and draws of w p × two variables."""
        persons, count, draws = rows.shape
        p = p.reshape(persons, -1, draws)
        # x is the same in every draw, so the draws are summed first, by the smaller outer product.
        pair = np.arange(count**2).reshape(count, count)
        if count < p.shape[1]:
            lower, upper = np.triu_indices(count)
            pair[lower, upper] = pair[upper, lower] = np.arange(len(lower))
            sums = dots(p, np.hstack([rows[:, i, None] * rows[:, i:] for i in range(count)]))
        else:
            sums = dots((p[:, :, None] * rows[:, None]).reshape(persons, -1, draws), rows)
        first = self.tastes.products[1]
        row_of = first.row_of
        sums = sums.reshape(persons * p.shape[1], -1).take(pair[np.ix_(row_of, row_of)], axis=1)
        variables = x.take(first.coefficients, axis=3).reshape(len(sums), -1)
        sums *= variables[:, None]
        weighted = variables * weights.repeat(p.shape[1])[:, None].astype(p.dtype)
        return (weighted.T[:, None] @ sums.swapaxes(0, 1))[:, 0]


def _merged(one: Sums, other: Sums) -> Sums:
    """The sums over two runs of a single person's draws."""
    total = np.logaddexp(one.log_likelihoods, other.log_likelihoods)
    share = np.exp(one.log_likelihoods - total).item()
    parts = zip(one[1:], other[1:], strict=True)
    return Sums(total, *(share * ours + (1 - share) * theirs for ours, theirs in parts))
