"""`cl.erase`: masks learned from the pixels and the table alone."""

import sys
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Literal

import numpy as np

from choicelens.data.arguments import name_list
from choicelens.data.choice_data import ChoiceData
from choicelens.erasure.audit import Audit, audit, chosen_variables
from choicelens.erasure.eraser import Erased, Eraser, Plan
from choicelens.erasure.locator import HEATS, Heat
from choicelens.errors import ChoiceError, IdentificationError, listing, require_one_of
from choicelens.estimation.fitting import usable_cases
from choicelens.hybrid.fit import HybridFit
from choicelens.hybrid.lmnl import lmnl
from choicelens.logit.likelihood import LogitLikelihood
from choicelens.logit.mnl import estimate

# Tried in turn, until one passes. Masks of a picture's own can betray a count by their size.
PLANS = {
    "inpaint": [
        Plan("inpaint", 1, common=False, objects=True),
        Plan("inpaint", 3, common=False),
        Plan("flat", 1, common=True),
        Plan("inpaint", 1, common=True),
        Plan("inpaint", 8, common=False),
    ],
    "black": [Plan("black", 3, common=False), Plan("black", 1, common=True)],
}
MOST_REMOVED = 0.75  # of what the network sees
MOST_SHIFT = 3.0  # standard errors, of a coefficient that was known before
MOST_LOST, LUCK = 0.2, 20.0  # a share of the log-likelihood that the images add, and some points


def erase(
    formula: str,
    data: ChoiceData,
    variables: Sequence[str] | Audit | None = None,
    *,
    how: Literal["inpaint", "black"] = "inpaint",
    heat: Heat = "cam",
    **options: Any,
) -> ChoiceData:
    """The data with some variables removed from their images: by default, the unidentified ones.

    If there are none, the data are returned as they are. Otherwise the result has passed a fresh
    audit.

    Parameters
    ----------
    formula : str
    data : ChoiceData
    variables : sequence of str or Audit, optional
        An audit of these data stands for its unidentified variables, and saves making one.
    how : {"inpaint", "black"}, default "inpaint"
        What fills a mask. It never depends on the masked pixels.
    heat : {"cam", "gradcam"}, default "cam"
    **options
        Those of `cl.audit`, such as `seed`, and by default the given audit's own. If they change
        its readers, the originals are audited again, so that like is compared with like.

    Returns
    -------
    ChoiceData

    Raises
    ------
    IdentificationError
        If no mask both hides the variables and spares what else the images add.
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
    """As `erase`, with the last audit, whose `fit` is the default estimator's on the result."""
    require_one_of("`how`", how, PLANS)
    require_one_of("`heat`", heat, HEATS)
    given = variables if isinstance(variables, Audit) else None
    if given is not None:  # the fresh audits must use the same readers
        options = given.options | options
    if data.images is None or options.get("learn") is not None:
        raise ChoiceError("Only images can be erased. Name their column with `image=`.")
    if options.get("embeddings") is not None:
        raise ChoiceError("`embeddings` would not follow the erased pictures. Omit them.")
    if isinstance(data.images, Erased):
        raise ChoiceError("These images are erased already. Start again from the originals.")
    chosen = None
    if given is not None:
        if data not in (given.source, given.fit.data) or given.fit.specification.formula != formula:
            raise ChoiceError("That audit is of other data, or of another formula.")
        chosen = given.unidentified or None
    elif variables is not None:
        chosen = name_list("variables", variables)
        # A misspelling should not have to wait for the audit.
        chosen_variables(chosen, formula, usable_cases(formula, data))
    if given is not None and _same_readers(given.options, options):
        before = replace(given, options=options)
    else:
        before = audit(formula, data, **options)
    if not (chosen := before.unidentified if chosen is None else chosen):
        return data, before
    locator, data = before.locator(chosen), before.fit.require_data()
    assert data.images is not None
    shape, obstacles = [*data.images.pixels(np.arange(1)).shape[2:]], []
    for plan in PLANS[how]:
        eraser = Eraser(locator, plan._replace(heat=heat), shape)
        share = eraser.survey(data)
        if plan.objects and not eraser.has_backdrop:
            continue
        if share > MOST_REMOVED:
            obstacles.append(f"A mask over {share:.0%} of the picture would leave too little.")
            continue
        cleaned = eraser(data)
        # A fresh network, since outlines and scars can tell what the first one never looked for.
        after = audit(formula, cleaned, **options)
        if leaking := [name for name in after.unidentified if name in locator.names]:
            obstacles.append(f"With {share:.0%} removed, {listing(leaking, 3)} can still be read.")
        elif _wipes_more(before.fit, after.fit, plan):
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


def _same_readers(one: dict[str, Any], other: dict[str, Any]) -> bool:
    """Whether two sets of options would make the same audit."""
    defaults, quiet = lmnl.__kwdefaults__ or {}, {"progress": False}
    return defaults | one | quiet == defaults | other | quiet


def _wipes_more(before: HybridFit, after: HybridFit, plan: Plan) -> bool:
    """Whether more has gone than the table's own variables, which would bring confounding back."""
    if ((after.params - before.params).abs() > MOST_SHIFT * np.fmax(before.bse, after.bse)).any():
        return True
    # A picture's own mask may cost likelihood harmlessly: the network could bend what it removes.
    data = before.require_data()
    plain = LogitLikelihood.of(before.specification.design(data), data)
    added = before.llf - estimate(plain)[1].value
    return plan.common and before.llf - after.llf > MOST_LOST * added + LUCK
