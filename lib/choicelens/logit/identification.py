"""Naming the reason why a likelihood has no single maximum."""

from typing import Any

import numpy as np

from choicelens.errors import IdentificationError, listing
from choicelens.estimation.likelihood import Likelihood
from choicelens.estimation.newton import scaled_curvatures
from choicelens.formula.design import CONSTANT

GAINS_FROM = 1e-4  # of the largest margin; a converged coefficient moves far less
COLLINEAR_BELOW = 1e-12  # an eigenvalue of the information, scaled to a unit diagonal


def margins(likelihood: Likelihood, direction: np.ndarray) -> np.ndarray:
    """(slots, cases): how far each choice gains on each rival when beta moves in a direction."""
    design = likelihood.design
    change = design.utilities(direction[: len(design.names)])
    return (likelihood.of_chosen(change) - change) * (design.available & (likelihood.weights > 0))


def check_alternatives(likelihood: Likelihood) -> None:
    """Refuse constants when an alternative is never chosen, since one would run to infinity."""
    design = likelihood.design
    choices = likelihood.of_chosen(design.alt_codes)
    times = np.bincount(choices, likelihood.weights, len(design.alts))
    having = design.owners.get(CONSTANT, range(len(times))) if CONSTANT in design.chooser else []
    never = [design.alts[j] for j in having if not times[j]]
    if never := [alt for alt in never if f"{CONSTANT}:{alt}" not in likelihood.fixed]:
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
    if idle := names[information.diagonal() <= 0].tolist():
        raise IdentificationError(
            f"The variable of {listing(idle)} is zero wherever there is a choice to "
            "make, so the data say nothing about it. Remove it from the formula."
        )
    eigenvalues, eigenvectors, _ = scaled_curvatures(information)
    involved = np.linalg.norm(eigenvectors[:, eigenvalues < COLLINEAR_BELOW], axis=1) > 1e-4
    if involved.any():
        opt_out = ""
        if (involved & design.constants).any():
            opt_out = " If an alternative has no attributes, name it with `opt_out=` when reading."
        raise IdentificationError(
            f"The variables of {listing(names[involved], 30)} are collinear: one is a combination "
            "of the others, so their effects cannot be told apart. Remove one from the formula; of "
            "dummies that add up to one, leave one out as the reference; and centre a variable "
            f"that lies far from zero, such as a year.{opt_out}"
        )


def separation_error(likelihood: Likelihood, direction: np.ndarray) -> IdentificationError:
    """The error for a likelihood that rises for ever along a direction."""
    names = likelihood.design.names
    alone, reach = [], []
    for name, axis, step in zip(names, np.eye(len(names)), direction, strict=False):
        gains = margins(likelihood, axis)
        if (gains.min() >= 0 or gains.max() <= 0) and name not in likelihood.fixed:
            alone.append(name)
        reach.append(abs(step) * np.abs(gains).max())
    together = [name for name, size in zip(names, reach, strict=True) if size > 0.02 * max(reach)]
    culprit = listing(alone) or f"a combination of {listing(together)}"
    if apart := _separated_alternatives(likelihood, direction):
        return IdentificationError(
            f"There is separation: who chooses {listing(apart)} is told perfectly by {culprit}, so "
            "the estimate would be infinite. Remove a variable, or leave that alternative out with "
            f"`data.without({apart[0]!r})`."
        )
    return IdentificationError(
        f"There is separation: {culprit} predicts "
        "some choices perfectly and is never wrong, so the estimate would be infinite. Remove that "
        "variable, merge its rare categories, or drop the cases that it decides."
    )


def _separated_alternatives(likelihood: Likelihood, direction: np.ndarray) -> list[Any]:
    """Those whose every comparison is decided along a direction, if two others then remain."""
    design, gains = likelihood.design, margins(likelihood, direction)
    choices = likelihood.of_chosen(design.alt_codes)
    is_rival = design.available & (np.arange(len(gains))[:, None] != likelihood.chosen)
    undecided = is_rival & (likelihood.weights > 0) & (gains <= GAINS_FROM * gains.max())
    involved = np.append(design.alt_codes[undecided], choices[undecided.any(axis=0)])
    apart = np.setdiff1d(choices, involved)
    return [design.alts[j] for j in apart] if len(involved) else []
