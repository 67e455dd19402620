"""A normal random effect for each picture: the utility that the readers missed.

Left in the error, that utility shrinks every coefficient, and makes the showings of one picture
look independent. The effects are crossed, since a case compares several pictures, so their
posterior is approximated by a normal one (Ormerod and Wand 2012). Expectations under it come from
a few fixed draws, and every matrix over pictures is sparse, so the time follows the rows.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, cg
from scipy.special import softmax

from choicelens.errors import ConvergenceError
from choicelens.estimation.covariance import Variance, sandwich
from choicelens.estimation.newton import invert
from choicelens.orthogonal.controls import ControlledLogit
from choicelens.orthogonal.showings import Showings, cross_products, deviations

DRAWS = 12  # each is used with both signs, and every picture has its own
START_VARIANCE, LEAST_VARIANCE = 0.1, 1e-4
MOST_STEPS = 200
MOST_MOVE = 3.0  # of a utility, in one step
TOLERANCE = 0.01  # standard errors


class PictureEffects(NamedTuple):
    """The controlled logit, refitted with an effect for each picture."""

    theta: np.ndarray
    covariance: Variance
    effects: np.ndarray  # each unit's posterior mean
    variance: float
    variance_error: float  # its standard error


@dataclass(frozen=True, eq=False)
class _State:
    theta: np.ndarray
    effects: np.ndarray
    variance: float
    draws: np.ndarray  # (units, DRAWS): the posterior's departures from `effects`


class _Step(NamedTuple):
    """A state after Newton's step at a fixed variance, and the derivatives that led to it."""

    state: _State
    residuals: np.ndarray  # (cases, alternatives): chosen, less its probability
    weights: np.ndarray  # (cases, alternatives): of the likelihood's curvature
    absorbed: np.ndarray  # (units, coefficients): how much of each column the effects take up
    bread: np.ndarray  # the inverse information about theta, with the effects integrated out
    fitted_effects: float  # their effective number
    variance_score: float
    variance_information: float


def picture_effects(
    logit: ControlledLogit, showings: Showings, start: np.ndarray
) -> PictureEffects:
    """Fit a controlled logit again, with a random effect for each picture.

    Parameters
    ----------
    logit : ControlledLogit
    showings : Showings
    start : ndarray
        The logit's coefficients without the effects.

    Returns
    -------
    PictureEffects

    Raises
    ------
    ConvergenceError
        If the steps do not settle.
    """
    model = _Model(logit, showings, start)
    state = _State(start, np.zeros(len(showings)), START_VARIANCE, np.zeros((len(showings), DRAWS)))
    for steps in range(MOST_STEPS):
        step = model.step(state)
        error = step.variance_information**-0.5
        # Fisher scoring, damped in case it should swing between two values.
        change = step.variance_score / step.variance_information / (1 + steps / 20)
        variance = max(state.variance + change, state.variance / 4, LEAST_VARIANCE)
        moved = np.abs(step.state.theta - state.theta) / np.sqrt(step.bread.diagonal())
        if steps and max(*moved, abs(variance - state.variance) / error) < TOLERANCE:
            break
        state = replace(step.state, variance=variance)
    else:
        raise ConvergenceError(
            f"The pictures' own effects did not settle in {MOST_STEPS} steps, so there is no "
            "result. Look for pictures that are always chosen, or never."
        )
    # The variance sets the scale of every coefficient, so its error is theirs too.
    larger = replace(step.state, variance=state.variance + min(error, 1.0))
    for _ in range(3):
        larger = model.step(larger).state
    shift = larger.theta - step.state.theta
    covariance = model.covariance(step).plus(np.outer(shift, shift))
    return PictureEffects(step.state.theta, covariance, step.state.effects, state.variance, error)


