"""Refitting an image network's control head on the held-out fold itself.

A head trained on other cases carries their noise. It then misses a little of whatever the picture
shows, and that little confounds beta. Least squares on the fold leaves x - m exactly uncorrelated
there with those of the backbone's main features that predict x. It uses no choices, so it cannot
overfit them.
"""

import torch
from torch import Tensor

from choicelens.hybrid.network import Network
from choicelens.hybrid.problem import Objective

MOST_COMPONENTS = 48
ROWS_A_COMPONENT = 50  # each takes up a share of one over the rows of x's variance, by chance
EVIDENCE_A_VARIABLE = 2  # Akaike's criterion: a direction costs one slope for each variable
LEAST_VARIANCE = 1e-8  # less is rounding


def refit_control(network: Network, objective: Objective, cases: Tensor) -> None:
    """Make m the projection of x on the network's outputs and its features' main components."""
    features = network.evaluate(objective.problem.views, cases, network.features).double()
    p, alts = objective.p[cases].double(), len(network.constants)
    roots = (p * objective.weights[cases, None]).sqrt()[..., None]

    def weighted(values: Tensor) -> Tensor:
        """Rows whose sum of squares is the curvature-weighted variance."""
        return ((values - p[:, None] @ values) * roots).flatten(0, 1)

    shared = network.shared is not None
    (heads,) = [head.detach() for head in (network.shared, network.own) if head is not None]
    spread = weighted(features) if shared else (features - features.mean(dim=0))[:, 0]
    count = min(MOST_COMPONENTS, len(cases) * (alts - 1) // ROWS_A_COMPONENT)
    count = count if shared else count // alts
    axes = torch.linalg.eigh(spread.T @ spread).eigenvectors.flip(1)[:, :count]
    if not shared:  # one scene, for which each alternative has weights of its own
        axes = torch.block_diag(*[axes] * alts).unflatten(0, (alts, -1))
    basis = torch.cat([heads.double(), axes], dim=-1)
    columns = (features.transpose(0, 1) @ basis).transpose(0, 1)
    constants = torch.eye(alts).to(columns).expand(len(cases), -1, -1)
    rows = weighted(torch.cat([constants, columns], dim=-1))
    x = weighted((objective.x[cases] / objective.variance.sqrt()).double())
    groups = [alts + 1, heads.shape[-1] - 1, axes.shape[-1]]  # constants and r, m, the components
    solution = _telling_fit(rows, x, groups, len(cases) * (alts - 1))
    heads[..., 1:] = basis @ solution[alts:]
    network.constants.detach()[:, 1:] = solution[:alts]


def _telling_fit(rows: Tensor, x: Tensor, groups: list[int], freedom: int) -> Tensor:
    """Least squares of x on the first group of columns, and on what tells of x in the others.

    A direction that tells nothing would still take a little of each variable by chance, and add
    noise to every coefficient.
    """
    axes, first = rows.new_zeros(rows.shape[1], 0), 0
    for group in torch.eye(rows.shape[1]).to(rows).split(groups, dim=1):
        group = group - axes @ ((rows @ axes).T @ (rows @ group))
        variances, directions = torch.linalg.eigh((rows @ group).T @ (rows @ group))
        real = variances > LEAST_VARIANCE * freedom
        axes = torch.cat([axes, group @ directions[:, real] / variances[real].sqrt()], dim=1)
        first = first or axes.shape[1]
    slopes = (rows @ axes).T @ x
    noise = (x.T @ x - slopes.T @ slopes) / (freedom - len(slopes))
    evidence = (slopes @ torch.linalg.pinv(noise) * slopes).sum(dim=1)
    telling = evidence > EVIDENCE_A_VARIABLE * x.shape[1]
    telling[:first] = True
    return axes[:, telling] @ slopes[telling]
