"""Ridge regression within cases, with a penalty for each block of features set by the evidence."""

from typing import NamedTuple

import numpy as np

from choicelens.orthogonal import showings as within
from choicelens.orthogonal.showings import TINY, Showings

MOST_ROUNDS = 25
START_SIGNAL = 30.0  # a block's expected sum of squares at first, in units of one row's noise
LEAST_NOISE = 1e-6  # of the target's variance; an exact fit would leave the equations singular
LEAST_GAIN = 0.05  # in log evidence; a round that gains less ends the search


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
        Which unit each alternative shows.
    features : ndarray, (units, features)
        The regressors F.
    targets : ndarray, (cases, alternatives, targets)
        The dependent variables y.
    weights : ndarray, (cases, alternatives)
        Zero leaves a showing out, as if it had been unavailable.

    Returns
    -------
    Equations
        F'F, F'y and y'y, each weighted, within cases, and beyond the alternatives' constants.
    """
    # The features' products are summed by unit, which saves laying them out for every showing.
    columns = within.with_constants(targets)
    gram = features.T @ (showings.curvature(weights) @ features)
    moments = features.T @ showings.totals(weights[..., None] * within.deviations(columns, weights))
    products = within.cross_products(columns, weights)
    count = targets.shape[-1]  # the constants follow the targets
    of_features, of_targets = moments[:, count:], products[:count, count:]
    constants = products[count:, count:]
    gram = gram - within.explained(of_features, constants, of_features)
    moments = moments[:, :count] - within.explained(of_features, constants, of_targets)
    squares = products[:count, :count] - within.explained(of_targets, constants, of_targets)
    return Equations(gram, moments, squares.diagonal())


def coefficients(system: Equations, target: int, scales: np.ndarray) -> np.ndarray:
    """Return the posterior mean of one target's coefficients, under priors with these spreads.

    With S = diag(scales) it is S (S F'F S + I)⁻¹ S F'y: ridge with penalties of 1 / scales², in a
    form that allows a scale of zero.
    """
    moments = scales * system.moments[:, target]
    return scales * np.linalg.solve(_precision(system, scales), moments)


def _precision(system: Equations, scales: np.ndarray) -> np.ndarray:
    """Return the posterior precision A = S F'F S + I, of coefficients in units of their priors.

    Only numpy solves it: scipy has threads of its own, and taking turns with numpy's is slow.
    """
    return system.gram * np.outer(scales, scales) + np.eye(len(scales))


def learn_prior(
    system: Equations, target: int, blocks: np.ndarray, freedom: int | None = None
) -> Prior:
    """Give each block the prior variance that maximises the evidence (MacKay 1992).

    The log evidence, against no features, is `fit - log|A| / 2`. With e = y'FS A⁻¹ SF'y the
    explained sum of squares, `fit` is e / 2 if the noise has unit variance, and otherwise
    `-freedom × log(1 - e / y'y) / 2`. Each round sets a block's variance to the sum of its squared
    coefficients over the sum of 1 - diag(A⁻¹), its number of well-determined coefficients. A
    block that predicts nothing ends with no variance, so it cannot drown those that do.

    Parameters
    ----------
    system : Equations
        The normal equations.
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
    sizes = np.bincount(blocks, system.gram.diagonal())
    # A block that never differs within a case holds only rounding.
    variances = np.divide(START_SIGNAL, sizes, np.zeros(len(sizes)), where=sizes > 1e-9)
    best = Prior(np.zeros(len(blocks)), np.zeros(len(blocks)), -np.inf)
    for _ in range(MOST_ROUNDS):
        scales = np.sqrt(variances)[blocks]
        root = np.linalg.cholesky(_precision(system, scales))
        inverse_root = np.linalg.inv(root)
        whitened = inverse_root @ (scales * system.moments[:, target])
        determined = 1 - (inverse_root**2).sum(axis=0)
        noise, fit = _noise_and_fit(whitened @ whitened, system.squares[target], freedom)
        evidence = fit - np.log(root.diagonal()).sum()
        if evidence < best.evidence + LEAST_GAIN or noise <= 0:
            break
        best = Prior(scales, determined, evidence)
        signal = np.bincount(blocks, (scales * (inverse_root.T @ whitened)) ** 2) / noise
        variances = signal / np.bincount(blocks, determined).clip(min=1e-12)
    return best


def _noise_and_fit(explained: float, total: float, freedom: int | None) -> tuple[float, float]:
    """Return the variance of the noise, and the `fit` term of the log evidence."""
    if freedom is None:
        return 1.0, explained / 2
    unexplained = max(1 - explained / max(total, TINY), LEAST_NOISE)
    return unexplained * total / freedom, -freedom * np.log(unexplained) / 2
