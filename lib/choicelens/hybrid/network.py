"""What an L-MNL trains: a network that scores each alternative, and beta beside it."""

import math
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn

from choicelens.hybrid.objective import Objective
from choicelens.hybrid.ramps import Ramps
from choicelens.hybrid.recipes import Recipe
from choicelens.nets import backbones, pixels
from choicelens.nets.architecture import Architecture
from choicelens.nets.inputs import Inputs, Shown, Views

EVALUATION_VALUES = 1_500_000  # inputs in one forward pass


def hidden_layers(architecture: Architecture, widths: list[int]) -> nn.Sequential:
    """Dense layers from the first width to the last, with the architecture's units and dropout."""
    layers = nn.Sequential()
    for into, out in pairwise(widths):
        activation = nn.GELU() if architecture.smooth else nn.ReLU()
        layers.extend([nn.Linear(into, out), activation, nn.Dropout(architecture.dropout)])
    return layers


class Network(nn.Module):
    """From views to (cases, alternatives, outputs). Every output starts at zero.

    With a view for each alternative, the same weights score them all. With one view of the case,
    each alternative has heads of its own. Table columns get both, as a mode may matter by name.
    """

    def __init__(
        self,
        architecture: Architecture,
        inputs: Inputs,
        alts: int,
        outputs: int,
        sample: Tensor | None = None,
    ) -> None:
        super().__init__()
        one_view = inputs.one_view
        self.encoder: nn.Module = nn.Identity()
        width = inputs.width
        if architecture.backbone is not None and not architecture.frozen:
            self.encoder = backbones.encoder(architecture, inputs.shape, sample, scene=one_view)
            width = self.encoder.width
        self.skip = architecture.skip and bool(architecture.hidden)
        self.context = architecture.context and bool(architecture.hidden) and not one_view
        widths = [2 * width if self.context else width, *architecture.hidden]
        self.hidden = hidden_layers(architecture, widths)
        if architecture.smooth:
            # Near zero a smooth unit is almost linear, so the first layer starts wider.
            for parameter in self.hidden[:1].parameters():
                parameter.detach().mul_(2)
        width = widths[-1] + width if self.skip else widths[-1]
        self.ramps = None
        if inputs.monotone:
            self.ramps = Ramps(inputs, guaranteed=architecture.monotone_by == "construction")
            outputs += self.ramps.outputs
        own = one_view or not inputs.reads_pictures
        self.shared = None if one_view else nn.Parameter(torch.zeros(width, outputs))
        self.own = nn.Parameter(torch.zeros(alts, width, outputs)) if own else None
        self.constants = nn.Parameter(torch.zeros(alts, outputs))

    def features(self, views: Tensor) -> Tensor:
        """(cases, views, features): what the heads see."""
        encoded = self.encoder(views.to(self.constants.device))
        around = [encoded.mean(dim=1, keepdim=True).expand_as(encoded)] if self.context else []
        features = self.hidden(torch.cat([encoded, *around], dim=-1))
        return torch.cat([encoded, features], dim=-1) if self.skip else features

    def forward(self, views: Tensor) -> Tensor:
        if self.ramps is None:
            return self._heads(self.features(views))
        # Only the first output, the neural term, learns of the monotone columns.
        outputs = self._heads(self.features(views.to(self.constants) * self.ramps.others))
        term, rest, slopes = outputs.tensor_split([1, -self.ramps.outputs], dim=-1)
        return torch.cat([term + self.ramps(views, slopes)[..., None], rest], dim=-1)

    def _heads(self, features: Tensor) -> Tensor:
        shared: Any = 0 if self.shared is None else self.shared
        if self.own is None:
            return features @ shared + self.constants
        return (features.transpose(0, 1) @ (self.own + shared)).transpose(0, 1) + self.constants

    @torch.no_grad()
    def evaluate(self, views: Views, cases: Tensor, part: Views | None = None) -> Tensor:
        """The network's outputs, or a `part`'s, for any number of cases, in eval mode."""
        self.eval()
        batch = max(1, EVALUATION_VALUES // views(cases[:1]).numel())
        return torch.cat([(part or self)(views(some)) for some in cases.split(batch)])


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
        sample = shown.views(cases[:: math.ceil(len(cases) / pixels.SAMPLE_SIZE)])
        alts = len(objective.plain_constants)
        network = Network(recipe.architecture, shown.inputs, alts, outputs, sample)
        self.network = network.to(objective.x.device)
        self.network.constants.detach()[:, 0] = objective.plain_constants
        plain, free = objective.plain_beta, objective.free
        self.beta = nn.Parameter(plain.clone() if recipe.training.preload else plain * (1 - free))
        if not free.all():
            self.beta.register_hook(lambda gradient: gradient * free)
        self._pointwise = objective.pointwise

    def violation_loss(self, views: Tensor) -> Tensor | float:
        """The point-wise penalty on some cases, where the term is not monotone by construction."""
        if self.network.ramps is None or self.network.ramps.guaranteed:
            return 0.0
        moved = self._pointwise.moved(views.flatten(0, 1)).view_as(views)
        points = torch.cat([views, moved]).to(self.beta.device).requires_grad_()
        penalty = self._pointwise.penalty(self.network(points)[..., 0], points)
        return self._pointwise.weight * penalty
