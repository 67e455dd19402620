"""A reader that needs no training loop: ridge regressions of x and of utility on features."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from choicelens.orthogonal import ridge
from choicelens.orthogonal.controls import ControlledLogit
from choicelens.orthogonal.showings import Showings, products_beyond_constants
from choicelens.orthogonal.study import Reading, Study

FOLDS = 5
LINEARISATIONS = 2  # of the logit, each around the fit with the r found so far
# The evidence takes choices as independent. They are less than that if a picture's missed utility
# recurs, so the held-out folds may tighten r's prior by one of these factors.
TIGHTENINGS = (1.0, 0.5, 0.25, 0.1)
LEAST_EVIDENCE = 3.0  # a log Bayes factor, with half a unit more for each block that was tuned
LEAST_DETERMINED = 0.1  # features enter the projection if the data remove this much prior variance
ROWS_A_FEATURE = 8  # in the projection, where each takes one row's share of x's variance by chance


@dataclass(frozen=True, eq=False)
class FeatureReading:
    """A reading, with what is needed to read new features.

    Attributes
    ----------
    reading : Reading
        r and m for the fitted cases.
    coefficients : ndarray, (features, 1 + variables)
        From features to r and m.
    outputs : ndarray, (units, 1 + variables)
        What those coefficients give for the fitted units.
    held_out : ndarray, (cases, alternatives, variables)
        m as read by folds that never saw the picture or the person.
    """

    reading: Reading
    coefficients: np.ndarray
    outputs: np.ndarray
    held_out: np.ndarray


class FeatureReader:
    """Reads r and m from blocks of features. The evidence decides what each block counts for.

    r is cross-fitted. m is fitted on all the units: it uses no choices, so it cannot overfit them,
    and least squares leaves x - m exactly uncorrelated with the features that predict x, where a
    held-out prediction would miss a little of each.

    Parameters
    ----------
    study : Study
        The choices.
    showings : Showings
        The units that the features describe, and their groups for the folds.
    blocks : sequence of ndarray, each (units, features)
        Within a block, a feature's scale says how much it is expected to matter.
    seed : int
        Of the folds.
    """

    def __init__(
        self, study: Study, showings: Showings, blocks: Sequence[np.ndarray], seed: int
    ) -> None:
        self.study, self.showings = study, showings
        # One empty feature keeps the equations in shape when there is nothing to read.
        blocks = [*blocks, np.zeros((len(showings), 1))]
        self.features = np.hstack(blocks, dtype=float)
        self.blocks = np.repeat(np.arange(len(blocks)), [block.shape[1] for block in blocks])
        self.folds = showings.folds(FOLDS, seed)
        # Each picture counts once, since its x is one observation however often it is shown.
        self.x_weights = showings.spread(1 / showings.counts)
        self.x = np.where(study.variation.within, study.variation.means, study.x)
        self.x_system = ridge.equations(showings, self.features, self.x, self.x_weights)
        self.x_priors = {k: self._prior(k) for k in range(self.x.shape[-1])}

    def read(self) -> FeatureReading:
        """Fit m, and then r."""
        priors = self.x_priors.items()
        to_m = self._columns([ridge.coefficients(self.x_system, k, p.scales) for k, p in priors])
        m = self.showings.spread(self.features @ to_m)
        projection = self._columns([self._projection(k, prior) for k, prior in priors])
        projected = self.showings.spread(self.features @ projection) / self.study.spreads
        r = np.zeros(self.showings.units.shape)
        for _ in range(LINEARISATIONS):
            r, to_r = self._utility(*working_response(self.study, [Reading(r, m)]))
        reading = Reading(r, m, further=projected[..., projection.any(axis=0)])
        both = np.column_stack([to_r, to_m])  # its last row is that of the empty feature
        return FeatureReading(reading, both[:-1], self.features @ both, self._held_out_m())

    def held_out_shares(self) -> np.ndarray:
        """Return each variable's held-out R² on the features, within cases."""
        weights = self.showings.available.astype(float)
        missed = _squares(self.study.x - self._held_out_m(), weights)
        return (1 - missed / _squares(self.study.x, weights)).clip(min=0)

    def _held_out_m(self) -> np.ndarray:
        return self._held_out(self.x, self.x_weights, list(self.x_priors.items()))

    def _columns(self, vectors: list[np.ndarray]) -> np.ndarray:
        """Stack vectors of coefficients as columns. There may be none."""
        return np.reshape(vectors, (len(vectors), len(self.blocks))).T

    def _prior(self, k: int) -> ridge.Prior:
        """Learn the prior of variable k's m: zero, unless the features predict it beyond chance."""
        prior = ridge.learn_prior(self.x_system, k, self.blocks, max(self.showings.freedom, 1))
        if prior.evidence > LEAST_EVIDENCE + self.blocks.max() / 2:
            return prior
        return ridge.Prior(0 * prior.scales, 0 * prior.determined, 0.0)

    def _projection(self, k: int, prior: ridge.Prior) -> np.ndarray:
        """Regress variable k, with no shrinkage, on the features that the data determine best."""
        best = np.argsort(-prior.determined)[: self.showings.freedom // ROWS_A_FEATURE]
        best = best[prior.determined[best] > LEAST_DETERMINED]
        scales = np.zeros(len(self.blocks))
        scales[best] = 1e3 / np.sqrt(self.x_system.gram.diagonal()[best])  # as good as no penalty
        return ridge.coefficients(self.x_system, k, scales)

    def _utility(self, response: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return held-out r, and the coefficients that give r for new features."""
        response = response[..., None]
        system = ridge.equations(self.showings, self.features, response, weights)
        prior = ridge.learn_prior(system, 0, self.blocks)
        tried = [prior._replace(scales=factor * prior.scales) for factor in TIGHTENINGS]
        held_out = self._held_out(response, weights, [(0, each) for each in tried])
        best = _squares(response - held_out, weights).argmin()
        return held_out[..., best], ridge.coefficients(system, 0, tried[best].scales)

    def _held_out(
        self, targets: np.ndarray, weights: np.ndarray, fits: list[tuple[int, ridge.Prior]]
    ) -> np.ndarray:
        """Predict each unit from the other folds, as (cases, alternatives, fits).

        A fit is a position among the targets, with the prior under which that target is fitted.
        """
        predictions = np.zeros((len(self.showings), len(fits)))
        if not any(prior.scales.any() for _, prior in fits):
            return self.showings.spread(predictions)
        for fold in np.unique(self.folds):
            own = self.folds == fold
            others = weights * self.showings.spread(np.where(own, 0.0, 1.0))
            system = ridge.equations(self.showings, self.features, targets, others)
            solved = [ridge.coefficients(system, k, prior.scales) for k, prior in fits]
            predictions[own] = self.features[own] @ self._columns(solved)
        return self.showings.spread(predictions)


def working_response(study: Study, readings: Sequence[Reading]) -> tuple[np.ndarray, np.ndarray]:
    """Turn choices into a noisy measure of the utility beyond `beta·x`, as in IRLS.

    The response is `read + (chosen - p) / p` with the weight p, where `read` is what the readers
    add to the utility now (McCullagh and Nelder 1989).

    Parameters
    ----------
    study : Study
        The choices.
    readings : sequence of Reading
        The logit is linearised around its fit with these.

    Returns
    -------
    response, weights : ndarray, (cases, alternatives)
        Weighted least squares of the response, within cases, is one Newton step for r.
    """
    logit = ControlledLogit(study, readings)
    theta, _ = logit.likelihood.maximum()
    utilities = np.where(study.available, logit.design.utilities(theta).T, -np.inf)
    p = softmax(utilities, axis=1).clip(min=1e-6)
    read = logit.part(theta, np.concatenate([logit.of_readers, logit.of_means]))
    weights = p * study.available * study.likelihood.weights[:, None]
    return (read + (study.picked - p) / p) * study.available, weights


def _squares(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return each column's weighted sum of squares within cases, beyond the constants."""
    return products_beyond_constants(values, weights).diagonal()
