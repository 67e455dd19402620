"""Layers that can be monotone by construction."""

from itertools import product

import torch
from torch import Tensor, nn

BUMP_GAIN = 3.0  # a bump rests on few rows, and would hardly be learned at the common rate
FIRST_SLOPE = 2.0  # a calibrator starts as the line from -1 to 1
FIRST_RAW_SLOPE = 1.85  # its softplus is about FIRST_SLOPE


def rising_where(rising: Tensor, raw: Tensor) -> Tensor:
    """Return the raw parameters, made positive by a softplus wherever `rising` is true."""
    return torch.where(rising, nn.functional.softplus(raw), raw)


class Calibrators(nn.Module):
    """For each feature on [0, 1], a piecewise-linear function that is flat outside that range.

    Parameters
    ----------
    pieces : int
        The number of pieces, which are equally wide.
    rising : torch.Tensor of bool, of shape (features,)
        Which functions can never fall.
    bumpy : torch.Tensor of bool, of shape (features,)
        Which of the others can also move each knot alone, to make a spike.
    """

    rising: Tensor
    bumpy: Tensor

    def __init__(self, pieces: int, *, rising: Tensor, bumpy: Tensor) -> None:
        super().__init__()
        self.register_buffer("rising", rising)
        self.register_buffer("bumpy", BUMP_GAIN * (bumpy & ~rising))
        self.common = nn.Parameter(torch.where(rising, FIRST_RAW_SLOPE, FIRST_SLOPE))
        self.slopes = nn.Parameter(torch.zeros(pieces, len(rising)))
        self.start = nn.Parameter(-torch.ones(len(rising)))
        self.bumps = nn.Parameter(torch.zeros(pieces + 1, len(rising)))

    def forward(self, x: Tensor) -> Tensor:
        """Calibrate `x`, which is (rows, features), into a tensor of the same shape."""
        pieces = len(self.slopes)
        # A lone piece must be able to make a cliff, so its own parameter counts for more.
        steps = rising_where(self.rising, self.common + self.slopes * pieces**0.5) / pieces
        heights = torch.cat([self.start[None], steps]).cumsum(dim=0) + self.bumps * self.bumpy
        place = x.clamp(0, 1) * pieces
        piece = place.detach().long().clamp_(max=pieces - 1)
        return torch.lerp(heights.gather(0, piece), heights.gather(0, piece + 1), place - piece)


class MonotoneLinear(nn.Linear):
    """A linear layer in which rising inputs reach only the rising outputs, by positive weights."""

    positive: Tensor
    allowed: Tensor

    def __init__(self, rising_in: Tensor, rising_out: Tensor) -> None:
        super().__init__(len(rising_in), len(rising_out))
        self.register_buffer("positive", rising_out[:, None] & rising_in)
        self.register_buffer("allowed", rising_out[:, None] | ~rising_in)
        # The raw weights that pass through the softplus start around -1, and so are small.
        self.weight.detach().add_(self.positive * (torch.randn_like(self.weight) - 1))

    def forward(self, x: Tensor) -> Tensor:
        weight = rising_where(self.positive, self.weight) * self.allowed
        return nn.functional.linear(x, weight, self.bias)


class Lattices(nn.Module):
    """Multilinear interpolations between the corners of unit cubes, each over a few inputs.

    `rising` is (lattices, inputs of each), and says along which inputs a lattice can never fall.
    """

    # (lattices, corners, corners). Entry i, j is zero if monotonicity keeps the value at corner j
    # from exceeding that at corner i, and otherwise minus infinity, which a maximum passes over.
    order_mask: Tensor

    def __init__(self, rising: Tensor) -> None:
        super().__init__()
        corners = torch.tensor(list(product((0, 1), repeat=rising.shape[1])))
        moves = corners[:, None] - corners
        below = torch.where(rising[:, None, None], moves >= 0, moves == 0).all(dim=-1)
        self.register_buffer("order_mask", torch.where(below, 0.0, -torch.inf))
        # Each lattice starts as a noisy plane, which slopes either way along a free input.
        slopes = torch.where(rising, 1.0, torch.randn(rising.shape).sign())
        planes = slopes @ (corners.T - 0.5)
        self.raw = nn.Parameter(planes + 0.1 * torch.randn(planes.shape))

    def values(self) -> Tensor:
        """Return the values at the corners, as (lattices, corners).

        They are the mean of the monotone envelopes above and below the parameters. Parameters
        that are monotone already pass unchanged, so no monotone lattice is left out.
        """
        upper = (self.raw[:, None] + self.order_mask).amax(dim=2)
        lower = (self.raw[:, :, None] - self.order_mask).amin(dim=1)
        return (upper + lower) / 2

    def forward(self, x: Tensor) -> Tensor:
        """Interpolate `x`, (rows, lattices, inputs) in [0, 1], and return (rows, lattices)."""
        values = self.values().T[..., None]
        # Interpolating along one input halves the corners, until one value is left.
        for along in x.permute(2, 1, 0).contiguous():
            low, high = values.chunk(2)
            values = torch.lerp(low, high, along)
        return values[0].T
