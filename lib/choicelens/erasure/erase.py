"""`cl.erase`: masks learned from the pixels and the table alone."""

import inspect
import sys
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Literal

import numpy as np

from choicelens.data.arguments import name_list
from choicelens.data.choice_data import ChoiceData
from choicelens.erasure.audit import Audit, audit, chosen_variables
from choicelens.erasure.eraser import Erased, Eraser
from choicelens.erasure.locator import HEATS, Heat
from choicelens.erasure.masks import MaskSettings
from choicelens.errors import ChoiceError, IdentificationError, listing, require_one_of
from choicelens.estimation.fitting import usable_cases
from choicelens.formula.specification import Specification
from choicelens.hybrid.fit import HybridFit
from choicelens.hybrid.lmnl import lmnl
from choicelens.logit.likelihood import LogitLikelihood
from choicelens.logit.mnl import estimate

# These are tried in turn, until one passes. The size of a picture's own mask can reveal a count,
# which a common mask hides.
ATTEMPTS = {
    "inpaint": [
        MaskSettings("inpaint", margin_pixels=1, common=False, objects=True),
        MaskSettings("inpaint", margin_pixels=3, common=False),
        MaskSettings("flat", margin_pixels=1, common=True),
        MaskSettings("inpaint", margin_pixels=1, common=True),
        MaskSettings("inpaint", margin_pixels=8, common=False),
    ],
    "black": [
        MaskSettings("black", margin_pixels=3, common=False),
        MaskSettings("black", margin_pixels=1, common=True),
    ],
}
MOST_REMOVED_SHARE = 0.75  # of the pixels that the network sees
MOST_SHIFT_STANDARD_ERRORS = 3.0  # of a coefficient that was known before
MOST_LOST_SHARE = 0.2  # of the log-likelihood that the images add
CHANCE_LOG_LIKELIHOOD = 20.0  # allowed on top, since two trainings differ by chance


def erase(
    formula: str,
    data: ChoiceData,
    variables: Sequence[str] | Audit | None = None,
    *,
    how: Literal["inpaint", "black"] = "inpaint",
    heat: Heat = "cam",
    **options: Any,
) -> ChoiceData:
    """Remove some variables from the images, with masks learned from the pixels and the table.

    A detector finds where the variables show, and those places are painted over. A fresh audit
    judges the result, and broader masks are tried until one passes. Coefficients fitted to it
    assume that what was removed affects utility only through the table's variables.

    Parameters
    ----------
    formula : str
        The table's part of the utility, as in `cl.mnl`.
    data : ChoiceData
        The choices, with their original images.
    variables : str, sequence of str or Audit, optional
        What to erase: variables of the formula, or other columns. By default, those that an audit
        finds unidentified. An audit of this formula and these data saves making one.
    how : {"inpaint", "black"}, default "inpaint"
        What fills a mask. It never depends on the masked pixels.
    heat : {"cam", "gradcam"}, default "cam"
        Whether masks come from the detector's class activation maps, or from Grad-CAM.
    **options
        Those of `cl.audit`, such as `seed`, and by default the given audit's own. If they change
        its readers, the originals are audited again, so that like is compared with like.

    Returns
    -------
    ChoiceData
        The data with erased images or, if there is nothing to erase, the data as they were.

    Raises
    ------
    IdentificationError
        If no mask both hides the variables and spares what else the images add.
    ChoiceError
        If the data have no images or erased ones, if no place in the pictures shows a variable,
        or if an argument is wrong.

    Examples
    --------
    >>> import choicelens as cl
    >>> scenes = cl.scenes.render(cl.simulate.moral_machine(300), width=40)
    >>> quick = {"check_every": 15, "patience": 2, "progress": False}
    >>> cleaned = cl.erase("Dog", scenes, ["Dog"], **quick)
    >>> cleaned.images
    Erased Dog: ...% of the pixels
    """
    return erase_and_audit(formula, data, variables, how, heat, **options)[0]


