"""The latent class logit, and the table by which the number of classes is chosen."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import entr

from choicelens.data import arguments
from choicelens.data.choice_data import ChoiceData
from choicelens.errors import ChoiceError, ConvergenceError, IdentificationError
from choicelens.estimation.covariance import CovType
from choicelens.estimation.fit import Fit
from choicelens.estimation.fitting import set_up, usable_cases
from choicelens.estimation.likelihood import central_differences
from choicelens.estimation.newton import MAX_ITERATIONS
from choicelens.formula.grammar import MAX_COEFFICIENTS
from choicelens.formula.terms import Formula
from choicelens.formula.variables import complete_cases
from choicelens.logit import mnl, persons
from choicelens.logit.latent import membership as covariates
from choicelens.logit.latent.classes import Classes
from choicelens.logit.latent.fit import LatentClassFit
from choicelens.logit.latent.likelihood import ClassLikelihood
from choicelens.logit.latent.search import search
from choicelens.logit.likelihood import LogitLikelihood
from choicelens.logit.selecting import selected

MAX_CLASSES = 50


def latent_class(
    formula: str,
    data: ChoiceData,
    classes: int = 2,
    base: Any = None,
    *,
    vary: str | Sequence[str] | None = None,
    membership: str | Sequence[str] | None = None,
    starts: int | None = None,
    seed: int = 0,
    panel: bool = True,
    fixed: Mapping[str, float] | None = None,
    cov: CovType | None = None,
    max_iterations: int = MAX_ITERATIONS,
) -> LatentClassFit:
    """Fit a logit in which each person is of one of a few classes, with tastes of its own.

    Parameters
    ----------
    formula : str
        As in `cl.mnl`.
    data : ChoiceData
        The cases, with their choices. If they have persons, each keeps one class.
    classes : int, default 2
        Their number, from 2 to 50. `cl.class_table` helps to choose it.
    base : alternative, optional
        As in `cl.mnl`.
    vary : str or sequence of str, optional
        The coefficients that differ between classes, by default all. A variable's name, or
        `"asc"`, means all its coefficients.
    membership : str or sequence of str, optional
        The columns or terms that explain who is in which class, such as `"age + income"`.
    starts : int, optional
        The number of searches. By default there are ten for each class beyond the first, and
        at least forty if those end at several maxima that are nearly as good.
    seed : int, default 0
        It draws their starting values.
    panel : bool, default True
        If False, a class is drawn anew for each case, even if the data have persons.
    fixed : mapping of str to float, optional
        Parameters to hold at a value. With `{"time:class1": 0}`, one class ignores time.
    cov : {"classical", "robust", "cluster"}, optional
        As in `cl.mnl`.
    max_iterations : int, default 100
        The most steps of Newton's method, from the end of the best search.

    Returns
    -------
    LatentClassFit
        The largest class comes first, except that one which `fixed` names keeps its number.

    Raises
    ------
    IdentificationError
        If at the best maximum a class is empty, equals another or runs away, or as in `cl.mnl`.
    ConvergenceError
        If the search ends at a saddle, or does not end.
    ChoiceError
        If an option cannot be used, a person's cases have different covariates or weights, or as in
        `cl.mnl`.

    Examples
    --------
    >>> import choicelens as cl
    >>> data = cl.simulate.classes(500)
    >>> fit = cl.latent_class("price + time + comfort | 0", data, membership="income")
    >>> bool(((fit.params - data.truth).abs() < 3 * fit.bse).all())
    True
    """
    count = arguments.whole_number("classes", classes, 2, MAX_CLASSES)
    starts = None if starts is None else arguments.whole_number("starts", starts)
    seed, panel = arguments.random_seed(seed), arguments.flag("panel", panel)
    data, text = _usable(formula, data, membership)
    setup, state = set_up(formula, data, base, cov), dict[str, Any]()
    design, data = setup.design, setup.data

    values, codes = (
        covariates.covariates(text, data, state, learning=True),
        persons.codes(data, panel=panel),
    )
    traits = covariates.by_person(values, codes, data)
    covariates.check_rank(traits, [*values])
    layout = Classes(count, design.names, _varying(vary, design.names), [*values])
    if len(layout.names) > MAX_COEFFICIENTS:
        raise ChoiceError(
            f"There are {len(layout.names):,} parameters, and the limit is {MAX_COEFFICIENTS:,}."
        )
    own = {
        "persons": codes,
        "classes": layout,
        "traits": traits,
        "sizes": np.ones(len(design.names)),
    }
    likelihood = ClassLikelihood.of(design, data, **own).holding(arguments.fixed_values(fixed))
    plain = mnl.estimate(LogitLikelihood.of(design, data, fixed=_common(likelihood)))
    likelihood = replace(likelihood, sizes=mnl.sizes(plain, likelihood.weights))
    top, starts, reached = search(likelihood, plain.theta, starts, seed, max_iterations)

    def mean_shares(theta: np.ndarray) -> np.ndarray:
        weights = likelihood.unit_weights
        return np.exp(layout.log_shares(theta, traits)) @ weights / weights.sum()

    steps = np.zeros(len(top.theta))
    steps[layout.membership_places] = 1e-5 / np.abs(traits).max(axis=1)
    return setup.fit_at(
        top,
        likelihood,
        LatentClassFit,
        classes=count,
        vary=layout.varying,
        membership=text,
        panel=panel,
        starts=starts,
        reached=reached,
        _shared_and_varying=design.names,
        _covariates=layout.covariates,
        _state=state,
        _mean_shares=mean_shares(top.theta).tolist(),
        _share_slopes=central_differences(mean_shares, top.theta, steps).tolist(),
    )


def class_table(
    formula: str,
    data: ChoiceData,
    classes: int | Iterable[int] = 4,
    base: Any = None,
    **options: Any,
) -> pd.DataFrame:
    """Fit several numbers of classes, and tabulate what helps to choose between them.

    The lowest `bic` is the usual choice. The likelihood ratio does not test a number of classes.

    Parameters
    ----------
    formula : str
        As in `cl.mnl`.
    data : ChoiceData
        The cases, with their choices.
    classes : int or iterable of int, default 4
        The numbers to try, or the largest. One class is the multinomial logit.
    base : alternative, optional
        As in `cl.mnl`.
    **options
        Those of `cl.latent_class`, except `fixed`.

    Returns
    -------
    pandas.DataFrame
        For each number: `parameters`, `llf`, `aic`, `bic`, the share of the `smallest` class, the
        `separation` of the people into classes from 0 to 1, which is one less the scaled entropy of
        `individual`, and how many starts `reached` the maximum. Where there is no maximum, the
        figures are NaN and `problem` says why.

    Raises
    ------
    ChoiceError
        If the formula, the data or an option cannot be used.

    Examples
    --------
    >>> import choicelens as cl
    >>> table = cl.class_table("price + time + comfort | 0", cl.simulate.classes(300), 3)
    >>> int(table["bic"].idxmin())
    2
    """
    if "fixed" in options:
        raise ChoiceError("`fixed` names the parameters of one model. Fit each number yourself.")
    if not isinstance(classes, Iterable):
        classes = range(1, 1 + arguments.whole_number("classes", classes, 1, MAX_CLASSES))
    counts = [arguments.whole_number("classes", count, 1, MAX_CLASSES) for count in classes]
    data, _ = _usable(formula, data, options.get("membership"))  # the same cases for every row
    plain, rows = mnl.mnl(formula, data, base), {}
    for count in counts:
        try:
            rows[count] = _row(
                plain if count == 1 else latent_class(formula, data, count, base, **options)
            )
        except (IdentificationError, ConvergenceError) as error:
            rows[count] = {"problem": str(error)}
    columns = ["parameters", "llf", "aic", "bic", "smallest", "separation", "reached", "problem"]
    table = pd.DataFrame(list(rows.values()), pd.Index(rows, name="classes"), columns)
    return table.rename_axis(columns=data.label or None)


def _row(fit: Fit) -> dict[str, Any]:
    row = {
        "parameters": fit.df_model,
        "llf": fit.llf,
        "aic": fit.aic,
        "bic": fit.bic,
        "problem": "",
    }
    if not isinstance(fit, LatentClassFit):
        return row | {"smallest": 1.0}
    entropy = entr(fit.individual().to_numpy()).sum(axis=1).mean() / np.log(fit.classes)
    smallest = fit.class_shares()["share"].min()
    return row | {"smallest": smallest, "separation": 1 - entropy, "reached": fit.reached}


def _usable(formula: str, data: ChoiceData, membership: Any) -> tuple[ChoiceData, str | None]:
    """The cases to be fitted, and the formula of their covariates."""
    data = usable_cases(formula, data)
    text = covariates.as_formula(membership, data)
    return data if text is None else complete_cases(Formula.parse(text), data), text


def _varying(vary: Any, coefficients: list[str]) -> list[str]:
    varying = (
        coefficients if vary is None else selected(arguments.name_list("vary", vary), coefficients)
    )
    if not varying:
        raise ChoiceError("`vary` is empty, so the classes would all be alike. Name a coefficient.")
    return varying


def _common(likelihood: ClassLikelihood) -> dict[str, float]:
    """The coefficients that are fixed in every class, which the plain logit need not identify."""
    classes = likelihood.classes
    held = (~likelihood.free)[classes.places].all(axis=0)
    values = likelihood.with_fixed(likelihood.start)[classes.places].mean(axis=0)
    return {name: values[k] for k, name in enumerate(classes.coefficients) if held[k]}
