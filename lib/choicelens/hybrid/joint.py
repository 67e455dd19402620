"""The papers' estimator: beta and the network trained together, for a fixed number of epochs."""

import math
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor, nn

from choicelens.estimation.covariance import covariance
from choicelens.estimation.likelihood import Derivatives
from choicelens.hybrid.fit import REFITTED, HybridFit
from choicelens.hybrid.heads import HEADS
from choicelens.hybrid.problem import CaseProblem, Objective
from choicelens.hybrid.utility import Member
from choicelens.logit.mnl import estimate
from choicelens.nets.training import Schedule, train


def fit_joint(problem: CaseProblem, method: str) -> HybridFit:
    """Beta as training leaves it, with the exact refit at the same network as `refitted`."""
    objective, recipe, cases = (
        Objective(problem),
        problem.recipe,
        torch.arange(len(problem.study.data)),
    )
    head = HEADS[method](objective).to(problem.device)
    model = objective.model(cases, head.outputs)

    def loss_of(batch: Tensor) -> Tensor:
        loss = head(model.network(problem.views(batch)), model.beta, batch)
        return loss + objective.violation_loss(model.network, batch)

    steps = recipe.epochs * math.ceil(len(cases) / recipe.batch)
    betas = [model.beta, *head.betas]
    train(
        nn.ModuleList([model, head]),
        loss_of,
        cases,
        Schedule(steps, recipe.batch, recipe.rate, recipe.weight_decay, recipe.anneal),
        groups=[{"params": betas, "lr": recipe.rate * recipe.beta_rate, "weight_decay": 0}],
        progress="Training jointly" if problem.progress else None,
    )
    head.requires_grad_(False)
    outputs, revealed = model.network.evaluate(problem.views, cases), np.nan * objective.scale
    if (detected := head.detected(outputs)) is not None:
        missed = objective.missed(detected, cases).square().sum(dim=(0, 1))
        revealed = (1 - missed / objective.x.square().sum(dim=(0, 1))).clamp(min=0).cpu().numpy()
    mix = head.mix().cpu().numpy().astype(float)
    likelihood = replace(problem.study.likelihood, offset=(outputs.cpu().numpy() @ mix).T)
    design = likelihood.design
    linear = ~design.constants

    def result(method: str, theta: np.ndarray, point: Derivatives) -> HybridFit:
        variance = covariance(
            problem.study.cov_type, likelihood, theta, point.information, problem.study.data
        )
        return HybridFit.assemble(
            problem,
            method=method,
            beta=theta[linear],
            variance=variance.of(linear),
            llf=point.value,
            members=[Member(model.network, mix)],
            constants=design.constant_utilities(theta),
            revealed=revealed,
        )

    trained = np.zeros(len(linear))
    trained[linear] = model.beta.detach().cpu().numpy() / objective.scale
    refitted = result(REFITTED.format(method), *estimate(likelihood))
    return replace(result(method, trained, likelihood.derivatives(trained)), refitted=refitted)
