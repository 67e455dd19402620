"""The steps from a formula and a likelihood to a Fit, which every model takes."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from choicelens.data import ranks
from choicelens.data.choice_data import ChoiceData
from choicelens.errors import ChoiceError
from choicelens.estimation.covariance import Variance, choose_cov_type, covariance
from choicelens.estimation.fit import Fit
from choicelens.estimation.likelihood import Likelihood
from choicelens.estimation.newton import Maximum
from choicelens.formula.design import Design
from choicelens.formula.specification import Specification
from choicelens.formula.terms import Formula
from choicelens.formula.variables import complete_cases


@dataclass(frozen=True, eq=False)
class Setup:
    """A formula applied to the data to be fitted.

    Attributes
    ----------
    data : ChoiceData
        The cases that are used.
    specification : Specification
        The formula with what it learned from them, by which it reads new data alike.
    design : Design
        The numbers that it makes of them.
    cov_type : {"classical", "robust", "cluster"}
    """

    data: ChoiceData
    specification: Specification
    design: Design
    cov_type: str

    def variance_at(self, maximum: Maximum, likelihood: Likelihood) -> Variance:
        """The covariance of some estimates."""
        theta, derivatives = maximum
        return covariance(self.cov_type, likelihood, theta, derivatives.information, self.data)

    def fit_at[F: Fit](self, top: Maximum, likelihood: Likelihood, kind: type[F], **own: Any) -> F:
        """The fit of some kind at a likelihood's maximum. `own` are that kind's further fields."""
        params = pd.Series(top.theta, likelihood.names)
        variance = self.variance_at(top, likelihood)
        return kind(**self.fields(params, variance, top.derivatives.value, likelihood.fixed), **own)

    def fields(
        self, params: pd.Series, variance: Variance, llf: float, fixed: Iterable[str] = ()
    ) -> dict[str, Any]:
        """The arguments that every kind of Fit takes."""
        data, index = self.data, pd.Index(params.index, dtype=str)
        if index.has_duplicates:
            raise ChoiceError(f"Two parameters are called `{index[index.duplicated()][0]}`.")
        cases, _, available = ranks.stages(data)
        return {
            "params": params.set_axis(index),
            "covariance": pd.DataFrame(variance.matrix, index=index, columns=index),
            "freedom": pd.Series(variance.freedom, index=index, name="freedom"),
            "fixed": [*fixed],
            "cov_type": self.cov_type,
            "llf": float(llf),
            "llnull": float(-data.case_weights[cases] @ np.log(available.sum(axis=0))),
            "nobs": round(float(data.case_weights.sum()), 6),
            "specification": self.specification,
            "layout": data.layout,
            "label": data.label,
            "data": data,
        }


def set_up(formula: str, data: ChoiceData, base: Any = None, cov: str | None = None) -> Setup:
    """Check the arguments that every model shares, which are those of `cl.mnl`, and apply them."""
    data = usable_cases(formula, data)
    return Setup(data, *Specification.learn(formula, data, base), choose_cov_type(data, cov))


def usable_cases(formula: str, data: ChoiceData) -> ChoiceData:
    """The data to be fitted: all of them, unless they were read with `drop_incomplete`."""
    if not isinstance(data, ChoiceData):
        raise ChoiceError("Pass ChoiceData: `cl.ChoiceData.from_long(table, ...)` or `from_wide`.")
    return complete_cases(Formula.vetted(formula, data), data)
