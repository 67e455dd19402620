"""The default estimator: an exact MNL on held-out folds, with both heads' outputs as controls."""

from dataclasses import dataclass, field, replace

import numpy as np
from scipy.linalg import block_diag

from choicelens.data.design import CONSTANT, Design
from choicelens.hybrid.cross_fitting import Fold, cross_fit
from choicelens.hybrid.fit import HybridFit
from choicelens.hybrid.leakage import judge, partial_out
from choicelens.hybrid.problem import Objective, Problem
from choicelens.hybrid.utility import Member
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
    objective, plain = Objective(problem), problem.likelihood
    folds = cross_fit(objective)
    bases = [_basis(fold) for fold in folds]
    design = _with_controls(plain.design, folds, bases)
    everything = np.arange(len(design.names))
    of_beta = np.array([design.names.index(name) for name in plain.design.slopes], np.intp)
    of_rest = np.setdiff1d(everything, of_beta)
    of_controls, of_constants = np.split(of_rest, [sum(basis.shape[1] for basis in bases)])

    precision = CONTROL_PRECISION * plain.weights.mean() * np.isin(everything, of_rest)
    likelihood = _Steadied(design, plain.chosen, plain.weights, precision=precision)
    start = np.zeros(len(everything))
    theta, top = maximise(likelihood, start, likelihood(start), MAX_ITERATIONS)
    variance = covariance(problem.cov_type, likelihood, theta, top.information, problem.data)
    revealed, withheld = judge(
        partial_out(top.information, of_beta, of_constants),
        partial_out(top.information, of_beta, of_rest),
    )

    # A prediction averages the folds, each with its own networks and coefficients.
    members, residuals = [], []
    x = objective.x.cpu().numpy() * objective.scale
    to_x = objective.variance.sqrt().cpu().numpy() * objective.scale
    mixes = (block_diag(*bases) @ theta[of_controls] / len(folds)).reshape(len(folds), -1)
    for fold, mix in zip(folds, mixes, strict=True):
        is_r = np.arange(len(mix)) == 0
        members.append(Member(fold.utility, mix * is_r))
        members.append(Member(fold.control, mix * ~is_r, to_x / len(folds)))
        residuals.append(np.abs(x[fold.cases] - fold.outputs[..., 1:] * to_x).max(axis=1))
    constants = design.utilities(theta * np.isin(everything, of_constants))
    return HybridFit.assemble(
        problem,
        method="orthogonal",
        beta=theta[of_beta],
        variance=variance[np.ix_(of_beta, of_beta)],
        llf=top.value + precision @ theta**2 / 2,
        members=members,
        constants=np.mean([constants[:, fold.cases[0]] for fold in folds], axis=0),
        revealed=revealed,
        withheld=withheld,
        usual_residuals=np.quantile(np.concatenate(residuals), USUAL_RESIDUALS, axis=0),
    )


def _basis(fold: Fold) -> np.ndarray:
    """(outputs, controls): r as it is, and m reduced to uncorrelated columns of unit variance."""
    # What is the same in every case belongs to the constants.
    means = fold.outputs.sum(axis=0) / np.maximum(fold.available.sum(axis=0), 1)[:, None]
    m = (fold.outputs - means)[fold.available][:, 1:]
    variances, directions = np.linalg.eigh(m.T @ m / len(m))
    kept = variances > LEAST_CONTROL_VARIANCE
    return block_diag(1.0, directions[:, kept] / np.sqrt(variances[kept]))


def _with_controls(design: Design, folds: list[Fold], bases: list[np.ndarray]) -> Design:
    """The design with each fold's own controls and constants, which are zero on the other folds."""
    generic = dict(design.generic)
    chooser = {name: values for name, values in design.chooser.items() if name != CONSTANT}
    for k, (fold, basis) in enumerate(zip(folds, bases, strict=True)):
        controls = np.zeros((basis.shape[1], *design.available.shape))
        controls[..., fold.cases] = (fold.outputs @ basis).T
        generic |= {f"control {i} of fold {k}": values for i, values in enumerate(controls)}
        chooser[f"fold {k}"] = np.isin(np.arange(controls.shape[-1]), fold.cases).astype(float)
    return replace(design, generic=generic, chooser=chooser)
