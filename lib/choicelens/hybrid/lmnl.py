"""The Learning MNL: a linear utility plus a neural term."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Literal

import numpy as np
import torch

from choicelens.data.choice_data import ChoiceData
from choicelens.data.design import CONSTANT
from choicelens.errors import ChoiceError
from choicelens.hybrid.fit import HybridFit
from choicelens.hybrid.frozen import FrozenBackbone
from choicelens.hybrid.inputs import Inputs, as_terms
from choicelens.hybrid.joint import fit_joint
from choicelens.hybrid.orthogonal import fit_orthogonal
from choicelens.hybrid.problem import Problem
from choicelens.hybrid.ramps import with_monotone
from choicelens.hybrid.recipes import choose_recipe
from choicelens.logit.covariance import CovType, choose_cov_type
from choicelens.logit.mnl import specify
from choicelens.training import choose_device, seeded


def lmnl(
    formula: str,
    data: ChoiceData,
    base: Any = None,
    *,
    learn: str | list[str] | None = None,
    monotone: Mapping[str, int] | None = None,
    method: Literal["orthogonal", "joint", "latent", "vae"] = "orthogonal",
    profile: str = "quick",
    cov: CovType | None = None,
    seed: int = 0,
    device: str | None = None,
    progress: bool = True,
    **settings: Any,
) -> HybridFit:
    """Fit the utility `beta·x + r`, where a network reads `r` from the data's images.

    With `learn`, it reads those columns instead; `"C(zone)"` treats numbers as categories.
    `monotone={"price": -1}` names some of them, and guarantees that raising an alternative's price
    never raises its probability.

    The default method estimates beta from the part of x that the network's input does not reveal,
    and withholds (as NaN) a coefficient where too little is left. `method="joint"` trains both
    parts together as Sifringer and Alahi do, and returns numbers whether or not they mean anything.
    `"latent"` and `"vae"` are their two baselines, which are trained in the same way.

    `profile="paper"` selects their ResNet18 recipe. `settings` change the fields of
    `hybrid.recipes.Recipe`, such as `backbone="resnet18"`. A CUDA GPU is used if there is one.
    """
    recipe = choose_recipe(profile, method, images=learn is None, settings=settings)
    specification, likelihood = specify(formula, data, base)
    # The network can always add constants, so the checks must see them, whatever the formula says.
    chooser = {CONSTANT: np.ones(len(data))} | likelihood.design.chooser
    likelihood = replace(likelihood, design=replace(likelihood.design, chooser=chooser))
    cov_type, where = choose_cov_type(data, cov), choose_device(device)
    terms = None if learn is None else as_terms(learn, data)
    inputs, views = Inputs.prepare(data, terms, recipe.whole_scene)
    if monotone:
        if method in ("latent", "vae"):
            raise ChoiceError('`monotone` needs `method="orthogonal"` or `method="joint"`.')
        inputs = with_monotone(inputs, views, monotone, formula, data)
    elif "monotone_by" in settings:
        raise ChoiceError("`monotone_by` needs `monotone`, to name the columns.")
    if "monotone_weight" in settings and recipe.monotone_by != "pointwise":
        raise ChoiceError('`monotone_weight` applies only to `monotone_by="pointwise"`.')
    with seeded(seed, where):
        frozen = None
        if recipe.frozen:
            frozen = FrozenBackbone(recipe, inputs.shape, views(torch.arange(len(data))[:16]))
            views = frozen.to(where)(data, inputs, standardise_anew=True)
            inputs = replace(inputs, features=frozen.encoder.width)
        parts = (data, specification, likelihood, cov_type, recipe, inputs, views)
        problem = Problem(*parts, where, seed, progress, frozen)
        return fit_orthogonal(problem) if method == "orthogonal" else fit_joint(problem, method)
