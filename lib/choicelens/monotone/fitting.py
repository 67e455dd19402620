"""`cl.monotone.fit`: a network for a table's column, monotone in some of the others."""

from collections.abc import Mapping
from copy import deepcopy
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import pandas as pd
import torch
from scipy.special import expit
from torch import Tensor, nn

from choicelens.data.arguments import random_seed, whole_number
from choicelens.errors import ChoiceError, listing, require_one_of
from choicelens.monotone.directions import check_directions
from choicelens.monotone.encoding import Encoding, numbers
from choicelens.monotone.lattice import LatticeNetwork
from choicelens.monotone.layers import Calibrators
from choicelens.monotone.measure import monotonicity
from choicelens.monotone.pointwise import PointwiseLoss, Task
from choicelens.nets.training import Schedule, seeded, train

LOSS_OPTIONS = ("hinge", "drawn", "margin")
WEIGHTS = (0.1, 1.0, 10.0, 100.0)  # tried in turn
ENOUGH = 0.998  # the share of validation individuals who are monotone on each feature
MARGIN = 0.05  # over a feature's whole range, in logits or in the target's standard deviations
VALIDATION, MOST_JUDGED, LEAST_ROWS = 0.15, 2000, 50
ROWS_A_STEP, STEPS = 12, (800, 10_000)
BATCH, CHECK_EVERY = 256, 50
# The rate, and the weight decay times the root of the number of rows.
PACE = {"pointwise": (1e-2, 12.0), "lattice": (3e-2, 4.0)}
ROWS_A_PIECE, PIECES = 300, (4, 80)
UNITS, BATCH_ROWS = 48, 4096


class CalibratedNetwork(nn.Module):
    """Two smooth layers on free calibrators. With one piece each, it is an ordinary network."""

    def __init__(
        self, features: int, monotone: Mapping[int, int], *, numeric: int, pieces: int
    ) -> None:
        super().__init__()
        self.sizes = [numeric, features - numeric]
        free = torch.tensor([column not in monotone for column in range(numeric)], dtype=torch.bool)
        self.calibrate = Calibrators(free & False, free, pieces)
        self.layers = nn.Sequential(
            *(nn.Linear(features, UNITS), nn.Tanh(), nn.Linear(UNITS, UNITS), nn.Tanh()),
            nn.Linear(UNITS, 1),
        )

    def forward(self, x: Tensor) -> Tensor:
        numeric, indicators = x.split(self.sizes, dim=1)
        return self.layers(torch.cat([self.calibrate(numeric), indicators.detach()], dim=1))[:, 0]


NETWORKS = {"pointwise": CalibratedNetwork, "lattice": LatticeNetwork}


@dataclass(frozen=True, eq=False, repr=False)
class MonotoneFit:
    """A trained network. `trials` has each weight that was tried, as judged on validation rows."""

    network: nn.Module
    encoding: Encoding
    task: Task
    scale: tuple[float, float]  # the target's mean and spread
    weight: float
    trials: pd.DataFrame

    @torch.no_grad()
    def decision_function(self, table: pd.DataFrame) -> np.ndarray:
        """The predicted values or, in classification, the logits."""
        outputs = torch.cat([*map(self.network, self.encoding(table).split(BATCH_ROWS))])
        return self.scale[0] + self.scale[1] * outputs.double().numpy()

    def predict(self, table: pd.DataFrame) -> np.ndarray:
        """The predicted values or, in classification, the probabilities of one."""
        values = self.decision_function(table)
        return expit(values) if self.task == "classification" else values

    def __repr__(self) -> str:
        trials = self.trials.round(4).to_string(index=False)
        return f"{type(self.network).__name__} for {self.task}, weight {self.weight:g}\n{trials}"


