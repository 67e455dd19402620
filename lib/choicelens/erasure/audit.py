"""How much the images give away about each variable of a formula."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from choicelens.data.arguments import name_list, whole_number
from choicelens.data.choice_data import ChoiceData
from choicelens.erasure.detector import Detector, HeatMaps, Targets, heat_of_highest, train_detector
from choicelens.erasure.locator import HEATS, Heat
from choicelens.errors import ChoiceError, bracketed, require_one_of
from choicelens.estimation.report import Report
from choicelens.formula.design import CONSTANT
from choicelens.formula.specification import Specification
from choicelens.hybrid.fit import HybridFit
from choicelens.hybrid.lmnl import lmnl
from choicelens.nets.devices import Run, choose_device
from choicelens.orthogonal.findings import WEAK_WIDENING, Findings
from choicelens.orthogonal.leakage import COMBINATION_ABOVE, WITHHOLD_ABOVE

WORST = "worst combination"
DETECTOR_STEPS = 1200


@dataclass(frozen=True, eq=False, repr=False)
class Audit:
    """How much the images reveal of each variable, as `cl.audit` returns it.

    Attributes
    ----------
    fit : HybridFit
        The default estimator's fit, whose readers made the measurements.
    options : dict
        The options that made the fit.
    source : ChoiceData or None
        The data as given, before any incomplete case was dropped.
    detectors : dict of tuple to Detector
        The detectors that have been trained so far, by the names of their variables.

    Examples
    --------
    >>> import choicelens as cl
    >>> data = cl.simulate.confounded(500)
    >>> data = data.assign(rating=data.table["style"])
    >>> quick = {"check_every": 15, "patience": 2, "progress": False}
    >>> found = cl.audit("price + rating", data, learn="style", **quick)
    >>> found.unidentified
    ['rating']
    """

    fit: HybridFit
    options: dict[str, Any] = field(default_factory=dict)
    source: ChoiceData | None = None
    detectors: dict[tuple[str, ...], Detector] = field(default_factory=dict)

    @property
    def _findings(self) -> Findings:
        if self.fit.findings is None:
            raise ChoiceError("Only a fit of the orthogonal method has an audit.")
        return self.fit.findings

    @property
    def _variables(self) -> list[str]:
        return self.fit._coefficients  # which leaves out the spreads of random tastes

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
        # A standard error is inversely proportional to the root of the variance that is left.
        widening = np.append(findings.leak.widening(), max(1 - worst, 1e-12) ** -0.5)
        if findings.withheld.any() and worst > WITHHOLD_ABOVE:
            verdict = "not identified"
        elif widening[-1] > WEAK_WIDENING:
            verdict = "weakly identified"
        else:
            verdict = "identified" if findings.learned_something else "no verdict"
        verdicts = np.append(findings.verdicts, verdict)
        widening[verdicts == "not identified"] = np.nan
        revealed = np.append(findings.revealed, worst)
        columns = {"revealed": revealed, "widening": widening, "verdict": verdicts}
        return pd.DataFrame(columns, [*self._variables, WORST])

    @property
    def by_picture(self) -> pd.DataFrame:
        """The share of each variable that each of several image columns reveals by itself.

        The shares are measured on held-out pictures. With one image column, there are no columns.
        """
        shares = self._findings.by_column
        if shares is None:
            return pd.DataFrame(index=self._variables)
        return pd.DataFrame(shares.T, self._variables, self.fit.layout.image_columns)

    @property
    def identified(self) -> pd.Series:
        """For each coefficient, whether the images leave enough of its variable."""
        return self.fit.identified

    @property
    def unidentified(self) -> list[str]:
        """The variables with a coefficient that cannot be known, which `cl.erase` removes."""
        withheld = set(self.identified.index[~self.identified])
        # After a bar, a variable has a coefficient for each alternative.
        endings = ["", *(f":{alt}" for alt in self.fit.specification.alts)]
        named = _formula_variables(self.fit.specification, self.fit.require_data())
        return [name for name in named if withheld & {name + ending for ending in endings}]

    @property
    def worst_combination(self) -> pd.Series:
        """The weights of the sum of variables that the images reveal best. The largest is one."""
        return pd.Series(self._findings.leak.worst()[1], self._variables, name=WORST)

    def detector(self, variables: Sequence[str]) -> Detector:
        """Return the detector behind the heat maps of some variables, and train it on first use.

        Parameters
        ----------
        variables : str or sequence of str
            Variables of the formula, or other columns of the data.

        Returns
        -------
        Detector
            It is trained with the audit's `seed`, `device` and `progress`, and with a penalty that
            keeps its maps at zero except where a variable shows.

        Raises
        ------
        ChoiceError
            If a variable is unknown, or no place in the pictures shows it.

        Examples
        --------
        >>> import choicelens as cl
        >>> scenes = cl.scenes.render(cl.simulate.moral_machine(300), width=40)
        >>> found = cl.audit("Dog", scenes, check_every=15, patience=2, progress=False)
        >>> found.detector("Dog").predict(scenes).shape
        (600, 1)
        """
        data = self.fit.require_data()
        targets = chosen_variables(variables, self.fit.specification, data)
        names = tuple(targets)
        if names not in self.detectors:
            option = self.options.get
            run = Run(choose_device(option("device")), option("seed", 0), option("progress", True))
            self.detectors[names] = train_detector(targets, data, run, DETECTOR_STEPS, sparse=True)
        return self.detectors[names]

    locator = detector  # its name in release 0.1.0

    def heat_maps(
        self, variables: Sequence[str] | None = None, examples: int = 4, heat: Heat = "cam"
    ) -> HeatMaps:
        """Show where each variable is, in the pictures for which the table has it highest.

        Parameters
        ----------
        variables : str or sequence of str, optional
            Variables of the formula, or other columns. By default, the unidentified variables.
        examples : int, default 4
            The number of pictures for each variable.
        heat : {"cam", "gradcam"}, default "cam"
            The class activation map, or Grad-CAM.

        Returns
        -------
        dict of str to tuple of numpy.ndarray
            For each variable, the pictures as (examples, height, width, 3) bytes, and their heat
            as (examples, rows, columns), where one is a usual peak. `cl.plots.heat_maps` draws it.

        Raises
        ------
        ChoiceError
            If there is no variable to show, if no place in the pictures shows one, or if an
            argument is wrong.

        Examples
        --------
        >>> import choicelens as cl
        >>> scenes = cl.scenes.render(cl.simulate.moral_machine(300), width=40)
        >>> found = cl.audit("Dog", scenes, check_every=15, patience=2, progress=False)
        >>> pictures, heat = found.heat_maps("Dog", examples=3)["Dog"]
        >>> pictures.shape, heat.shape
        ((3, 10, 20, 3), (3, 2, 5))
        """
        require_one_of("`heat`", heat, HEATS)
        examples = whole_number("examples", examples)
        leaking = self.unidentified
        chosen = variables or leaking
        if not chosen:
            raise ChoiceError("The audit found no leak to show. Name some `variables`.")
        data = self.fit.require_data()
        targets = chosen_variables(chosen, self.fit.specification, data)
        # If it can, this uses the detector that `cl.erase` will need, to save training another.
        trained = self.detector(leaking if set(targets) <= set(leaking) else chosen)
        return heat_of_highest(trained, targets, data, examples, heat)

    def summary(self) -> Report:
        """Lay out the table with notes on how to read it. Printing an audit shows this.

        Returns
        -------
        Report
            It prints as text, and has `as_html` and `as_latex`.

        Examples
        --------
        >>> import choicelens as cl
        >>> data = cl.simulate.confounded(500)
        >>> data = data.assign(rating=data.table["style"])
        >>> quick = {"check_every": 15, "patience": 2, "progress": False}
        >>> found = cl.audit("price + rating", data, learn="style", **quick)
        >>> print(found.summary())
        What the images reveal...
        rating ... not identified
        ...
        """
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
        for name, shares in self.by_picture[self._findings.withheld].iterrows():
            if shares.any():
                notes.append(f"`{name}` is revealed most by the picture in `{shares.idxmax()}`.")
        return Report("What the images reveal" + bracketed([self.fit.label]), table, notes)

    def __repr__(self) -> str:
        return str(self.summary())

    def _repr_html_(self) -> str:
        return self.summary().as_html()


def audit(formula: str, data: ChoiceData, base: Any = None, **options: Any) -> Audit:
    """Measure, out of sample, how much of each variable the data's images give away.

    It fits `cl.lmnl` and reports what its readers found, so the two always agree. An audit can
    prove a leak, but not that there is none, since a better network might read more.

    Parameters
    ----------
    formula : str
        The table's part of the utility, as in `cl.mnl`.
    data : ChoiceData
        The choices, with images unless `learn` or `embeddings` gives the network's input.
    base : str or int, optional
        The alternative whose chooser's coefficients are zero. By default, the first in
        alphabetical order.
    **options
        Those of `cl.lmnl`, such as `seed`, `backbone` and `progress`. The `method` can only be
        "orthogonal".

    Returns
    -------
    Audit
        The share revealed of each variable, a verdict on each coefficient, and the fit.

    Raises
    ------
    ChoiceError
        If the formula has no variable, another method is asked for, or `cl.lmnl` refuses the
        data or an option.

    Examples
    --------
    The dogs can be counted in these simulated scenes, so their coefficient cannot be known.

    >>> import choicelens as cl
    >>> scenes = cl.scenes.render(cl.simulate.moral_machine(1000), width=80)
    >>> found = cl.audit("Dog", scenes, check_every=25, patience=3, progress=False)
    >>> found.table.loc["Dog", "verdict"]
    'not identified'
    """
    if options.get("method", "orthogonal") != "orthogonal":
        raise ChoiceError("An audit uses the orthogonal method. Omit `method`.")
    fit = lmnl(formula, data, base, **options)
    if fit.params.empty:
        raise ChoiceError("The formula has no variable to audit.")
    return Audit(fit, options | {"base": base}, data)


def chosen_variables(
    chosen: Sequence[str], specification: Specification, data: ChoiceData
) -> Targets:
    """Return the values of some of a formula's variables, or of other columns."""
    known = _formula_variables(specification, data)
    found = {}
    for name in name_list("variables", chosen):
        if name in known:
            found[name] = known[name]
        else:  # a categorical column stands for its dummies
            alone, _ = Specification.learn(f"`{name}`", data, constants=False)
            found |= _formula_variables(alone, data)
    return found


def _formula_variables(specification: Specification, data: ChoiceData) -> Targets:
    """Return the values of each variable of a formula, whichever part it stands in."""
    design = specification.levels(data)
    chooser = {name: np.tile(x, (len(data.rows), 1)) for name, x in design.chooser.items()}
    grids = design.generic | chooser | design.specific
    return {name: grid.T for name, grid in grids.items() if name != CONSTANT}
