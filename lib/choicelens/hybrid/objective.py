"""A study as tensors, and the losses that both estimators train on."""

import numpy as np
import torch
from torch import Tensor, nn

from choicelens.hybrid.recipes import Recipe
from choicelens.monotone.pointwise import PointwiseLoss
from choicelens.nets.inputs import Inputs
from choicelens.orthogonal.study import Study

LEAST_SPREAD = 0.02  # of a combination of standardised variables, so that whitening stays tame


class Objective:
    """The choice loss and the control loss, on variables scaled to about unit size.

    Attributes
    ----------
    x : Tensor, (cases, alternatives, variables)
        The variables, less each case's mean and divided by `scale`.
    scale : ndarray, (variables,)
        The usual range of each within a case.
    plain_beta, plain_constants, plain_p : Tensor
        The coefficients of `x`, the constants and the probabilities of the logit with no network.
    spread : Tensor, (variables,)
        The standard deviations of `x` under those probabilities. The control head predicts `x` in
        these units.
    free : Tensor, (variables,)
        One for each coefficient that is trained, and zero for each that is fixed.
    pointwise : PointwiseLoss
        The penalty on slopes of the wrong sign, which all the folds share.
    """

    def __init__(self, study: Study, inputs: Inputs, recipe: Recipe, device: torch.device) -> None:
        def tensor(values: np.ndarray) -> Tensor:
            return torch.tensor(values, dtype=torch.float32, device=device)

        likelihood, plain = study.likelihood, study.plain.theta
        ranges = np.ptp(study.x, axis=1)
        self.scale = np.sqrt((ranges**2).sum(axis=0) / (ranges > 0).sum(axis=0))
        self.x = tensor(study.x / self.scale)
        self.unavailable = tensor(np.where(study.available, 0, -np.inf))  # added to the utilities
        self.weights = tensor(likelihood.weights / likelihood.weights.mean())
        self.chosen = torch.tensor(likelihood.chosen, device=device)

        self.plain_beta = tensor(plain[~likelihood.design.constants] * self.scale)
        self.free = tensor(likelihood.free[~likelihood.design.constants])
        self.plain_constants = tensor(likelihood.design.constant_utilities(plain))
        utilities = self.x @ self.plain_beta + self.plain_constants + self.unavailable
        self.plain_p = utilities.softmax(dim=1)
        self.spread = _within_covariance(self.x, self.plain_p, self.weights).diagonal().sqrt()
        # Beta's bias is largest along combinations in which x hardly varies, so the control loss
        # must count those as much as any other.
        correlation = _within_covariance(self.x / self.spread, self.plain_p, self.weights)
        variances, axes = torch.linalg.eigh(correlation)
        self._whitening = axes * variances.clamp(min=LEAST_SPREAD).rsqrt() @ axes.T
        directions = {column: sign for column, sign, _ in inputs.monotone}
        self.pointwise = PointwiseLoss(directions, recipe.training.monotone_weight)

    @property
    def control_units(self) -> np.ndarray:
        """(variables,): what one unit of the control head is in each variable's own."""
        return self.spread.cpu().numpy() * self.scale

    def choice_loss(self, r: Tensor, beta: Tensor, cases: Tensor) -> tuple[Tensor, Tensor]:
        """The mean negative log-likelihood of the utilities `beta·x + r`, and the probabilities."""
        log_p = (self.x[cases] @ beta + r + self.unavailable[cases]).log_softmax(dim=1)
        losses = nn.functional.nll_loss(log_p, self.chosen[cases], reduction="none")
        return losses @ self.weights[cases] / len(cases), log_p.detach().exp()

    def missed(self, guess: Tensor, cases: Tensor) -> Tensor:
        """x less a guess at it, centred in each case, since only differences matter."""
        offered = self.unavailable[cases].exp()[..., None]
        errors = (self.x[cases] - guess) * offered
        mean = errors.sum(dim=1, keepdim=True) / offered.sum(dim=1, keepdim=True)
        return (errors - mean) * offered

    def unexplained(self, m: Tensor, p: Tensor, cases: Tensor) -> Tensor:
        """For each variable, once decorrelated, the share of its variance that `m` misses."""
        residuals = (self.x[cases] / self.spread - m) @ self._whitening
        return _within_covariance(residuals, p, self.weights[cases]).diagonal()


def _within_covariance(values: Tensor, p: Tensor, weights: Tensor) -> Tensor:
    """The mean over cases of the covariance under p across alternatives.

    That is the likelihood's curvature: for two alternatives, p(1 - p) times the squared difference.
    """
    deviations = (values - p[:, None] @ values).flatten(0, 1)
    return deviations.T * (p * weights[:, None]).flatten() @ deviations / len(p)
