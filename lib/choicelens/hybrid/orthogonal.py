"""The default estimator: an exact MNL on held-out folds, with both heads' outputs as controls."""

from dataclasses import dataclass, field, replace

import numpy as np
import torch
from scipy.linalg import block_diag

from choicelens.data.design import CONSTANT, Design
from choicelens.hybrid.cross_fitting import Fold, cross_fit
from choicelens.hybrid.fit import HybridFit
from choicelens.hybrid.leakage import Leak, judge, partial_out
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
HELD = 1e6  # the precision that holds a coefficient in place, as a multiple of its information
USUAL_RESIDUALS = 0.99  # the quantile of x - m that counts as usual


@dataclass(frozen=True, eq=False)
class _Steadied(Likelihood):
    """A likelihood with a ridge penalty, which pulls some coefficients towards a centre."""

    precision: np.ndarray = field(kw_only=True)
    centre: np.ndarray = field(kw_only=True)

    def __call__(self, beta: np.ndarray) -> Derivatives:
        value, gradient, information = super().__call__(beta)
        pull = self.precision * (beta - self.centre)
        value -= pull @ (beta - self.centre) / 2
        return Derivatives(value, gradient - pull, information + np.diag(self.precision))

    def maximum(self) -> tuple[np.ndarray, Derivatives]:
        """The best coefficients, and the derivatives there."""
        return maximise(self, self.centre, self(self.centre), MAX_ITERATIONS)


def fit_orthogonal(problem: Problem) -> HybridFit:
    """Cross-fit the network, estimate beta from what it cannot see, and withhold the rest."""
    objective, plain = Objective(problem), problem.likelihood
    folds = cross_fit(objective)
    bases = [_basis(fold) for fold in folds]
    pieces = _monotone_pieces(problem, folds[0])
    design = _with_controls(plain.design, folds, bases, pieces)
    everything = np.arange(len(design.names))
    of_beta = np.array([design.names.index(name) for name in plain.design.slopes], np.intp)
    of_rest = np.setdiff1d(everything, of_beta)
    starts = np.cumsum([0, *(basis.shape[1] for basis in bases)])
    of_controls, of_pieces, of_constants = np.split(of_rest, [starts[-1], starts[-1] + len(pieces)])

    precision = CONTROL_PRECISION * plain.weights.mean() * np.isin(everything, of_rest)
    zeros = np.zeros(len(everything))
    likelihood = _Steadied(design, plain.chosen, plain.weights, precision=precision, centre=zeros)
    theta, top = likelihood.maximum()
    variance = covariance(problem.cov_type, likelihood, theta, top.information, problem.data)
    leak = Leak(
        partial_out(top.information, of_beta, of_constants),
        partial_out(top.information, of_beta, of_rest),
    )
    revealed, withheld = judge(*leak)
    if len(pieces):
        of_terms = of_controls[starts[:-1]]
        theta = _keep_monotone(likelihood, theta, of_beta[~withheld], of_pieces, of_terms)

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
        llf=likelihood(theta).value + precision @ theta**2 / 2,
        members=members,
        constants=np.mean([constants[:, fold.cases[0]] for fold in folds], axis=0),
        revealed=revealed,
        withheld=withheld,
        leak=leak,
        usual_residuals=np.quantile(np.concatenate(residuals), USUAL_RESIDUALS, axis=0),
    )


def _monotone_pieces(problem: Problem, fold: Fold) -> np.ndarray:
    """(controls, alternatives, cases): the monotone columns in pieces, for each alternative.

    The head m may not see those columns, yet they too can give a variable away or confound it.
    """
    alts, cases = problem.data.available.shape
    if (ramps := fold.utility.ramps) is None:
        return np.zeros((0, alts, cases))
    pieces = ramps.pieces(problem.views(torch.arange(cases))).flatten(2).cpu().numpy()
    return np.einsum("cap,ab->pbac", pieces, np.eye(alts)).reshape(-1, alts, cases)


def _keep_monotone(
    likelihood: _Steadied,
    theta: np.ndarray,
    of_known: np.ndarray,
    of_pieces: np.ndarray,
    of_terms: np.ndarray,
) -> np.ndarray:
    """Refit for prediction: beta as it is, none of the free pieces, and no r with a minus sign."""
    centre, held = np.zeros_like(theta), np.zeros(len(theta), bool)
    centre[of_known], held[of_known], held[of_pieces] = theta[of_known], True, True
    firm = HELD * likelihood(theta).information.diagonal()
    while True:
        precision = np.where(held, firm, likelihood.precision)
        theta, _ = replace(likelihood, precision=precision, centre=centre).maximum()
        theta[held] = centre[held]
        if not (flipped := theta[of_terms] < 0).any():
            return theta
        held[of_terms[flipped]] = True


def _basis(fold: Fold) -> np.ndarray:
    """(outputs, controls): r as it is, and m reduced to uncorrelated columns of unit variance."""
    # What is the same in every case belongs to the constants.
    means = fold.outputs.sum(axis=0) / np.maximum(fold.available.sum(axis=0), 1)[:, None]
    m = (fold.outputs - means)[fold.available][:, 1:]
    variances, directions = np.linalg.eigh(m.T @ m / len(m))
    kept = variances > LEAST_CONTROL_VARIANCE
    return block_diag(1.0, directions[:, kept] / np.sqrt(variances[kept]))


def _with_controls(
    design: Design, folds: list[Fold], bases: list[np.ndarray], pieces: np.ndarray
) -> Design:
    """The design with each fold's own controls and constants, which are zero on the other folds."""
    generic = dict(design.generic)
    chooser = {name: values for name, values in design.chooser.items() if name != CONSTANT}
    for k, (fold, basis) in enumerate(zip(folds, bases, strict=True)):
        controls = np.zeros((basis.shape[1], *design.available.shape))
        controls[..., fold.cases] = (fold.outputs @ basis).T
        generic |= {f"control {i} of fold {k}": values for i, values in enumerate(controls)}
        chooser[f"fold {k}"] = np.isin(np.arange(controls.shape[-1]), fold.cases).astype(float)
    generic |= {f"monotone piece {i}": values for i, values in enumerate(pieces)}
    return replace(design, generic=generic, chooser=chooser)
