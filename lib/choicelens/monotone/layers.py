"""Layers that can be monotone by construction."""

from itertools import product

import torch
from torch import Tensor, nn

BUMP_GAIN = 3.0  # a bump rests on few rows, and would hardly be learned at the common rate


def rising_where(rising: Tensor, raw: Tensor) -> Tensor:
    """Free parameters, made positive where they must be."""
    return torch.where(rising, nn.functional.softplus(raw), raw)


class Calibrators(nn.Module):
    """For each feature on [0, 1], a piecewise-linear function with equal pieces. Flat outside."""

    rising: Tensor
    bumpy: Tensor

    def __init__(self, rising: Tensor, bumpy: Tensor, pieces: int) -> None:
        """Each starts as a line from -1 to 1.

        A `rising` one can never fall. A `bumpy` one can also move each knot alone, for a spike.
        """
        super().__init__()
        self.register_buffer("rising", rising)
        self.register_buffer("bumpy", BUMP_GAIN * (bumpy & ~rising))
        self.common = nn.Parameter(torch.where(rising, 1.85, 2.0))
        self.slopes = nn.Parameter(torch.zeros(pieces, len(rising)))
        self.start = nn.Parameter(-torch.ones(len(rising)))
        self.bumps = nn.Parameter(torch.zeros(pieces + 1, len(rising)))

    def forward(self, x: Tensor) -> Tensor:
        pieces = len(self.slopes)
        # A lone piece must be able to make a cliff, so its own parameter counts for more.
        steps = rising_where(self.rising, self.common + self.slopes * pieces**0.5) / pieces
        heights = torch.cat([self.start[None], steps]).cumsum(dim=0) + self.bumps * self.bumpy
        place = x.clamp(0, 1) * pieces
        piece = place.detach().long().clamp_(max=pieces - 1)
        return torch.lerp(heights.gather(0, piece), heights.gather(0, piece + 1), place - piece)


class MonotoneLinear(nn.Linear):
    """A linear layer whose rising outputs rise with its rising inputs. The others ignore those."""

    positive: Tensor
    allowed: Tensor

    def __init__(self, rising_in: Tensor, rising_out: Tensor) -> None:
        super().__init__(len(rising_in), len(rising_out))
        self.register_buffer("positive", rising_out[:, None] & rising_in)
        self.register_buffer("allowed", rising_out[:, None] | ~rising_in)
        self.weight.detach().add_(self.positive * (torch.randn_like(self.weight) - 1))

    def forward(self, x: Tensor) -> Tensor:
        weight = rising_where(self.positive, self.weight) * self.allowed
        return nn.functional.linear(x, weight, self.bias)


class Lattices(nn.Module):
    """Multilinear interpolations between the corners of unit cubes, each over a few inputs."""

    barred: Tensor

    def __init__(self, rising: Tensor) -> None:
        """`rising` is (lattices, inputs of each)."""
        super().__init__()
        corners = torch.tensor([*product((0, 1), repeat=rising.shape[1])])
        rises = (corners[:, None] - corners)[None]
        below = torch.where(rising[:, None, None], rises >= 0, rises == 0).all(dim=-1)
        self.register_buffer("barred", torch.where(below, 0.0, -torch.inf))
        slopes = torch.where(rising, 1.0, torch.randn(rising.shape).sign())
        self.raw = nn.Parameter(slopes @ (corners.T - 0.5) + 0.1 * torch.randn(below.shape[:2]))

    def values(self) -> Tensor:
        """(lattices, corners). The mean of the monotone envelopes above and below the parameters.

        Parameters that are monotone already pass unchanged, so no monotone lattice is left out.
        """
        upper = (self.raw[:, None] + self.barred).amax(dim=2)
        return (upper + (self.raw[:, :, None] - self.barred).amin(dim=1)) / 2

    def forward(self, x: Tensor) -> Tensor:
        """From (rows, lattices, inputs) in [0, 1] to (rows, lattices)."""
        values = self.values().T[..., None]
        for along in x.permute(2, 1, 0).contiguous():
            low, high = values.chunk(2)
            values = torch.lerp(low, high, along)
        return values[0].T
