"""An L-MNL's data as tensors, and the losses that both estimators train on."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from choicelens.formula.specification import Specification
from choicelens.hybrid.frozen import FrozenBackbone
from choicelens.hybrid.network import Network
from choicelens.monotone.pointwise import PointwiseLoss
from choicelens.nets.inputs import Inputs, Views
from choicelens.nets.recipes import Recipe
from choicelens.orthogonal.study import Study

LEAST_SPREAD = 0.02  # of a combination of standardised variables, so that whitening stays tame


@dataclass(frozen=True, eq=False)
class Problem:
    """Everything that an estimator is given."""

    study: Study
    specification: Specification
    recipe: Recipe
    inputs: Inputs
    device: torch.device
    seed: int
    progress: bool
    frozen: FrozenBackbone | None = None


@dataclass(frozen=True, eq=False, kw_only=True)
class CaseProblem(Problem):
    """A problem for networks that are trained case by case, with what they see of each."""

    views: Views


class Objective:
    """The choice loss and the control loss, on variables scaled to about unit size."""

    def __init__(self, problem: CaseProblem) -> None:
        self.problem = problem
        likelihood, design = problem.study.likelihood, problem.study.likelihood.design
        preloaded, _ = problem.study.plain
        constants = design.constants
        self.constants = design.constant_utilities(preloaded)
        available, x = problem.study.available, problem.study.x
        ranges = np.ptp(x, axis=1)
        self.scale = np.sqrt((ranges**2).sum(axis=0) / (ranges > 0).sum(axis=0))
        self.preloaded = self._tensor(preloaded[~constants] * self.scale)
        self.x = self._tensor(x / self.scale)
        self.barred = self._tensor(np.where(available, 0, -np.inf))
        self.weights = self._tensor(likelihood.weights / likelihood.weights.mean())
        self.chosen = torch.tensor(likelihood.chosen, device=problem.device)
        self.p = (self.x @ self.preloaded + self._tensor(self.constants) + self.barred).softmax(
            dim=1
        )
        self.variance = _curvature_weighted(self.x, self.p, self.weights).diagonal()
        # Beta's bias is largest along combinations in which x hardly varies, so the control loss
        # must count those as much as any other.
        standard = self.x / self.variance.sqrt()
        spreads, axes = torch.linalg.eigh(_curvature_weighted(standard, self.p, self.weights))
        self.whiten = axes * spreads.clamp(min=LEAST_SPREAD).rsqrt() @ axes.T
        directions = {column: sign for column, sign, _ in problem.inputs.monotone}
        self.pointwise = PointwiseLoss(directions, problem.recipe.monotone_weight)

    def _tensor(self, values: np.ndarray) -> Tensor:
        return torch.tensor(values, dtype=torch.float32, device=self.problem.device)

    def model(self, cases: Tensor, outputs: int) -> "Model":
        """A new model that starts as the plain MNL. Its first output is the neural term."""
        problem = self.problem
        network = Network.untrained(
            problem.recipe, problem.inputs, problem.views, cases, len(self.constants), outputs
        ).to(problem.device)
        network.constants.detach()[:, 0] = self._tensor(self.constants)
        return Model(network, self.preloaded * problem.recipe.preload)

    def choice_loss(self, outputs: Tensor, beta: Tensor, cases: Tensor) -> tuple[Tensor, Tensor]:
        """The mean negative log-likelihood, and the probabilities behind it."""
        log_p = (self.x[cases] @ beta + outputs[..., 0] + self.barred[cases]).log_softmax(dim=1)
        losses = nn.functional.nll_loss(log_p, self.chosen[cases], reduction="none")
        return losses @ self.weights[cases] / len(cases), log_p.detach().exp()

    def violation_loss(self, network: Network, cases: Tensor) -> Tensor | float:
        """The point-wise penalty, where the network is not monotone by construction."""
        if network.ramps is None or network.ramps.guaranteed:
            return 0.0
        views = self.problem.views(cases)
        moved = self.pointwise.moved(views.flatten(0, 1)).view_as(views)
        points = torch.cat([views, moved]).to(self.problem.device).requires_grad_()
        return self.pointwise.weight * self.pointwise.penalty(network(points)[..., 0], points)

    def missed(self, guess: Tensor, cases: Tensor) -> Tensor:
        """x less a guess at it, centred in each case, since only differences matter."""
        offered = self.barred[cases].exp()[..., None]
        errors = (self.x[cases] - guess) * offered
        return (
            errors - errors.sum(dim=1, keepdim=True) / offered.sum(dim=1, keepdim=True)
        ) * offered

    def unexplained(self, outputs: Tensor, p: Tensor, cases: Tensor) -> Tensor:
        """For each variable, once decorrelated, the share of its variance that the head misses."""
        residuals = (self.x[cases] / self.variance.sqrt() - outputs[..., 1:]) @ self.whiten
        return _curvature_weighted(residuals, p, self.weights[cases]).diagonal()


class Model(nn.Module):
    """A network with the linear coefficients that are trained beside it."""

    def __init__(self, network: Network, beta: Tensor) -> None:
        super().__init__()
        self.network = network
        self.beta = nn.Parameter(beta.clone())


def _curvature_weighted(values: Tensor, p: Tensor, weights: Tensor) -> Tensor:
    """The mean over cases of the covariance under p across alternatives.

    That is the likelihood's curvature: for two alternatives, p(1 - p) times the squared difference.
    """
    deviations = (values - p[:, None] @ values).flatten(0, 1)
    return deviations.T * (p * weights[:, None]).flatten() @ deviations / len(p)
