"""Finding a mixed logit's maximum: from the plain logit, through a few draws, to enough of them."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from choicelens.errors import IdentificationError
from choicelens.estimation import newton
from choicelens.estimation.likelihood import among_free
from choicelens.estimation.newton import Maximum
from choicelens.logit.mixed.centring import centred
from choicelens.logit.mixed.likelihood import MixedLikelihood

PILOT_DRAWS, PILOT_ROUNDS, PILOT_STEPS = 64, 20, 4
FIRST_DRAWS, MOST_DRAWS, MOST_GROWTH = 256, 2**14, 8
# In log-likelihood: a climb ends when a step promises less.
PILOT_GAIN, ROUGH_GAIN, LAST_GAIN = 0.5, 0.05, 1e-3
# A simulation error of a tenth of the standard error adds 1% to the variance.
TOLERATED_ERROR = 0.1
TOLERATED_LLF_ERROR = 1.0  # half of what a parameter costs in the AIC
# A spread within half a standard error of zero raises the log-likelihood by about 0.03.
COLLAPSED_WITHIN = 0.5
# In utility. A spread of zero is always a stationary point, so no climb may begin near it.
LEAST_START_SPREAD = 0.05
# An eigenvalue of the scaled information. Inverting a smaller one would magnify float32's rounding
# until it showed in the standard errors.
DOUBLE_PRECISION_BELOW = 1e-3
RUNAWAY_UTILITY = 50.0  # a taste or spread this large decides nearly every choice alone
RUNAWAY_LOG_SPREAD, VANISHED_UTILITY = 8.0, 1e-5  # of a lognormal, and of its median


class SimulationError(NamedTuple):
    """How far the results may be from those of endless draws, through noise and bias together."""

    covariance: np.ndarray  # of the parameters
    llf: float


class Solution(NamedTuple):
    """The maximum, and the likelihood with the draws that were used in the end."""

    likelihood: MixedLikelihood
    maximum: Maximum
    collapsed: list[int]  # the dimensions whose column of L is held at zero
    error: SimulationError


def solve(
    likelihood: MixedLikelihood, start: np.ndarray, *, grow: bool, max_iterations: int
) -> Solution:
    """Maximise a simulated likelihood. With `grow`, take more draws while their error matters."""
    theta = _pilot(likelihood, start)
    while True:
        last = _centred(replace(likelihood, dtype=np.float32), theta)
        last, top, collapsed = _ascend(last, theta)
        theta, count = top.theta, likelihood.draws.count
        last.evaluated(theta)  # since the climb's last trial may have failed
        excess = _excess(last, top) if grow else 0
        if excess <= 1 or count >= MOST_DRAWS:
            break
        # The error of quasi-random draws falls faster than the root of their number.
        growth = min(2 ** int(np.ceil(1.5 * np.log2(excess))), MOST_GROWTH)
        draws = replace(likelihood.draws, count=min(count * growth, MOST_DRAWS))
        likelihood = replace(likelihood, draws=draws)
    curvatures, *_ = newton.scaled_curvatures(among_free(top.derivatives.information, last.free))
    if abs(curvatures[0]) < DOUBLE_PRECISION_BELOW:
        last = replace(last, dtype=np.float64)
    if last.by_scores:  # a rough surface has no one top, and the climb has gone as far as matters
        top = Maximum(theta, last.derivatives(theta))
        last.check_maximum(theta, top.derivatives.information)
    else:
        top = newton.maximise(last, theta, max_iterations)
    _refuse_runaway(last, top.theta)
    return Solution(last, top, collapsed, simulation_error(last, top))


def simulation_error(likelihood: MixedLikelihood, top: Maximum) -> SimulationError:
    """Measure the error by the difference between the two halves of each person's draws.

    If a person's likelihood is simulated with the relative error e, its logarithm has the error e
    and the bias -e² / 2. The derivatives of those two are the noise and the bias of their score.
    """
    sums, weights = likelihood.latest[1], likelihood.unit_weights
    bread = newton.invert(top.derivatives.information, likelihood.free)
    errors = sums.contrast
    slopes = (sums.score_contrasts - errors[:, None] * sums.scores) @ bread * weights[:, None]
    bias = errors @ slopes
    of_llf = np.hypot(np.linalg.norm(weights * errors), weights @ errors**2 / 2)
    return SimulationError(slopes.T @ slopes + np.outer(bias, bias), float(of_llf))


def _excess(likelihood: MixedLikelihood, top: Maximum) -> float:
    """The largest simulation error, as a multiple of what is tolerated."""
    error, free = simulation_error(likelihood, top), likelihood.free
    variances = newton.invert(top.derivatives.information, free).diagonal()
    largest = np.sqrt((error.covariance.diagonal()[free] / variances[free]).max(initial=0))
    return max(largest / TOLERATED_ERROR, error.llf / TOLERATED_LLF_ERROR)


def _pilot(likelihood: MixedLikelihood, theta: np.ndarray) -> np.ndarray:
    """Get near the top with a few draws, which follow the people's posteriors as those move."""
    draws = replace(
        likelihood.draws, sequence="sobol", count=min(PILOT_DRAWS, likelihood.draws.count)
    )
    pilot, theta = replace(likelihood, draws=draws, dtype=np.float32), likelihood.with_fixed(theta)
    for _ in range(PILOT_ROUNDS):
        pilot = _centred(pilot, theta)
        before = pilot.derivatives(theta).value
        theta, point = newton.climb(pilot, theta, PILOT_GAIN, PILOT_STEPS)
        step = newton.newton_step(point, pilot.free)
        if step @ point.gradient < PILOT_GAIN and pilot.stride(step) < newton.LONGEST_STRIDE:
            theta = theta + step  # too short to need checking
        theta = _reflected(pilot, theta)
        if point.value - before < PILOT_STEPS * PILOT_GAIN * pilot.weights.mean():
            break
    return theta


