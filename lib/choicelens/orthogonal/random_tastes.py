"""The second stage as a mixed logit: random tastes for x, beside the readers' controls.

Where pictures recur, their effects are crossed with the people's tastes, and cannot be integrated
out with them. They are imputed instead (Rubin 1987): a draw from their posterior is one more
control, the fit is averaged over two opposite draws, and the variance that comes from not knowing
the effects is added.
"""

from dataclasses import dataclass, replace

import numpy as np

from choicelens.estimation import newton
from choicelens.estimation.covariance import Variance
from choicelens.formula.design import Design
from choicelens.logit.mixed import estimation
from choicelens.logit.mixed.centring import centred
from choicelens.logit.mixed.distributions import moment
from choicelens.logit.mixed.estimation import Estimated, Simulation
from choicelens.logit.mixed.likelihood import MixedLikelihood
from choicelens.logit.mixed.panels import panels
from choicelens.logit.mixed.search import LAST_GAIN
from choicelens.logit.mixed.tastes import Tastes
from choicelens.orthogonal.controls import ControlledLogit, Ridge, RidgeLikelihood
from choicelens.orthogonal.picture_effects import DRAWS, PictureEffects, picture_effects
from choicelens.orthogonal.showings import TINY, Showings

EFFECTS = "control of the pictures' effects"
# The effects were measured in another fit, so their coefficient is the ratio of the two scales. A
# prior of 1 ± 0.3 keeps it sensible where the effects are too small to measure it.
EFFECTS_PRECISION = 10.0
MOST_MISSING = 0.7  # of the information; a dozen draws measure that share only roughly


@dataclass(frozen=True, eq=False, kw_only=True)
class MixedRidge(Ridge, MixedLikelihood):
    """A mixed logit's likelihood with a prior on the controls."""


