"""How much the images give away about each variable of a formula."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
import torch

from choicelens.data.choice_data import ChoiceData
from choicelens.errors import ChoiceError, bracketed, require_one_of
from choicelens.hybrid.fit import LEARNED_SOMETHING_ABOVE, HybridFit
from choicelens.hybrid.inputs import Inputs
from choicelens.hybrid.leakage import COMBINATION_ABOVE, WITHHOLD_ABOVE
from choicelens.hybrid.lmnl import lmnl
from choicelens.hybrid.locator import HEATS, Heat, Locator, locate, table_variables
from choicelens.logit.tables import Report

WORST = "worst combination"


@dataclass(frozen=True, eq=False, repr=False)
class Audit:
    """What the default estimator found out about its own identification."""

    fit: HybridFit
    training: dict[str, Any] = field(default_factory=dict)  # a detector's seed, device, progress
    locators: list[Locator] = field(default_factory=list)  # trained on the fit's data so far

    @property
    def table(self) -> pd.DataFrame:
        """A row for each coefficient, and one for the worst combination of their variables.

        `revealed` is the share of variance that is read from held-out images. `widening` is the
        standard error as a multiple of what it would be if they revealed nothing.
        """
        leak, known = self.fit._leak, self.fit.identified.to_numpy()
        if leak is None:
            raise ChoiceError("Only a fit of the orthogonal method has an audit.")
        worst, _ = leak.worst()
        revealed = np.append(self.fit.revealed, worst)
        known = np.append(known, worst <= (COMBINATION_ABOVE if known.all() else WITHHOLD_ABOVE))
        widening = np.append(leak.widening(), max(1 - worst, 1e-12) ** -0.5)
        # A network that reads nothing may be blind, so its silence is no good news.
        good = "no leak found" if revealed[:-1].max() > LEARNED_SOMETHING_ABOVE else "no verdict"
        columns = {"revealed": revealed, "widening": np.where(known, widening, np.nan)}
        columns["verdict"] = np.where(known, good, "not identified")
        return pd.DataFrame(columns, [*self.fit.params.index, WORST])

    @property
    def identified(self) -> pd.Series:
        """For each coefficient, whether the images leave enough of its variable."""
        return self.fit.identified

    @property
    def unidentified(self) -> list[str]:
        """The variables with a coefficient that cannot be known: those to erase."""
        withheld = set(self.identified.index[~self.identified])
        endings = ["", *(f":{alt}" for alt in self.fit.specification.alts)]
        named = table_variables(self.fit.specification.formula, self.fit._read(None))
        return [name for name in named if withheld & {name + ending for ending in endings}]

    @property
    def worst_combination(self) -> pd.Series:
        """The weights of the sum of variables that the images reveal best. The largest is one."""
        assert self.fit._leak is not None
        return pd.Series(self.fit._leak.worst()[1], self.fit.params.index, name=WORST)

    def locator(self, variables: Sequence[str]) -> Locator:
        """A detector of these variables, which is trained on first use."""
        data = self.fit._read(None)
        targets = chosen_variables(variables, self.fit.specification.formula, data)
        if all(known.names != [*targets] for known in self.locators):
            self.locators.append(locate(targets, data, **self.training))
        return next(known for known in self.locators if known.names == [*targets])

    def heat_maps(
        self, variables: Sequence[str] | None = None, examples: int = 4, heat: Heat = "cam"
    ) -> dict[str, tuple[np.ndarray, np.ndarray]]:
        """For each variable, pictures in which it is high, and heat that says where it shows.

        By default they are of the unidentified variables. A usual peak of heat is one.
        """
        require_one_of("`heat`", heat, HEATS)
        data, leaking = self.fit._read(None), self.unidentified
        if not (chosen := variables or leaking):
            raise ChoiceError("The audit found no leak to show. Name some `variables`.")
        targets = chosen_variables(chosen, self.fit.specification.formula, data)
        locator, shown = self.locator(leaking if set(targets) <= set(leaking) else chosen), {}
        for name, values in targets.items():
            order = np.argsort(-np.where(data.available.T, values, -np.inf), None, kind="stable")
            cases, alts = np.unravel_index(order[:examples], values.shape)
            views = Inputs.prepare(data.take(cases), None, False)[1](torch.arange(len(cases)))
            pictures = views[np.arange(len(cases)), alts % views.shape[1]]
            heats = locator.heat(pictures, heat)[..., locator.names.index(name)]
            shown[name] = (pictures.numpy(), heats.cpu().numpy())
        return shown

    def summary(self) -> Report:
        """The table as text, HTML or LaTeX."""
        table, weights = self.table, self.worst_combination
        table["revealed"] = table["revealed"].map("{:.0%}".format)
        table["widening"] = table["widening"].map("{:.2f}×".format, na_action="ignore").fillna("")
        largest = weights[weights.abs().nlargest(4).index]
        terms = " ".join(f"{weight:+.2f} {name}" for name, weight in largest.items())
        notes = [
            f"The worst combination is {terms}{' ...' if len(weights) > len(largest) else ''}",
            f"Above {WITHHOLD_ABOVE:.0%} a coefficient is withheld, and above "
            f"{COMBINATION_ABOVE:.0%} those of a combination. Below, intervals widen.",
            "An audit can prove a leak, and cannot prove that there is none.",
        ]
        return Report("What the images reveal" + bracketed([self.fit.label]), table, notes)

    def __repr__(self) -> str:
        return str(self.summary())

    def _repr_html_(self) -> str:
        return self.summary().as_html()


def audit(formula: str, data: ChoiceData, base: Any = None, **options: Any) -> Audit:
    """Measure, out of sample, how much of each variable the data's images give away.

    It takes the options of `cl.lmnl`, whose fit it holds as `fit`, so the two always agree.
    """
    if options.get("method", "orthogonal") != "orthogonal":
        raise ChoiceError("An audit uses the orthogonal method. Omit `method`.")
    fit = lmnl(formula, data, base, **options)
    if fit.params.empty:
        raise ChoiceError("The formula has no variable to audit.")
    return Audit(
        fit, {key: options[key] for key in ("seed", "device", "progress") if key in options}
    )


def chosen_variables(
    chosen: Sequence[str], formula: str, data: ChoiceData
) -> dict[str, np.ndarray]:
    """The values of some of a formula's variables, or of other columns."""
    found: dict[str, np.ndarray] = {}
    known = table_variables(formula, data)
    for name in chosen:
        found |= {name: known[name]} if name in known else table_variables(f"`{name}`", data)
    return found
