"""The mixed logit's simulated log-likelihood, and its exact derivatives.

A person's likelihood is the mean, over draws, of the probability of all their choices. Let w be
each draw's share of that mean, and S and H the score and Hessian of the plain logit at that draw.
The person's score is then s = sum(w S), and their information is (Louis 1982)

    s s' - sum(w (H + S S'))
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property, reduce
from typing import ClassVar, NamedTuple

import numpy as np

from choicelens.errors import IdentificationError, listing
from choicelens.estimation.likelihood import Derivatives, Likelihood, among_free
from choicelens.estimation.newton import invert, scaled_curvatures
from choicelens.logit.dots import dots
from choicelens.logit.mixed.draws import Draws
from choicelens.logit.mixed.panels import PIECE_VALUES, Panel, in_parallel
from choicelens.logit.mixed.tastes import Tastes

LEAST_SHARE = 1e-12  # of a person's likelihood; a draw with less is left out of the derivatives
# On the Dutch train tickets in willingness-to-pay space, whose log-spread is 1.6, the ratio of the
# two informations runs from -60 to 70. A model that is merely wrong seldom takes it beyond 3.
WIDE_LOGNORMAL, ROUGH_RATIO = 0.8, 4.0
SMALL_SPREAD, LEAST_PERSONS_A_PARAMETER = 0.3, 5
FLAT_BELOW = 1e-7  # an eigenvalue of the information, scaled to a unit diagonal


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


@dataclass(frozen=True, eq=False, kw_only=True)
class MixedLikelihood(Likelihood):
    """The likelihood as a function of `Tastes`' parameters.

    Attributes
    ----------
    tastes : Tastes
    draws : Draws
    panels : list of Panel
    sizes : ndarray, (coefficients,)
        About how far a unit of each taste moves the utilities.
    dtype : type
        Of the work on each draw. float32 is twice as quick, and its errors average out.
    by_scores : bool
        Take the scores' outer product for the information of the free parameters (BHHH).
    latest : list
        The last parameters at which the derivatives were taken, and the `Sums` there.
    """

    # The last step is taken, and leaves an error of about the square of these.
    negligible_gain: ClassVar[float] = 1e-3
    negligible_stride: ClassVar[float] = 0.05
    rounding: ClassVar[float] = 1e-7  # that of float32

    tastes: Tastes
    draws: Draws
    panels: list[Panel]
    sizes: np.ndarray
    dtype: type = np.float64
    by_scores: bool = False
    latest: list = field(default_factory=list, init=False)

    @property
    def names(self) -> list[str]:
        return self.tastes.names

    def log_likelihoods(self, theta: np.ndarray) -> np.ndarray:
        return self.sums(theta, derivatives=False).log_likelihoods

    def scores(self, theta: np.ndarray) -> np.ndarray:
        return self.evaluated(theta).scores.T

    def chances(self, theta: np.ndarray) -> np.ndarray:
        return np.exp(self.evaluated(theta).log_likelihoods)

    def derivatives(self, theta: np.ndarray) -> Derivatives:
        sums, weights = self.evaluated(theta), self.unit_weights
        outer = sums.scores.T * weights @ sums.scores
        information = outer + sums.curvature * ~(self.by_scores & np.outer(self.free, self.free))
        return Derivatives(weights @ sums.log_likelihoods, weights @ sums.scores, information)

    def is_rough(self, theta: np.ndarray) -> bool:
        """Whether the simulated Hessian is mostly noise.

        Far out in a wide lognormal's tail a choice is nearly certain, so each such draw adds a step
        to the likelihood. The Hessian measures the corners of those steps, and is then far from the
        scores' outer product, which it should roughly equal.
        """
        tastes, size = self.tastes, len(self.tastes.coefficients)
        spreads = tastes.params(theta)[size : size + len(tastes.random)]
        if not np.any(tastes.signs[tastes.places] * (spreads > WIDE_LOGNORMAL)):
            return False
        # The scores of a spread vanish with it, whatever the draws.
        judged = self.free & (
            (np.arange(len(theta)) < size) | (abs(theta) * self.units > SMALL_SPREAD)
        )
        if np.count_nonzero(self.unit_weights) < LEAST_PERSONS_A_PARAMETER * len(theta):
            return False
        sums = self.evaluated(theta)
        scores, curvature = sums.scores[:, judged], sums.curvature[np.ix_(judged, judged)]
        outer = scores.T * self.unit_weights @ scores
        ratios = 1 + np.linalg.eigvals(invert(outer) @ curvature).real
        return bool(np.any((ratios < 0) | (ratios > ROUGH_RATIO)))

    def evaluated(self, theta: np.ndarray) -> Sums:
        """The `sums` with their derivatives, which are kept until others are wanted."""
        if not (self.latest and np.array_equal(self.latest[0], theta)):
            self.latest[:] = theta.copy(), self.sums(theta, derivatives=True)
        return self.latest[1]

    def sums(self, theta: np.ndarray, *, derivatives: bool) -> Sums:
        """Go through every person's draws."""
        persons, size = len(self.unit_weights), len(theta) if derivatives else 0
        shapes = [(), (len(self.tastes.random),), (), (size,), (size,)]
        by_person = [np.empty((persons, *shape)) for shape in shapes]
        curvature, pieces = np.zeros((size, size)), self._pieces
        work = _Pass(self, theta, derivatives=derivatives).over_all_draws
        for (panel, _), sums in zip(pieces, in_parallel(work, pieces), strict=True):
            curvature += sums.curvature
            for whole, part in zip(by_person, sums, strict=False):
                whole[panel.persons] = part
        return Sums._make([*by_person, curvature])

    @cached_property
    def _pieces(self) -> list[tuple[Panel, int]]:
        """A few people, with how many of their draws to take at a time."""
        return [piece for panel in self.panels for piece in self._cut(panel)]

    def _cut(self, panel: Panel) -> Iterator[tuple[Panel, int]]:
        _, choices, rivals, size = panel.x.shape
        products = len(self.tastes.products[1])
        a_draw = choices * (rivals + size + products) + 4 * products
        a_person = a_draw * self.draws.count + choices * (rivals + 1) * products**2
        runs = math.ceil(a_draw * self.draws.count / PIECE_VALUES)
        for piece in panel.pieces(PIECE_VALUES // a_person):
            yield piece, math.ceil(self.draws.count / runs)

    @cached_property
    def units(self) -> np.ndarray:
        """(parameters,): about how far a unit of each moves the utilities."""
        return np.where(self.tastes.signs, 1.0, self.sizes)[self.tastes.owners]

    @property
    def _scales(self) -> np.ndarray:
        return 1 / self.units

    def check_maximum(self, theta: np.ndarray, information: np.ndarray) -> None:
        curvatures, directions, _ = scaled_curvatures(among_free(information, self.free))
        flat = np.linalg.norm(directions[:, np.abs(curvatures) < FLAT_BELOW], axis=1) > 0.1
        if flat.any():
            raise IdentificationError(
                f"The likelihood is flat in {listing(np.array(self.names)[flat])}, so the data "
                "cannot tell their values. Make fewer coefficients random, or fix one."
            )


class _Pass:
    """The work on each piece of the data, at one value of the parameters."""

    def __init__(
        self, likelihood: MixedLikelihood, theta: np.ndarray, *, derivatives: bool
    ) -> None:
        self.likelihood, self.theta, self.derivatives = likelihood, theta, derivatives
        self.weights, self.mixing = likelihood.unit_weights, likelihood.tastes.mixing(theta)
        self.values, self.first, self.second = likelihood.tastes.products
        # From the products that make up the first derivatives, to the parameters.
        self.gather = np.eye(len(theta))[self.first.parameters[:, 0]]
        self.gather *= self.first.constants(theta)[:, None]

    def over_all_draws(self, piece: tuple[Panel, int]) -> Sums:
        panel, length = piece
        count = self.likelihood.draws.count
        runs = (slice(start, min(start + length, count)) for start in range(0, count, length))
        return reduce(_merged, (self._over(panel, run) for run in runs))

    def _over(self, panel: Panel, run: slice) -> Sums:
        """The sums over a run of the draws, with shares that add up to one within it."""
        tastes, draws, dtype = self.likelihood.tastes, self.likelihood.draws, self.likelihood.dtype
        z, log_weights = draws(panel.persons, run, dtype)
        factors = tastes.factors(self.theta, z)
        p, log_p = panel.probabilities(panel.utilities(self.mixing, self.values.rows(factors)))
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
        first, weights = self.first, self.weights[panel.persons]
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
        curvature = self.gather.T @ information @ self.gather

        if len(self.second):  # the coefficients are not linear in the parameters
            second = self.second
            slopes = mean_x.sum(axis=1) * shares[:, None] @ second.rows(factors).mT
            bends = weights @ slopes[:, second.coefficients, second.row_of]
            np.add.at(curvature, tuple(second.parameters.T), bends * second.constants(self.theta))
        totals = dots(np.stack([roots, roots * signs], axis=1), minus_scores)
        return -totals[:, 0] @ self.gather, -totals[:, 1] @ self.gather, curvature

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
        row_of = self.first.row_of
        sums = sums.reshape(persons * p.shape[1], -1).take(pair[np.ix_(row_of, row_of)], axis=1)
        variables = x.take(self.first.coefficients, axis=3).reshape(len(sums), -1)
        sums *= variables[:, None]
        weighted = variables * weights.repeat(p.shape[1])[:, None].astype(p.dtype)
        return (weighted.T[:, None] @ sums.swapaxes(0, 1))[:, 0]


def _merged(one: Sums, other: Sums) -> Sums:
    """The sums over two runs of a single person's draws."""
    total = np.logaddexp(one.log_likelihoods, other.log_likelihoods)
    share = np.exp(one.log_likelihoods - total).item()
    parts = zip(one[1:], other[1:], strict=True)
    return Sums(total, *(share * ours + (1 - share) * theirs for ours, theirs in parts))
