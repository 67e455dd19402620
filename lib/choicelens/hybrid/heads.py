"""What joint training puts on top of the network: a plain term, or one of two baselines.

The baselines are from Sifringer and Alahi (2023), section 4.3, with their weights. Both try to
keep the table's variables out of the neural term by architecture alone.
"""

import numpy as np
import torch
from torch import Tensor, nn
from torch.distributions import Normal, kl_divergence

from choicelens.hybrid.objective import Objective

DETECTION_WEIGHT = 10.0
SECOND_CHOICE_WEIGHT = TIE_WEIGHT = 1.0
KL_WEIGHT = 0.01
SLICE = 8  # latent values for the utility, and spare ones for the detection


class Head(nn.Module):
    """The plain L-MNL: the network's one output is the neural term."""

    outputs = 1

    def __init__(self, objective: Objective, *, preload: bool) -> None:
        super().__init__()
        self.objective = objective
        self.betas = nn.ParameterList()  # trained at beta's rate

    def mix(self) -> Tensor:
        """The weight of each of the network's outputs in the utility."""
        return torch.eye(self.outputs, device=self.objective.x.device)[0]

    def detected(self, outputs: Tensor) -> Tensor | None:
        """The table's variables as read from the outputs, if the head reads them."""
        return None

    def forward(self, outputs: Tensor, beta: Tensor, cases: Tensor) -> Tensor:
        """The loss."""
        r = (outputs @ self.mix()[:, None])[..., 0]
        loss, _ = self.objective.choice_loss(r, beta, cases)
        return loss

    def revealed(self, outputs: Tensor) -> np.ndarray | float:
        """Each variable's R² on what is detected in all the cases, or NaN if nothing is."""
        detected = self.detected(outputs)
        if detected is None:
            return np.nan
        missed = self.objective.missed(detected, torch.arange(len(outputs))).square()
        unexplained = missed.sum(dim=(0, 1)) / self.objective.x.square().sum(dim=(0, 1))
        return (1 - unexplained).clamp(min=0).cpu().numpy().astype(float)

    def _detection_loss(self, detected: Tensor, cases: Tensor) -> Tensor:
        return self.objective.missed(detected, cases).square().mean()


class LatentHead(Head):
    """Equations 10 to 12. The outputs are a residual, which is the neural term, and a guess at x.

    A second logit chooses from those outputs alone, with coefficients tied to beta.
    """

    def __init__(self, objective: Objective, *, preload: bool) -> None:
        super().__init__(objective, preload=preload)
        self.outputs = 1 + len(objective.scale)
        self.betas.append(objective.plain_beta.clone() if preload else 0 * objective.plain_beta)
        self.residual_weight = nn.Parameter(torch.ones(()))

    def detected(self, outputs: Tensor) -> Tensor:
        return outputs[..., 1:]

    def forward(self, outputs: Tensor, beta: Tensor, cases: Tensor) -> Tensor:
        (image_beta,) = self.betas
        detected = self.detected(outputs)
        # No choice loss reaches the detections, or they would turn into utilities themselves.
        second = detected.detach() @ image_beta + self.residual_weight * outputs[..., 0]
        second_loss, _ = self.objective.choice_loss(second, torch.zeros_like(beta), cases)
        loss = super().forward(outputs, beta, cases)
        loss = loss + DETECTION_WEIGHT * self._detection_loss(detected, cases)
        return loss + SECOND_CHOICE_WEIGHT * second_loss + TIE_WEIGHT * (beta - image_beta).norm()


class SlicedHead(Head):
    """Equations 13 to 15. The outputs are the means and log spreads of a beta-VAE's latent space.

    Its first slice makes the neural term, and the rest must reproduce x.
    """

    def __init__(self, objective: Objective, *, preload: bool) -> None:
        super().__init__(objective, preload=preload)
        variables = len(objective.scale)
        self.latent = 2 * SLICE + variables
        self.outputs = 2 * self.latent
        self.to_term = nn.Parameter(torch.eye(SLICE)[0] + torch.randn(SLICE) / SLICE)
        self.to_x = nn.Linear(self.latent - SLICE, variables, bias=False)

    def mix(self) -> Tensor:
        return nn.functional.pad(self.to_term, (0, self.outputs - SLICE))

    def detected(self, outputs: Tensor) -> Tensor:
        return self.to_x(outputs[..., SLICE : self.latent])

    def forward(self, outputs: Tensor, beta: Tensor, cases: Tensor) -> Tensor:
        mean, log_spread = outputs.chunk(2, dim=-1)
        drawn = torch.cat([mean + log_spread.exp() * torch.randn_like(mean), log_spread], dim=-1)
        loss = super().forward(drawn, beta, cases)
        loss = loss + DETECTION_WEIGHT * self._detection_loss(self.detected(drawn), cases)
        return loss + KL_WEIGHT * divergence(mean, log_spread).mean()


def divergence(mean: Tensor, log_spread: Tensor) -> Tensor:
    """KL(latent space, standard normal). Equation 14, as printed, is its negative."""
    # Unchecked, so that the training loop is the one to report a loss that is not finite.
    latent = Normal(mean, log_spread.exp(), validate_args=False)
    return kl_divergence(latent, Normal(0.0, 1.0)).sum(dim=-1)


HEADS: dict[str, type[Head]] = {"joint": Head, "latent": LatentHead, "vae": SlicedHead}
