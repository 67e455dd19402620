"""A normal random effect for each picture: the utility that the readers missed.

Left in the error, that utility shrinks every coefficient, and makes the showings of one picture
look independent. The effects are crossed, since a case compares several pictures, so their
posterior is approximated by a normal one (Ormerod and Wand 2012). Expectations under it come from
a few fixed draws, and every matrix over pictures is sparse, so the time follows the rows.

The utility is `X theta + Z u`, with `u ~ N(0, variance)` and Z the indicators of the pictures. With
W the logit's curvature, the effects have the posterior precision `P = Z'WZ + I / variance`. The
step for theta has them integrated out, which leaves the information `X'WX - X'WZ P⁻¹ Z'WX`. The
variance is found by Fisher scoring on the restricted likelihood (Harville 1977).
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, cg
from scipy.special import softmax

from choicelens.errors import ConvergenceError
from choicelens.estimation.covariance import Variance, sandwich
from choicelens.estimation.newton import invert
from choicelens.orthogonal.controls import ControlledLogit
from choicelens.orthogonal.showings import TINY, Showings, cross_products, deviations

DRAWS = 12  # each is used with both signs, and every picture has its own
START_VARIANCE, LEAST_VARIANCE = 0.1, 1e-4
MOST_STEPS = 200
MOST_UTILITY_CHANGE = 3.0  # in one step
TOLERANCE_ERRORS = 0.01  # the fit ends when no estimate moves by this many standard errors


class PictureEffects(NamedTuple):
    """The controlled logit, refitted with an effect for each picture."""

    theta: np.ndarray
    covariance: Variance
    effects: np.ndarray  # each unit's posterior mean
    variance: float
    variance_error: float  # its standard error
    draws: np.ndarray  # (units, DRAWS): departures from `effects`, drawn from their posterior
    unknown: np.ndarray  # the part of theta's covariance that knowing the effects would remove


class _State(NamedTuple):
    """The estimates between two steps."""

    theta: np.ndarray
    effects: np.ndarray
    variance: float
    draws: np.ndarray  # (units, DRAWS): the posterior's departures from `effects`


def picture_effects(
    logit: ControlledLogit, showings: Showings, start: np.ndarray, tastes: np.ndarray | float = 0.0
) -> PictureEffects:
    """Fit a controlled logit again, with a random effect for each picture.

    Parameters
    ----------
    logit : ControlledLogit
        The second stage.
    showings : Showings
        Which picture each alternative shows.
    start : ndarray
        The logit's coefficients without the effects.
    tastes : ndarray, (cases, alternatives, 2 × DRAWS), optional
        Draws of what random tastes add to the utilities, over which the probabilities are averaged.

    Returns
    -------
    PictureEffects

    Raises
    ------
    ConvergenceError
        If the steps do not settle.
    """
    model = _Model(logit, showings, start, tastes)
    state = _State(start, np.zeros(len(showings)), START_VARIANCE, np.zeros((len(showings), DRAWS)))
    for steps in range(MOST_STEPS):
        step = _Step(model, state)
        error = step.variance_information**-0.5
        # Fisher scoring, damped in case it should swing between two values.
        change = step.variance_score / step.variance_information / (1 + steps / 20)
        variance = max(state.variance + change, state.variance / 4, LEAST_VARIANCE)
        errors = np.sqrt(step.bread.diagonal().clip(min=TINY))  # zero where theta is fixed
        moved = np.abs(step.state.theta - state.theta) / errors
        if steps and max(*moved, abs(variance - state.variance) / error) < TOLERANCE_ERRORS:
            break
        state = step.state._replace(variance=variance)
    else:
        raise ConvergenceError(
            f"The pictures' own effects did not settle in {MOST_STEPS} steps, so there is no "
            "result. Look for pictures that are always chosen, or never."
        )
    # The variance sets the scale of every coefficient, so its error is theirs too. As in the delta
    # method, they are refitted at a variance one standard error higher, and the shift is added.
    larger = step.state._replace(variance=state.variance + min(error, 1.0))
    for _ in range(3):
        larger = _Step(model, larger).state
    shift = larger.theta - step.state.theta
    covariance = step.covariance().plus(np.outer(shift, shift))
    given = cross_products(model.columns, step.weights) + np.diag(model.prior)
    unknown = step.bread - invert(given, model.free) + np.outer(shift, shift)
    theta, effects, _, draws = step.state
    return PictureEffects(theta, covariance, effects, state.variance, error, draws, unknown)


class _Model:
    """The data of the fit, and the fixed random numbers behind its draws."""

    def __init__(
        self,
        logit: ControlledLogit,
        showings: Showings,
        start: np.ndarray,
        tastes: np.ndarray | float,
    ) -> None:
        self.study, self.showings, self.tastes = logit.study, showings, tastes
        self.columns = logit.design.dense(constants=True)
        self.prior, self.free = logit.likelihood.precision, logit.likelihood.free
        self.offsets = np.where(showings.available, 0, -np.inf)  # rule out what is unavailable
        residuals = self.study.picked - softmax(self.columns @ start + self.offsets, axis=1)
        self.design_effect = self._design_effect(residuals, logit.likelihood.weights)
        self.case_weights = logit.likelihood.weights[:, None] / self.design_effect
        rng = np.random.default_rng(0)
        self.signs = rng.choice([-1.0, 1.0], (len(showings), DRAWS))
        self.noise = rng.standard_normal((*showings.units.shape, DRAWS))

    def _design_effect(self, residuals: np.ndarray, weights: np.ndarray) -> float:
        """Measure how much noisier a picture's total is than independent choices would make it.

        Sampling weights do that, and so does a person who meets a picture again. Neither may pass
        for the picture's own utility. The design effect (Kish 1965) is the sum of the squared
        totals of `weight × residual`, by chooser and picture, over the sum of `weight × residual²`.
        """
        data = self.study.data
        if data.persons is None and data.layout.weight_kind == "frequency":
            return 1.0
        cases, alts = np.nonzero(self.showings.available)
        choosers = cases if data.persons is None else data.persons[cases]
        meetings = choosers * len(self.showings) + self.showings.units[cases, alts]
        weighted = weights[cases] * residuals[cases, alts]
        totals = np.bincount(np.unique(meetings, return_inverse=True)[1], weighted)
        return float(totals @ totals / (weighted @ residuals[cases, alts]))

    def expected(self, state: _State) -> tuple[np.ndarray, np.ndarray]:
        """Return the probabilities and the curvature's weights, averaged over the draws."""
        utilities = self.columns @ state.theta + self.showings.spread(state.effects) + self.offsets
        draws = self.showings.spread(np.hstack([state.draws, -state.draws]))
        each = softmax(utilities[..., None] + draws + self.tastes, axis=1)
        p = each.mean(axis=-1)
        # Curvature at the mean probabilities is too high, so each case's is scaled to its mean.
        mean_trace = (each * (1 - each)).mean(axis=-1).sum(axis=1, keepdims=True)
        trace = (p * (1 - p)).sum(axis=1, keepdims=True)
        return p, self.case_weights * p * mean_trace / np.maximum(trace, TINY)

    def curvature_noise(self, weights: np.ndarray) -> np.ndarray:
        """Return (units, DRAWS) noise whose covariance is Z'WZ."""
        noise = np.sqrt(weights)[..., None] * self.noise
        shares = weights / np.maximum(weights.sum(axis=1, keepdims=True), TINY)
        return self.showings.totals(noise - shares[..., None] * noise.sum(axis=1, keepdims=True))


