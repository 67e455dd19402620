"""Refitting an image network's control head on the held-out fold itself.

A head trained on other cases carries their noise. It then misses a little of whatever the picture
shows, and that little confounds beta. Least squares on the fold leaves x - m exactly uncorrelated
there with those of the backbone's main features that predict x. It uses no choices, so it cannot
overfit them.
"""

import torch
from torch import Tensor

from choicelens.hybrid.network import Network
from choicelens.hybrid.objective import Objective
from choicelens.nets.inputs import Views

MOST_COMPONENTS = 48
ROWS_A_COMPONENT = 50  # each takes up a share of one over the rows of x's variance, by chance
EVIDENCE_A_VARIABLE = 2  # Akaike's criterion: a direction costs one slope for each variable
LEAST_VARIANCE = 1e-8  # less is rounding


def refit_control(network: Network, objective: Objective, views: Views, cases: Tensor) -> None:
    """Make m the projection of x on the network's outputs and its features' main components."""
    features = network.evaluate(views, cases, network.features).double()
    p = objective.plain_p[cases].double()
    root_weights = (p * objective.weights[cases, None]).sqrt()[..., None]
    alts = len(network.constants)
    freedom = len(cases) * (alts - 1)  # the independent comparisons within cases

    def as_rows(values: Tensor) -> Tensor:
        """(cases × alternatives, columns), whose sum of squares is the variance under p."""
        return ((values - p[:, None] @ values) * root_weights).flatten(0, 1)

    count = min(MOST_COMPONENTS, freedom // ROWS_A_COMPONENT)
    if network.own is None:  # a picture for each alternative, and one head for them all
        assert network.shared is not None
        head = network.shared.detach()
        components = _main_axes(as_rows(features), count)
    else:  # one scene, on whose components each alternative has weights of its own
        head = network.own.detach()
        of_scene = _main_axes((features - features.mean(dim=0))[:, 0], count // alts)
        components = torch.block_diag(*[of_scene] * alts).unflatten(0, (alts, -1))

    # The candidates are the constants, then r, m and the components, all linear in the features.
    from_features = torch.cat([head.double(), components], dim=-1)
    candidates = (features.transpose(0, 1) @ from_features).transpose(0, 1)
    constants = torch.eye(alts).to(candidates).expand(len(cases), -1, -1)
    rows = as_rows(torch.cat([constants, candidates], dim=-1))
    x = as_rows((objective.x[cases] / objective.spread).double())
    groups = [alts + 1, x.shape[1], components.shape[-1]]
    coefficients = selective_least_squares(rows, x, groups, freedom)

    network.constants.detach()[:, 1:] = coefficients[:alts]
    head[..., 1:] = from_features @ coefficients[alts:]


def _main_axes(centred: Tensor, count: int) -> Tensor:
    """(features, count): the principal axes of some centred rows, the largest first."""
    return torch.linalg.eigh(centred.T @ centred).eigenvectors.flip(1)[:, :count]


def selective_least_squares(rows: Tensor, x: Tensor, groups: list[int], freedom: int) -> Tensor:
    """Regress x on the first group of columns, and on the directions of the others that predict it.

    A direction that predicts nothing would still take a little of each variable by chance, and
    add noise to every coefficient. So each must pass a Wald test, at Akaike's threshold.

    Parameters
    ----------
    rows : Tensor, (rows, columns)
    x : Tensor, (rows, variables)
    groups : list of int
        The number of columns in each group, in their order.
    freedom : int
        The number of independent rows.

    Returns
    -------
    Tensor, (columns, variables)
    """
    by_group = _orthonormal_directions(rows, groups, LEAST_VARIANCE * freedom)
    directions = torch.cat(by_group, dim=1)
    slopes = (rows @ directions).T @ x
    noise = (x.T @ x - slopes.T @ slopes) / (freedom - len(slopes))
    wald = (slopes @ torch.linalg.pinv(noise) * slopes).sum(dim=1)
    kept = wald > EVIDENCE_A_VARIABLE * x.shape[1]
    kept[: by_group[0].shape[1]] = True
    return directions[:, kept] @ slopes[kept]


def _orthonormal_directions(rows: Tensor, groups: list[int], least: float) -> list[Tensor]:
    """For each group, (columns, directions) along which the rows are orthonormal.

    This is Gram-Schmidt a group at a time, so a group keeps only what it adds to the earlier ones.
    """
    found = []
    earlier = rows.new_zeros(rows.shape[1], 0)
    for group in torch.eye(rows.shape[1]).to(rows).split(groups, dim=1):
        added = group - earlier @ ((rows @ earlier).T @ (rows @ group))
        variances, axes = torch.linalg.eigh((rows @ added).T @ (rows @ added))
        real = variances > least
        found.append(added @ axes[:, real] / variances[real].sqrt())
        earlier = torch.cat(found, dim=1)
    return found
