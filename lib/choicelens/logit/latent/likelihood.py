"""The latent class logit's log-likelihood, and its exact derivatives.

A person's likelihood is `sum(share × L)` over the classes, where L is the probability of all their
choices. Let h be each class's part of that sum, which is the person's posterior, and S the score of
`log(share × L)`. The person's score is s = sum(h S). Their information is what it would be if their
class were known, less the variance of S under h (Louis 1982).
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from choicelens.data import slots
from choicelens.errors import ChoiceError, IdentificationError, listing
from choicelens.estimation.likelihood import Derivatives, Likelihood, among_free, log_probabilities
from choicelens.estimation.newton import scaled_curvatures
from choicelens.logit.dots import dots
from choicelens.logit.latent.classes import MEMBERSHIP, Classes

LEAST_MEMBERS = 1.5  # persons; a class of one has no standard errors
FLAT_BELOW = 1e-8  # an eigenvalue of the information, scaled to a unit diagonal
SAME_WITHIN = 1e-3  # in utility


class Posterior(NamedTuple):
    """The E step."""

    log_likelihoods: np.ndarray  # (persons,)
    chances: np.ndarray  # (classes, persons): of each class, given the choices
    shares: np.ndarray  # (classes, persons): the same, before the choices are seen
    p: np.ndarray  # (classes, slots, cases): the probabilities


@dataclass(frozen=True, eq=False, kw_only=True)
class ClassLikelihood(Likelihood):
    """The likelihood as a function of `Classes`' parameters.

    Attributes
    ----------
    classes : Classes
    traits : ndarray, (1 + covariates, persons)
    sizes : ndarray, (coefficients,)
        About how far a unit of each moves the utilities.
    dtype : type
        Of the work on each case. float32 is twice as quick, and serves to try the starts.
    """

    classes: Classes
    traits: np.ndarray
    sizes: np.ndarray
    dtype: type = np.float64

    @property
    def names(self) -> list[str]:
        return self.classes.names

    def of_persons(self, kept: np.ndarray) -> Self:
        """The likelihood of the people where a mask is true."""
        persons = np.asarray(self.persons)
        cases = np.flatnonzero(kept[persons])
        return replace(
            self,
            design=self.design.take(cases),
            chosen=self.chosen[cases],
            weights=self.weights[cases],
            persons=(kept.cumsum() - 1)[persons[cases]],
            traits=self.traits[:, kept],
        )

    def posterior(self, theta: np.ndarray) -> Posterior:
        """How likely each person is to be of each class."""
        log_shares = self.classes.log_shares(theta, self.traits)
        utilities = np.tensordot(theta[self.classes.places].astype(self.dtype), self._x, 1)
        if not self.design.available.all():
            utilities += self._absent
        top = utilities.max(axis=1, keepdims=True)
        utilities -= top
        p = np.exp(utilities, out=utilities)
        totals = p.sum(axis=1, keepdims=True)
        p /= totals
        joint = log_shares - self._by_person((top + np.log(totals))[:, 0])
        log_chances = log_probabilities(joint, np.array(True))
        total = joint.max(axis=0) - log_chances.max(axis=0)
        return Posterior(total, np.exp(log_chances), np.exp(log_shares), p)

    def log_likelihoods(self, theta: np.ndarray) -> np.ndarray:
        return self.posterior(theta).log_likelihoods

    def scores(self, theta: np.ndarray) -> np.ndarray:
        return self._scores_and_information(self.posterior(theta))[0]

    def derivatives(self, theta: np.ndarray) -> Derivatives:
        posterior, weights = self.posterior(theta), self.unit_weights
        scores, information = self._scores_and_information(posterior)
        return Derivatives(weights @ posterior.log_likelihoods, scores @ weights, information)

    def _scores_and_information(self, posterior: Posterior) -> tuple[np.ndarray, np.ndarray]:
        size, weights = len(self.names), self.unit_weights
        of_membership = self.classes.membership_places.ravel()
        scores = np.zeros((size, len(weights)))
        known, squares = np.zeros((size, size)), np.zeros((size, size))
        for c, (places, chances) in enumerate(
            zip(self.classes.places, posterior.chances, strict=True)
        ):
            of_tastes, information = self._logit(posterior.p[c], weights * chances)
            known[np.ix_(places, places)] += information
            # Membership is a logit too, whose variables are the traits.
            surprises = (np.arange(1, self.classes.count) == c)[:, None] - posterior.shares[1:]
            of_shares = (surprises[:, None] * self.traits).reshape(len(of_membership), -1)
            share_weights = weights * posterior.shares[c]
            known[np.ix_(of_membership, of_membership)] += of_shares * share_weights @ of_shares.T
            own, at = np.vstack([of_tastes, of_shares]), np.append(places, of_membership)
            scores[at] += own * chances
            squares[np.ix_(at, at)] += own * (weights * chances) @ own.T
        return scores, known - squares + scores * weights @ scores.T

    def _logit(self, p: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """One class's (coefficients, persons) scores, and its information with weighted people."""
        x, weights = self._x, weights.astype(self.dtype)[self.persons]
        means = np.einsum("ksn,sn->kn", x, p)
        squares = dots((x * (p * weights)).reshape(len(x), -1), x.reshape(len(x), -1))
        return -self._by_person(means), squares - dots(means * weights, means)

    def _by_person(self, values: np.ndarray) -> np.ndarray:
        """Add (rows, cases) values up within each person."""
        return np.array([self.unit_totals(row) for row in values])

    @cached_property
    def _x(self) -> np.ndarray:
        """(coefficients, slots, cases): the variables, less those of the chosen alternative."""
        design = self.design
        slots.check_size(design.available.size, len(design.names), "Fit fewer constants.")
        x = design.dense(constants=True)
        x -= x[np.arange(len(x)), self.chosen][:, None]
        return np.ascontiguousarray(x.T * design.available, self.dtype)

    @cached_property
    def _absent(self) -> np.ndarray:
        return np.where(self.design.available, 0, -np.inf).astype(self.dtype)

    @cached_property
    def _scales(self) -> np.ndarray:
        units = np.empty(len(self.names))
        units[self.classes.places] = self.sizes
        spreads = self.traits.std(axis=1)
        units[self.classes.membership_places] = np.where(spreads > 0, spreads, 1.0)
        return 1 / units

    def members(self, theta: np.ndarray) -> np.ndarray:
        """(classes,): the expected number of people in each, whatever their weights."""
        return self.posterior(theta).chances @ (self.unit_weights > 0)

    def check_classes(self, theta: np.ndarray) -> None:
        """Refuse a class that has nobody in it, and two that have the same tastes."""
        count, tastes = self.classes.count, theta[self.classes.places] * self.sizes
        if self.members(theta).min() < LEAST_MEMBERS:
            raise IdentificationError(
                f"One of the {count} classes is empty, or holds a single person, so its "
                "coefficients cannot be known. Fit fewer classes."
            )
        gaps = np.abs(tastes[:, None] - tastes).max(axis=2)
        if gaps[np.triu_indices(count, 1)].min() < SAME_WITHIN:
            raise IdentificationError(
                f"Two of the {count} classes have equal coefficients, so their shares cannot be "
                "known. Fit fewer classes."
            )

    def check_maximum(self, theta: np.ndarray, information: np.ndarray) -> None:
        self.check_classes(theta)
        curvatures, directions, _ = scaled_curvatures(among_free(information, self.free))
        if (flat := np.abs(curvatures) < FLAT_BELOW).any():
            raise self.runaway_error(np.linalg.norm(directions[:, flat], axis=1) * self._scales)

    def runaway_error(self, direction: np.ndarray) -> ChoiceError:
        reach = np.abs(direction / self._scales)
        moving = [x for x, far in zip(self.names, reach > reach.max() / 10, strict=True) if far]
        cause = "a class never, or always, chooses one way"
        if all(name.startswith(MEMBERSHIP) for name in moving):
            cause = "a covariate decides the class of some people"
        return IdentificationError(
            f"A class runs away: the likelihood is flat in {listing(moving)}, or rises for ever, "
            f"as when {cause}. Fit fewer classes, let less `vary`, or hold that in `fixed`."
        )