def _climb(likelihood: MixedLikelihood, theta: np.ndarray) -> tuple[MixedLikelihood, Maximum]:
    """Go to the top by Newton's method or, if the Hessian is mostly noise, by BHHH."""
    theta = likelihood.with_fixed(theta)
    if not (likelihood.by_scores or likelihood.is_rough(theta)):
        top = newton.climb(likelihood, theta, LAST_GAIN)
        if not likelihood.is_rough(theta := top.theta):
            return likelihood, top
    likelihood = replace(likelihood, by_scores=True)
    return likelihood, newton.climb(likelihood, theta, ROUGH_GAIN)


def _centred(likelihood: MixedLikelihood, theta: np.ndarray) -> MixedLikelihood:
    draws, panels = likelihood.draws, likelihood.panels
    return replace(likelihood, draws=centred(draws, panels, likelihood.tastes, theta))


def _ascend(
    likelihood: MixedLikelihood, theta: np.ndarray
) -> tuple[MixedLikelihood, Maximum, list[int]]:
    """Climb to the top at which no spread is negative, and hold those that collapse at zero."""
    tastes = likelihood.tastes
    columns = {d: tastes.column(d) for d in range(len(tastes.random))}
    columns = {d: places for d, places in columns.items() if likelihood.free[places[0]]}
    spreads = [places[0] for places in columns.values()]
    theta = theta.copy()
    least = LEAST_START_SPREAD / likelihood.units[spreads]
    theta[spreads] = theta[spreads].clip(min=least)
    likelihood, top = _climb(likelihood, theta)
    # A spread's sign changes only which draws go to whom, but the two tops differ by that error.
    if any(top.theta[columns[d][0]] < 0 for d in columns.keys() - _collapsed(columns, top)):
        theta = _reflected(likelihood, top.theta)
        likelihood, top = _climb(_centred(likelihood, theta), theta)
    _refuse_runaway(likelihood, top.theta)
    collapsed = _collapsed(columns, top)
    if collapsed:
        held = {tastes.names[place]: 0.0 for d in collapsed for place in columns[d]}
        likelihood = likelihood.holding(held)
        theta = likelihood.with_fixed(top.theta)
        likelihood, top = _climb(_centred(likelihood, theta), theta)
    return likelihood, top, collapsed


def _collapsed(columns: dict[int, np.ndarray], top: Maximum) -> list[int]:
    """The columns of L that might as well be zero."""
    theta, information = top.theta, top.derivatives.information
    distances = {
        d: theta[at] @ information[np.ix_(at, at)] @ theta[at] for d, at in columns.items()
    }
    return [d for d, squared in distances.items() if 0 <= squared < COLLAPSED_WITHIN**2]


def _reflected(likelihood: MixedLikelihood, theta: np.ndarray) -> np.ndarray:
    """The same distribution of tastes, with no negative entry on the diagonal of L."""
    factor = likelihood.tastes.cholesky(theta)
    factor *= np.where(factor.diagonal() < 0, -1, 1)
    return np.append(theta[: len(likelihood.design.names)], factor[likelihood.tastes.entries])


def _refuse_runaway(likelihood: MixedLikelihood, theta: np.ndarray) -> None:
    tastes, params = likelihood.tastes, likelihood.tastes.params(theta)
    size = len(tastes.coefficients)
    for d, (name, place) in enumerate(zip(tastes.random, tastes.places, strict=True)):
        location, spread = params[[place, size + d]]
        if tastes.signs[place]:
            median = location + np.log(likelihood.sizes[place])
            if median < np.log(VANISHED_UTILITY) or spread > RUNAWAY_LOG_SPREAD:
                other = "-lognormal" if tastes.signs[place] > 0 else "lognormal"
                raise IdentificationError(
                    f"`{name}` does not fit a `{tastes.random[name]}` distribution: most people's "
                    "coefficient runs to zero. If it has the other sign, use "
                    f'`"{other}"`, and if it has both, `"normal"`.'
                )
        elif spread * likelihood.sizes[place] > RUNAWAY_UTILITY and likelihood.free[size + d]:
            raise IdentificationError(
                f"The spread of `{name}` runs to infinity, as it does when that variable "
                "alone decides each person's choices. Make it not random, or fix its spread."
            )
