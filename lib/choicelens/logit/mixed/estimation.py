"""From a design and some tastes to a mixed logit's estimates, as a fit reports them."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtri

from choicelens.data import arguments
from choicelens.data.choice_data import ChoiceData
from choicelens.errors import ChoiceError, require_one_of
from choicelens.estimation.covariance import Variance
from choicelens.estimation.fitting import Setup
from choicelens.estimation.likelihood import central_differences
from choicelens.estimation.newton import MAX_ITERATIONS, Maximum
from choicelens.formula.design import Design
from choicelens.logit import mnl, persons
from choicelens.logit.likelihood import LogitLikelihood
from choicelens.logit.mixed import search
from choicelens.logit.mixed.draws import MAX_DRAWS, SEQUENCES, Draws
from choicelens.logit.mixed.likelihood import MixedLikelihood
from choicelens.logit.mixed.panels import panels
from choicelens.logit.mixed.search import Solution
from choicelens.logit.mixed.tastes import Tastes

START_SPREAD = 0.3  # in utility, or for a lognormal in its logarithm
LEAST_START_UTILITY = 0.05  # of a lognormal or a price, if the plain logit's has the wrong sign
REACH = ndtri(0.975)  # of a 95% interval, in standard errors


@dataclass(frozen=True)
class Simulation:
    """How a likelihood is simulated. The fields are the options of `cl.mixed`."""

    draws: int | None = None
    sequence: str = "sobol"
    seed: int = 0
    panel: bool = True

    def __post_init__(self) -> None:
        if self.draws is not None:
            arguments.whole_number("draws", self.draws, 2, MAX_DRAWS)
        require_one_of("sequence", self.sequence, SEQUENCES)
        arguments.random_seed(self.seed)
        arguments.flag("panel", self.panel)

    def likelihood[L: MixedLikelihood](
        self, kind: type[L], design: Design, data: ChoiceData, tastes: Tastes, **own: Any
    ) -> L:
        """That of the choices in some data."""
        codes = persons.codes(data, panel=self.panel)
        turns = persons.file_order(data, codes)
        count = self.draws or search.FIRST_DRAWS
        draws = Draws.of(self.sequence, int(count), self.seed, turns, len(tastes.random))
        plain = LogitLikelihood.of(design, data, persons=codes)
        by_choice = np.asarray(plain.persons)
        own |= {"tastes": tastes, "draws": draws, "sizes": np.ones(len(design.names))}
        own["panels"] = panels(plain.design, plain.chosen, by_choice)
        return kind(plain.design, plain.chosen, plain.weights, persons=by_choice, **own)


class Estimated(NamedTuple):
    """A mixed logit's results, with spreads and correlations in the place of L."""

    params: np.ndarray
    variance: Variance
    llf: float
    solution: Solution
    errors: np.ndarray  # of simulation, in `params`

    def facts(self, simulation: Simulation, kept: Any = slice(None)) -> dict[str, Any]:
        """The fields of a `MixedFit` that has the parameters at the places `kept`."""
        tastes, draws = self.solution.likelihood.tastes, self.solution.likelihood.draws
        return {
            "random": tastes.random,
            "correlated": tastes.correlated,
            "money": tastes.money,
            "panel": bool(simulation.panel),
            "draws": draws.count,
            "sequence": draws.sequence,
            "seed": int(draws.seed),
            "collapsed": [[*tastes.random][d] for d in self.solution.collapsed],
            "_by_scores": self.solution.likelihood.by_scores,
            "llf_error": self.solution.error.llf,
            "_errors": self.errors[kept].tolist(),
        }


def holding[L: MixedLikelihood](likelihood: L, fixed: Mapping[str, float]) -> L:
    """The likelihood with some parameters held, unless they are no entries of `theta`."""
    likelihood, tastes = likelihood.holding(fixed), likelihood.tastes
    for name in tastes.names[len(tastes.coefficients) :]:
        if name not in likelihood.fixed:
            continue
        if name.startswith("corr:") or name.removeprefix("sd:") in tastes.correlated:
            raise ChoiceError(
                f"`{name}` cannot be fixed, since it belongs to a correlated coefficient. List "
                "only the others in `correlated`."
            )
        if likelihood.fixed[name] < 0:
            raise ChoiceError(f"`{name}` is a spread, so it cannot be fixed below zero.")
    return likelihood