def erase_and_audit(
    formula: str,
    data: ChoiceData,
    variables: Sequence[str] | Audit | None = None,
    how: str = "inpaint",
    heat: Heat = "cam",
    **options: Any,
) -> tuple[ChoiceData, Audit]:
    """Erase as `cl.erase` does, and also return the audit of the result.

    Parameters
    ----------
    formula : str
        The table's part of the utility, as in `cl.mnl`.
    data : ChoiceData
        The choices, with their original images.
    variables : str, sequence of str or Audit, optional
        What to erase: variables of the formula, or other columns. By default, those that an audit
        finds unidentified. An audit of this formula and these data saves making one.
    how : {"inpaint", "black"}, default "inpaint"
        What fills a mask. It never depends on the masked pixels.
    heat : {"cam", "gradcam"}, default "cam"
        Whether masks come from the detector's class activation maps, or from Grad-CAM.
    **options
        Those of `cl.audit`, such as `seed`, and by default the given audit's own. If they change
        its readers, the originals are audited again, so that like is compared with like.

    Returns
    -------
    data : ChoiceData
        The data with erased images or, if there is nothing to erase, the data as they were.
    audit : Audit
        Their audit, whose `fit` is the default estimator's and saves training again.

    Raises
    ------
    IdentificationError
        If no mask both hides the variables and spares what else the images add.
    ChoiceError
        If the data have no images or erased ones, if no place in the pictures shows a variable,
        or if an argument is wrong.

    Examples
    --------
    >>> import choicelens as cl
    >>> scenes = cl.scenes.render(cl.simulate.moral_machine(300), width=40)
    >>> quick = {"check_every": 15, "patience": 2, "progress": False}
    >>> cleaned, after = cl.erase_and_audit("Dog", scenes, ["Dog"], **quick)
    >>> after.unidentified, after.fit.params.index.tolist()
    ([], ['Dog'])
    """
    require_one_of("`how`", how, ATTEMPTS)
    require_one_of("`heat`", heat, HEATS)
    if isinstance(variables, Audit):  # the fresh audits must use the same readers
        options = variables.options | options
    if data.images is None or options.get("learn") is not None:
        raise ChoiceError("Only images can be erased. Name their column with `image=`.")
    if options.get("embeddings") is not None:
        raise ChoiceError("`embeddings` would not follow the erased pictures. Omit them.")
    if isinstance(data.images, Erased):
        raise ChoiceError("These images are erased already. Start again from the originals.")
    before, chosen = _audit_before(formula, data, variables, options)
    if not chosen:
        return data, before
    locator = before.detector(chosen).locator
    data = before.fit.require_data()  # without any incomplete cases
    assert data.images is not None
    shape = list(data.images.pixels(np.arange(1)).shape[2:])
    obstacles = []
    for masking in ATTEMPTS[how]:
        eraser = Eraser(locator, masking._replace(heat=heat), shape)
        share = eraser.fit(data.images, len(data))
        if masking.objects and not eraser.has_backdrop:
            continue
        if share > MOST_REMOVED_SHARE:
            obstacles.append(f"A mask over {share:.0%} of the picture would leave too little.")
            continue
        cleaned = eraser(data)
        # The network is a fresh one, since the first never looked for outlines and scars.
        after = audit(formula, cleaned, **options)
        leaking = [name for name in after.unidentified if name in locator.names]
        if leaking:
            obstacles.append(f"With {share:.0%} removed, {listing(leaking, 3)} can still be read.")
        elif _removed_too_much(before.fit, after.fit, masking):
            obstacles.append(f"With {share:.0%} removed, part of what the images add is gone.")
        else:
            if options.get("progress", True):
                print(f"\r{cleaned.images}", file=sys.stderr)
            return cleaned, after
    raise IdentificationError(
        f"What gives away {listing(locator.names)} is spread over the picture, so erasing it would "
        f"also wipe what the images add. Nothing was erased. {' '.join(dict.fromkeys(obstacles))} "
        "Drop it from the formula, or do without the images."
    )


def _audit_before(
    formula: str, data: ChoiceData, variables: Sequence[str] | Audit | None, options: dict[str, Any]
) -> tuple[Audit, list[str]]:
    """Return the audit of the original pictures under these options, and the names to erase."""
    if isinstance(variables, Audit):
        given = variables
        if data not in (given.source, given.fit.data) or given.fit.specification.formula != formula:
            raise ChoiceError("That audit is of other data, or of another formula.")
        if _in_full(given.options) == _in_full(options):
            return replace(given, options=options), given.unidentified
        variables = given.unidentified or None
    if variables is None:
        before = audit(formula, data, **options)
        return before, before.unidentified
    # A misspelling should not have to wait for the audit.
    chosen = name_list("variables", variables)
    usable = usable_cases(formula, data)
    specification, _ = Specification.learn(formula, usable, constants=False)
    chosen_variables(chosen, specification, usable)
    return audit(formula, data, **options), chosen


def _in_full(options: dict[str, Any]) -> dict[str, Any]:
    """Return the options with `lmnl`'s defaults, so that those that make one fit are equal."""
    defaults = {name: x.default for name, x in inspect.signature(lmnl).parameters.items()}
    return defaults | options | {"progress": False}


def _removed_too_much(before: HybridFit, after: HybridFit, masking: MaskSettings) -> bool:
    """Say whether more has gone than the table's variables, which would bring confounding back."""
    shifts = (after.params - before.params).abs()
    if (shifts > MOST_SHIFT_STANDARD_ERRORS * np.fmax(before.bse, after.bse)).any():
        return True
    # A picture's own mask may lower the likelihood harmlessly, since the network could use the
    # erased variables in ways that the formula cannot.
    if not masking.common:
        return False
    data = before.require_data()
    plain = estimate(LogitLikelihood.of(before.specification.design(data), data))
    added = before.llf - plain.derivatives.value
    return before.llf - after.llf > MOST_LOST_SHARE * added + CHANCE_LOG_LIKELIHOOD
