"""A network together with the linear coefficients that are trained beside it."""

import math

import torch
from torch import Tensor, nn

from choicelens.hybrid.network import Network
from choicelens.hybrid.objective import Objective
from choicelens.hybrid.recipes import Recipe
from choicelens.monotone.pointwise import PointwiseLoss
from choicelens.nets.inputs import Shown
from choicelens.nets.pixels import SAMPLE_SIZE


class Model(nn.Module):
    """An untrained L-MNL, which starts as the plain logit. Its first output is the neural term.

    Parameters
    ----------
    objective : Objective
    shown : Shown
    recipe : Recipe
    cases : Tensor of int
        Those that it will be trained on.
    outputs : int
        The number of the network's outputs for each alternative.
    """

    def __init__(
        self, objective: Objective, shown: Shown, recipe: Recipe, cases: Tensor, outputs: int
    ) -> None:
        super().__init__()
        sample = shown.views(cases[:: math.ceil(len(cases) / SAMPLE_SIZE)])
        alts = len(objective.plain_constants)
        network = Network(recipe.architecture, shown.inputs, alts, outputs, sample)
        self.network = network.to(objective.x.device)
        self.network.constants.detach()[:, 0] = objective.plain_constants
        plain = objective.plain_beta
        self.beta = nn.Parameter(plain.clone() if recipe.training.preload else 0 * plain)
        directions = {column: sign for column, sign, _ in shown.inputs.monotone}
        self._pointwise = PointwiseLoss(directions, recipe.training.monotone_weight)

    def violation_loss(self, views: Tensor) -> Tensor | float:
        """The point-wise penalty on some cases, where the term is not monotone by construction."""
        if self.network.ramps is None or self.network.ramps.guaranteed:
            return 0.0
        moved = self._pointwise.moved(views.flatten(0, 1)).view_as(views)
        points = torch.cat([views, moved]).to(self.beta.device).requires_grad_()
        penalty = self._pointwise.penalty(self.network(points)[..., 0], points)
        return self._pointwise.weight * penalty
