"""The default estimator on picture files or their embeddings, which are read one by one."""

from dataclasses import replace

import numpy as np

from choicelens.hybrid.album import Album
from choicelens.hybrid.assembly import Guess, assemble
from choicelens.hybrid.embeddings import Embeddings
from choicelens.hybrid.feature_term import FeatureTerm
from choicelens.hybrid.fit import HybridFit
from choicelens.hybrid.picture_features import PictureFeatures
from choicelens.hybrid.recipes import Recipe
from choicelens.nets.devices import Run
from choicelens.nets.picture_inputs import PictureInputs
from choicelens.orthogonal.feature_reader import FeatureReader
from choicelens.orthogonal.second_stage import second_stage
from choicelens.orthogonal.study import Study


def fit_pictures(
    study: Study, embeddings: Embeddings | None, recipe: Recipe, run: Run
) -> HybridFit:
    """Regress utility and x on features of the distinct pictures, and then estimate beta."""
    data = study.data
    album = Album.of_files(data) if embeddings is None else embeddings.album(data)
    study = replace(study, showings=album.showings)
    _ = study.plain  # a formula that cannot be fitted should not have to wait for the pictures
    features, by_column = PictureFeatures.learn(study, album, embeddings, recipe, run)

    def reader(blocks: list[np.ndarray]) -> FeatureReader:
        return FeatureReader(study, album.showings, blocks, run.seed)

    read = reader([block for blocks in by_column for block in blocks]).read()
    estimate = second_stage(study, [read.reading], allowance=recipe.allowance)
    if len(by_column) > 1:
        shares = np.array([reader(blocks).held_out_shares() for blocks in by_column])
        estimate = estimate._replace(findings=replace(estimate.findings, by_column=shares))

    ((mix,),) = estimate.mixes  # one reader, with no folds
    guess = Guess.of(study, read.held_out)
    term = FeatureTerm.of(features, read, mix, guess.offsets, guessed=True)
    if estimate.own is not None:
        # A known picture must stand on the same level as a new one.
        measured = estimate.own + np.mean(read.outputs @ mix - estimate.own)
        keys, units = album.known()
        term = replace(term, known_keys=keys, known_utilities=measured[units])
    return assemble(study, estimate, PictureInputs(shape=[]), [term], guess.usual_residuals)
