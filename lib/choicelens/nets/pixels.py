"""What every backbone does to a picture's bytes before it looks at them."""

import torch
from torch import Tensor

SAMPLE_SIZE = 64  # the pictures or cases from which a new network takes its colours and backdrop


def colour_scale(sample: Tensor) -> Tensor:
    """(2, 3): the mean of each channel in some pictures, and one spread for all three."""
    pixels = sample.reshape(-1, 3).float()
    spread = 1.5 * pixels.std(dim=0).mean().clamp(min=8)
    return torch.stack([pixels.mean(dim=0), spread.expand(3)])


def shifted(pixels: Tensor, most: int) -> Tensor:
    """Move pictures a little, or a network knows each by its pixels and memorises choices."""
    return pixels.roll(torch.randint(-most, most + 1, (2,)).tolist(), (-3, -2)) if most else pixels
