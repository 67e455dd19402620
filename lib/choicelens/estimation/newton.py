"""Newton's method, run to the exact maximum or to an error."""

from typing import NamedTuple

import numpy as np

from choicelens.errors import ConvergenceError, listing
from choicelens.estimation.likelihood import Derivatives, Likelihood, among_free

MAX_ITERATIONS = 100
MOST_HALVINGS = 60  # of a step, after which it is below float64's precision
LONG_STRIDE = 0.1  # in utility
LONGEST_STRIDE = 2.0  # of a climb, where the surface may be far from a parabola
RETREAT = 3  # the factor by which a climb shortens a step that went downhill
MOST_IDLE_STRIDES = 3  # long ones that gain nothing
# An eigenvalue of the information, scaled to a unit diagonal, that rounding cannot explain.
SADDLE_BELOW = -1e-5


class Maximum(NamedTuple):
    """The parameters that maximise a likelihood, and its derivatives there."""

    theta: np.ndarray
    derivatives: Derivatives


def maximise(
    likelihood: Likelihood,
    start: np.ndarray,
    max_iterations: int = MAX_ITERATIONS,
    *,
    at_start: Derivatives | None = None,
) -> Maximum:
    """Climb from a start to a strict local maximum.

    Parameters
    ----------
    likelihood : Likelihood
    start : ndarray, (parameters,)
    max_iterations : int, default 100
    at_start : Derivatives, optional
        Those at the start, if the caller has them already.

    Raises
    ------
    ConvergenceError
        If the iterations run out, or end at a saddle or a minimum.
    IdentificationError
        If the likelihood is flat in some direction, or rises for ever.
    """
    theta, free = likelihood.with_fixed(start), likelihood.free
    point = likelihood.derivatives(theta) if at_start is None else at_start
    negligible = likelihood.negligible_gain * likelihood.weights.mean()
    idle_strides = 0
    for _ in range(max_iterations):
        step = newton_step(point, free)
        if step @ point.gradient < negligible:
            likelihood.check_maximum(theta + step, point.information)
            # Near a maximum the steps shrink with the gains. Under separation the gains vanish
            # while each step still moves some utility by about one.
            stride = likelihood.stride(step)
            if stride < likelihood.negligible_stride:
                _check_curvature(likelihood.names, among_free(point.information, free))
                return Maximum(theta + step, point)
            if stride > LONG_STRIDE:
                idle_strides += 1
            if idle_strides == MOST_IDLE_STRIDES:
                raise likelihood.runaway_error(step)
        theta, point = _line_search(likelihood, theta, point, step)
    gains = np.abs(newton_step(point, free) * point.gradient)
    raise ConvergenceError(
        f"The likelihood did not converge in {max_iterations} iterations, so there is no result. "
        f"`{likelihood.names[gains.argmax()]}` was still moving: look for extreme values "
        "in its variable, simplify the model, or raise `max_iterations`."
    )


def climb(
    likelihood: Likelihood, start: np.ndarray, least_gain: float, most_steps: int = MAX_ITERATIONS
) -> Maximum:
    """Go uphill until a step promises less than `least_gain`, and judge nothing.

    This prepares a start for `maximise`.
    """
    theta = likelihood.with_fixed(start)
    point, longest = likelihood.derivatives(theta), LONGEST_STRIDE
    negligible = least_gain * likelihood.weights.mean()
    for _ in range(most_steps):
        step = newton_step(point, likelihood.free)
        if step @ point.gradient < negligible:
            break
        stride = likelihood.stride(step)
        step *= longest / max(stride, longest)
        trial = likelihood.derivatives(theta + step)
        if trial.value > point.value:
            theta, point, longest = theta + step, trial, min(2 * longest, LONGEST_STRIDE)
        elif step @ point.gradient < RETREAT * negligible:
            break
        else:
            longest = min(stride, longest) / RETREAT
    return Maximum(theta, point)


def newton_step(point: Derivatives, free: np.ndarray) -> np.ndarray:
    """The step to the top of the local parabola; uphill too where the surface is not concave."""
    return invert(point.information, free) @ point.gradient


def invert(information: np.ndarray, free: np.ndarray | None = None) -> np.ndarray:
    """The inverse of an information matrix, with any negative curvature taken as positive.

    If only some parameters are `free`, the rows and columns of the others are zero.
    """
    if free is not None and not free.all():
        return invert(among_free(information, free)) * np.outer(free, free)
    curvatures, directions, scale = scaled_curvatures(information)
    return (directions / np.maximum(np.abs(curvatures), 1e-15)) @ directions.T / scale


def scaled_curvatures(information: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The eigenvalues and eigenvectors of an information matrix, and what it was divided by first.

    It is scaled to a unit diagonal, so that they do not depend on the units of the variables.
    """
    spread = np.sqrt(np.maximum(np.abs(information.diagonal()), 1e-150))
    scale = np.outer(spread, spread)
    curvatures, directions = np.linalg.eigh(information / scale)
    return curvatures, directions, scale


def _check_curvature(names: list[str], information: np.ndarray) -> None:
    """The gradient vanishes at a saddle too, such as that of equal latent classes."""
    curvatures, directions, _ = scaled_curvatures(information)
    rising = np.linalg.norm(directions[:, curvatures < SADDLE_BELOW], axis=1) > 0.1
    if rising.any():
        raise ConvergenceError(
            "The search stopped at a saddle and not at a maximum, so there is no result: the "
            f"likelihood still rises along {listing(np.array(names)[rising])}. Start elsewhere."
        )


def _line_search(
    likelihood: Likelihood, theta: np.ndarray, point: Derivatives, step: np.ndarray
) -> tuple[np.ndarray, Derivatives]:
    rounding = likelihood.rounding * (abs(point.value) + likelihood.weights.mean())
    for halvings in range(MOST_HALVINGS):
        moved = theta + step / 2**halvings
        trial = likelihood.derivatives(moved)
        if trial.value >= point.value - rounding:
            return moved, trial
    raise ConvergenceError(
        "The likelihood did not converge: no step improves it, yet it is not at a maximum. "
        "Look for extreme values in the variables, or simplify the model."
    )