class _Step:
    """Newton's step for theta and the effects together, at a fixed variance.

    Attributes
    ----------
    state : _State
        The estimates after the step, with new draws.
    residuals, weights : ndarray, (cases, alternatives)
        Chosen less its probability, and the weights of the curvature W, before the step.
    absorbed : ndarray, (units, coefficients)
        P⁻¹Z'WX, which is how much of each column the effects take up.
    bread : ndarray
        The inverse information about theta, with the effects integrated out.
    variance_score, variance_information : float
        The first derivative of the restricted likelihood in the variance, and its information.
    fitted_effects : float
        The effective number of effects.
    """

    def __init__(self, model: _Model, state: _State) -> None:
        self.model = model
        showings, variance = model.showings, state.variance
        p, self.weights = model.expected(state)
        self.residuals = model.study.picked - p
        scores = model.case_weights * self.residuals

        # Everything that needs P⁻¹ is solved for at once.
        curvature = showings.curvature(self.weights)
        precision = curvature + sparse.eye_array(len(showings)) / variance
        effects_score = showings.totals(scores) - state.effects / variance
        cross = showings.totals(self.weights[..., None] * deviations(model.columns, self.weights))
        sides = [effects_score[:, None], cross, model.signs, model.curvature_noise(self.weights)]
        effects_step, self.absorbed, from_signs, from_noise = _solve(precision, sides)

        information = cross_products(model.columns, self.weights) - cross.T @ self.absorbed
        self.bread = invert(information + np.diag(model.prior), model.free)
        score = np.einsum("ca,cak->k", scores, model.columns) - model.prior * state.theta
        theta_step = self.bread @ (score - self.absorbed.T @ effects_score)
        effects_step = effects_step[:, 0] - self.absorbed @ theta_step

        # The step is shortened if it would move the utility of a likely alternative too far.
        changes = deviations(model.columns @ theta_step[:, None], self.weights)[..., 0]
        largest = np.abs(changes + showings.spread(effects_step))[p > 0.01].max()
        length = min(1.0, MOST_UTILITY_CHANGE / max(largest, TINY))
        effects = state.effects + length * effects_step
        # P⁻¹ times noise whose covariance is P has the posterior's covariance, P⁻¹.
        draws = from_noise + from_signs / np.sqrt(variance)
        self.state = _State(state.theta + length * theta_step, effects, variance, draws)

        # With M = Z'WZ P⁻¹ / variance - absorbed bread absorbed' / variance², the score is
        # (u'u / variance² - tr M) / 2 and the information is tr(M²) / 2. The traces are estimated
        # from M times random signs (Hutchinson 1989).
        projected = curvature @ from_signs / variance
        projected -= self.absorbed @ self.bread @ (self.absorbed.T @ model.signs) / variance**2
        trace = np.sum(model.signs * projected) / DRAWS
        self.fitted_effects = variance * trace
        self.variance_score = (effects @ effects / variance**2 - trace) / 2
        self.variance_information = max(np.sum(projected**2) / DRAWS / 2, 1e-2)

    def covariance(self) -> Variance:
        """Return theta's covariance, from the noise of the choices and the sample of pictures.

        The first is a sandwich of the scores, net of what the effects absorb. The second is
        `bread absorbed' absorbed bread / variance`.
        """
        model, study, bread = self.model, self.model.study, self.bread
        if study.cov_type == "classical":
            return Variance.exact(bread / model.design_effect)
        columns = deviations(model.columns - model.showings.spread(self.absorbed), self.weights)
        scores = np.einsum("ca,cak->kc", self.residuals, columns) / model.design_effect
        chances = 1 - self.residuals[study.picked]
        choices = sandwich(study.cov_type, scores, chances, bread, study.data)
        # The fitted effects have taken up a part of the residuals.
        comparisons = model.showings.available.sum() - len(model.showings.units)
        restored = choices.matrix * comparisons / max(comparisons - self.fitted_effects, 1)
        pictures = bread @ (self.absorbed.T @ self.absorbed) @ bread / self.state.variance
        return choices._replace(matrix=restored).plus(pictures)


def _solve(matrix: sparse.csr_array, sides: list[np.ndarray]) -> list[np.ndarray]:
    """Solve a sparse system for several blocks of right-hand sides, by conjugate gradients."""
    stacked = np.hstack(sides)
    norms = np.linalg.norm(stacked, axis=0).clip(min=TINY)  # so that all get the same accuracy
    shape = (stacked.size, stacked.size)  # the sides are solved as one block-diagonal system
    diagonal = matrix.diagonal()[:, None]
    product = LinearOperator(shape, lambda v: (matrix @ v.reshape(stacked.shape)).ravel())
    jacobi = LinearOperator(shape, lambda v: (v.reshape(stacked.shape) / diagonal).ravel())
    solution, _ = cg(product, (stacked / norms).ravel(), rtol=1e-8, M=jacobi)
    ends = np.cumsum([side.shape[1] for side in sides])[:-1]
    return np.split(solution.reshape(stacked.shape) * norms, ends, axis=1)
