"""The part of a neural term that is monotone in some of an alternative's own columns."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor, nn

from choicelens.data import names
from choicelens.data.choice_data import ChoiceData
from choicelens.data.columns import varying_cases
from choicelens.errors import ChoiceError, unknown
from choicelens.formula.terms import Formula
from choicelens.monotone.directions import check_directions
from choicelens.nets.inputs import Inputs, Views
from choicelens.nets.table_inputs import TableInputs

PIECES = 5


class Ramps(nn.Module):
    """Piecewise-linear functions of the monotone columns, with slopes that a network chooses.

    The network is shown only the other columns. So if the slopes cannot be negative, the sum is
    monotone at any value: the first and the last piece have no end.
    """

    columns: Tensor
    signs: Tensor
    knots: Tensor
    others: Tensor

    def __init__(self, inputs: Inputs, *, guaranteed: bool) -> None:
        super().__init__()
        columns, signs, knots = map(torch.tensor, zip(*inputs.monotone, strict=True))
        ends = torch.full((len(columns), 1), torch.inf)
        buffers = {"columns": columns, "signs": signs, "knots": torch.cat([-ends, knots, ends], 1)}
        buffers["others"] = torch.ones(inputs.width).index_fill(0, columns, 0)
        for name, values in buffers.items():
            self.register_buffer(name, values, persistent=False)
        self.guaranteed = guaranteed
        self.outputs = len(columns) * (1 + PIECES)

    def pieces(self, views: Tensor) -> Tensor:
        """(cases, alternatives, columns, pieces): how far each is climbed from the mean."""
        values = views.to(self.knots.device)[..., self.columns, None]
        low, high = self.knots[:, :-1], self.knots[:, 1:]
        return (values.clamp(low, high) - (0 * values).clamp(low, high)) * self.signs[:, None]

    def controls(self, views: Tensor) -> np.ndarray:
        """(cases, alternatives, controls): the pieces, with a set for each alternative.

        The head m may not see these columns, yet they too can give a variable away or confound it.
        """
        pieces = self.pieces(views).flatten(2).cpu().numpy()
        cases, alts, _ = pieces.shape
        return np.einsum("cap,ab->capb", pieces, np.eye(alts)).reshape(cases, alts, -1)

    def forward(self, views: Tensor, chosen: Tensor) -> Tensor:
        """(cases, alternatives). The network's outputs are a slope, and each piece's departure."""
        chosen = chosen.unflatten(-1, (len(self.columns), -1))
        slopes = chosen[..., :1] + chosen[..., 1:]
        slopes = nn.functional.softplus(slopes) if self.guaranteed else slopes + np.log(2)
        return (slopes * self.pieces(views)).sum(dim=(-2, -1))


def with_monotone(
    inputs: TableInputs, views: Views, monotone: Mapping[str, int], formula: str, data: ChoiceData
) -> TableInputs:
    """The inputs with their monotone columns marked, if nothing else can undo the guarantee."""
    check_directions(monotone, None)
    read = [*map(names.spelling, inputs.variables)]
    terms = [[*map(names.spelling, Formula.parse(term).columns)] for term in inputs.learn]
    marked = []
    for name, direction in monotone.items():
        key = names.spelling(name)
        if key in map(names.spelling, Formula.parse(formula).columns):
            raise ChoiceError(
                f"`{name}` is both in the formula and in `monotone`. Its coefficient could take "
                "either sign and undo the guarantee. Remove it from one of them."
            )
        if not any(key in term for term in terms):
            error = unknown("column in `learn` named", name, inputs.columns)
            raise ChoiceError(f"{error} A monotone column must be listed in `learn`.")
        if key not in read or sum(key in term for term in terms) > 1:
            raise ChoiceError(
                f"To be monotone, `{name}` must be numeric and stand in `learn` once, by itself. "
                "The network finds its transforms and interactions."
            )
        values = views(torch.arange(len(data)))[..., read.index(key)].numpy()
        if values.shape[1] == 1 or not varying_cases(values.T, data.available).any():
            raise ChoiceError(
                f"`{name}` is the same for every alternative, so no probability can be promised to "
                "rise or fall with it. `monotone` is for an alternative's own attributes."
            )
        knots = np.quantile(values[data.available.T], np.arange(1, PIECES) / PIECES)
        marked.append((read.index(key), int(direction), knots.tolist()))
    return replace(inputs, monotone=marked)