class _Model:
    """The data of the fit, and the fixed random numbers behind its draws."""

    def __init__(self, logit: ControlledLogit, showings: Showings, start: np.ndarray) -> None:
        self.study, self.showings = logit.study, showings
        self.columns = logit.design.dense(constants=True)
        self.prior = logit.likelihood.precision
        self.barred = np.where(showings.available, 0, -np.inf)
        self.case_weights = logit.likelihood.weights[:, None]
        residuals = self.study.picked - softmax(self.columns @ start + self.barred, axis=1)
        self.design_effect = self._design_effect(residuals)
        self.case_weights = self.case_weights / self.design_effect
        rng = np.random.default_rng(0)
        self.signs = rng.choice([-1.0, 1.0], (len(showings), DRAWS))
        self.noise = rng.standard_normal((*showings.units.shape, DRAWS))

    def _design_effect(self, residuals: np.ndarray) -> float:
        """How much noisier a picture's total is than independent choices would make it.

        Sampling weights do that, and so does a person who meets a picture again. Neither may pass
        for the picture's own utility.
        """
        data, (cases, alts) = self.study.data, np.nonzero(self.showings.available)
        if data.persons is None and data.layout.weight_kind == "frequency":
            return 1.0
        choosers = cases if data.persons is None else data.persons[cases]
        meetings = choosers * len(self.showings) + self.showings.units[cases, alts]
        weighted = (self.case_weights * residuals)[cases, alts]
        totals = np.bincount(np.unique(meetings, return_inverse=True)[1], weighted)
        return float(totals @ totals / (weighted @ residuals[cases, alts]))

    def _expected(self, state: _State) -> tuple[np.ndarray, np.ndarray]:
        """The probabilities and the curvature's weights, averaged over the draws."""
        utilities = self.columns @ state.theta + self.showings.spread(state.effects) + self.barred
        draws = self.showings.spread(np.hstack([state.draws, -state.draws]))
        each = softmax(utilities[..., None] + draws, axis=1)
        p = each.mean(axis=-1)
        # Curvature at the mean probabilities is too high, so each case's is scaled to its mean.
        mean_trace = (each * (1 - each)).mean(axis=-1).sum(axis=1, keepdims=True)
        trace = (p * (1 - p)).sum(axis=1, keepdims=True)
        return p, self.case_weights * p * mean_trace / np.maximum(trace, 1e-300)

    def step(self, state: _State) -> _Step:
        """Newton's step for theta and the effects together, and new draws."""
        showings, variance = self.showings, state.variance
        p, weights = self._expected(state)
        residuals = self.study.picked - p
        curvature = showings.curvature(weights)
        scores = self.case_weights * residuals
        effects_score = showings.totals(scores) - state.effects / variance
        cross = showings.totals(weights[..., None] * deviations(self.columns, weights))
        # Noise with the curvature as its covariance. With the prior's, it makes posterior draws.
        noise = np.sqrt(weights)[..., None] * self.noise
        shares = weights / np.maximum(weights.sum(axis=1, keepdims=True), 1e-300)
        noise = showings.totals(noise - shares[..., None] * noise.sum(axis=1, keepdims=True))
        precision = curvature + sparse.eye_array(len(showings)) / variance
        effects_step, absorbed, from_signs, from_noise = _solve(
            precision, [effects_score[:, None], cross, self.signs, noise]
        )

        information = cross_products(self.columns, weights) - cross.T @ absorbed
        bread = invert(information + np.diag(self.prior))
        score = np.einsum("ca,cak->k", scores, self.columns) - self.prior * state.theta
        theta_step = bread @ (score - absorbed.T @ effects_score)
        effects_step = effects_step[:, 0] - absorbed @ theta_step
        move = deviations(self.columns @ theta_step[:, None], weights)[..., 0]
        move = np.abs(move + showings.spread(effects_step))[p > 0.01].max()
        length = min(1.0, MOST_MOVE / max(move, 1e-300))
        effects = state.effects + length * effects_step
        draws = from_noise + from_signs / np.sqrt(variance)

        # The restricted likelihood's derivatives in the variance. Random signs estimate the traces.
        projected = curvature @ from_signs / variance
        projected -= absorbed @ bread @ (absorbed.T @ self.signs) / variance**2
        trace = np.sum(self.signs * projected) / DRAWS
        return _Step(
            _State(state.theta + length * theta_step, effects, variance, draws),
            residuals,
            weights,
            absorbed,
            bread,
            fitted_effects=variance * trace,
            variance_score=(effects @ effects / variance**2 - trace) / 2,
            variance_information=max(np.sum(projected**2) / DRAWS / 2, 1e-2),
        )

    def covariance(self, step: _Step) -> Variance:
        """Of theta: the noise of the choices, plus the luck of which pictures there are."""
        study, bread = self.study, step.bread
        if study.cov_type == "classical":
            return Variance.exact(bread / self.design_effect)
        columns = deviations(self.columns - self.showings.spread(step.absorbed), step.weights)
        scores = np.einsum("ca,cak->kc", step.residuals, columns) / self.design_effect
        chances = 1 - step.residuals[study.picked]
        choices = sandwich(study.cov_type, scores, chances, bread, study.data)
        # The fitted effects have taken up a part of the residuals.
        comparisons = self.showings.available.sum() - len(self.showings.units)
        restored = choices.matrix * comparisons / max(comparisons - step.fitted_effects, 1)
        pictures = bread @ (step.absorbed.T @ step.absorbed) @ bread / step.state.variance
        return choices._replace(matrix=restored).plus(pictures)


def _solve(matrix: sparse.csr_array, sides: list[np.ndarray]) -> list[np.ndarray]:
    """Solve a sparse system for several blocks of right-hand sides, by conjugate gradients."""
    stacked = np.hstack(sides)
    norms = np.linalg.norm(stacked, axis=0).clip(min=1e-300)  # so that all get the same accuracy
    shape, diagonal = (stacked.size, stacked.size), matrix.diagonal()[:, None]
    product = LinearOperator(shape, lambda v: (matrix @ v.reshape(stacked.shape)).ravel())
    jacobi = LinearOperator(shape, lambda v: (v.reshape(stacked.shape) / diagonal).ravel())
    solution, _ = cg(product, (stacked / norms).ravel(), rtol=1e-8, M=jacobi)
    ends = np.cumsum([side.shape[1] for side in sides])[:-1]
    return np.split(solution.reshape(stacked.shape) * norms, ends, axis=1)
