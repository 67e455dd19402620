"""Rankings: reading them, and taking each apart into a series of choices.

Under the logit, a ranking is as likely as choosing the best of all, then the best of the rest, and
so on (Beggs, Cardell and Hausman 1981). Each of these choices is a *stage*.
"""

from typing import NamedTuple

import numpy as np

from choicelens.data.choices import DROP_ADVICE, first_cell
from choicelens.data.columns import Columns
from choicelens.data.grid import ChoiceGrid
from choicelens.errors import ChoiceError


class Stages(NamedTuple):
    """The choices that some cases hold, case by case and from the best down."""

    cases: np.ndarray  # (stages,): the case of each
    chosen: np.ndarray  # (stages,): its slot
    available: np.ndarray  # (slots, stages)


def as_grid(data: ChoiceGrid) -> np.ndarray:
    """Return the (slots, cases) ranks, which are infinite where there is none."""
    ranks = np.full(data.rows.shape, np.inf)
    ranks[data.available] = Columns(data).floats(str(data.layout.choice))
    return np.where(np.isnan(ranks), np.inf, ranks)


def best(data: ChoiceGrid) -> np.ndarray:
    """Check the rankings, and return the slot that each case put first."""
    ranks, name = as_grid(data), str(data.layout.choice)
    ranked = np.isfinite(ranks)
    if (wrong := ranked & ((ranks < 1) | (ranks != np.round(ranks)))).any():
        cell = first_cell(wrong)
        raise ChoiceError(
            f"The rank is {ranks[cell]:g} in {data.describe_cell(name, *cell)}. Ranks are whole "
            "numbers, with 1 for the best. If it means that the alternative was not ranked, pass "
            f"`missing={{{name!r}: [{ranks[cell]:g}]}}`."
        )
    ordered = np.sort(ranks, axis=0)
    lowest = np.where(data.available, ranks, 0).max(axis=0)
    tied = (ordered[1:] == ordered[:-1]) & (ordered[1:] < lowest)
    has_rivals = data.available.sum(axis=0) > 1
    has_gap = np.where(ranked, ranks, 0).max(axis=0) > ranked.sum(axis=0)
    faults = {
        f"has no rank in `{name}`. {DROP_ADVICE}": ~ranked.any(axis=0),
        f"has a tie in `{name}`. Only the alternatives at the bottom may share a rank.": (
            tied.any(axis=0) | ((ordered[0] == lowest) & has_rivals & ranked.any(axis=0))
        ),
        f"skips a rank in `{name}` and leaves an alternative blank, which may belong in that "
        "place. A partial ranking must count from the best down: 1, 2, 3.": (
            has_gap & np.isinf(lowest)
        ),
    }
    for fault, cases in faults.items():
        if cases.any():
            raise ChoiceError(f"Case {data.case_name(cases.argmax())} {fault}")
    return ranks.argmin(axis=0)


def stages(data: ChoiceGrid) -> Stages:
    """Return the choices in some data. A case that is no ranking is a single stage."""
    first = data.chosen_slots
    if not data.layout.ranked:
        return Stages(np.arange(len(data)), first, data.available)
    ranks = as_grid(data)
    # A stage needs a rival that is ranked lower. The first is always kept, so that no case is lost.
    is_stage = ranks < np.where(data.available, ranks, 0).max(axis=0)
    is_stage[first, np.arange(len(data))] = True
    order = ranks.argsort(axis=0, kind="stable")
    cases, places = np.nonzero(np.take_along_axis(is_stage, order, axis=0).T)
    chosen = order[places, cases]
    left = data.available[:, cases] & (ranks[:, cases] >= ranks[chosen, cases])
    return Stages(cases, chosen, left)


def refuse(data: ChoiceGrid, model: str) -> None:
    """Refuse rankings, for a model under which they are no series of choices."""
    if data.layout.ranked:
        raise ChoiceError(
            f"{model} cannot use rankings. Read the first choices alone with `choice=`, or fit "
            "`cl.mnl`, `cl.mixed` or `cl.latent_class`."
        )
