"""Deciding which coefficients the readers' input has made unknowable."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import eigh

WITHHOLD_ABOVE = 0.85  # the share of a variable's variance that the controls reproduce
# The best of all combinations is higher, partly by chance. With eight scenes in ten untouched it is
# about 0.91, and intervals still cover.
COMBINATION_ABOVE = 0.94
# A coefficient is caught up in a revealed combination if this much of its variance lies along it.
INVOLVED_ABOVE = 0.02


def partial_out(information: np.ndarray, kept: np.ndarray, removed: np.ndarray) -> np.ndarray:
    """Return the information about some coefficients that is left when others are estimated too.

    It is the Schur complement `I_kk - I_kr I_rr⁻¹ I_rk`, for the kept k and the removed r.
    """
    cross = information[np.ix_(kept, removed)]
    explained = cross @ np.linalg.solve(information[np.ix_(removed, removed)], cross.T)
    return information[np.ix_(kept, kept)] - explained


def judge(
    total: np.ndarray, residual: np.ndarray, exempt: np.ndarray | bool = False
) -> tuple[np.ndarray, np.ndarray]:
    """Measure what the readers reveal, and decide which coefficients to withhold.

    Parameters
    ----------
    total, residual : ndarray, (variables, variables)
        The information about beta without the readers' controls, and with them.
    exempt : ndarray of bool, optional
        The variables that the design identifies, whatever the readers see.

    Returns
    -------
    revealed : ndarray
        Each variable's R² on the controls: one less the share of its information that is left.
    withheld : ndarray of bool
        The variables that are revealed too far, alone or as part of a combination.
    """
    revealed = 1 - residual.diagonal() / total.diagonal()
    withheld = (revealed > WITHHOLD_ABOVE) & np.logical_not(exempt)
    gone = np.flatnonzero(withheld | exempt)
    rest = np.flatnonzero(~(withheld | exempt))
    if len(rest):
        # A picture can give away a sum while it hides each part. The variables already withheld
        # count as controls here, so that they do not drag down those that merely go with them.
        # Each solution of `residual v = left × total v` is a combination v with R² = 1 - left. As
        # v' total v = 1, a coefficient's variance is the sum of its squared entries in all the v.
        left, combinations = eigh(partial_out(residual, rest, gone), partial_out(total, rest, gone))
        loadings = combinations**2
        involved = loadings[:, 1 - left > COMBINATION_ABOVE].sum(axis=1) / loadings.sum(axis=1)
        withheld[rest] = involved > INVOLVED_ABOVE
    return revealed.clip(0, 1), withheld


class Leak(NamedTuple):
    """The information about beta, as more and more is controlled for."""

    total: np.ndarray  # beside the constants alone
    residual: np.ndarray  # beside the readers' outputs too
    used: np.ndarray  # and beside the pictures' own means of x

    def widening(self) -> np.ndarray:
        """Return the factor by which the controls widen each coefficient's standard error."""
        return np.sqrt(np.linalg.inv(self.used).diagonal() / np.linalg.inv(self.total).diagonal())

    def worst(self) -> tuple[float, np.ndarray]:
        """Return the highest R² of any combination of the variables, and its weights."""
        left, combinations = eigh(self.residual, self.total)
        weights = combinations[:, 0]
        return float(np.clip(1 - left[0], 0, 1)), weights / weights[np.abs(weights).argmax()]