class RandomTastes:
    """A controlled logit, fitted again with some of its coefficients random.

    Parameters
    ----------
    logit : ControlledLogit
    effects : PictureEffects or None
        Its pictures' effects, where they recur.
    withheld : ndarray of bool, (variables,)
        The means of these are arbitrary, so any that is random is taken to be normal.

    Attributes
    ----------
    estimated : Estimated
        Its parameters are the logit's, the coefficient of any effects, and the spreads.
    reported : ndarray of int
        The places among those of beta and the spreads.
    effects : PictureEffects or None
        Those measured beside the tastes.
    scale : float
        Their coefficient.
    """

    def __init__(
        self, logit: ControlledLogit, effects: PictureEffects | None, withheld: np.ndarray
    ) -> None:
        self.logit, study = logit, logit.study
        arbitrary = np.array(study.design.slopes)[withheld]
        self.random = {x: "normal" if x in arbitrary else own for x, own in study.random.items()}
        self.simulation, self.size = Simulation(seed=study.seed), len(logit.design.names)
        if effects is None or study.showings is None:
            self.estimated, self.effects, self.scale = self._fit(None), None, 1.0
        else:
            self.estimated, self.effects = self._imputed(effects, study.showings)
            self.scale = self.estimated.params[self.size]
        count = len(self.estimated.params)
        self.reported = np.append(logit.of_beta, np.arange(count - len(self.random), count))

    def _imputed(
        self, effects: PictureEffects, showings: Showings
    ) -> tuple[Estimated, PictureEffects]:
        """The fit with the pictures' effects imputed, and those effects."""
        # People who differ favour extreme values of x, which a plain logit credits to the pictures
        # that have them. So the effects are measured again, given first tastes.
        first = self._fit(showings.spread(effects.effects + effects.draws[:, 0]))
        start, tastes = self._means(first.params), self._departures(first)
        effects = picture_effects(self.logit, showings, start, tastes)
        drawn = [showings.spread(effects.effects + draw) for draw in effects.draws.T]
        one, other = (
            self._fit(drawn[0]),
            self._fit(showings.spread(effects.effects - effects.draws[:, 0])),
        )
        mean = _averaged(one, other)
        added = self._of_means(mean, effects) + self._of_spreads(one, drawn)
        return mean._replace(variance=mean.variance.plus(added)), effects

    def _fit(self, effects: np.ndarray | None) -> Estimated:
        logit, study = self.logit, self.logit.study
        columns = dict(zip(logit.design.names, logit.design.dense(constants=True).T, strict=True))
        precision, centre = logit.likelihood.precision, logit.likelihood.centre
        if effects is not None:
            columns[EFFECTS] = effects.T
            precision = np.append(precision, EFFECTS_PRECISION * logit.likelihood.weights.mean())
            centre = np.append(centre, 1.0)
        design = Design(columns, {}, {}, logit.design.available, logit.design.alts, None)
        tastes, spreads = Tastes(design.names, self.random, []), (0, len(self.random))
        prior = {"precision": np.pad(precision, spreads), "centre": np.pad(centre, spreads)}
        likelihood = self.simulation.likelihood(MixedRidge, design, study.data, tastes, **prior)
        likelihood = estimation.holding(likelihood, study.fixed)
        held = estimation.plain_values(tastes, likelihood.fixed)
        plain = RidgeLikelihood.of(
            design, study.data, precision=precision, centre=centre, fixed=held
        )
        found = estimation.estimate(study, likelihood, plain.maximum(), self.simulation)
        return found._replace(llf=found.llf + likelihood.penalty(found.solution.maximum.theta))

    def _departures(self, found: Estimated) -> np.ndarray:
        """(cases, alternatives, draws): what each chooser's likely tastes add to the mean ones'."""
        likelihood, x = found.solution.likelihood, self.logit.design.dense(constants=True)
        tastes, draws = likelihood.tastes, replace(likelihood.draws, count=2 * DRAWS)
        draws = centred(draws, likelihood.panels, tastes, found.params, tempering=1)
        z = draws.moved(np.asarray(likelihood.persons), slice(0, draws.count), np.float64)
        drawn = tastes.factors(found.params, z)[:, -len(tastes.places) :]
        return x[..., tastes.places] @ (drawn - self._means(found.params)[tastes.places, None])

    def _of_means(self, found: Estimated, effects: PictureEffects) -> np.ndarray:
        """The covariance that not knowing the effects adds to the coefficients' means."""
        likelihood = found.solution.likelihood
        means = self._means(found.params)
        # A lognormal's location moves by the relative change in its mean.
        rates = found.params[self.size] / np.where(likelihood.tastes.signs[: self.size], means, 1)
        slopes = np.eye(self.size, len(found.params)) * rates[:, None] * likelihood.free
        return slopes.T @ effects.unknown @ slopes

    def _of_spreads(self, found: Estimated, drawn: list[np.ndarray]) -> np.ndarray:
        """That which it adds to the spreads, from how far other draws of the effects move them.

        If the moves have the variance B, and the estimate W, then a share B / W of the information
        is missing (Louis 1982), and the variance is W + B / (1 - B / W).
        """
        likelihood, (theta, top) = found.solution.likelihood, found.solution.maximum
        design, persons = likelihood.design, np.asarray(likelihood.persons)
        bread, moves = newton.invert(top.information, likelihood.free), []
        for effects in drawn:
            other = replace(design, generic=design.generic | {EFFECTS: effects.T})
            redrawn = replace(likelihood, panels=panels(other, likelihood.chosen, persons))
            moves.append(bread @ redrawn.derivatives(theta).gradient)
        between = np.var(moves, axis=0, ddof=1)
        missing = (between / bread.diagonal().clip(min=TINY)).clip(max=MOST_MISSING)
        return np.diag(between / (1 - missing) * (np.arange(len(theta)) > self.size))

    def _means(self, params: np.ndarray) -> np.ndarray:
        """The mean over people of each of the logit's coefficients."""
        means, spreads = params[: self.size].copy(), params[-len(self.random) :]
        for (name, distribution), spread in zip(self.random.items(), spreads, strict=True):
            place = self.logit.design.names.index(name)
            means[place] = moment(distribution, means[place], spread, 1)
        return means

    @property
    def means(self) -> np.ndarray:
        """The mean over people of each of the logit's coefficients."""
        return self._means(self.estimated.params)

    def refit(self, held: np.ndarray, values: np.ndarray) -> np.ndarray:
        """The `means`, refitted without the effects and with some coefficients held.

        One that is held at its mean keeps its distribution.
        """
        likelihood, theta = self.estimated.solution.likelihood, self.estimated.params.copy()
        moved = np.flatnonzero(held & (values != self.means))
        theta[moved] = values[moved]
        theta[self.size : -len(self.random)] = 0
        places = [*np.flatnonzero(held), *range(self.size, len(theta))]
        fixed = {likelihood.names[place]: theta[place] for place in places}
        rough = replace(likelihood, dtype=np.float32, fixed=fixed)
        return self._means(newton.climb(rough, theta, LAST_GAIN).theta)


def _averaged(one: Estimated, other: Estimated) -> Estimated:
    """The mean of two fits. A spread has collapsed only if it did in both."""
    matrix = (one.variance.matrix + other.variance.matrix) / 2
    collapsed = sorted({*one.solution.collapsed} & {*other.solution.collapsed})
    return Estimated(
        (one.params + other.params) / 2,
        Variance(matrix, np.minimum(one.variance.freedom, other.variance.freedom)),
        (one.llf + other.llf) / 2,
        one.solution._replace(collapsed=collapsed),
        np.maximum(one.errors, other.errors),
    )
