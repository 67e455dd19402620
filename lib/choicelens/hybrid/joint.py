"""The papers' estimator: beta and the network trained together, for a fixed number of epochs."""

import math
from dataclasses import replace

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn

from choicelens.estimation.covariance import covariance
from choicelens.estimation.fitting import shared_fields
from choicelens.estimation.likelihood import Derivatives
from choicelens.hybrid.fit import REFITTED, HybridFit
from choicelens.hybrid.heads import HEADS, Head
from choicelens.hybrid.model import Model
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
    objective, cases = Objective(study, run.device), torch.arange(len(study.data))
    head = HEADS[method](objective, preload=recipe.training.preload).to(run.device)
    model = Model(objective, shown, recipe, cases, head.outputs)
    _train(model, head, shown, recipe, cases, run.title("Training jointly"))

    outputs = model.network.evaluate(shown.views, cases)
    mix = head.mix().cpu().numpy().astype(float)
    term = NetworkTerm(recipe.architecture, [Member(model.network, mix)])
    likelihood = replace(study.likelihood, offset=(outputs.cpu().numpy() @ mix).T)
    design = likelihood.design
    linear = ~design.constants
    revealed = pd.Series(
        head.revealed(outputs), pd.Index(design.slopes, dtype=str), name="revealed"
    )

    def fit_with(method: str, theta: np.ndarray, point: Derivatives) -> HybridFit:
        variance = covariance(study.cov_type, likelihood, theta, point.information, study.data)
        params = pd.Series(theta[linear], design.slopes)
        shared = shared_fields(
            study.specification,
            study.data,
            params,
            variance.of(linear),
            study.cov_type,
            point.value,
        )
        utility = Utility(
            inputs=shown.inputs,
            terms=[term],
            beta=theta[linear],
            constants=design.constant_utilities(theta),
            usual_residuals=np.zeros(len(params)),
            treatment=treatment_of(study.data, shown.inputs),
        )
        return HybridFit(**shared, method=method, revealed=revealed, _utility=utility)

    trained = np.zeros(len(linear))
    trained[linear] = model.beta.detach().cpu().numpy() / objective.scale
    refitted = fit_with(REFITTED.format(method), *estimate(likelihood))
    return replace(fit_with(method, trained, likelihood.derivatives(trained)), refitted=refitted)


def _train(
    model: Model, head: Head, shown: Shown, recipe: Recipe, cases: Tensor, title: str | None
) -> None:
    def loss_of(batch: Tensor) -> Tensor:
        views = shown.views(batch)
        return head(model.network(views), model.beta, batch) + model.violation_loss(views)

    training = recipe.training
    steps = training.epochs * math.ceil(len(cases) / training.batch)
    beta_rate = training.rate * training.beta_rate
    train(
        nn.ModuleList([model, head]),
        loss_of,
        cases,
        training.schedule(steps, anneal=training.anneal),
        groups=[{"params": [model.beta, *head.betas], "lr": beta_rate, "weight_decay": 0}],
        progress=title,
    )
    head.requires_grad_(False)