def plain_values(tastes: Tastes, fixed: Mapping[str, float]) -> dict[str, float]:
    """The fixed parameters that are coefficients of the plain logit too, as it has them."""
    held = {}
    for name, sign in zip(tastes.coefficients, tastes.signs, strict=True):
        if name in fixed:
            held[name] = sign * np.exp(fixed[name]) if sign else fixed[name]
    if tastes.money is None:
        return held
    # A value in money says nothing of the coefficient, unless it is zero.
    return {name: x for name, x in held.items() if x == 0 or name == tastes.money}


def estimate(
    setup: Setup,
    likelihood: MixedLikelihood,
    plain: Maximum,
    simulation: Simulation,
    max_iterations: int = MAX_ITERATIONS,
) -> Estimated:
    """Maximise the likelihood, starting from the plain logit's estimates."""
    likelihood, start = _started(likelihood, plain)
    grow = simulation.draws is None
    solution = search.solve(likelihood, start, grow=grow, max_iterations=max_iterations)
    likelihood, (theta, point) = solution.likelihood, solution.maximum
    # The last pass was a short step from the top, where the surface is a parabola.
    near = likelihood.latest[0]
    llf = point.value + point.gradient @ (theta - near) / 2
    variance = setup.variance_at(Maximum(near, point), likelihood)
    if grow:  # then the intervals hold even if the draws run out
        variance = variance.plus(solution.error.covariance)

    tastes = likelihood.tastes
    slopes = central_differences(tastes.params, theta, 1e-6 / likelihood.units * likelihood.free)
    variance = variance.through(slopes).plus(_of_collapsed(solution))
    errors = np.sqrt((slopes.T @ solution.error.covariance @ slopes).diagonal().clip(min=0))
    return Estimated(tastes.params(theta), variance, llf, solution, errors)


def _started[L: MixedLikelihood](likelihood: L, plain: Maximum) -> tuple[L, np.ndarray]:
    """The likelihood with the sizes of its tastes, and a start near the plain logit."""
    tastes, values = likelihood.tastes, plain.theta.copy()
    sizes = mnl.sizes(plain, likelihood.weights)
    if tastes.money is not None:
        place = tastes.coefficients.index(tastes.money)
        sign = tastes.signs[place] or np.sign(values[place]) or -1
        price = sign * max(sign * values[place], LEAST_START_UTILITY / sizes[place])
        scales = np.where(np.arange(len(values)) == place, 1, -price)
        values[place] = price
        values, sizes = values / scales, sizes * np.abs(scales)
    medians = np.maximum(tastes.signs * values, LEAST_START_UTILITY / sizes)
    logs = np.log(medians)
    likelihood = replace(likelihood, sizes=sizes)
    rows, columns = tastes.entries
    entries = START_SPREAD * (rows == columns) / likelihood.units[len(values) :]
    return likelihood, np.append(np.where(tastes.signs, logs, values), entries)


def _of_collapsed(solution: Solution) -> np.ndarray:
    """The covariance that the collapsed columns of L add to the reported parameters.

    Every score is zero at a spread of zero, so the sandwich would claim to know it exactly. Its
    interval runs instead to where the curvature at zero lowers the log-likelihood by 1.92.
    """
    (theta, point), tastes = solution.maximum, solution.likelihood.tastes
    params = tastes.params(theta)
    added = np.zeros((len(theta), len(theta)))
    is_spread = np.isin(
        np.arange(len(theta)), [tastes.column(d)[0] for d in range(len(tastes.random))]
    )
    for dimension in solution.collapsed:
        place = tastes.column(dimension)[0]
        moved = theta.copy()
        moved[place] = REACH / np.sqrt(abs(point.information[place, place]))
        shift = (tastes.params(moved) - params) / REACH
        shift[is_spread & (params > 0)] = 0  # those have errors through their other entries
        added += np.outer(shift, shift)
    # The correlations of a coefficient that does not vary could be anything.
    spreads = params[len(tastes.coefficients) :]
    rows, columns = tastes.entries
    idle = (rows != columns) & (spreads[rows] * spreads[columns] == 0)
    return added + np.diag(np.append(np.zeros(len(tastes.coefficients)), idle))
