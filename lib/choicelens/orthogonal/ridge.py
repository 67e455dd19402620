"""Ridge regression within cases, with a penalty for each block of features set by the evidence."""

from typing import NamedTuple

import numpy as np

from choicelens.orthogonal.showings import Showings, cross_products, deviations, with_constants

ROUNDS = 25
START_SIGNAL = 30.0  # a block's expected sum of squares at first, in units of one row's noise
LEAST_NOISE = 1e-6  # of the target's variance; an exact fit would leave the equations singular
SETTLED = 0.05  # the gain in log evidence below which the search ends


class Equations(NamedTuple):
    """The normal equations of some targets on the features, with the constants taken out."""

    gram: np.ndarray  # (features, features)
    moments: np.ndarray  # (features, targets)
    squares: np.ndarray  # (targets,)


class Prior(NamedTuple):
    """Independent normal priors on the coefficients of one target."""

    scales: np.ndarray  # each coefficient's spread, in units of the noise
    determined: np.ndarray  # the share of each prior's variance that the data remove
    evidence: float  # the log Bayes factor against no features at all


def equations(
    showings: Showings, features: np.ndarray, targets: np.ndarray, weights: np.ndarray
) -> Equations:
    """Set up weighted least squares on the differences within each case.

    Parameters
    ----------
    showings : Showings
    features : ndarray, (units, features)
    targets : ndarray, (cases, alternatives, targets)
    weights : ndarray, (cases, alternatives)
        Zero leaves a showing out, as if it had been unavailable.

    Returns
    -------
    Equations
    """
    count, columns = targets.shape[-1], with_constants(targets)
    gram = features.T @ (showings.curvature(weights) @ features)
    moments = features.T @ showings.totals(weights[..., None] * deviations(columns, weights))
    products = cross_products(columns, weights)
    inverse = np.linalg.pinv(products[count:, count:], hermitian=True)
    of_features, of_targets = moments[:, count:], products[:count, count:]
    return Equations(
        gram - of_features @ inverse @ of_features.T,
        moments[:, :count] - of_features @ inverse @ of_targets.T,
        (products[:count, :count] - of_targets @ inverse @ of_targets.T).diagonal(),
    )


def coefficients(system: Equations, target: int, scales: np.ndarray) -> np.ndarray:
    """(features,): the posterior mean for one target, under priors with these spreads."""
    return scales * np.linalg.solve(_precision(system, scales), scales * system.moments[:, target])


def _precision(system: Equations, scales: np.ndarray) -> np.ndarray:
    """Of the posterior, with each coefficient in units of its prior spread.

    Only numpy solves it: scipy has threads of its own, and taking turns with numpy's is slow.
    """
    return system.gram * np.outer(scales, scales) + np.eye(len(scales))


def learn_prior(
    system: Equations, target: int, blocks: np.ndarray, freedom: int | None = None
) -> Prior:
    """Give each block the prior variance that maximises the evidence (MacKay 1992).

    A block that tells nothing ends with none, so it cannot drown those that do.

    Parameters
    ----------
    system : Equations
    target : int
        Which of its targets.
    blocks : ndarray of int, (features,)
        The block of each feature.
    freedom : int, optional
        The number of independent rows, from which the noise is estimated. Without it the noise
        has unit variance, as that of a logit's working response has.

    Returns
    -------
    Prior
    """
    moments, square = system.moments[:, target], system.squares[target]
    sizes = np.bincount(blocks, system.gram.diagonal())
    # A block that never differs within a case holds only rounding.
    variances = np.divide(START_SIGNAL, sizes, np.zeros(len(sizes)), where=sizes > 1e-9)
    best = Prior(np.zeros(len(blocks)), np.zeros(len(blocks)), -np.inf)
    for _ in range(ROUNDS):
        scales = np.sqrt(variances)[blocks]
        root = np.linalg.cholesky(_precision(system, scales))
        inverse_root = np.linalg.inv(root)
        whitened = inverse_root @ (scales * moments)
        explained, determined = whitened @ whitened, 1 - (inverse_root**2).sum(axis=0)
        noise, fit = 1.0, explained / 2
        if freedom is not None:
            unexplained = max(1 - explained / max(square, 1e-300), LEAST_NOISE)
            noise, fit = unexplained * square / freedom, -freedom * np.log(unexplained) / 2
        evidence = fit - np.log(root.diagonal()).sum()
        if evidence < best.evidence + SETTLED or noise <= 0:
            break
        best = Prior(scales, determined, evidence)
        signal = np.bincount(blocks, (scales * (inverse_root.T @ whitened)) ** 2) / noise
        variances = signal / np.bincount(blocks, determined).clip(min=1e-12)
    return best
