"""The papers' estimator: beta and the network trained together, for a fixed number of epochs."""

import math
from dataclasses import replace

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn

from choicelens.estimation.newton import Maximum
from choicelens.hybrid.fit import REFITTED, HybridFit
from choicelens.hybrid.heads import HEADS, Head
from choicelens.hybrid.network import Model
from choicelens.hybrid.network_term import Member, NetworkTerm
from choicelens.hybrid.objective import Objective
from choicelens.hybrid.recipes import Recipe
from choicelens.hybrid.utility import Utility, treatment_of
from choicelens.logit.mnl import estimate
from choicelens.nets.devices import Run
from choicelens.nets.inputs import Shown
from choicelens.nets.training import train
from choicelens.orthogonal.study import Study


def fit_joint(study: Study, shown: Shown, recipe: Recipe, run: Run, method: str) -> HybridFit:
    """Beta as training leaves it, with the exact refit at the same network as `refitted`."""
    objective = Objective(study, shown.inputs, recipe, run.device)
    cases = torch.arange(len(study.data))
    head = HEADS[method](objective, preload=recipe.training.preload).to(run.device)
    model = Model(objective, shown, recipe, cases, head.outputs)
    _train(model, head, shown, recipe, cases, run.title("Training jointly"))

    outputs = model.network.evaluate(shown.views, cases)
    mix = head.mix().cpu().numpy().astype(float)
    term = NetworkTerm(recipe.architecture, [Member(model.network, mix)])
    likelihood = replace(study.likelihood, offset=(outputs.cpu().numpy() @ mix).T)
    design = likelihood.design
    linear = ~design.constants
    revealed = head.revealed(outputs)

    def fit_at(point: Maximum, method: str) -> HybridFit:
        beta, constants = point.theta[linear], design.constant_utilities(point.theta)
        treatment = treatment_of(study.data, shown.inputs)
        utility = Utility(shown.inputs, [term], beta, constants, np.zeros_like(beta), treatment)
        variance = study.variance_at(point, likelihood).of(linear)
        params = pd.Series(beta, design.slopes)
        fields = study.fields(params, variance, point.derivatives.value, study.fixed)
        return HybridFit(**fields, method=method, _revealed=revealed, _utility=utility)

    trained = np.zeros(len(linear))
    trained[linear] = model.beta.detach().cpu().numpy() / objective.scale
    trained = likelihood.with_fixed(trained)  # to more digits than float32 has
    fit = fit_at(Maximum(trained, likelihood.derivatives(trained)), method)
    return replace(fit, refitted=fit_at(estimate(likelihood), REFITTED.format(method)))


def _train(
    model: Model, head: Head, shown: Shown, recipe: Recipe, cases: Tensor, title: str | None
) -> None:
    def loss_of(batch: Tensor) -> Tensor:
        views = shown.views(batch)
        return head(model.network(views), model.beta, batch) + model.violation_loss(views)

    training = recipe.training
    steps = training.epochs * math.ceil(len(cases) / training.batch)
    schedule = training.schedule(steps, anneal=training.anneal)
    beta_rate = training.rate * training.beta_rate
    betas = {"params": [model.beta, *head.betas], "lr": beta_rate, "weight_decay": 0}
    train(nn.ModuleList([model, head]), loss_of, cases, schedule, groups=[betas], progress=title)
    head.requires_grad_(False)
