"""Newton's method, run to the exact maximum or to an error."""

import numpy as np

from choicelens.errors import ConvergenceError, listing
from choicelens.logit.identification import separation_error
from choicelens.logit.likelihood import Derivatives, Likelihood

MAX_ITERATIONS = 100
NEGLIGIBLE_GAIN = 1e-9  # in log-likelihood, when the weights average one
SEPARATION_STEPS = 3


def maximise(
    likelihood: Likelihood, start: np.ndarray, at_start: Derivatives, max_iterations: int
) -> tuple[np.ndarray, Derivatives]:
    """The parameters that maximise a likelihood, and its derivatives there."""
    theta, point = start, at_start
    negligible = NEGLIGIBLE_GAIN * likelihood.weights.mean()
    strides = 0
    for _ in range(max_iterations):
        step = newton_step(point)
        if step @ point.gradient < negligible:
            # Near a maximum the steps shrink with the gains. Under separation the gains vanish
            # while each step still moves some utility by about one.
            stride = np.abs(likelihood.margins(step)).max()
            if stride < 1e-6:
                return theta + step, point
            strides += stride > 0.1
            if strides == SEPARATION_STEPS:
                raise separation_error(likelihood, step)
        theta, point = _line_search(likelihood, theta, point, step)
    gains = np.abs(newton_step(point) * point.gradient)
    raise ConvergenceError(
        f"The likelihood did not converge in {max_iterations} iterations, so there is no result. "
        f"{listing([likelihood.names[gains.argmax()]])} was still moving: look for extreme values "
        "in its variable, simplify the model, or raise `max_iterations`."
    )


def newton_step(point: Derivatives) -> np.ndarray:
    """The step to the top of the local parabola; uphill too where the surface is not concave."""
    return invert(point.information) @ point.gradient


def invert(information: np.ndarray) -> np.ndarray:
    """The inverse of an information matrix, whatever the units of its variables."""
    spread = np.sqrt(np.maximum(np.abs(information.diagonal()), 1e-150))
    scale = np.outer(spread, spread)
    eigenvalues, eigenvectors = np.linalg.eigh(information / scale)
    return (eigenvectors / np.maximum(np.abs(eigenvalues), 1e-15)) @ eigenvectors.T / scale


def _line_search(
    likelihood: Likelihood, theta: np.ndarray, point: Derivatives, step: np.ndarray
) -> tuple[np.ndarray, Derivatives]:
    rounding = 1e-12 * (abs(point.value) + likelihood.weights.mean())
    for halvings in range(60):
        moved = theta + step / 2**halvings
        trial = likelihood(moved)
        if trial.value >= point.value - rounding:
            return moved, trial
    raise ConvergenceError(
        "The likelihood did not converge: no step improves it, yet it is not at a maximum. "
        "Look for extreme values in the variables, or simplify the model."
    )
