"""How much the images give away about each variable of a formula."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
import torch

from choicelens.data.arguments import name_list, whole_number
from choicelens.data.choice_data import ChoiceData
from choicelens.erasure.locator import HEATS, Heat, Locator, locate, table_variables
from choicelens.errors import ChoiceError, bracketed, require_one_of
from choicelens.estimation.report import Report
from choicelens.hybrid.fit import HybridFit
from choicelens.hybrid.lmnl import lmnl
from choicelens.nets.picture_inputs import picture_views
from choicelens.orthogonal.findings import WEAK_WIDENING, Findings
from choicelens.orthogonal.leakage import COMBINATION_ABOVE, WITHHOLD_ABOVE

WORST = "worst combination"


@dataclass(frozen=True, eq=False, repr=False)
class Audit:
    """What the default estimator found out about its own identification."""

    fit: HybridFit
    options: dict[str, Any] = field(default_factory=dict)  # those that made the fit
    source: ChoiceData | None = None  # as given, before any incomplete case was dropped
    locators: list[Locator] = field(default_factory=list)  # trained on the fit's data so far

    @property
    def _findings(self) -> Findings:
        if self.fit.findings is None:
            raise ChoiceError("Only a fit of the orthogonal method has an audit.")
        return self.fit.findings

    @property
    def table(self) -> pd.DataFrame:
        """A row for each coefficient, and one for the worst combination of their variables.

        `revealed` is the share of variance that the readers reproduce from the images. `widening`
        is the standard error as a multiple of what it would be if they revealed nothing. `verdict`
        is "identified", "weakly identified", "not identified" or, if the readers learned nothing
        and so may be blind, "no verdict".
        """
        findings = self._findings
        worst, _ = findings.leak.worst()
        widening = np.append(findings.leak.widening(), max(1 - worst, 1e-12) ** -0.5)
        if findings.withheld.any() and worst > WITHHOLD_ABOVE:
            verdict = "not identified"
        elif widening[-1] > WEAK_WIDENING:
            verdict = "weakly identified"
        else:
            verdict = "identified" if findings.learned_something else "no verdict"
        verdicts = np.append(findings.verdicts, verdict)
        columns = {
            "revealed": np.append(findings.revealed, worst),
            "widening": np.where(verdicts == "not identified", np.nan, widening),
            "verdict": verdicts,
        }
        return pd.DataFrame(columns, [*self.fit.params.index, WORST])

    @property
    def by_picture(self) -> pd.DataFrame:
        """With several image columns: the share of each variable that each alone reveals.

        The shares are measured on held-out pictures. With one image column, there are no columns.
        """
        if (shares := self._findings.by_column) is None:
            return pd.DataFrame(index=self.fit.params.index)
        return pd.DataFrame(shares.T, self.fit.params.index, self.fit.layout.image_columns)

    @property
    def identified(self) -> pd.Series:
        """For each coefficient, whether the images leave enough of its variable."""
        return self.fit.identified

    @property
    def unidentified(self) -> list[str]:
        """The variables with a coefficient that cannot be known: those to erase."""
        withheld = set(self.identified.index[~self.identified])
        endings = ["", *(f":{alt}" for alt in self.fit.specification.alts)]
        named = table_variables(self.fit.specification.formula, self.fit.require_data())
        return [name for name in named if withheld & {name + ending for ending in endings}]

    @property
    def worst_combination(self) -> pd.Series:
        """The weights of the sum of variables that the images reveal best. The largest is one."""
        return pd.Series(self._findings.leak.worst()[1], self.fit.params.index, name=WORST)

    def locator(self, variables: Sequence[str]) -> Locator:
        """A detector of these variables, which is trained on first use."""
        data = self.fit.require_data()
        targets = chosen_variables(variables, self.fit.specification.formula, data)
        if all(known.names != [*targets] for known in self.locators):
            shared = self.options.keys() & {"seed", "device", "progress"}
            self.locators.append(
                locate(targets, data, **{key: self.options[key] for key in shared})
            )
        return next(known for known in self.locators if known.names == [*targets])

    def heat_maps(
        self, variables: Sequence[str] | None = None, examples: int = 4, heat: Heat = "cam"
    ) -> dict[str, tuple[np.ndarray, np.ndarray]]:
        """For each variable, pictures in which it is high, and heat that says where it shows.

        By default they are of the unidentified variables. A usual peak of heat is one.
        """
        require_one_of("`heat`", heat, HEATS)
        examples = whole_number("examples", examples)
        data, leaking = self.fit.require_data(), self.unidentified
        if not (chosen := variables or leaking):
            raise ChoiceError("The audit found no leak to show. Name some `variables`.")
        targets = chosen_variables(chosen, self.fit.specification.formula, data)
        locator, shown = self.locator(leaking if set(targets) <= set(leaking) else chosen), {}
        for name, values in targets.items():
            order = np.argsort(-np.where(data.available.T, values, -np.inf), None, kind="stable")
            cases, alts = np.unravel_index(order[:examples], values.shape)
            views = picture_views(data.take(cases))(torch.arange(len(cases)))
            pictures = views[np.arange(len(cases)), alts % views.shape[1]]
            heats = locator.heat(pictures, heat)[..., locator.names.index(name)]
            shown[name] = (pictures.numpy(), heats.cpu().numpy())
        return shown

    def summary(self) -> Report:
        """The table as text, HTML or LaTeX."""
        table, weights = self.table, self.worst_combination
        table["revealed"] = table["revealed"].map("{:.0%}".format)
        for column, shares in self.by_picture.items():
            table[f"by {column}"] = shares.map("{:.0%}".format).reindex(table.index, fill_value="")
        table["widening"] = table["widening"].map("{:.2f}×".format, na_action="ignore").fillna("")
        largest = weights[weights.abs().nlargest(4).index]
        terms = " ".join(f"{weight:+.2f} {name}" for name, weight in largest.items())
        notes = [
            f"The worst combination is {terms}{' ...' if len(weights) > len(largest) else ''}",
            f"Above {WITHHOLD_ABOVE:.0%} a coefficient is withheld, and above "
            f"{COMBINATION_ABOVE:.0%} those of a combination, unless its variable changes between "
            "showings of one picture. Below, standard errors widen.",
            "An audit can prove a leak, and cannot prove that there is none.",
        ]
        notes += [
            f"`{name}` is revealed most by the picture in `{shares.idxmax()}`."
            for name, shares in self.by_picture[~self.identified].iterrows()
            if shares.any()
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
    return Audit(fit, options | {"base": base}, data)


def chosen_variables(
    chosen: Sequence[str], formula: str, data: ChoiceData
) -> dict[str, np.ndarray]:
    """The values of some of a formula's variables, or of other columns."""
    found: dict[str, np.ndarray] = {}
    known = table_variables(formula, data)
    for name in name_list("variables", chosen):
        found |= {name: known[name]} if name in known else table_variables(f"`{name}`", data)
    return found
