"""A logit on x with the readers' outputs as controls.

The utility is `V = beta·x + a r + c·m + constants`, where r is a reader's estimate of the utility
in its input and m its estimate of E[x | input]. With m among the controls, beta rests on x - m,
which the input does not predict. An error in r then has no first-order effect on beta: this is
Neyman orthogonality (Chernozhukov et al. 2018).
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag

from choicelens.errors import ChoiceError
from choicelens.estimation.likelihood import Derivatives, Likelihood
from choicelens.estimation.newton import Maximum, maximise
from choicelens.formula.design import CONSTANT, centred
from choicelens.logit.likelihood import LogitLikelihood
from choicelens.orthogonal.study import Reading, Study

# Directions in which m varies less than this, where x varies by one, are dropped as rounding.
LEAST_CONTROL_VARIANCE = 1e-3
# A normal prior with a spread of ten on each control's coefficient. Against the data it is nothing,
# but it keeps the fit finite if a fold has an alternative that nobody in it chose.
CONTROL_PRECISION = 0.01
# From a mask of the coefficients that are held, and their values, to all the coefficients.
Refit = Callable[[np.ndarray, np.ndarray], np.ndarray]


@dataclass(frozen=True, eq=False)
class Ridge(Likelihood):
    """A log-likelihood less the ridge penalty `sum(precision × (beta - centre)²) / 2`."""

    precision: np.ndarray = field(kw_only=True)
    centre: np.ndarray = field(kw_only=True)

    def derivatives(self, beta: np.ndarray) -> Derivatives:
        value, gradient, information = super().derivatives(beta)
        pull = self.precision * (beta - self.centre)
        value -= self.penalty(beta)
        return Derivatives(value, gradient - pull, information + np.diag(self.precision))

    def penalty(self, beta: np.ndarray) -> float:
        """Return what is taken off the log-likelihood."""
        return self.precision @ (beta - self.centre) ** 2 / 2


@dataclass(frozen=True, eq=False)
class RidgeLikelihood(Ridge, LogitLikelihood):
    """A logit's likelihood with a prior on the controls."""

    def maximum(self) -> Maximum:
        """Return the best coefficients, and the derivatives there."""
        return maximise(self, self.centre)


class FoldControls(NamedTuple):
    """Where the controls from one fold of one reader stand among the coefficients."""

    places: np.ndarray  # that of r comes first
    basis: np.ndarray  # (1 + variables, controls): from r and m to the controls


