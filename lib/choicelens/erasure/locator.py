"""The detector's network, which maps where in a picture each variable shows."""

from typing import Any, Literal, cast

import torch
from torch import Tensor, nn

Heat = Literal["cam", "gradcam"]
HEATS: list[Heat] = ["cam", "gradcam"]
CELL_PIXELS = 4  # on a side


class Locator(nn.Module):
    """For each variable, two non-negative maps over a grid of cells: one adds, and one subtracts.

    A variable is read as a constant plus the sum over cells of their difference. The maps are
    therefore class activation maps (Zhou et al. 2016).

    Parameters
    ----------
    names : list of str
        The variables.
    shrink : int
        The factor by which pictures are scaled down first.
    """

    def __init__(self, names: list[str], shrink: int) -> None:
        super().__init__()
        self.names, self.shrink = names, shrink
        self.body = nn.Sequential(
            nn.Conv2d(3, 32, CELL_PIXELS, stride=CELL_PIXELS),
            nn.ReLU(inplace=True),
            nn.Conv2d(32, 48, 3, padding=1),
            nn.ReLU(inplace=True),
            nn.Conv2d(48, 64, 1),
            nn.ReLU(inplace=True),
        )
        self.head = nn.Linear(64, 2 * len(names))
        # A variable's usual peak of each kind of heat, so that one threshold serves them all.
        self.peaks = nn.Parameter(torch.ones(len(HEATS), len(names)), requires_grad=False)
        cast(Any, self.body).to(memory_format=torch.channels_last)  # older torch's types lack it

    def features(self, pixels: Tensor) -> Tensor:
        """Turn (pictures, height, width, 3) bytes into (pictures, rows, columns, features)."""
        pictures = pixels.to(self.peaks.device).float().sub_(128).div_(48).permute(0, 3, 1, 2)
        if self.shrink > 1:
            pictures = nn.functional.avg_pool2d(pictures, self.shrink)
        return self.body(pictures).permute(0, 2, 3, 1)

    def maps(self, features: Tensor) -> Tensor:
        """Return what each cell adds and subtracts, as (pictures, rows, columns, 2, variables)."""
        scores = self.head(features).float()
        return nn.functional.softplus(scores).unflatten(-1, (2, -1))

    @torch.no_grad()
    def heat(self, pixels: Tensor, kind: Heat) -> Tensor:
        """Return the heat as (pictures, rows, columns, variables), where one is a usual peak."""
        features = self.features(pixels)
        maps = self.maps(features) if kind == "cam" else self._grad_cam(features)
        return maps.sum(dim=-2) / self.peaks[HEATS.index(kind)]

    def _grad_cam(self, features: Tensor) -> Tensor:
        """Return the Grad-CAM (Selvaraju et al. 2017) of each map's sum, shaped like `maps`.

        It weights the features by their gradient, averaged over the cells. For this head that is
        its weights times the mean slope of the softplus, which is the sigmoid.
        """
        slopes = self.head(features).sigmoid().mean(dim=(1, 2))
        weighted = torch.einsum("pk,kf,pyxf->pyxk", slopes, self.head.weight, features)
        return weighted.relu().unflatten(-1, (2, -1))
