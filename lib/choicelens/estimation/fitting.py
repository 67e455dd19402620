"""The steps from a formula and a likelihood to a Fit, which every model takes."""

from typing import Any, TypeVar

import numpy as np
import pandas as pd

from choicelens.data.choice_data import ChoiceData
from choicelens.errors import ChoiceError
from choicelens.estimation.covariance import Variance, covariance
from choicelens.estimation.fit import Fit
from choicelens.estimation.likelihood import Likelihood
from choicelens.estimation.newton import Maximum
from choicelens.formula.specification import Specification
from choicelens.formula.terms import Formula
from choicelens.formula.variables import complete_cases

SomeFit = TypeVar("SomeFit", bound=Fit)


def usable_cases(formula: str, data: ChoiceData) -> ChoiceData:
    """The data to be fitted: all of them, unless they were read with `drop_incomplete`."""
    if not isinstance(data, ChoiceData):
        raise ChoiceError("Pass ChoiceData: `cl.ChoiceData.from_long(table, ...)` or `from_wide`.")
    return complete_cases(Formula.vetted(formula, data), data)


def fit_at(
    maximum: Maximum,
    likelihood: Likelihood,
    kind: type[SomeFit],
    specification: Specification,
    data: ChoiceData,
    cov_type: str,
    **own_fields: Any,
) -> SomeFit:
    """The fit of some kind at a likelihood's maximum, with the covariance of its estimates."""
    theta, top = maximum
    variance = covariance(cov_type, likelihood, theta, top.information, data)
    params = pd.Series(theta, likelihood.names)
    shared = shared_fields(specification, data, params, variance, cov_type, top.value)
    return kind(**shared, **own_fields)


def shared_fields(
    specification: Specification,
    data: ChoiceData,
    params: pd.Series,
    variance: Variance,
    cov_type: str,
    llf: float,
) -> dict[str, Any]:
    """The arguments that every kind of Fit takes."""
    index = pd.Index(params.index, dtype=str)
    return {
        "params": params.set_axis(index),
        "covariance": pd.DataFrame(variance.matrix, index=index, columns=index),
        "freedom": pd.Series(variance.freedom, index=index, name="freedom"),
        "cov_type": cov_type,
        "llf": float(llf),
        "llnull": float(-data.case_weights @ np.log(data.available.sum(axis=0))),
        "nobs": round(float(data.case_weights.sum()), 6),
        "specification": specification,
        "layout": data.layout,
        "label": data.label,
        "data": data,
    }
