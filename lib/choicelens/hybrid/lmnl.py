"""The Learning MNL: a linear utility plus a neural term."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Literal

import pandas as pd
import torch

from choicelens.data.choice_data import ChoiceData
from choicelens.data.images import from_files
from choicelens.errors import ChoiceError
from choicelens.estimation.covariance import CovType
from choicelens.estimation.fitting import usable_cases
from choicelens.formula.variables import complete_cases
from choicelens.hybrid import case_readers, joint, picture_reader
from choicelens.hybrid.embeddings import Embeddings
from choicelens.hybrid.fit import HybridFit
from choicelens.hybrid.folds import LEAST_FOLDS, LEAST_PERSONS_A_FOLD
from choicelens.hybrid.ramps import with_monotone
from choicelens.hybrid.recipes import Recipe
from choicelens.hybrid.settings import InputKind, choose_recipe, refuse_idle
from choicelens.nets.devices import Run, choose_device, seeded
from choicelens.nets.frozen import FrozenInputs
from choicelens.nets.inputs import Shown
from choicelens.nets.picture_inputs import PictureInputs
from choicelens.nets.table_inputs import TableInputs, as_terms, learned_formula
from choicelens.orthogonal.study import Study


def lmnl(
    formula: str,
    data: ChoiceData,
    base: Any = None,
    *,
    learn: str | list[str] | None = None,
    embeddings: pd.DataFrame | None = None,
    random: Mapping[str, str] | None = None,
    fixed: Mapping[str, float] | None = None,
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
        The cases, with their choices and any pictures.
    base : alternative, optional
        The one whose chooser's coefficients are zero, as in `cl.mnl`.
    learn : str or list of str, optional
        Columns to read in place of pictures. `"C(zone)"` treats numbers as categories.
    embeddings : pandas.DataFrame, optional
        Your own features of the pictures, indexed by the image column's values. If the data have
        no picture files, name the index after the column that identifies the pictures.
    random : mapping of str to str, optional
        Coefficients that differ between people, as in `cl.mixed`. The second stage of the default
        method is then a mixed logit, and the fit has all that a `MixedFit` has too.
    fixed : mapping of str to float, optional
        Parameters to hold at a value, as in `cl.mnl`. The constants belong to the network.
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
        It draws the folds, the networks and any random tastes.
    device : {"cpu", "cuda", "cuda:N"}, optional
        By default it is a CUDA GPU, if there is one that the installed torch can use.
    progress : bool, default True
        Whether to show progress bars.
    **settings : optional
        Any of those under Other Parameters. One that would have no effect is refused.

    Returns
    -------
    HybridFit
        The estimates, and the means to predict with them.

    Other Parameters
    ----------------
    backbone : str or path
        `"compact"`, a timm name, or a folder of timm weights. A name with a tag, such as
        `"resnet18.a1_in1k"`, is pretrained.
    frozen : bool
        Keep a pretrained backbone as it is, and compute each picture's features once.
    resolution : int, 32 to 1024
        A frozen backbone reads files at about this size squared. By default it suits the backbone.
    whole_scene : bool
        Read a scene at once, even if it declares a region for each alternative.
    hidden : int or sequence of int
        The units of each layer between the backbone and the heads.
    skip : bool
        Whether the heads also see what enters those layers.
    context : bool
        Whether those layers also see the mean over the case's alternatives.
    smooth : bool
        Use GELU units in those layers, in place of ReLU.
    dropout : float, 0 to below 1, default 0
        The share of those units that each step of training drops.
    shift : int, 0 or more
        Training pictures are moved by up to this many pixels.
    bfloat16 : bool, default True
        Let a backbone use it, where that pays and the hardware has it.
    batch : int, 1 or more
        The cases, or pictures, in each step.
    rate : float, above 0
        Adam's learning rate.
    weight_decay : float, 0 or more
        AdamW's decay of the network's weights.
    monotone_by : {"construction", "pointwise"}, default "construction"
        How `monotone` is enforced. The point-wise penalty guarantees nothing.
    monotone_weight : float, 0 or more, default 1
        The weight of that penalty.
    epochs : int, 1 or more, default 15
        The passes over the data that a joint method makes.
    beta_rate : float, 0 or more
        Beta's learning rate in a joint method, as a multiple of `rate`.
    preload : bool, default True
        Start a joint method's beta at the MNL's estimates, and not at zero.
    anneal : bool
        Warm a joint method's rate up, and then lower it to zero.
    folds : int, 2 or more
        The folds of cross-fitting. By default there are fewer if a fold would lack 20 persons.
    control_weight : float, 0 or more
        The weight of predicting x, against that of predicting the choices.
    check_every : int, 1 or more, default 50
        The least number of steps between checks on the validation cases.
    patience : int, 1 or more
        The checks without progress after which training ends.
    least_gain : float, 0 or more
        The rise in a variable's R² that counts as progress.
    allowance : float, 0 or more
        The multiple of the default bound on bias by which the intervals are extended. It is 1 for
        picture files and embeddings, and otherwise 0.

    Raises
    ------
    ChoiceError
        If the input or a setting cannot be used, or pretrained weights cannot be had.
    ConvergenceError
        If the training loss stops being finite, or as in `cl.mnl`.
    IdentificationError
        If the formula's own logit is not identified, as in `cl.mnl`.

    Notes
    -----
    The other defaults depend on what is read. "Joint" is a joint method with the compact network,
    "large" another backbone that is trained, and "frozen" one that is not, on drawn scenes or with
    a joint method. The default method reads picture files with the frozen
    `"vit_small_patch14_dinov2.lvd142m"`, beside a network with the defaults of scenes.

    ============== ====== ======= ======= ===== ======== ========
    setting        learn  scenes  joint   large frozen   paper
    ============== ====== ======= ======= ===== ======== ========
    backbone       -      compact compact -     resnet18 resnet18
    whole_scene    -      False   False   False False    True
    hidden         64, 64 64      64      64    64       none
    skip           True   True    False   True  True     -
    context        False  True    False   False True     -
    smooth         True   False   False   False False    -
    shift          -      1       3       3     -        0
    batch          128    64      64      64    64       192
    rate           0.02   0.005   0.003   3e-4  0.001    1e-4
    weight_decay   0.5    0.2     0       0.2   1        0
    beta_rate      1      -       20      100   50       20
    anneal         True   -       True    True  True     False
    folds          5      2       -       2     2        2
    control_weight 1      20      -       20    20       1
    patience       4      4       -       6     4        6
    least_gain     0.001  0.02    -       0.01  0.02     0.01
    ============== ====== ======= ======= ===== ======== ========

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
    terms = [] if learn is None else as_terms(learn, data)
    if kind == "table":
        data = complete_cases(learned_formula(terms), data)
    recipe = choose_recipe(profile, method, kind, settings)
    study = Study.of(formula, data, base, cov, pictures=kind != "table")
    run = Run(choose_device(device), seed, progress)
    study = study.with_options(fixed, random, seed)
    if study.random and method != "orthogonal":
        raise ChoiceError('`random` needs `method="orthogonal"`, whose second stage it changes.')
    _check_monotone(monotone, method, kind, settings)
    with seeded(seed, run.device):
        if method == "orthogonal" and kind in ("files", "embeddings"):
            own = Embeddings.checked(embeddings, study.data) if kind == "embeddings" else None
            return picture_reader.fit_pictures(study, own, recipe, run)
        if kind == "table":
            shown = _show_columns(study, terms, monotone)
        else:
            shown = _show_pictures(study.data, recipe, run.device)
        if shown.inputs.one_view:
            refuse_idle({"context"}, settings, "one input serves all the alternatives of a case")
        if method != "orthogonal":
            return joint.fit_joint(study, shown, recipe, run, method)
        if "folds" not in settings:
            recipe = _with_folds_for(study.data, recipe)
        fit_cases = case_readers.fit_table if kind == "table" else case_readers.fit_scenes
        return fit_cases(study, shown, recipe, run)


def _kind(data: ChoiceData, learn: object, embeddings: object) -> InputKind:
    if learn is not None and embeddings is not None:
        raise ChoiceError("Give `learn` or `embeddings`, and not both.")
    if learn is not None:
        return "table"
    if embeddings is not None:
        return "embeddings"
    return "files" if from_files(data.images) else "scenes"


def _check_monotone(
    monotone: Mapping[str, int] | None, method: str, kind: InputKind, settings: dict[str, Any]
) -> None:
    if monotone and method in ("latent", "vae"):
        raise ChoiceError('`monotone` needs `method="orthogonal"` or `method="joint"`.')
    if monotone and kind != "table":
        raise ChoiceError("A monotone column must be listed in `learn`.")
    if not monotone and "monotone_by" in settings:
        raise ChoiceError("`monotone_by` needs `monotone`, to name the columns.")
    if "monotone_weight" in settings and settings.get("monotone_by") != "pointwise":
        raise ChoiceError('`monotone_weight` applies only to `monotone_by="pointwise"`.')


def _show_columns(study: Study, terms: list[str], monotone: Mapping[str, int] | None) -> Shown:
    inputs, views = TableInputs.prepare(study.data, terms)
    if monotone:
        inputs = with_monotone(inputs, views, monotone, study.specification.formula, study.data)
    return Shown(inputs, views)


def _show_pictures(data: ChoiceData, recipe: Recipe, device: torch.device) -> Shown:
    if recipe.architecture.frozen:
        return Shown(*FrozenInputs.prepare(data, recipe.architecture, device))
    return Shown(*PictureInputs.prepare(data, whole_scene=recipe.architecture.whole_scene))


def _with_folds_for(data: ChoiceData, recipe: Recipe) -> Recipe:
    """The recipe with no more folds than the persons allow."""
    persons = int(data.shuffled_persons(seed=0).max()) + 1
    folds = min(recipe.training.folds, max(LEAST_FOLDS, persons // LEAST_PERSONS_A_FOLD))
    return recipe._replace(training=replace(recipe.training, folds=folds))
