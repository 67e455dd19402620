"""`cl.monotone.fit`: a network for a table's column, monotone in some of the others."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import pandas as pd
import torch
from scipy.special import expit
from torch import Tensor, nn

from choicelens.data.arguments import random_seed, whole_number
from choicelens.errors import ChoiceError, listing, require_one_of
from choicelens.monotone import directions, measure
from choicelens.monotone.encoding import Encoding, numbers
from choicelens.monotone.networks import CalibratedNetwork, LatticeNetwork
from choicelens.monotone.pointwise import PointwiseLoss, Task
from choicelens.nets.devices import seeded
from choicelens.nets.stopping import Best
from choicelens.nets.training import Schedule, train

Rows = tuple[Tensor, Tensor]  # their encoded features, and their targets

NETWORKS = {"pointwise": CalibratedNetwork, "lattice": LatticeNetwork}
LEAST_ROWS = 50
VALIDATION_SHARE = 0.15
ROWS_A_PREDICTION = 4096

# `weight="auto"` tries these in turn, until enough validation rows are monotone in each feature.
PENALTY_WEIGHTS = [0.1, 1.0, 10.0, 100.0]
ENOUGH_MONOTONE_SHARE = 0.998
MOST_JUDGED_ROWS = 2000
MARGIN = 0.05  # over a feature's whole range, in logits or in the target's standard deviations

LEARNING_RATES = {"pointwise": 1e-2, "lattice": 3e-2}
WEIGHT_DECAYS = {"pointwise": 12.0, "lattice": 4.0}  # to be divided by the root of the rows
BATCH_ROWS = 256
ROWS_A_STEP = 12  # a step for every twelve training rows makes about twenty passes over them
STEPS_A_CHECK = 50


@dataclass(frozen=True, eq=False, repr=False)
class MonotoneFit:
    """A trained network, as `cl.monotone.fit` returns it.

    Attributes
    ----------
    network : torch.nn.Module
        The network, which takes encoded rows.
    encoding : Encoding
        Called on a table, it gives the network's inputs.
    task : {"regression", "classification"}
        It is classification if the target held only zeros and ones.
    scale : tuple of float
        The mean and the standard deviation by which the target was standardised.
    weight : float
        The weight of the point-wise penalty with which this network was trained.
    trials : pandas.DataFrame
        A row for each `weight` that was tried, judged on the validation rows. `loss` is without
        the penalty, and `monotone` is the share of monotone rows in the worst feature.

    Examples
    --------
    >>> import choicelens as cl
    >>> table = cl.datasets.mortgages()[["denied", "pirat", "lvrat"]]
    >>> fit = cl.monotone.fit(table, "denied", {"pirat": 1}, weight=10)
    >>> fit.task, fit.weight, fit.trials.columns.tolist()
    ('classification', 10, ['weight', 'loss', 'monotone'])
    """

    network: nn.Module
    encoding: Encoding
    task: Task
    scale: tuple[float, float]
    weight: float
    trials: pd.DataFrame

    @torch.no_grad()
    def decision_function(self, table: pd.DataFrame) -> np.ndarray:
        """Predict the target or, in classification, the logit of its being one.

        Parameters
        ----------
        table : pandas.DataFrame
            Rows with all the fitted features. Other columns are ignored.

        Returns
        -------
        numpy.ndarray of shape (rows,)
            The predictions in the target's units, or the logits.

        Raises
        ------
        ChoiceError
            If a feature is absent, a number is missing, or a category is new to the fit.

        Examples
        --------
        Most mortgages are granted, so the usual logit of a denial is negative.

        >>> import choicelens as cl
        >>> table = cl.datasets.mortgages()[["denied", "pirat"]]
        >>> fit = cl.monotone.fit(table, "denied", {"pirat": 1}, weight=0)
        >>> print(fit.decision_function(table).mean().round())
        -2.0
        """
        batches = self.encoding(table).split(ROWS_A_PREDICTION)
        outputs = torch.cat([self.network(batch) for batch in batches])
        mean, deviation = self.scale
        return mean + deviation * outputs.double().numpy()

    def predict(self, table: pd.DataFrame) -> np.ndarray:
        """Predict the target or, in classification, the probability that it is one.

        Parameters
        ----------
        table : pandas.DataFrame
            Rows with all the fitted features. Other columns are ignored.

        Returns
        -------
        numpy.ndarray of shape (rows,)
            The predictions in the target's units, or the probabilities.

        Raises
        ------
        ChoiceError
            If a feature is absent, a number is missing, or a category is new to the fit.

        Examples
        --------
        >>> import choicelens as cl
        >>> table = cl.datasets.mortgages()[["denied", "pirat"]]
        >>> fit = cl.monotone.fit(table, "denied", {"pirat": 1}, weight=0)
        >>> print(fit.predict(table).mean().round(1))
        0.1
        """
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
    """Train a network that predicts one column from all the others, and is monotone in some.

    15% of the rows are kept back, to choose the training step and the weight.

    Parameters
    ----------
    table : pandas.DataFrame
        At least 50 rows of numbers and categories. No number may be missing. A category matches
        whatever its type, case or padding.
    target : str
        The numeric column to predict. If it holds only zeros and ones, it is classified.
    monotone : mapping of str to {-1, 1}
        For a numeric column, 1 if the prediction must never fall as the column rises, and -1 if
        it must never rise.
    model : {"pointwise", "lattice"}, default "pointwise"
        A network trained with `PointwiseLoss`, which is only nearly monotone, or a
        `LatticeNetwork`, which is monotone for certain.
    weight : float or "auto", default "auto"
        The weight of the point-wise penalty; zero gives a plain network. "auto" takes the lowest
        of 0.1, 1, 10 and 100 that makes 99.8% of validation rows monotone or, failing that, the
        one that comes nearest.
    pieces : int, optional
        The number of linear pieces in each numeric column's calibrator. By default there is one
        for every 300 rows, from 4 to 80.
    seed : int, default 0
        It fixes the validation rows, the first weights and the batches.
    **loss
        `hinge`, `drawn` and `margin`, as in `PointwiseLoss`. Here `margin` is 0.05 by default.

    Returns
    -------
    MonotoneFit
        The trained network, with `predict`.

    Raises
    ------
    ChoiceError
        If a column cannot be used, or an option is wrong or would have no effect.

    Examples
    --------
    The chance that a mortgage is denied never falls as payments take more of the income.

    >>> import choicelens as cl
    >>> table = cl.datasets.mortgages()[["denied", "pirat", "lvrat"]]
    >>> fit = cl.monotone.fit(table, "denied", {"pirat": 1}, model="lattice")
    >>> cl.monotone.monotonicity(fit.predict, table[:200], {"pirat": 1})
             share  worst
    feature
    pirat      1.0    0.0
    """
    require_one_of("model", model, NETWORKS)
    require_one_of("column", target, table)
    weights = _penalty_weights(model, monotone, weight, loss)
    if len(table) < LEAST_ROWS:
        raise ChoiceError(f"{len(table)} rows are too few for a network, which needs {LEAST_ROWS}.")
    usual_pieces = np.clip(len(table) // 300, 4, 80)
    count = whole_number("pieces", usual_pieces if pieces is None else pieces)
    encoding = Encoding.of(table.drop(columns=target), count)
    numeric = list(encoding.knots)
    directions.check_directions(monotone, numeric)
    if pieces is not None and not numeric:
        raise ChoiceError("Omit `pieces`, which would have no effect: no feature is numeric.")
    columns = {numeric.index(name): direction for name, direction in monotone.items()}
    loss.setdefault("margin", MARGIN)

    x = encoding(table)
    y, task, scale = _target(table, target)
    order = torch.from_numpy(np.random.default_rng(random_seed(seed)).permutation(len(table)))
    held, rest = order.tensor_split([round(VALIDATION_SHARE * len(table))])
    training, validation = (x[rest], y[rest]), (x[held], y[held])
    # As floats, since numbers that are stored as objects would not be followed along a grid.
    judged = table.iloc[held[:MOST_JUDGED_ROWS].numpy()]
    judged = judged.astype(dict.fromkeys(monotone, float))

    fits, trials = [], []
    for tried in weights:
        objective = PointwiseLoss(columns, tried, task, **loss)
        with seeded(seed, x.device):
            network = NETWORKS[model](x.shape[1], columns, numeric=len(numeric), pieces=count)
            network = _trained(network, model, objective, training, validation)
        fits.append(MonotoneFit(network, encoding, task, scale, tried, trials=pd.DataFrame()))
        shares = measure.monotonicity(fits[-1].decision_function, judged, monotone)["share"]
        risk = objective.risk(network(x[held]), y[held]).item()
        trials.append({"weight": tried, "loss": risk, "monotone": min(shares, default=1)})
        if (shares >= ENOUGH_MONOTONE_SHARE).all():
            break
    results = pd.DataFrame(trials)
    return replace(fits[results["monotone"].argmax()], trials=results)


def _penalty_weights(
    model: str, monotone: Mapping[str, int], weight: float | Literal["auto"], loss: dict[str, Any]
) -> list[float]:
    """Return the weights to try, and refuse the penalty's options where there is no penalty."""
    for name in loss:
        require_one_of("option", name, ["hinge", "drawn", "margin"])
    if model == "lattice":
        if weight != "auto" or loss:
            raise ChoiceError("A lattice network has no penalty. Omit its options.")
        return [0.0]
    if not monotone and (weight not in ("auto", 0) or loss):
        raise ChoiceError("With no `monotone` feature there is no penalty. Omit its options.")
    if weight == 0 and loss:
        raise ChoiceError(f"With `weight=0` there is no penalty. Omit {listing(loss)}.")
    return PENALTY_WEIGHTS if weight == "auto" else [weight]


