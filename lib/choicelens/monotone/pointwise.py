"""The point-wise loss of Gupta et al. (2019), for any torch module."""

from collections.abc import Callable, Mapping
from typing import Literal

import torch
from torch import Tensor, nn

from choicelens.data.arguments import number, whole_number
from choicelens.errors import ChoiceError, require_one_of
from choicelens.monotone.directions import check_directions

Task = Literal["regression", "classification"]
RISKS: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "regression": nn.functional.mse_loss,
    "classification": nn.functional.binary_cross_entropy_with_logits,
}
REACH = 0.1  # how far drawn points may lie outside the data, as a share of their range


class PointwiseLoss:
    """The empirical risk, plus `weight` times a hinge on slopes that go the wrong way.

    Call it as `loss(model, x, y)`, where `x` is (rows, features) and the model gives one number a
    row: a logit, in classification. `monotone` maps a column of `x` to +1 or -1.

    `hinge="summed"` is the paper's form, in which one feature's slope can hide another's. `drawn`
    is the number of extra points, as a share of the batch, that are penalised between and around
    the data. A `margin` asks for at least that slope, so that noise leaves a flat curve monotone.
    """

    def __init__(
        self,
        monotone: Mapping[int, int],
        weight: float = 1.0,
        task: Task = "regression",
        *,
        hinge: Literal["each", "summed"] = "each",
        drawn: float = 0.5,
        margin: float = 0.0,
    ) -> None:
        check_directions(monotone, None)
        require_one_of("task", task, RISKS)
        require_one_of("hinge", hinge, ["each", "summed"])
        columns = [whole_number("monotone column", column, 0) for column in monotone]
        self.columns, self.signs = torch.tensor(columns), torch.tensor([*monotone.values()])
        self.weight, self.risk, self.hinge = number("weight", weight), RISKS[task], hinge
        self.drawn, self.margin = number("drawn", drawn), number("margin", margin)
        self.seen: Tensor | None = None  # the lowest and highest values of the monotone features

    def __call__(self, model: Callable[[Tensor], Tensor], x: Tensor, y: Tensor) -> Tensor:
        y = y.to(x.dtype).flatten()
        if not (self.weight and len(self.columns)):
            return self.risk(_outputs(model, x), y)
        if (last := int(self.columns.max())) >= x.shape[1]:
            raise ChoiceError(f"`monotone` names column {last}, and `x` has only {x.shape[1]}.")
        with torch.enable_grad():  # slopes are needed in validation too
            drawn = self.moved(x[torch.randint(len(x), (round(self.drawn * len(x)),))])
            points = torch.cat([x, drawn]).detach().requires_grad_()
            outputs = _outputs(model, points)
            penalty = self.penalty(outputs, points)
        return self.risk(outputs[: len(x)], y) + self.weight * penalty

    def penalty(self, outputs: Tensor, points: Tensor) -> Tensor:
        """The mean hinge, for outputs each of which was computed from its own point."""
        (gradient,) = torch.autograd.grad(outputs, points, torch.ones_like(outputs), None, True)
        slopes = gradient.index_select(-1, self.columns.to(points.device)) * self.signs.to(points)
        if self.hinge == "summed":
            slopes = slopes.sum(dim=-1, keepdim=True)
        return (self.margin - slopes).relu().sum(dim=-1).mean()

    @torch.no_grad()
    def moved(self, x: Tensor) -> Tensor:
        """The rows, with monotone features moved to anywhere in and around the range seen so far.

        The other features keep their values, since half a category is no point worth checking.
        """
        if not len(x):
            return x
        points, own = x.clone(), x[:, self.columns]
        self.seen = torch.stack(
            (own if self.seen is None else torch.cat([own, self.seen])).aminmax(dim=0)
        )
        places, coins = torch.rand(2, *own.shape, device=x.device, dtype=x.dtype)
        anywhere = torch.lerp(self.seen[0], self.seen[1], places * (1 + 2 * REACH) - REACH)
        # Often one feature moves alone, which is how an individual's curve is drawn.
        points[:, self.columns] = torch.where(coins < 0.25 + 0.75 / own.shape[1], anywhere, own)
        return points


def _outputs(model: Callable[[Tensor], Tensor], x: Tensor) -> Tensor:
    if (outputs := model(x)).numel() != len(x):
        raise ChoiceError(f"The model must give one number a row, and gave {tuple(outputs.shape)}.")
    return outputs.flatten()
