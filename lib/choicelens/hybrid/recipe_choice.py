"""Which recipe suits an input, and which of the user's settings would have no effect on it."""

from collections.abc import Set
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

from choicelens.data.choice_data import ChoiceData
from choicelens.errors import ChoiceError, listing, require_one_of
from choicelens.nets.recipes import (
    COMPACT,
    COMPACT_JOINT,
    FROZEN,
    LARGE_BACKBONE,
    LEAST_FOLDS,
    LEAST_PERSONS_A_FOLD,
    PAPER,
    PHOTOGRAPHS,
    TABLE,
    Recipe,
    checked,
    is_folder,
)

Kind = Literal["table", "scenes", "files", "embeddings"]
ONLY_FOR = {
    "joint": {"epochs", "beta_rate", "preload", "anneal"},
    "orthogonal": {"folds", "control_weight", "check_every", "patience", "least_gain", "allowance"},
}
OF_HIDDEN_LAYERS = {"skip", "context", "smooth", "dropout"}
OF_A_TRAINED_BACKBONE = {"shift", "bfloat16"}


def choose_recipe(profile: str, method: str, kind: Kind, settings: dict[str, Any]) -> Recipe:
    """The defaults for this kind of input and backbone, with the user's changes.

    Parameters
    ----------
    profile, method : str
        As in `cl.lmnl`.
    kind : {"table", "scenes", "files", "embeddings"}
    settings : dict
        Fields of `Recipe`.

    Returns
    -------
    Recipe

    Raises
    ------
    ChoiceError
        If a setting is unknown, has a wrong value, or would have no effect.
    """
    require_one_of("method", method, [*ONLY_FOR, "latent", "vae"])
    method = method if method in ONLY_FOR else "joint"  # the baselines are trained jointly
    require_one_of("profile", profile, ["quick", "full", "paper"])
    settings = checked(settings)
    for other, names in ONLY_FOR.items():
        if other != method and (unused := names & settings.keys()):
            raise ChoiceError(f'`{min(unused)}` applies only to `method="{other}"`.')
    if kind == "embeddings":
        return _for_embeddings(profile, method, settings)
    if kind == "files":
        _refuse({"whole_scene"}, settings, "picture files are always read whole")
    if kind == "files" and method == "orthogonal":
        recipe = _for_files(profile, settings)
    elif "resolution" in settings or is_folder(str(settings.get("backbone", COMPACT.backbone))):
        raise ChoiceError(
            "`resolution` and a folder of weights are for the default method on picture files."
        )
    elif kind == "table":
        recipe = _for_table(profile, settings)
    else:
        recipe = _for_backbone(profile, method, settings)
    if not recipe.hidden:
        _refuse(OF_HIDDEN_LAYERS, settings, "the network has no `hidden` layers")
    return recipe


def suited_to_cases(
    recipe: Recipe, settings: dict[str, Any], data: ChoiceData, *, views: int
) -> Recipe:
    """A recipe for networks that are trained case by case, with the folds that the persons allow.

    Parameters
    ----------
    recipe : Recipe
    settings : dict
        Those that the user gave. A given number of `folds` is kept.
    data : ChoiceData
    views : int
        How many the network has of a case.

    Returns
    -------
    Recipe

    Raises
    ------
    ChoiceError
        If a setting would have no effect on these data.
    """
    if views == 1:
        _refuse({"context"}, settings, "one input serves all the alternatives of a case")
    if "folds" in settings:
        return recipe
    persons = int(data.shuffled_persons(seed=0).max()) + 1
    allowed = max(LEAST_FOLDS, persons // LEAST_PERSONS_A_FOLD)
    return replace(recipe, folds=min(recipe.folds, allowed))


def _refuse(idle: Set[str], settings: dict[str, Any], reason: str) -> None:
    if given := sorted(idle & settings.keys()):
        raise ChoiceError(f"Omit {listing(given)}, which would have no effect: {reason}.")


def _for_embeddings(profile: str, method: str, settings: dict[str, Any]) -> Recipe:
    if method != "orthogonal" or profile == "paper" or settings.keys() - {"allowance"}:
        raise ChoiceError(
            "`embeddings` replace the networks, so they go with the default method and with "
            "no setting but `allowance`."
        )
    return Recipe(backbone=None, allowance=1.0).changed(settings)


def _for_table(profile: str, settings: dict[str, Any]) -> Recipe:
    if profile == "paper" or {"backbone", "frozen", "whole_scene"} & settings.keys():
        raise ChoiceError("A backbone and the `paper` profile read images, so omit `learn`.")
    _refuse(OF_A_TRAINED_BACKBONE, settings, "the network reads columns, and not pictures")
    return TABLE.changed(settings)


def _for_backbone(profile: str, method: str, settings: dict[str, Any]) -> Recipe:
    if settings.get("frozen"):
        _refuse(OF_A_TRAINED_BACKBONE, settings, "a frozen backbone is not trained")
        return _frozen(PAPER if profile == "paper" else FROZEN, settings)
    if profile == "paper":
        return PAPER.changed(settings)
    if settings.get("backbone", COMPACT.backbone) != COMPACT.backbone:
        return LARGE_BACKBONE.changed(settings)
    return (COMPACT_JOINT if method == "joint" else COMPACT).changed(settings)


def _for_files(profile: str, settings: dict[str, Any]) -> Recipe:
    """By default pretrained weights are frozen, and intervals allow for bias."""
    reason = "the default method reads picture files one by one, and not case by case"
    _refuse({"control_weight", "context", "skip"}, settings, reason)
    settings = {"allowance": 1.0} | settings
    backbone = str(settings.get("backbone", PHOTOGRAPHS.backbone))
    if settings.get("frozen", _is_pretrained(backbone) and profile != "paper"):
        if profile == "paper":
            raise ChoiceError(
                'With the default method on picture files, `profile="paper"` trains its backbone. '
                "Omit it, or omit `frozen`."
            )
        return _frozen(PHOTOGRAPHS, settings)
    if _is_local(backbone) or "resolution" in settings:
        raise ChoiceError("`resolution` and a folder of weights are for a frozen backbone.")
    return _for_backbone(profile, "orthogonal", settings)


def _frozen(defaults: Recipe, settings: dict[str, Any]) -> Recipe:
    """The changed recipe, unless it would freeze random weights."""
    recipe = defaults.changed(settings)
    if not _is_pretrained(str(recipe.backbone)):
        raise ChoiceError(
            f"`{recipe.backbone}` has no pretrained weights to freeze. Name some, as in "
            '`backbone="resnet18.a1_in1k"`, or omit `frozen`.'
        )
    return recipe


def _is_local(backbone: str) -> bool:
    return is_folder(backbone) or Path(backbone).name != backbone


def _is_pretrained(backbone: str) -> bool:
    return _is_local(backbone) or "." in backbone  # timm's tag, as in `resnet18.a1_in1k`
