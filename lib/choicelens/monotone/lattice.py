"""The deep lattice network of You et al. (2017)."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn

from choicelens.data.arguments import whole_number
from choicelens.monotone.directions import check_directions
from choicelens.monotone.layers import Calibrators, Lattices, MonotoneLinear

INNER_PIECES = 8


class LatticeNetwork(nn.Module):
    """Calibrators, a linear embedding, more calibrators, an ensemble of lattices, and their sum.

    Every path from a monotone feature only rises, whatever the weights. The input's first
    `numeric` columns are scaled to [0, 1], and the rest are indicators. `monotone` maps a numeric
    column to +1 or -1.
    """

    signs: Tensor

    def __init__(
        self,
        features: int,
        monotone: Mapping[int, int],
        *,
        numeric: int | None = None,
        pieces: int = 16,
        lattices: int = 8,
        inputs_each: int = 4,
    ) -> None:
        super().__init__()
        sizes = {"pieces": pieces, "lattices": lattices, "inputs_each": inputs_each}
        for name, size in {"features": features, **sizes}.items():
            whole_number(name, size)
        self.numeric = (
            features if numeric is None else whole_number("numeric", numeric, 0, features)
        )
        check_directions(monotone, range(self.numeric))
        rising = torch.tensor([column in monotone for column in range(features)])
        signs = [float(monotone.get(column, 1)) for column in range(self.numeric)]
        self.register_buffer("signs", torch.tensor(signs))
        # Half of each lattice's inputs are free, so that it can bend the others as it likes.
        self.layout = (lattices, inputs_each)
        inner = (torch.arange(inputs_each) % 2 == 0).expand(self.layout) | rising.all()
        self.calibrate = Calibrators(rising[: self.numeric], ~rising[: self.numeric], pieces)
        self.embed = MonotoneLinear(rising, inner.flatten())
        self.recalibrate = Calibrators(inner.flatten(), inner.flatten() & False, INNER_PIECES)
        self.lattices = Lattices(inner)
        self.add = MonotoneLinear(torch.ones(lattices, dtype=torch.bool), torch.tensor([True]))

    def forward(self, x: Tensor) -> Tensor:
        numbers = self.calibrate(x[:, : self.numeric]) * self.signs
        embedded = self.embed(torch.cat([numbers, x[:, self.numeric :]], dim=1))
        inside = self.recalibrate(embedded.sigmoid()).mul(2).sigmoid()
        return self.add(self.lattices(inside.unflatten(1, self.layout)))[:, 0]
