"""The mixed logit."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

import pandas as pd

from choicelens.data import arguments
from choicelens.data.choice_data import ChoiceData
from choicelens.estimation.covariance import CovType
from choicelens.estimation.fitting import set_up
from choicelens.estimation.newton import MAX_ITERATIONS
from choicelens.logit import mnl
from choicelens.logit.likelihood import LogitLikelihood
from choicelens.logit.mixed import estimation
from choicelens.logit.mixed.fit import MixedFit
from choicelens.logit.mixed.likelihood import MixedLikelihood
from choicelens.logit.mixed.tastes import Tastes


def mixed(
    formula: str,
    data: ChoiceData,
    random: Mapping[str, str],
    base: Any = None,
    *,
    correlated: bool | Sequence[str] = False,
    wtp: str | None = None,
    draws: int | None = None,
    sequence: Literal["sobol", "halton"] = "sobol",
    seed: int = 0,
    panel: bool = True,
    fixed: Mapping[str, float] | None = None,
    cov: CovType | None = None,
    max_iterations: int = MAX_ITERATIONS,
) -> MixedFit:
    """Fit a logit whose coefficients differ between people, by maximum simulated likelihood.

    Parameters
    ----------
    formula : str
        As in `cl.mnl`.
    data : ChoiceData
        The cases, with their choices. If they have persons, each keeps one set of tastes.
    random : mapping of str to str
        The distribution of each random coefficient: `"normal"`, `"lognormal"`, `"-lognormal"`,
        `"uniform"` or `"triangular"`. A variable's name, or `"asc"`, means all its coefficients.
    base : alternative, optional
        As in `cl.mnl`.
    correlated : bool or sequence of str, default False
        Let all the normal and lognormal coefficients be correlated, or those that are listed.
    wtp : str, optional
        The coefficient of the price, to fit in willingness-to-pay space. The utility is then
        `b × (price - w·x)`, and each other parameter describes a `w`, in money.
    draws : int, optional
        For each person. By default they grow from 256 until no simulation error is over a tenth of
        its standard error, or to 16,384, and what error is left is added to the covariance.
    sequence : {"sobol", "halton"}, default "sobol"
        In a panel, Sobol's draws are moved to each person's likely tastes, which makes them far
        more exact. Halton's are those of mlogit and xlogit, for reproducing their results.
    seed : int, default 0
        It scrambles Sobol's draws.
    panel : bool, default True
        If False, tastes are drawn anew for each case, even if the data have persons.
    fixed : mapping of str to float, optional
        Parameters to hold at a value, such as `{"cost": -1}` or `{"sd:time": 0.5}`.
    cov : {"classical", "robust", "cluster"}, optional
        As in `cl.mnl`.
    max_iterations : int, default 100
        The most steps of Newton's method, once the top is near.

    Returns
    -------
    MixedFit
        A random coefficient's own name is its mean, and `sd:name` its standard deviation. For a
        lognormal they are those of the logarithm, and for the bounded distributions `sd:name` is
        half the width of the range.

    Raises
    ------
    IdentificationError
        If a spread runs to infinity, a lognormal has the wrong sign, the likelihood is flat, or as
        in `cl.mnl`.
    ConvergenceError
        If the maximum is not reached.
    ChoiceError
        If an option cannot be used, a person's cases have different weights, or as in `cl.mnl`.

    Examples
    --------
    >>> import choicelens as cl
    >>> data = cl.simulate.tastes(500)
    >>> fit = cl.mixed("price + time + comfort | 0", data, {"time": "normal", "comfort": "normal"})
    >>> bool(((fit.params - data.truth).abs() < 3 * fit.bse).all())
    True
    """
    simulation = estimation.Simulation(draws, sequence, seed, panel)
    setup = set_up(formula, data, base, cov)
    design, data = setup.design, setup.data
    tastes = Tastes.checked(design.names, random, correlated, wtp)
    likelihood = simulation.likelihood(MixedLikelihood, design, data, tastes)
    likelihood = estimation.holding(likelihood, arguments.fixed_values(fixed))
    plain = mnl.estimate(
        LogitLikelihood.of(design, data, fixed=estimation.plain_values(tastes, likelihood.fixed))
    )
    found = estimation.estimate(setup, likelihood, plain, simulation, max_iterations)
    params = pd.Series(found.params, tastes.names)
    fields = setup.fields(params, found.variance, found.llf, likelihood.fixed)
    return MixedFit(**fields, **found.facts(simulation))
