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
OUTSIDE_SHARE = 0.1  # how far drawn points may lie outside the data, as a share of their range


class PointwiseLoss:
    """The empirical risk, plus a penalty on slopes that go the wrong way.

    Call it as ``loss(model, x, y)``. `x` is (rows, features), and the model gives one number a
    row, which is a logit in classification. The model must treat each row separately, so batch
    normalisation will not do. For a model f and directions s, the loss is::

        risk(f(x), y) + weight * mean over points of sum over k of max(0, margin - s_k df/dx_k)

    Parameters
    ----------
    monotone : mapping of int to {-1, 1}
        For the position of a column of `x`, 1 if the output must never fall as that column rises,
        and -1 if it must never rise.
    weight : float, default 1.0
        The weight of the penalty, zero or more.
    task : {"regression", "classification"}, default "regression"
        Whether the risk is the mean squared error or the binary cross-entropy.
    hinge : {"each", "summed"}, default "each"
        Whether each feature has its own hinge. "summed" adds the slopes first, as Gupta et al.
        (2019) do, and so lets one feature's slope hide another's.
    drawn : float, default 0.5
        The number of extra points that are penalised, as a share of the batch. They are drawn
        between and around the data. The paper draws none.
    margin : float, default 0.0
        The least slope that escapes the penalty, so that noise leaves a flat curve monotone.

    Attributes
    ----------
    weight, hinge, drawn, margin
        As given.
    columns, signs : torch.Tensor
        The keys and the values of `monotone`.
    risk : callable
        The loss without the penalty, as ``risk(outputs, y)``.
    seen : torch.Tensor or None
        The lowest and the highest values of the monotone columns so far, in two rows.

    Raises
    ------
    ChoiceError
        If an option is out of range or, in a call, if `x` lacks a monotone column or the model
        does not give one number a row.

    Examples
    --------
    This model fits exactly, but has a slope of -2 where it should rise.

    >>> import choicelens as cl
    >>> import torch
    >>> x = torch.rand(10, 1)
    >>> loss = cl.monotone.PointwiseLoss({0: 1}, weight=3)
    >>> loss(lambda x: -2 * x, x, -2 * x).item()
    6.0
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
        self.columns = torch.tensor(columns)
        self.signs = torch.tensor(list(monotone.values()))
        self.weight = number("weight", weight)
        self.risk = RISKS[task]
        self.hinge = hinge
        self.drawn = number("drawn", drawn)
        self.margin = number("margin", margin)
        self.seen: Tensor | None = None

    def __call__(self, model: Callable[[Tensor], Tensor], x: Tensor, y: Tensor) -> Tensor:
        """Return the loss of `model` on the rows `x` with targets `y`, as a scalar tensor."""
        y = y.to(x.dtype).flatten()
        if self.weight == 0 or len(self.columns) == 0:
            return self.risk(_outputs(model, x), y)
        last = int(self.columns.max())
        if last >= x.shape[1]:
            raise ChoiceError(f"`monotone` names column {last}, and `x` has only {x.shape[1]}.")
        some = torch.randint(len(x), size=(round(self.drawn * len(x)),))
        with torch.enable_grad():  # slopes are needed in validation too
            points = torch.cat([x, self.moved(x[some])]).detach().requires_grad_()
            outputs = _outputs(model, points)
            penalty = self.penalty(outputs, points)
        return self.risk(outputs[: len(x)], y) + self.weight * penalty

    def penalty(self, outputs: Tensor, points: Tensor) -> Tensor:
        """Compute the mean hinge on the slopes at some points, without the weight.

        Parameters
        ----------
        outputs : torch.Tensor
            A model's outputs, each computed from its own point alone.
        points : torch.Tensor of shape (..., features)
            The points, which must require gradients.

        Returns
        -------
        torch.Tensor
            A scalar, which can be differentiated with respect to the model's parameters.

        Examples
        --------
        >>> import choicelens as cl
        >>> import torch
        >>> points = torch.tensor([[-1.0], [1.0]], requires_grad=True)
        >>> cl.monotone.PointwiseLoss({0: 1}).penalty(points**2, points).item()
        1.0
        """
        # Each output depends on one point, so the gradient of their sum holds every slope.
        (gradient,) = torch.autograd.grad(outputs.sum(), points, create_graph=True)
        slopes = gradient.index_select(-1, self.columns.to(points.device)) * self.signs.to(points)
        if self.hinge == "summed":
            slopes = slopes.sum(dim=-1, keepdim=True)
        return (self.margin - slopes).relu().sum(dim=-1).mean()

    @torch.no_grad()
    def moved(self, x: Tensor) -> Tensor:
        """Move rows along their monotone features, to anywhere in or near the range seen so far.

        The other features keep their values, since half a category is no point worth checking.

        Parameters
        ----------
        x : torch.Tensor of shape (rows, features)
            The rows. Their values extend `seen`.

        Returns
        -------
        torch.Tensor of shape (rows, features)
            A copy, with values up to a tenth of the range beyond either end.

        Examples
        --------
        >>> import choicelens as cl
        >>> import torch
        >>> x = torch.tensor([[0.0, 5.0], [1.0, 7.0]])
        >>> cl.monotone.PointwiseLoss({0: 1}).moved(x)[:, 1]
        tensor([5., 7.])
        """
        if len(x) == 0:
            return x
        own = x[:, self.columns]
        so_far = own if self.seen is None else torch.cat([own, self.seen])
        self.seen = torch.stack(so_far.aminmax(dim=0))
        places, coins = torch.rand(2, *own.shape, device=x.device, dtype=x.dtype)
        places = places * (1 + 2 * OUTSIDE_SHARE) - OUTSIDE_SHARE
        anywhere = torch.lerp(self.seen[0], self.seen[1], places)
        # Often one feature moves alone, which is how an individual's curve is drawn.
        chance_to_move = 0.25 + 0.75 / len(self.columns)
        points = x.clone()
        points[:, self.columns] = torch.where(coins < chance_to_move, anywhere, own)
        return points


def _outputs(model: Callable[[Tensor], Tensor], x: Tensor) -> Tensor:
    outputs = model(x)
    if outputs.numel() != len(x):
        raise ChoiceError(f"The model must give one number a row, and gave {tuple(outputs.shape)}.")
    return outputs.flatten()
