"""The Learning MNL: a linear utility plus a neural term."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Literal

import pandas as pd
import torch

from choicelens.data.choice_data import ChoiceData
from choicelens.data.images import from_files
from choicelens.errors import ChoiceError
from choicelens.estimation.covariance import CovType, choose_cov_type
from choicelens.estimation.fitting import usable_cases
from choicelens.formula.variables import complete_cases
from choicelens.hybrid.alignment import specify_for_network
from choicelens.hybrid.embeddings import Embeddings
from choicelens.hybrid.fit import HybridFit
from choicelens.hybrid.frozen import FrozenBackbone
from choicelens.hybrid.joint import fit_joint
from choicelens.hybrid.orthogonal import fit_cases, fit_pictures
from choicelens.hybrid.problem import CaseProblem, Problem
from choicelens.hybrid.ramps import with_monotone
from choicelens.hybrid.recipe_choice import Kind, choose_recipe, suited_to_cases
from choicelens.nets.inputs import Inputs, as_terms, learned_formula
from choicelens.nets.training import choose_device, seeded
from choicelens.orthogonal.study import Study


def lmnl(
    formula: str,
    data: ChoiceData,
    base: Any = None,
    *,
    learn: str | list[str] | None = None,
    embeddings: pd.DataFrame | None = None,
    monotone: Mapping[str, int] | None = None,
    method: Literal["orthogonal", "joint", "latent", "vae"] = "orthogonal",
    profile: str = "quick",
    cov: CovType | None = None,
    seed: int = 0,
    device: str | None = None,
    progress: bool = True,
    **settings: Any,
) -> HybridFit:
    """Fit the utility `beta·x + r`, where `r` is read from pictures or from other columns.

    The default method estimates beta from the part of x that the input does not reveal, and
    withholds (as NaN) a coefficient where too little is left. With picture files it also uses the
    study's design, and extends each interval by an allowance for what was not seen.

    Parameters
    ----------
    formula : str
        As in `cl.mnl`.
    data : ChoiceData
    base : optional
        The alternative whose chooser's coefficients are zero.
    learn : str or list of str, optional
        Columns to read in place of pictures. `"C(zone)"` treats numbers as categories.
    embeddings : pandas.DataFrame, optional
        Your own features of the pictures, indexed by the image column's values. If the data have
        no picture files, name the index after the column that identifies the pictures.
    monotone : mapping of str to {-1, 1}, optional
        Columns of `learn`. `{"price": -1}` guarantees that raising an alternative's price never
        raises its probability.
    method : {"orthogonal", "joint", "latent", "vae"}, default "orthogonal"
        `"joint"` trains both parts together as Sifringer and Alahi do, and returns numbers whether
        or not they mean anything. The last two are their baselines, trained in the same way.
    profile : {"quick", "full", "paper"}, default "quick"
        `"paper"` selects their ResNet18 recipe. The other two are the same here, and differ
        only in how much data a notebook uses.
    cov : {"classical", "robust", "cluster"}, optional
        As in `cl.mnl`.
    seed : int, default 0
        Of the folds and the networks.
    device : {"cpu", "cuda"}, optional
        By default a CUDA GPU, if there is one.
    progress : bool, default True
    **settings
        Fields of `hybrid.recipes.Recipe`, such as `backbone="compact"` or `allowance=2`.

    Returns
    -------
    HybridFit

    Raises
    ------
    ChoiceError
        If the input or a setting cannot be used, or pretrained weights cannot be had.

    Examples
    --------
    >>> import choicelens as cl
    >>> data = cl.simulate.confounded(2000)
    >>> fit = cl.lmnl("price + quality", data, learn=["age", "style"], progress=False)
    >>> bool(abs(fit.params["price"] + 1) < 3 * fit.bse["price"])
    True
    """
    data = usable_cases(formula, data)
    kind = _kind(data, learn, embeddings)
    terms = None if learn is None else as_terms(learn, data)
    if terms is not None:
        data = complete_cases(learned_formula(terms), data)
    recipe = choose_recipe(profile, method, kind, settings)
    data, specification, likelihood = specify_for_network(formula, data, base, pictures=not terms)
    study, where = Study(data, likelihood, choose_cov_type(data, cov)), choose_device(device)
    if monotone and method in ("latent", "vae"):
        raise ChoiceError('`monotone` needs `method="orthogonal"` or `method="joint"`.')
    if monotone and learn is None:
        raise ChoiceError("A monotone column must be listed in `learn`.")
    if not monotone and "monotone_by" in settings:
        raise ChoiceError("`monotone_by` needs `monotone`, to name the columns.")
    if "monotone_weight" in settings and recipe.monotone_by != "pointwise":
        raise ChoiceError('`monotone_weight` applies only to `monotone_by="pointwise"`.')
    if method == "orthogonal" and kind in ("files", "embeddings"):
        own = None if embeddings is None else Embeddings.checked(embeddings, data)
        pictures = Inputs(learn=None, whole_scene=False, state={}, shape=[])
        with seeded(seed, where):
            return fit_pictures(
                Problem(study, specification, recipe, pictures, where, seed, progress), own
            )

    inputs, views = Inputs.prepare(data, terms, recipe.whole_scene)
    recipe = suited_to_cases(recipe, settings, data, views=inputs.shape[0])
    if monotone:
        inputs = with_monotone(inputs, views, monotone, formula, data)
    with seeded(seed, where):
        frozen = None
        if recipe.frozen:
            frozen = FrozenBackbone(recipe, inputs.shape, views(torch.arange(len(data))[:16]))
            views = frozen.to(where)(data, inputs, standardise_anew=True)
            inputs = replace(inputs, features=frozen.encoder.width)
        problem = CaseProblem(
            study, specification, recipe, inputs, where, seed, progress, frozen, views=views
        )
        return fit_cases(problem) if method == "orthogonal" else fit_joint(problem, method)


def _kind(data: ChoiceData, learn: object, embeddings: object) -> Kind:
    if learn is not None and embeddings is not None:
        raise ChoiceError("Give `learn` or `embeddings`, and not both.")
    if learn is not None:
        return "table"
    if embeddings is not None:
        return "embeddings"
    return "files" if from_files(data.images) else "scenes"