def fit(
    table: pd.DataFrame,
    target: str,
    monotone: Mapping[str, int],
    *,
    model: Literal["pointwise", "lattice"] = "pointwise",
    weight: float | Literal["auto"] = "auto",
    pieces: int | None = None,
    seed: int = 0,
    **loss: Any,
) -> MonotoneFit:
    """Predict `target` from all the other columns. A target of zeros and ones is classified.

    Parameters
    ----------
    table : pandas.DataFrame
        Of numbers and categories. A category matches whatever its type, case or padding.
    target : str
    monotone : mapping of str to {-1, 1}
    model : {"pointwise", "lattice"}, default "pointwise"
        The lattice network is monotone for certain, and the point-wise loss only nearly.
    weight : float or "auto", default "auto"
        Of the point-wise loss. By default the lowest that makes nearly all validation rows
        monotone; zero gives a plain network.
    pieces : int, optional
        Of each calibrator.
    seed : int, default 0
    **loss
        `hinge`, `drawn` and `margin`, as in `PointwiseLoss`.

    Returns
    -------
    MonotoneFit

    Raises
    ------
    ChoiceError
        If a column cannot be used, or an option is wrong or would have no effect.
    """
    require_one_of("model", model, NETWORKS)
    require_one_of("column", target, table)
    _check_penalty(model, monotone, weight, loss)
    if len(table) < LEAST_ROWS:
        raise ChoiceError(f"{len(table)} rows are too few for a network, which needs {LEAST_ROWS}.")
    usual = np.clip(len(table) // ROWS_A_PIECE, *PIECES)
    count = whole_number("pieces", usual if pieces is None else pieces)
    encoding = Encoding.of(table.drop(columns=target), count)
    numeric = [*encoding.knots]
    check_directions(monotone, numeric)
    if pieces is not None and not numeric:
        raise ChoiceError("Omit `pieces`, which would have no effect: no feature is numeric.")
    columns = {numeric.index(name): direction for name, direction in monotone.items()}
    x, (y, task, scale) = encoding(table), _target(table, target)
    order = torch.from_numpy(np.random.default_rng(random_seed(seed)).permutation(len(table)))
    validation, training = order.tensor_split([round(VALIDATION * len(table))])
    loss.setdefault("margin", MARGIN)
    judged = table.iloc[validation[:MOST_JUDGED].numpy()].astype(dict.fromkeys(monotone, float))
    fits, trials = [], []
    for tried in [0.0] if model == "lattice" else WEIGHTS if weight == "auto" else [weight]:
        objective = PointwiseLoss(columns, tried, task, **loss)
        with seeded(seed, x.device):
            network = NETWORKS[model](encoding.width, columns, numeric=len(numeric), pieces=count)
            _train(network, objective, x, y, training, validation, PACE[model])
        fits.append(MonotoneFit(network, encoding, task, scale, tried, pd.DataFrame()))
        shares = monotonicity(fits[-1].decision_function, judged, monotone)["share"]
        risk = objective.risk(network(x[validation]), y[validation]).item()
        trials.append({"weight": tried, "loss": risk, "monotone": min(shares, default=1)})
        if trials[-1]["monotone"] >= ENOUGH:
            break
    results = pd.DataFrame(trials)
    return replace(fits[results["monotone"].argmax()], trials=results)


def _check_penalty(
    model: str, monotone: Mapping[str, int], weight: float | str, loss: dict[str, Any]
) -> None:
    """Refuse the point-wise loss's options where there is no such loss."""
    for name in loss:
        require_one_of("option", name, LOSS_OPTIONS)
    if model == "lattice" and (weight != "auto" or loss):
        raise ChoiceError("A lattice network has no penalty. Omit its options.")
    if not monotone and (weight not in ("auto", 0) or loss):
        raise ChoiceError("With no `monotone` feature there is no penalty. Omit its options.")
    if weight == 0 and loss:
        raise ChoiceError(f"With `weight=0` there is no penalty. Omit {listing(loss)}.")


def _target(table: pd.DataFrame, name: str) -> tuple[Tensor, Task, tuple[float, float]]:
    y = numbers(table, name)
    if not np.isfinite(y).all() or np.ptp(y) == 0:
        raise ChoiceError(
            f"The target `{name}` must be numbers that vary, with none missing. Code two classes "
            "as 0 and 1."
        )
    if np.isin(y, (0, 1)).all():
        return torch.tensor(y).float(), "classification", (0.0, 1.0)
    return torch.tensor((y - y.mean()) / y.std()).float(), "regression", (y.mean(), y.std())


def _train(
    network: nn.Module,
    objective: PointwiseLoss,
    x: Tensor,
    y: Tensor,
    training: Tensor,
    validation: Tensor,
    pace: tuple[float, float],
) -> None:
    """Leave the network as it was when the validation loss, with its penalty, was lowest."""
    lowest, best = np.inf, {}

    def loss_of(batch: Tensor) -> Tensor:
        return objective(network, x[batch], y[batch])

    def keep_best(step: int) -> bool:
        nonlocal lowest, best
        if step % CHECK_EVERY == 0 and (loss := loss_of(validation).item()) < lowest:
            lowest, best = loss, deepcopy(network.state_dict())
        return False

    steps = int(np.clip(len(training) // ROWS_A_STEP, *STEPS))
    schedule = Schedule(steps, BATCH, pace[0], pace[1] / len(training) ** 0.5, anneal=True)
    train(network, loss_of, training, schedule, finished=keep_best)
    network.load_state_dict(best)