class ControlledLogit:
    """The logit on x, constants, every reading, and the pictures' own means of x.

    Parameters
    ----------
    study : Study
        The choices.
    readings : sequence of Reading
        One for each reader.

    Attributes
    ----------
    design : Design
        The plain logit's design, with the controls.
    likelihood : RidgeLikelihood
        Its likelihood, with a weak prior on every coefficient but beta.
    of_beta, of_rest : ndarray of int
        The positions of beta among the coefficients, and of all the others.
    of_constants, of_readers, of_means : ndarray of int
        The three parts of the rest. The readers' part includes `of_further`.
    by_fold : list of list of FoldControls
        For each reader, the controls of each of its folds.
    """

    def __init__(self, study: Study, readings: Sequence[Reading]) -> None:
        self.study = study
        self._controls: dict[str, np.ndarray] = {}  # each (alternatives, cases)
        added = [self._add_reading(reading) for reading in readings]
        further = [name for reading in readings for name in self._add(reading.further)]
        # Mundlak (1978): given its picture's mean, x varies only within pictures.
        means = self._add((study.variation.means / study.spreads)[..., study.variation.within])

        plain = study.likelihood
        chooser = dict(plain.design.chooser)
        folds = next((reading.folds for reading in readings if reading.folds is not None), None)
        if folds is not None:
            del chooser[CONSTANT]  # a fold's networks have constants of their own
            chooser |= {f"fold {k}": (folds == k).astype(float) for k in np.unique(folds)}
        generic = plain.design.generic | self._controls
        self.design = replace(plain.design, generic=generic, chooser=chooser)

        self.of_beta = self._places(plain.design.slopes)
        self.of_further, self.of_means = self._places(further), self._places(means)
        of_controls = self._places(self._controls)
        self.of_readers = np.setdiff1d(of_controls, self.of_means)
        self.of_rest = np.setdiff1d(np.arange(len(self.design.names)), self.of_beta)
        self.of_constants = np.setdiff1d(self.of_rest, of_controls)
        self.by_fold = [[FoldControls(self._places(x), basis) for x, basis in own] for own in added]
        precision = np.zeros(len(self.design.names))
        precision[self.of_rest] = CONTROL_PRECISION * plain.weights.mean()
        prior = {"precision": precision, "centre": np.zeros_like(precision)}
        self.likelihood = RidgeLikelihood.of(self.design, study.data, **prior, fixed=plain.fixed)

    def _places(self, names: Iterable[str]) -> np.ndarray:
        return np.array([self.design.names.index(name) for name in names], np.intp)

    def _add(self, columns: np.ndarray | None) -> list[str]:
        """Add (cases, alternatives, controls) to the model, and return their names."""
        if columns is None:
            return []
        names = [f"control {len(self._controls) + i}" for i in range(columns.shape[-1])]
        values = np.ascontiguousarray((columns * self.study.available[..., None]).T)
        self._controls |= dict(zip(names, values, strict=True))
        return names

    def _add_reading(self, reading: Reading) -> list[tuple[list[str], np.ndarray]]:
        """Add each fold's r and m, which are zero on the other folds."""
        available, shape = self.study.available, self.study.x.shape
        if (reading.r.shape, reading.m.shape) != (shape[:2], shape):
            raise ChoiceError(f"A reading's `r` must have the shape {shape[:2]}, and `m` {shape}.")
        outputs = np.dstack([reading.r, reading.m])
        if not np.isfinite(outputs).all():
            raise ChoiceError("A reading must be finite. Give zero where nothing is on offer.")
        m = centred(reading.m, available)
        folds = np.zeros(len(outputs), int) if reading.folds is None else reading.folds
        added = []
        for fold in np.unique(folds):
            cases = folds == fold
            basis = _basis(m[cases], available[cases], self.study.spreads)
            added.append((self._add(outputs @ basis * cases[:, None, None]), basis))
        return added

    def part(self, theta: np.ndarray, places: np.ndarray) -> np.ndarray:
        """Return what the coefficients at some places add to each (case, alternative) utility."""
        return self.design.utilities(theta * np.isin(np.arange(len(theta)), places)).T

    def refit(self, held: np.ndarray, values: np.ndarray) -> np.ndarray:
        """Return the best coefficients, with those of a mask held at their `values`."""
        fixed = {self.design.names[place]: values[place] for place in np.flatnonzero(held)}
        return replace(self.likelihood, fixed=fixed).maximum().theta

    def for_prediction(
        self, refit: Refit, theta: np.ndarray, of_held: np.ndarray, *, positive_r: bool
    ) -> np.ndarray:
        """Refit without the controls that new data lack, holding some coefficients as they are.

        With `positive_r`, no reader's r gets a minus sign, which would undo its monotonicity.
        """
        held = np.isin(np.arange(len(theta)), [*of_held, *self.of_further, *self.of_means])
        values = np.zeros_like(theta)
        values[of_held] = theta[of_held]
        of_r = np.array([fold.places[0] for folds in self.by_fold for fold in folds], np.intp)
        while True:
            theta = refit(held, values)
            negative = of_r[theta[of_r] < 0]
            if not positive_r or not len(negative):
                return theta
            held[negative] = True  # at zero


def _basis(m: np.ndarray, available: np.ndarray, spreads: np.ndarray) -> np.ndarray:
    """Return the (1 + variables, controls) map that keeps r, and whitens m.

    The controls from m are its principal components, scaled to unit variance.
    """
    # What is the same in every case belongs to the constants.
    means = m.sum(axis=0) / np.maximum(available.sum(axis=0), 1)[:, None]
    rows = (m - means)[available] / spreads
    variances, directions = np.linalg.eigh(rows.T @ rows / len(rows))
    kept = variances > LEAST_CONTROL_VARIANCE
    return block_diag(1.0, directions[:, kept] / np.sqrt(variances[kept]) / spreads[:, None])
