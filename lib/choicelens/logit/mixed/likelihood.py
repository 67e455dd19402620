"""The mixed logit's simulated log-likelihood, and its exact derivatives.

A person's likelihood is the mean, over draws, of the probability of all their choices. Let w be
each draw's share of that mean, and S and H the score and Hessian of the plain logit at that draw.
The person's score is then s = sum(w S), and their information is (Louis 1982)

    s s' - sum(w (H + S S'))
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import ClassVar

import numpy as np

from choicelens.errors import IdentificationError, listing
from choicelens.estimation.likelihood import Derivatives, Likelihood, among_free
from choicelens.estimation.newton import invert, scaled_curvatures
from choicelens.logit.mixed.draws import Draws
from choicelens.logit.mixed.panels import PIECE_VALUES, Panel, in_parallel
from choicelens.logit.mixed.sums import Pass, Sums
from choicelens.logit.mixed.tastes import Tastes

# On the Dutch train tickets in willingness-to-pay space, whose log-spread is 1.6, the ratio of the
# two informations runs from -60 to 70. If the model is right, it should be near one.
WIDE_LOGNORMAL, ROUGH_RATIO = 0.8, 4.0
SMALL_SPREAD, LEAST_PERSONS_A_PARAMETER = 0.3, 5
FLAT_BELOW = 1e-7  # an eigenvalue of the information, scaled to a unit diagonal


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
        work = Pass(
            self.tastes, self.draws, self.unit_weights, self.dtype, theta, derivatives
        ).over_all_draws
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
