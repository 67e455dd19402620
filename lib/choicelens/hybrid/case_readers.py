"""The default estimator on drawn scenes and on table columns, which are read case by case."""

from dataclasses import replace

import numpy as np
import torch

from choicelens.formula.design import centred
from choicelens.hybrid.assembly import Guess, assemble, usual_size
from choicelens.hybrid.cross_fitting import Fold, cross_fit
from choicelens.hybrid.feature_term import FeatureTerm
from choicelens.hybrid.fit import HybridFit
from choicelens.hybrid.network_term import Member, NetworkTerm
from choicelens.hybrid.objective import Objective
from choicelens.hybrid.projection import refit_control
from choicelens.hybrid.recipes import Recipe
from choicelens.nets.devices import Run
from choicelens.nets.inputs import Shown, Views
from choicelens.nets.table_inputs import TableInputs
from choicelens.orthogonal.feature_reader import FeatureReader
from choicelens.orthogonal.second_stage import second_stage
from choicelens.orthogonal.showings import Showings
from choicelens.orthogonal.study import Reading, Study
from choicelens.orthogonal.table_features import TableFeatures


def fit_scenes(study: Study, shown: Shown, recipe: Recipe, run: Run) -> HybridFit:
    """Read drawn scenes with a network for each fold of persons."""
    objective = Objective(study, shown.inputs, recipe, run.device)
    folds = cross_fit(objective, study.data.shuffled_persons(run.seed), shown, recipe, run)
    for fold in folds:
        refit_control(fold.control, objective, shown.views, fold.cases)
    # m is refitted on each fold, so each fold gets coefficients of its own.
    reading = _held_out_reading(study, objective, folds, shown.views)
    estimate = second_stage(study, [reading], allowance=recipe.allowance)
    (mixes,) = estimate.mixes
    term = NetworkTerm(recipe.architecture, _members(objective, folds, mixes, guessed=True))
    return assemble(study, estimate, shown.inputs, [term], usual_size(study.x - reading.m))


def fit_table(study: Study, shown: Shown, recipe: Recipe, run: Run) -> HybridFit:
    """Read table columns twice: with a network for each fold, and with smooth features.

    An idle column distracts the network, but not the second reader.
    """
    assert isinstance(shown.inputs, TableInputs)
    objective = Objective(study, shown.inputs, recipe, run.device)
    persons = study.data.shuffled_persons(run.seed)
    views = shown.views(torch.arange(len(persons)))
    folds = cross_fit(objective, persons, shown, recipe, run)
    # The folds share their coefficients, since a set for each would inflate beta in a small sample.
    by_network = replace(_held_out_reading(study, objective, folds, shown.views), folds=None)
    ramps = folds[0].utility.ramps
    if ramps is not None:
        by_network = replace(by_network, further=ramps.controls(views))

    features = TableFeatures.learn(views.numpy(), shown.inputs.free_terms, study.x, study.available)
    blocks = features(views.numpy(), study.available)
    showings = Showings.of_rows(study.available, persons)
    by_features = FeatureReader(study, showings, blocks, run.seed).read()

    readings = [by_network, by_features.reading]
    estimate = second_stage(study, readings, allowance=recipe.allowance, monotone=ramps is not None)
    network_mix, (feature_mix,) = estimate.mixes
    # Each variable is guessed by the reader that comes closer to it.
    guess = Guess.of(study, by_features.held_out)
    network_residuals = usual_size(study.x - by_network.m)
    closer = guess.usual_residuals < network_residuals
    feature_term = FeatureTerm.of(features, by_features, feature_mix, guess.offsets, guessed=closer)
    members = _members(objective, folds, network_mix, guessed=~closer)
    terms = [feature_term, NetworkTerm(recipe.architecture, members)]
    usual_residuals = np.minimum(guess.usual_residuals, network_residuals)
    return assemble(study, estimate, shown.inputs, terms, usual_residuals)


def _held_out_reading(
    study: Study, objective: Objective, folds: list[Fold], views: Views
) -> Reading:
    """What each case's own fold of networks makes of it."""
    outputs = np.zeros((*study.available.shape, 1 + len(objective.scale)))
    fold_of = np.zeros(len(outputs), int)
    for number, (cases, utility, control) in enumerate(folds):
        r = utility.evaluate(views, cases)[..., :1]
        m = control.evaluate(views, cases)[..., 1:]
        outputs[cases.numpy()] = torch.cat([r, m], dim=-1).cpu().numpy()
        fold_of[cases.numpy()] = number
    outputs = centred(outputs, study.available)
    return Reading(outputs[..., 0], outputs[..., 1:] * objective.control_units, fold_of)


def _members(
    objective: Objective, folds: list[Fold], mixes: np.ndarray, *, guessed: np.ndarray | bool
) -> list[Member]:
    """The networks of a prediction, which averages the folds.

    `mixes` are the second stage's coefficients of r and m, with a row for each fold or one for
    them all. `guessed` marks the variables at which these networks are to guess.
    """
    units = objective.control_units
    shares = np.broadcast_to(mixes, (len(folds), 1 + len(units))) / len(folds)
    members = []
    for fold, of_r, of_m in zip(folds, shares[:, 0], shares[:, 1:], strict=True):
        members.append(Member(fold.utility, np.append(of_r, np.zeros_like(of_m))))
        to_x = units * guessed / len(folds)
        members.append(Member(fold.control, np.append(0, of_m * units), to_x))
    return members
