"""The two networks that `cl.monotone.fit` can train."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn

from choicelens.data.arguments import whole_number
from choicelens.monotone.directions import check_directions
from choicelens.monotone.layers import Calibrators, Lattices, MonotoneLinear

HIDDEN_UNITS = 48
INNER_PIECES = 8  # of each calibrator between the embedding and the lattices


class CalibratedNetwork(nn.Module):
    """Two smooth layers on unconstrained calibrators, to be trained with the point-wise loss.

    The parameters are those of `LatticeNetwork`. A monotone feature's calibrator has no bumps.
    """

    def __init__(
        self, features: int, monotone: Mapping[int, int], *, numeric: int, pieces: int
    ) -> None:
        super().__init__()
        self.numeric = numeric
        free = torch.tensor([column not in monotone for column in range(numeric)], dtype=torch.bool)
        self.calibrate = Calibrators(pieces, rising=torch.zeros_like(free), bumpy=free)
        self.layers = nn.Sequential(
            nn.Linear(features, HIDDEN_UNITS),
            nn.Tanh(),
            nn.Linear(HIDDEN_UNITS, HIDDEN_UNITS),
            nn.Tanh(),
            nn.Linear(HIDDEN_UNITS, 1),
        )

    def forward(self, x: Tensor) -> Tensor:
        """Return one output for each row of `x`, which is (rows, features)."""
        numbers, indicators = x.tensor_split([self.numeric], dim=1)
        # The point-wise loss needs no slope along an indicator.
        return self.layers(torch.cat([self.calibrate(numbers), indicators.detach()], dim=1))[:, 0]


class LatticeNetwork(nn.Module):
    """The deep lattice network of You et al. (2017), a torch module that is always monotone.

    Its layers are calibrators, a linear embedding, more calibrators, an ensemble of lattices, and
    their weighted sum. Every path from a monotone feature only rises, whatever the weights.

    Parameters
    ----------
    features : int
        The number of input columns, 1 or more.
    monotone : mapping of int to {-1, 1}
        For the position of a numeric column, 1 if the output must never fall as that column
        rises, and -1 if it must never rise.
    numeric : int, optional
        How many columns, counted from the first, are numbers scaled to [0, 1]. The rest are
        indicators. By default all are numbers.
    pieces : int, default 16
        The number of linear pieces in each numeric column's calibrator.
    lattices : int, default 8
        The number of lattices.
    inputs_each : int, default 4
        The number of inputs of each lattice, which has ``2 ** inputs_each`` corners.

    Attributes
    ----------
    numeric : int
        The number of numeric columns.
    signs : torch.Tensor
        For each numeric column, -1 if the output falls with it, and otherwise 1.

    Raises
    ------
    ChoiceError
        If a size is out of range, or `monotone` is not a direction for each of some numeric
        columns.

    Examples
    --------
    Even before any training, the output never falls as the first column rises.

    >>> import choicelens as cl
    >>> import torch
    >>> network = cl.monotone.LatticeNetwork(2, {0: 1})
    >>> outputs = network(torch.tensor([[0.0, 0.5], [0.5, 0.5], [1.0, 0.5]]))
    >>> (outputs.diff() >= 0).tolist()
    [True, True]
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
        features, pieces = whole_number("features", features), whole_number("pieces", pieces)
        self.layout = (whole_number("lattices", lattices), whole_number("inputs_each", inputs_each))
        numeric = features if numeric is None else numeric
        self.numeric = whole_number("numeric", numeric, least=0, most=features)
        check_directions(monotone, range(numeric))
        # A falling feature is calibrated to rise, and then has its sign changed.
        signs = [float(monotone.get(column, 1)) for column in range(numeric)]
        self.register_buffer("signs", torch.tensor(signs))
        rising = torch.tensor([column in monotone for column in range(features)])
        # Every other input of a lattice is left to the free features, if there are any, so that
        # they can change how the monotone ones act.
        inner = (torch.arange(inputs_each) % 2 == 0).repeat(lattices) | rising.all()
        self.calibrate = Calibrators(pieces, rising=rising[:numeric], bumpy=~rising[:numeric])
        self.embed = MonotoneLinear(rising, inner)
        self.recalibrate = Calibrators(INNER_PIECES, rising=inner, bumpy=torch.zeros_like(inner))
        self.lattices = Lattices(inner.view(self.layout))
        self.add = MonotoneLinear(torch.ones(lattices, dtype=torch.bool), torch.tensor([True]))

    def forward(self, x: Tensor) -> Tensor:
        """Compute the output for each row. Calling the network does the same.

        Parameters
        ----------
        x : torch.Tensor of shape (rows, features)
            The inputs. A numeric value outside [0, 1] counts as the nearer end.

        Returns
        -------
        torch.Tensor of shape (rows,)
            The outputs, which are logits in classification.

        Examples
        --------
        >>> import choicelens as cl
        >>> import torch
        >>> cl.monotone.LatticeNetwork(3, {0: -1})(torch.rand(5, 3)).shape
        torch.Size([5])
        """
        numbers = self.calibrate(x[:, : self.numeric]) * self.signs
        embedded = self.embed(torch.cat([numbers, x[:, self.numeric :]], dim=1))
        # Calibrators and lattices both take inputs in [0, 1], which the sigmoids provide.
        recalibrated = self.recalibrate(embedded.sigmoid())
        in_cubes = (2 * recalibrated).sigmoid().unflatten(1, self.layout)
        return self.add(self.lattices(in_cubes))[:, 0]
