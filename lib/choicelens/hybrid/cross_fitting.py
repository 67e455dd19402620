"""The first stage of the orthogonal estimator: a network with heads r and m for each fold."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from choicelens.errors import ChoiceError
from choicelens.hybrid.folds import LEAST_FOLDS, LEAST_PERSONS_A_FOLD, MOST_CHECKS, Split, split
from choicelens.hybrid.network import Model, Network
from choicelens.hybrid.objective import Objective
from choicelens.hybrid.recipes import Recipe, Training
from choicelens.nets.devices import Run
from choicelens.nets.inputs import Shown, Views
from choicelens.nets.stopping import Best, RunningAverage, Target
from choicelens.nets.training import train

MOST_VALIDATION_CASES = 4000
LEAST_LOSS_GAIN = 5e-4  # the fall in the choice loss that counts as progress
SETTLED_BELOW = 0.1  # of variance unexplained: the variable is withheld, so more is no progress
LEAST_EXPLAINED = 0.25  # keeps progress from being counted against nothing


class Fold(NamedTuple):
    """Some cases, and two networks that never saw them: the best at r, and the best at m."""

    cases: Tensor
    utility: Network
    control: Network


def cross_fit(
    objective: Objective, persons: np.ndarray, shown: Shown, recipe: Recipe, run: Run
) -> list[Fold]:
    """Deal the persons into folds by their shuffled codes, and train on the others for each."""
    folds, count = recipe.training.folds, persons.max() + 1
    if count < folds * LEAST_PERSONS_A_FOLD:
        remedy = "Omit `folds`" if folds > LEAST_FOLDS else "Use `cl.mnl`"
        raise ChoiceError(
            f"{count} independent choosers are too few to train a network on some and "
            f"check it on others: {folds} folds need {folds * LEAST_PERSONS_A_FOLD}. {remedy}."
        )
    trained = []
    for fold in range(folds):
        cases = split(persons, fold, folds, validated=fold)
        title = run.title(f"Training fold {fold + 1} of {folds}")
        trained.append(_train_fold(objective, cases, shown, recipe, title))
    return trained


def _train_fold(
    objective: Objective, cases: Split, shown: Shown, recipe: Recipe, title: str | None
) -> Fold:
    held_out, training, validation = map(torch.from_numpy, cases)
    validation = validation[torch.randperm(len(validation))[:MOST_VALIDATION_CASES]]
    model = Model(objective, shown, recipe, training, outputs=1 + len(objective.scale))

    def loss_of(batch: Tensor) -> Tensor:
        views = shown.views(batch)
        outputs = model.network(views)
        loss, p = objective.choice_loss(outputs[..., 0], model.beta, batch)
        loss = loss + model.violation_loss(views)
        unexplained = objective.unexplained(outputs[..., 1:], p, batch)
        return loss + recipe.training.control_weight * unexplained.sum() / max(1, len(unexplained))

    interval = recipe.training.check_interval(len(training))
    average = RunningAverage(model)
    stopping = EarlyStopping(model.network, recipe.training)

    def finished(step: int) -> bool:
        # At first the average forgets quickly, so that it does not hold on to the initial weights.
        average.update(max(2 / (step + 1), 1 / interval))
        if step % interval:
            return False
        losses = _validate(average.module, objective, shown.views, validation)
        return stopping.should_stop(average.module.network, *losses)

    schedule = recipe.training.schedule(MOST_CHECKS * interval)
    groups = [{"params": [model.beta], "weight_decay": 0}]
    train(model, loss_of, training, schedule, groups=groups, finished=finished, progress=title)
    return Fold(held_out, stopping.utility.module, stopping.control.module)


def _validate(
    model: Model, objective: Objective, views: Views, cases: Tensor
) -> tuple[float, np.ndarray]:
    """The choice loss on some cases, and the share of each variable that m leaves unexplained."""
    outputs = model.network.evaluate(views, cases)
    choice_loss, _ = objective.choice_loss(outputs[..., 0], model.beta.detach(), cases)
    # The plain logit's probabilities, or this would move with r when m stands still.
    unexplained = objective.unexplained(outputs[..., 1:], objective.plain_p[cases], cases)
    return choice_loss.item(), unexplained.cpu().numpy()


class EarlyStopping:
    """Keeps the network at its best for each head, and ends training when neither improves.

    The heads peak at different times: r soon starts to memorise noisy choices, while m may go on
    learning to see. A check counts as progress if any of three things has fallen by enough:

    1. the choice loss;
    2. the unexplained share of any one variable;
    3. the total of those shares, which alone shows a faint leak that is spread over many.
    """

    def __init__(self, network: Network, training: Training) -> None:
        self.utility = Best(network)
        self.control = Best(network)
        self._training = training
        self._choice, self._each, self._total = Target(), Target(), Target()
        self._idle_checks = 0

    def should_stop(self, network: Network, choice_loss: float, unexplained: np.ndarray) -> bool:
        """Take note of one check, and say whether `patience` of them have shown no progress."""
        self.utility.offer(network, choice_loss)
        self.control.offer(network, unexplained.sum())
        least_gain = self._training.least_gain
        unsettled = unexplained.clip(min=SETTLED_BELOW)
        explained = max(len(unsettled) - unsettled.sum(), LEAST_EXPLAINED)
        progress = [
            self._choice.beaten_by(choice_loss, LEAST_LOSS_GAIN),
            self._each.beaten_by(unsettled, least_gain),
            self._total.beaten_by(unsettled.sum(), 2 * least_gain * explained),
        ]
        self._idle_checks = 0 if any(progress) else self._idle_checks + 1
        return self._idle_checks >= self._training.patience
