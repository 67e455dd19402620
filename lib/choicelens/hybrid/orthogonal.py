"""The default estimator: run the readers that suit the input, and then the second stage."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import torch

from choicelens.formula.design import centred
from choicelens.hybrid.album import Album
from choicelens.hybrid.cross_fitting import cross_fit
from choicelens.hybrid.embeddings import Embeddings
from choicelens.hybrid.feature_term import FeatureTerm
from choicelens.hybrid.fit import HybridFit
from choicelens.hybrid.picture_features import PictureFeatures
from choicelens.hybrid.problem import CaseProblem, Objective, Problem
from choicelens.hybrid.utility import Member
from choicelens.orthogonal.feature_reader import FeatureReader, FeatureReading
from choicelens.orthogonal.second_stage import Estimate, second_stage
from choicelens.orthogonal.showings import Showings
from choicelens.orthogonal.study import Reading, Study
from choicelens.orthogonal.table_features import TableFeatures

USUAL_RESIDUALS = 0.99  # the quantile of x - m that counts as usual


class Guess(NamedTuple):
    """A reader's held-out prediction of x, by which a fit later knows data like its own."""

    offsets: np.ndarray  # (alternatives, variables): constants that complete it
    usual_residuals: np.ndarray

    @classmethod
    def of(cls, study: Study, m: np.ndarray) -> "Guess":
        """From the (cases, alternatives, variables) prediction."""
        residuals = centred(study.x - m, study.available)
        offsets = residuals.sum(axis=0) / np.maximum(study.available.sum(axis=0), 1)[:, None]
        largest = np.abs(centred(residuals - offsets, study.available)).max(axis=1)
        return cls(offsets, np.quantile(largest, USUAL_RESIDUALS, axis=0))


def fit_pictures(problem: Problem, embeddings: Embeddings | None) -> HybridFit:
    """Read picture files, or their embeddings, picture by picture."""
    data = problem.study.data
    album = Album.of_files(data) if embeddings is None else embeddings.album(data)
    levels = problem.specification.levels(data).dense()
    study = replace(problem.study, showings=album.showings, levels=levels)
    problem = replace(problem, study=study)
    _ = study.plain  # a formula that cannot be fitted should not have to wait for the pictures
    features, by_column = PictureFeatures.learn(problem, album, embeddings)

    def reader(blocks: list[np.ndarray]) -> FeatureReader:
        return FeatureReader(study, album.showings, blocks, problem.seed)

    read = reader([block for blocks in by_column for block in blocks]).read()
    estimate = second_stage(study, [read.reading], allowance=problem.recipe.allowance)
    if len(by_column) > 1:
        shares = [reader(blocks).held_out_shares() for blocks in by_column]
        estimate = replace(
            estimate, findings=replace(estimate.findings, by_column=np.array(shares))
        )
    guess = Guess.of(study, read.held_out)
    term = _term(features, read, estimate.predictor.mixes[0][0], guess, np.ones(levels.shape[-1]))
    if (own := estimate.predictor.own) is not None:
        # A known picture must stand on the same level as a new one.
        showings = album.showings
        own = own + np.mean(read.outputs @ estimate.predictor.mixes[0][0] - own)
        keys, first = np.unique(album.keys[showings.available], return_index=True)
        utilities = own[showings.units[showings.available][first]]
        term = replace(term, known_keys=keys, known_utilities=utilities)
    return _assembled(problem, estimate, term=term, usual_residuals=guess.usual_residuals)


def fit_cases(problem: CaseProblem) -> HybridFit:
    """Read drawn scenes or table columns case by case, with a network for each fold of persons."""
    study, objective = problem.study, Objective(problem)
    folds = cross_fit(objective)
    to_x = objective.variance.sqrt().cpu().numpy() * objective.scale
    outputs = np.zeros((*study.available.shape, 1 + len(to_x)))
    fold_of = np.zeros(len(outputs), int)
    for k, fold in enumerate(folds):
        outputs[fold.cases], fold_of[fold.cases] = fold.outputs, k
    pieces = None
    if (ramps := folds[0].utility.ramps) is not None:
        pieces = ramps.controls(problem.views(torch.arange(len(outputs))))
    m = outputs[..., 1:] * to_x
    usual = np.quantile(np.abs(study.x - m).max(axis=1), USUAL_RESIDUALS, axis=0)
    options: dict[str, Any] = {"allowance": problem.recipe.allowance, "monotone": ramps is not None}
    if problem.inputs.learn is None:
        # A scene's m is refitted on each fold, so each fold has coefficients of its own.
        estimate = second_stage(study, [Reading(outputs[..., 0], m, fold_of)], **options)
        term, guessed = None, to_x
    else:
        # A table's folds share theirs, since a set for each would inflate beta in a small sample.
        features, read = _read_table(problem)
        readings = [Reading(outputs[..., 0], m, further=pieces), read.reading]
        estimate, guess = second_stage(study, readings, **options), Guess.of(study, read.held_out)
        closer = guess.usual_residuals < usual  # each variable is guessed by the better reader
        usual, guessed = np.where(closer, guess.usual_residuals, usual), to_x * ~closer
        term = _term(features, read, estimate.predictor.mixes[1][0], guess, closer)

    # A prediction averages the folds, each with its own networks and coefficients.
    members = []
    mixes = np.broadcast_to(estimate.predictor.mixes[0], (len(folds), 1 + len(to_x)))
    for fold, mix in zip(folds, mixes / len(folds), strict=True):
        members.append(Member(fold.utility, np.append(mix[0], 0 * to_x)))
        members.append(Member(fold.control, np.append(0, mix[1:] * to_x), guessed / len(folds)))
    return _assembled(problem, estimate, members=members, term=term, usual_residuals=usual)


def _read_table(problem: CaseProblem) -> tuple[TableFeatures, FeatureReading]:
    """A second reader of table columns. An idle column distracts the network, but not this."""
    study, data = problem.study, problem.study.data
    views = problem.views(torch.arange(len(data))).numpy()
    features = TableFeatures.learn(views, problem.inputs.free_terms, study.x, study.available)
    showings = Showings.of_rows(study.available, data.shuffled_persons(problem.seed))
    reader = FeatureReader(study, showings, features(views, study.available), problem.seed)
    return features, reader.read()


def _term(
    features: PictureFeatures | TableFeatures,
    read: FeatureReading,
    mix: np.ndarray,
    guess: Guess,
    guessed: np.ndarray,
) -> FeatureTerm:
    """The feature reader's part in predictions. It guesses at the variables marked `guessed`."""
    coefficients = np.column_stack([read.coefficients @ mix, read.coefficients[:, 1:] * guessed])
    nobody = np.zeros(0, np.int64), np.zeros(0)
    return FeatureTerm(features, coefficients, guess.offsets * guessed, *nobody)


def _assembled(problem: Problem, estimate: Estimate, **utility: Any) -> HybridFit:
    return HybridFit.assemble(
        problem,
        method="orthogonal",
        beta=estimate.predictor.beta,
        variance=estimate.covariance,
        llf=estimate.llf,
        constants=estimate.predictor.constants,
        revealed=estimate.findings.revealed,
        withheld=estimate.findings.withheld,
        findings=estimate.findings,
        **utility,
    )
