"""Naming the reason why a likelihood has no single maximum."""

import numpy as np

from choicelens.data.design import CONSTANT
from choicelens.errors import IdentificationError, listing
from choicelens.logit.likelihood import Likelihood

COLLINEAR_BELOW = 1e-12  # an eigenvalue of the information, scaled to a unit diagonal


def check_alternatives(likelihood: Likelihood) -> None:
    """Refuse constants when an alternative is never chosen, since one would run to infinity."""
    design = likelihood.design
    times = np.bincount(likelihood.chosen, likelihood.weights, len(design.alts))
    if CONSTANT in design.chooser and not times.all():
        never = [alt for alt, count in zip(design.alts, times, strict=True) if not count]
        raise IdentificationError(
            f"Nobody chose {listing(never)}: an alternative that is never chosen has no finite "
            f"constant. Drop it with `data.without({never[0]!r})`, or fit no constants: `... | 0`."
        )


def check_rank(likelihood: Likelihood, information: np.ndarray) -> None:
    """Refuse variables that cancel out of the choice, alone or in combination."""
    design, names = likelihood.design, np.array(likelihood.names)
    for name, values in design.generic.items():
        if not values.any():
            others = " + ".join(other for other, x in design.generic.items() if x.any()) or "0"
            raise IdentificationError(
                f"`{name}` is the same for every alternative within a case, so it cancels out of "
                f"the choice. Move it after the bar: `{others} | {name}`."
            )
    spread = np.sqrt(np.maximum(information.diagonal(), 0))
    if not spread.all():
        raise IdentificationError(
            f"The variable of {listing(names[spread == 0])} is zero wherever there is a choice to "
            "make, so the data say nothing about it. Remove it from the formula."
        )
    eigenvalues, eigenvectors = np.linalg.eigh(information / np.outer(spread, spread))
    involved = np.linalg.norm(eigenvectors[:, eigenvalues < COLLINEAR_BELOW], axis=1) > 1e-4
    if involved.any():
        raise IdentificationError(
            f"The variables of {listing(names[involved], 30)} are collinear: one is a combination "
            "of the others, so their effects cannot be told apart. Remove one from the formula; of "
            "dummies that add up to one, leave one out as the reference; and centre a variable "
            "that lies far from zero, such as a year."
        )


def separation_error(likelihood: Likelihood, direction: np.ndarray) -> IdentificationError:
    """The error for a likelihood that rises for ever along a direction."""
    names = likelihood.design.names
    alone, reach = [], []
    for name, axis, step in zip(names, np.eye(len(names)), direction, strict=False):
        margins = likelihood.margins(axis)
        alone += [name] if margins.min() >= 0 or margins.max() <= 0 else []
        reach.append(abs(step) * np.abs(margins).max())
    together = [name for name, size in zip(names, reach, strict=True) if size > 0.02 * max(reach)]
    culprit = listing(alone) or f"a combination of {listing(together)}"
    return IdentificationError(
        f"There is separation: {culprit} predicts "
        "some choices perfectly and is never wrong, so the estimate would be infinite. Remove that "
        "variable, merge its rare categories, or drop the cases that it decides."
    )
