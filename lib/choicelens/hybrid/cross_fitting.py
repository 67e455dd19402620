"""The first stage of the orthogonal estimator: a two-headed network for each fold."""

from copy import deepcopy
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from choicelens.errors import ChoiceError
from choicelens.formula.design import centred
from choicelens.hybrid.network import Network
from choicelens.hybrid.problem import Model, Objective
from choicelens.hybrid.projection import refit_control
from choicelens.nets.recipes import LEAST_FOLDS, LEAST_PERSONS_A_FOLD
from choicelens.nets.training import Schedule, train

VALIDATION_EVERY = 8  # one training person in this many is kept back to decide when to stop
MOST_VALIDATION_CASES = 4000
MOST_CHECKS = 200
LEAST_EXPLAINED = 0.25  # keeps progress from being counted against nothing
SETTLED_BELOW = 0.1  # of variance unexplained: the variable is withheld, so more is no progress
LEAST_LOSS_GAIN = 5e-4  # the fall in the choice loss that counts as progress


class Fold(NamedTuple):
    """Some cases, and what networks that never saw them say about them."""

    cases: np.ndarray
    utility: Network
    control: Network
    outputs: np.ndarray  # (cases, alternatives, 1 + variables): r, then m, centred in each case


def cross_fit(objective: Objective) -> list[Fold]:
    """Split the persons into folds, and train on the others for each."""
    problem, folds = objective.problem, objective.problem.recipe.folds
    places = problem.study.data.shuffled_persons(problem.seed)
    if places.max() + 1 < folds * LEAST_PERSONS_A_FOLD:
        remedy = "Omit `folds`" if folds > LEAST_FOLDS else "Use `cl.mnl`"
        raise ChoiceError(
            f"{places.max() + 1} independent choosers are too few to train a network on some and "
            f"check it on others: {folds} folds need {folds * LEAST_PERSONS_A_FOLD}. {remedy}."
        )
    results = []
    for fold in range(folds):
        held_out = places % folds == fold
        checked = ~held_out & ((places // folds) % VALIDATION_EVERY == fold % VALIDATION_EVERY)
        cases, validation, training = (
            torch.tensor(np.flatnonzero(mask)) for mask in (held_out, checked, ~held_out & ~checked)
        )
        validation = validation[torch.randperm(len(validation))[:MOST_VALIDATION_CASES]]
        title = f"Training fold {fold + 1} of {folds}" if problem.progress else None
        utility, control = _train_heads(objective, training, validation, title)
        if problem.inputs.learn is None:
            refit_control(control, objective, cases)
        r, m = (network.evaluate(problem.views, cases) for network in (utility, control))
        outputs = torch.cat([r[..., :1], m[..., 1:]], dim=-1).cpu().numpy().astype(float)
        outputs = centred(outputs, problem.study.available[held_out])
        results.append(Fold(cases.numpy(), utility, control, outputs))
    return results


def _train_heads(
    objective: Objective, training: Tensor, validation: Tensor, title: str | None
) -> tuple[Network, Network]:
    recipe, views = objective.problem.recipe, objective.problem.views
    model = objective.model(training, outputs=1 + len(objective.scale))

    def loss_of(batch: Tensor) -> Tensor:
        outputs = model.network(views(batch))
        loss, p = objective.choice_loss(outputs, model.beta, batch)
        loss = loss + objective.violation_loss(model.network, batch)
        unexplained = objective.unexplained(outputs, p, batch)
        return loss + recipe.control_weight * unexplained.sum() / max(1, len(unexplained))

    interval = max(recipe.check_every, len(training) // recipe.batch // 2)
    watcher = _Watcher(objective, model, validation, interval)
    train(
        model,
        loss_of,
        training,
        Schedule(MOST_CHECKS * interval, recipe.batch, recipe.rate, recipe.weight_decay),
        groups=[{"params": [model.beta], "weight_decay": 0}],
        finished=watcher.finished,
        progress=title,
    )
    return watcher.utility, watcher.control


class _Watcher:
    """Keeps the network at its best for each head, and ends training when neither improves.

    The heads peak at different times: r soon starts to memorise noisy choices, while m may go on
    learning to see. What is judged is a running average of the weights, which is far steadier
    than the weights themselves, so that a plateau is one.
    """

    def __init__(
        self, objective: Objective, model: Model, validation: Tensor, interval: int
    ) -> None:
        self.objective, self.validation, self.interval = objective, validation, interval
        self.average = deepcopy(model)
        self.current, self.averaged = (
            [t for t in m.state_dict().values() if t.is_floating_point()]
            for m in (model, self.average)
        )
        self.utility = self.control = model.network
        self.best_loss = self.best_unexplained = np.inf
        self.loss_to_beat, self.unexplained_to_beat = np.inf, np.full(len(objective.scale), np.inf)
        self.total_to_beat, self.idle_checks = np.inf, 0

    def finished(self, step: int) -> bool:
        torch._foreach_lerp_(self.averaged, self.current, max(2 / (step + 1), 1 / self.interval))
        if step % self.interval:
            return False
        objective, recipe = self.objective, self.objective.problem.recipe
        network = self.average.network
        outputs = network.evaluate(objective.problem.views, self.validation)
        choice_loss, _ = objective.choice_loss(outputs, self.average.beta.detach(), self.validation)
        loss = choice_loss.item()
        # Fixed weights here, or the score would move with r when m stands still.
        unexplained = (
            objective.unexplained(outputs, objective.p[self.validation], self.validation)
            .cpu()
            .numpy()
        )
        unsettled = unexplained.clip(min=SETTLED_BELOW)
        if loss < self.best_loss:
            self.best_loss, self.utility = loss, deepcopy(network)
        if unexplained.sum() < self.best_unexplained:
            self.best_unexplained, self.control = unexplained.sum(), deepcopy(network)
        self.idle_checks += 1
        if loss < self.loss_to_beat:
            self.loss_to_beat, self.idle_checks = loss - LEAST_LOSS_GAIN, 0
        # A faint leak, spread over many variables, shows only in their total.
        if (total := unsettled.sum()) < self.total_to_beat:
            gain = 2 * recipe.least_gain * max(len(unexplained) - total, LEAST_EXPLAINED)
            self.total_to_beat, self.idle_checks = total - gain, 0
        if (better := unsettled < self.unexplained_to_beat).any():
            self.unexplained_to_beat[better], self.idle_checks = (
                unsettled[better] - recipe.least_gain,
                0,
            )
        return self.idle_checks >= recipe.patience
