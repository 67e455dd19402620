"""HybridFit: the result of `cl.lmnl`."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar, NoReturn, Self

import numpy as np
import pandas as pd
from scipy.special import bdtrc

from choicelens.data.choice_data import ChoiceData
from choicelens.errors import ChoiceError, IdentificationError, listing
from choicelens.estimation.effects import Response
from choicelens.estimation.fit import Fit
from choicelens.estimation.forecasts import NewData, Predictor
from choicelens.estimation.report import Report
from choicelens.estimation.sample import Input
from choicelens.estimation.scenario import Scenario
from choicelens.estimation.storage import Stored
from choicelens.formula.design import centred
from choicelens.formula.terms import Formula
from choicelens.hybrid.utility import Utility
from choicelens.nets.devices import choose_device
from choicelens.orthogonal.alignment import aligned, moved_back
from choicelens.orthogonal.findings import Findings

# Like data have an unusual residual x - m in one case in a hundred. Data are refused if they have
# so many that, even at five times that rate, it would happen once in a million.
UNUSUAL_RATE, UNUSUAL_ODDS = 0.05, 1e-6
REFITTED = "{}, refitted"


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class HybridFit(Fit):
    """A fitted L-MNL. The network absorbs the constants, so they are not among `params`.

    It has all the attributes and methods of `Fit`.

    Attributes
    ----------
    method : str
        The estimator.
    refitted : HybridFit or None
        For a joint method, the fit whose beta is maximised exactly with the network held fixed.
    findings : Findings or None
        For the orthogonal method, what it measured of its own identification. `cl.audit` shows it.

    Examples
    --------
    >>> import choicelens as cl
    >>> data = cl.simulate.confounded(300)
    >>> fit = cl.lmnl("price", data, learn="style", method="joint", epochs=2, progress=False)
    >>> fit.refitted.method
    'joint, refitted'
    """

    model: ClassVar[str] = "Learning MNL"
    _separable = True

    method: str
    refitted: "HybridFit | None" = None
    findings: Findings | None = None
    _revealed: np.ndarray | float
    _utility: Utility

    @property
    def revealed(self) -> pd.Series:
        """Each variable's R² on what the readers or a baseline's head made of the input.

        It is NaN for the plain joint method, which does not measure it.
        """
        return self._by_parameter(self._revealed, "revealed")

    def _by_parameter(self, values: Any, name: str) -> pd.Series:
        """Some values of the variables, which are missing for a spread."""
        return pd.Series(values, self._coefficients, name=name).reindex(self.params.index)

    @property
    def allowance(self) -> pd.Series:
        """How far each interval is extended for what the readers missed, with its sign."""
        if self.findings is None:
            return super().allowance
        return super().allowance + self._by_parameter(self.findings.allowance, "allowance").fillna(
            0
        )

    @property
    def errors(self) -> str:
        """The kind of the standard errors, in words."""
        if self.findings is None or self.findings.missed is None:
            return super().errors
        return "by picture" if self.cov_type == "classical" else f"by picture, and {super().errors}"

    @property
    def design(self) -> pd.Series:
        """What each coefficient rests on: "within pictures", "catalogue" or "shown once".

        It is missing for table columns and drawn scenes, and for the joint methods.
        """
        designs = None if self.findings is None else self.findings.designs
        return self._by_parameter(designs, "design")

    def summary(self) -> Report:
        """The estimates with and without the readers, and what each interval assumes."""
        report = super().summary()
        if self.findings is None:
            return report
        table = report.table.copy()
        if self.findings.multiple:
            shown = self.allowance.map(lambda x: f"{x:+#.3g}" if x else "0")
            table.insert(2, "allowance", shown.where(self.identified, ""))
        if self.findings.plain is not None:
            seen = "pictures" if self._utility.inputs.reads_pictures else "learn"
            table.insert(0, f"without {seen}", [f"{x:#.4g}" for x in self.findings.plain])
        if self.findings.designs is not None:
            table["design"] = self.design.fillna("")
        return replace(report, table=table)

    @property
    def llf_is_held_out(self) -> bool:
        """Whether `llf` rests on predictions for cases that the readers were not trained on."""
        return self.findings is not None

    @property
    def aic(self) -> float:
        """NaN: a network's parameters cannot be counted as a logit's are."""
        return np.nan

    bic = aic

    def share_intervals(self, *args: Any, **options: Any) -> NoReturn:
        """Refuse to give intervals for the shares, since the network's uncertainty is not known.

        Parameters
        ----------
        *args, **options : any
            Those of `Fit.share_intervals`.

        Raises
        ------
        ChoiceError
            Always.

        Examples
        --------
        >>> import choicelens as cl
        >>> data = cl.simulate.confounded(300)
        >>> fit = cl.lmnl("price", data, learn="style", method="joint", epochs=2, progress=False)
        >>> fit.share_intervals()
        Traceback (most recent call last):
        choicelens.errors.ChoiceError: An L-MNL's shares have no intervals, ...
        """
        raise ChoiceError(
            "An L-MNL's shares have no intervals, since the network's own uncertainty is unknown. "
            "Use `shares`, and refit on resampled persons to see how they vary."
        )

    def as_seen(self, new: NewData = None) -> ChoiceData:
        """Give the data as the network sees them: erased, if the fitted pictures were.

        Parameters
        ----------
        new : ChoiceData, DataFrame or path, optional
            The cases to use, by default the fitted ones. A table is laid out like the fitted one.

        Returns
        -------
        ChoiceData
            The same cases. Those read from a table have no choices.

        Raises
        ------
        ChoiceError
            If the data cannot be read as the fitted ones were.

        Examples
        --------
        >>> import choicelens as cl
        >>> data = cl.simulate.confounded(300)
        >>> fit = cl.lmnl("price", data, learn="style", method="joint", epochs=2, progress=False)
        >>> len(fit.as_seen(data.table.head(10)))
        5
        """
        return self._utility.as_seen(self._usable(self._read(new, choice=None)))

    def neural_term(self, new: NewData = None, *, long: bool = False) -> Any:
        """Give what the network adds to each utility.

        Only differences within a case mean anything, so each case's mean is taken off. The effect
        of a withheld variable cannot be told from the network's, and so is included.

        Parameters
        ----------
        new : ChoiceData, DataFrame or path, optional
            The cases to use, by default the fitted ones. A table is laid out like the fitted one.
        long : bool, default False
            Give a row for each case and available alternative, which suits a large catalogue.

        Returns
        -------
        pandas.DataFrame, or with `long` a Series
            Cases by alternatives.

        Raises
        ------
        ChoiceError
            If the data cannot be read as the fitted ones were, or have a new alternative.

        Examples
        --------
        >>> import choicelens as cl
        >>> data = cl.simulate.confounded(300)
        >>> fit = cl.lmnl("price", data, learn="style", method="joint", epochs=2, progress=False)
        >>> term = fit.neural_term()
        >>> term.shape, bool(term.sum(axis=1).abs().max() < 1e-9)
        ((300, 2), True)
        """
        data = self._aligned(self._scenario(new, None, None, ()).data)
        x = self.specification.levels(data).dense()
        term, _ = self._utility(x * ~self.identified[self._coefficients].to_numpy(), data)
        term = centred(term[..., None], data.available.T)[..., 0].T
        return data.by_row(term).rename("neural_term") if long else data.by_alternative(term)

    def _notes(self) -> list[str]:
        seen, remedy = "images", "Erase such a variable from them (`cl.erase`, or `--erase`)"
        if not self._utility.inputs.reads_pictures:
            seen, remedy = "inputs", "Take what reveals such a variable out of `learn`"
        elif len(self.layout.image_columns) > 1:
            remedy = "Leave out the picture that shows such a variable (`cl.audit` names it)"
        notes = super()._notes()
        if not self.specification.allows_constants:
            notes.append("The alternatives come from a catalogue, and have no constants.")
        if self.findings is not None:
            return [*notes, *self.findings.notes(pd.Index(self._coefficients), seen, remedy)]
        warning = "The errors hold the network fixed, and nothing checks "
        warning += f"whether its {seen} give these variables away."
        return [*notes, f"Estimator: {self.method}. {warning}"]

    @property
    def _formula(self) -> Formula:
        return self._utility.inputs.with_terms(super()._formula)

    @property
    def _network_columns(self) -> list[str]:
        return self._utility.columns

    def _response(self, column: str, new: NewData) -> tuple[Input, Response]:
        facts, response = super()._response(column, new)
        # Moving one of the network's inputs alone pulls it apart from whatever it gives away.
        needed = self._coefficients if response.through_network else self._coefficients_of(column)
        self._require_identified(needed, f"The response to `{column}`")
        return facts, response

    def _aligned(self, data: ChoiceData) -> ChoiceData:
        return aligned(data, self.specification, len(self._utility.constants))

    def _utilities(self, scenario: Scenario) -> Predictor:
        if scenario.constants or scenario.like:
            raise ChoiceError("An L-MNL takes no `constants` or `like`: its network absorbs them.")
        data = self._aligned(scenario.data)
        x = self.specification.levels(data).dense()
        utilities, guess = self._utility(x, data)
        self._require_like_data(centred(x - guess, data.available.T))

        def at(beta: np.ndarray) -> np.ndarray:  # the readers' terms stay as they are
            change = np.nan_to_num(beta - self._utility.beta)
            return moved_back((utilities + x @ change).T, data, scenario.data)

        return at

    def _require_like_data(self, residuals: np.ndarray) -> None:
        """Refuse data in which a withheld variable no longer follows the network's input."""
        unusual = (np.abs(residuals).max(axis=1) > self._utility.usual_residuals).sum(axis=0)
        chances = bdtrc(unusual - 1, len(residuals), UNUSUAL_RATE)  # of so many, or more
        parted = ~self.identified[self._coefficients] & (chances < UNUSUAL_ODDS)
        if parted.any():
            raise IdentificationError(
                f"In these data {listing(parted.index[parted])} no longer matches what the "
                "network sees. That scenario needs a coefficient which is not identified."
            )

    def _stored(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        utility, weights = self._utility.stored()
        extra: dict[str, Any] = {"method": self.method, "utility": utility}
        extra["revealed"] = self.revealed.dropna().tolist()
        extra["findings"] = None if self.findings is None else vars(self.findings)
        refit = self.refitted
        if refit is not None:
            extra["refitted"] = {
                "llf": refit.llf,
                "beta": refit._utility.beta,
                "constants": refit._utility.constants,
                "covariance": refit.covariance.to_numpy(),
                "freedom": refit.freedom.astype(str).tolist(),  # JSON has no infinity
            }
        return extra, weights

    @classmethod
    def _restored(cls, stored: Stored, device: str | None) -> Self:
        _, fields, extra, arrays = stored
        index = fields["params"].index
        utility = Utility.restored((extra["utility"], arrays), choose_device(device))
        revealed = np.array(extra["revealed"] or np.nan)
        findings = extra.get("findings")
        if leak := extra.get("leak"):  # format 1, which had no designs and no allowance
            findings = {"leak": [*leak, leak[-1]], "revealed": revealed}
            findings |= {"withheld": fields["params"].isna(), "allowance": np.zeros(len(index))}
        fields.update(findings=findings and Findings.restored(findings), _revealed=revealed)
        fit = cls(**fields, method=extra["method"], _utility=utility)
        refit = extra.get("refitted")
        if refit is None:
            return fit
        beta, constants = np.array(refit["beta"]), np.array(refit["constants"])
        refitted = replace(
            fit,
            method=REFITTED.format(fit.method),
            llf=refit["llf"],
            params=pd.Series(beta, index=index),
            covariance=pd.DataFrame(refit["covariance"], index=index, columns=index),
            freedom=pd.Series(refit.get("freedom", np.inf), index, name="freedom").astype(float),
            _utility=replace(utility, beta=beta, constants=constants),
        )
        return replace(fit, refitted=refitted)