def _target(table: pd.DataFrame, name: str) -> tuple[Tensor, Task, tuple[float, float]]:
    """Return the target as the network learns it, its task, and its mean and deviation."""
    y = numbers(table, name)
    if not np.isfinite(y).all() or np.ptp(y) == 0:
        raise ChoiceError(
            f"The target `{name}` must be numbers that vary, with none missing. Code two classes "
            "as 0 and 1."
        )
    if np.isin(y, (0, 1)).all():
        return torch.tensor(y).float(), "classification", (0.0, 1.0)
    standardised = (y - y.mean()) / y.std()
    return torch.tensor(standardised).float(), "regression", (y.mean(), y.std())


def _trained(
    network: nn.Module, model: str, objective: PointwiseLoss, training: Rows, validation: Rows
) -> nn.Module:
    """The network as it was when its penalised validation loss was lowest."""
    (x, y), best = training, Best(network)

    def loss_of(batch: Tensor) -> Tensor:
        return objective(network, x[batch], y[batch])

    def keep_best(step: int) -> bool:
        if step % STEPS_A_CHECK == 0:
            best.offer(network, objective(network, *validation).item())
        return False  # the annealed schedule always runs to its end

    steps = int(np.clip(len(x) // ROWS_A_STEP, 800, 10_000))
    decay = WEIGHT_DECAYS[model] / len(x) ** 0.5
    schedule = Schedule(steps, BATCH_ROWS, LEARNING_RATES[model], weight_decay=decay, anneal=True)
    train(network, loss_of, torch.arange(len(x)), schedule, finished=keep_best)
    return best.module.eval()
