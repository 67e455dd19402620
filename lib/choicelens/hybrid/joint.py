"""The papers' estimator: beta and the network trained together, for a fixed number of epochs."""

import math
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from choicelens.hybrid.fit import REFITTED, HybridFit
from choicelens.hybrid.problem import Objective, Problem
from choicelens.hybrid.utility import Member
from choicelens.logit.covariance import covariance
from choicelens.logit.mnl import estimate
from choicelens.training import Schedule, train


def fit_joint(problem: Problem) -> HybridFit:
    """Beta as training leaves it, with the exact refit at the same network as `refitted`."""
    objective, recipe, cases = Objective(problem), problem.recipe, torch.arange(len(problem.data))
    model = objective.model(cases, controls=False)

    def loss_of(batch: Tensor) -> Tensor:
        return objective.choice_loss(model.network(problem.views(batch)), model.beta, batch)[0]

    steps = recipe.epochs * math.ceil(len(cases) / recipe.batch)
    train(
        model,
        loss_of,
        cases,
        Schedule(steps, recipe.batch, recipe.rate, recipe.weight_decay, recipe.anneal),
        groups=[{"params": [model.beta], "lr": recipe.rate * recipe.beta_rate, "weight_decay": 0}],
        progress="Training jointly" if problem.progress else None,
    )
    term = model.network.evaluate(problem.views, cases)[..., 0].cpu().numpy().T.astype(float)
    likelihood = replace(problem.likelihood, offset=term)
    design = likelihood.design
    linear = ~design.constants

    def result(method: str, theta: np.ndarray) -> HybridFit:
        point = likelihood(theta)
        variance = covariance(problem.cov_type, likelihood, theta, point.information, problem.data)
        return HybridFit.assemble(
            problem,
            method=method,
            beta=theta[linear],
            variance=variance[np.ix_(linear, linear)],
            llf=point.value,
            members=[Member(model.network, np.ones(1))],
            constants=design.utilities(np.where(linear, 0, theta))[:, 0],
        )

    trained = np.zeros(len(linear))
    trained[linear] = model.beta.detach().cpu().numpy() / objective.scale
    return replace(result("joint", trained), refitted=result(REFITTED, estimate(likelihood)[0]))
