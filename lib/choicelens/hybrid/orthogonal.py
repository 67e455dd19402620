"""The default estimator: an exact MNL on held-out folds, with both heads' outputs as controls."""

from dataclasses import dataclass, field, replace

import numpy as np
from scipy.linalg import block_diag

from choicelens.data.design import CONSTANT, centred
from choicelens.hybrid.cross_fitting import Fold, cross_fit
from choicelens.hybrid.fit import HybridFit, Member
from choicelens.hybrid.leakage import judge, partial_out
from choicelens.hybrid.problem import Objective, Problem
from choicelens.logit.covariance import covariance
from choicelens.logit.likelihood import Derivatives, Likelihood
from choicelens.logit.newton import MAX_ITERATIONS, maximise

# Directions in which m varies less than this, where x varies by one, are dropped as rounding.
LEAST_CONTROL_VARIANCE = 1e-3
# A normal prior with a spread of ten on each control's coefficient. Against the data it is nothing,
# but it keeps the fit finite if a fold has an alternative that nobody in it chose.
CONTROL_PRECISION = 0.01
USUAL_RESIDUALS = 0.99  # the quantile of x - m that counts as usual


@dataclass(frozen=True, eq=False)
class _Steadied(Likelihood):
    """A likelihood with a ridge penalty on some coefficients."""

    precision: np.ndarray = field(kw_only=True)

    def __call__(self, beta: np.ndarray) -> Derivatives:
        value, gradient, information = super().__call__(beta)
        pull = self.precision * beta
        return Derivatives(
            value - pull @ beta / 2, gradient - pull, information + np.diag(self.precision)
        )


def fit_orthogonal(problem: Problem) -> HybridFit:
    """Cross-fit the network, estimate beta from what it cannot see, and withhold the rest."""
    objective = Objective(problem)
    folds = cross_fit(objective)
    plain = problem.likelihood
    linear = [
        name for name, fixed in zip(plain.names, plain.design.constants, strict=True) if not fixed
    ]
    bases = [_basis(fold, plain.design.available) for fold in folds]
    controls, constants = {}, {}
    for k, (fold, basis) in enumerate(zip(folds, bases, strict=True)):
        values = np.zeros((basis.shape[1], *plain.design.available.shape))
        values[..., fold.cases] = (
            centred(fold.outputs, plain.design.available.T[fold.cases]) @ basis
        ).T
        controls |= {f"control {i} of fold {k}": column for i, column in enumerate(values)}
        constants[f"fold {k}"] = np.isin(np.arange(len(problem.data)), fold.cases).astype(float)
    chooser = {name: x for name, x in plain.design.chooser.items() if name != CONSTANT}
    design = replace(
        plain.design, generic=plain.design.generic | controls, chooser=chooser | constants
    )
    position = {name: i for i, name in enumerate(design.names)}
    of_beta = np.array([position[name] for name in linear], dtype=int)
    of_controls = np.array([position[name] for name in controls], dtype=int)
    of_rest = np.setdiff1d(np.arange(len(position)), of_beta)
    of_constants = np.setdiff1d(of_rest, of_controls)

    precision = np.zeros(len(position))
    precision[of_rest] = CONTROL_PRECISION * plain.weights.mean()
    likelihood = _Steadied(design, plain.chosen, plain.weights, precision=precision)
    start = np.zeros(len(position))
    theta, top = maximise(likelihood, start, likelihood(start), MAX_ITERATIONS)
    variance = covariance(problem.cov_type, likelihood, theta, top.information, problem.data)
    revealed, withheld = judge(
        partial_out(top.information, of_beta, of_constants),
        partial_out(top.information, of_beta, of_rest),
    )

    members, residuals = [], []
    to_x = objective.variance.sqrt().cpu().numpy() * objective.scale
    x = objective.x.cpu().numpy() * objective.scale
    gammas = np.split(theta[of_controls], np.cumsum([basis.shape[1] for basis in bases])[:-1])
    for fold, basis, gamma in zip(folds, bases, gammas, strict=True):
        mix, is_r = basis @ gamma / len(folds), np.arange(len(basis)) == 0
        members += [
            Member(fold.utility, mix * is_r),
            Member(fold.control, mix * ~is_r, to_x / len(folds)),
        ]
        available = plain.design.available.T[fold.cases]
        residuals.append(
            np.abs(centred(x[fold.cases] - fold.outputs[..., 1:] * to_x, available)).max(axis=1)
        )
    by_fold = design.utilities(theta * np.isin(np.arange(len(theta)), of_constants))
    return HybridFit.assemble(
        problem,
        method="orthogonal",
        beta=theta[of_beta],
        variance=variance[np.ix_(of_beta, of_beta)],
        llf=top.value + precision @ theta**2 / 2,
        members=members,
        constants=np.mean([by_fold[:, fold.cases[0]] for fold in folds], axis=0),
        revealed=revealed,
        withheld=withheld,
        usual_residuals=np.quantile(np.concatenate(residuals), USUAL_RESIDUALS, axis=0),
    )


def _basis(fold: Fold, available: np.ndarray) -> np.ndarray:
    """(outputs, controls): r as it is, and m reduced to uncorrelated columns of unit variance."""
    offered = available.T[fold.cases]
    outputs = centred(fold.outputs, offered)
    # What is the same in every case belongs to the constants.
    means = outputs.sum(axis=0) / np.maximum(offered.sum(axis=0), 1)[:, None]
    m = (outputs - means)[offered][:, 1:]
    variances, directions = np.linalg.eigh(m.T @ m / len(m))
    kept = variances > LEAST_CONTROL_VARIANCE
    return block_diag(1.0, directions[:, kept] / np.sqrt(variances[kept]))
