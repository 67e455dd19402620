"""Checking the user's settings, and choosing the preset that they change."""

import os
from collections.abc import Callable, Set
from dataclasses import fields
from functools import partial
from pathlib import Path
from typing import Any, Literal

from choicelens.data.arguments import flag, number, one_or_several, whole_number
from choicelens.errors import ChoiceError, listing, require_one_of
from choicelens.hybrid import folds, recipes
from choicelens.hybrid.recipes import Preset, Recipe, Training
from choicelens.nets.architecture import COMPACT, Architecture, is_folder

InputKind = Literal["table", "scenes", "files", "embeddings"]
ONLY_FOR = {
    "joint": {"epochs", "beta_rate", "preload", "anneal"},
    "orthogonal": {"folds", "control_weight", "check_every", "patience", "least_gain", "allowance"},
}
OF_HIDDEN_LAYERS = {"skip", "context", "smooth", "dropout"}
OF_A_TRAINED_BACKBONE = {"shift", "bfloat16"}


def _backbone(name: str, value: Any) -> str:
    if not isinstance(value, str | os.PathLike):
        raise ChoiceError(f'`{name}` must be "compact", a timm name or a folder, and is {value!r}.')
    return os.fspath(value)


def _layers(name: str, value: Any) -> tuple[int, ...]:
    """A single number is one layer."""
    return tuple(whole_number(name, units) for units in one_or_several(value))


def _resolution(name: str, value: Any) -> int | None:
    return None if value is None else whole_number(name, value, 32, 1024)


def _monotone_by(name: str, value: Any) -> str:
    require_one_of(f"`{name}`", value, ["construction", "pointwise"])
    return value


BY_TYPE: dict[Any, Any] = {bool: flag, int: whole_number, float: number}
# For each setting, the function that returns its value as the right type or refuses it.
CHECKS: dict[str, Callable[[str, Any], Any]] = {
    **{x.name: BY_TYPE.get(x.type, flag) for x in fields(Architecture) + fields(Training)},
    "allowance": number,
    "backbone": _backbone,
    "folds": partial(whole_number, least=folds.LEAST_FOLDS),
    "hidden": _layers,
    "monotone_by": _monotone_by,
    "resolution": _resolution,
    "shift": partial(whole_number, least=0),
}


def checked(settings: dict[str, Any]) -> dict[str, Any]:
    """Settings as their own types, or a ChoiceError that names the first bad one."""
    for name in settings:
        require_one_of("setting", name, CHECKS)
    plain = {name: CHECKS[name](name, value) for name, value in settings.items()}
    if plain.get("rate") == 0 or plain.get("dropout", 0) >= 1:
        raise ChoiceError("`rate` must be positive, and `dropout` from 0 to below 1.")
    return plain


def choose_recipe(profile: str, method: str, kind: InputKind, settings: dict[str, Any]) -> Recipe:
    """The preset for this kind of input, with the user's changes. The rest is as in `cl.lmnl`.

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
    recipe = Recipe.of(_preset(profile, method, kind, settings) | settings)
    architecture = recipe.architecture
    if architecture.frozen and not _is_pretrained(str(architecture.backbone)):
        raise ChoiceError(
            f"`{architecture.backbone}` has no pretrained weights to freeze. Name some, as in "
            '`backbone="resnet18.a1_in1k"`, or omit `frozen`.'
        )
    if not architecture.hidden:
        refuse_idle(OF_HIDDEN_LAYERS, settings, "the network has no `hidden` layers")
    return recipe


def refuse_idle(idle: Set[str], settings: dict[str, Any], reason: str) -> None:
    """Refuse those of the user's settings that would have no effect, for a reason."""
    if given := sorted(idle & settings.keys()):
        raise ChoiceError(f"Omit {listing(given)}, which would have no effect: {reason}.")


def _preset(profile: str, method: str, kind: InputKind, settings: dict[str, Any]) -> Preset:
    if kind == "embeddings":
        if method != "orthogonal" or profile == "paper" or settings.keys() - {"allowance"}:
            raise ChoiceError(
                "`embeddings` replace the networks, so they go with the default method and with "
                "no setting but `allowance`."
            )
        return {"backbone": None, "allowance": 1.0}
    if kind == "files":
        refuse_idle({"whole_scene"}, settings, "picture files are always read whole")
    if kind == "files" and method == "orthogonal":
        return _for_files(profile, settings) | {"allowance": 1.0}
    if "resolution" in settings or is_folder(settings.get("backbone", COMPACT)):
        raise ChoiceError(
            "`resolution` and a folder of weights are for the default method on picture files."
        )
    if kind != "table":
        return _for_backbone(profile, method, settings)
    if profile == "paper" or {"backbone", "frozen", "whole_scene"} & settings.keys():
        raise ChoiceError("A backbone and the `paper` profile read images, so omit `learn`.")
    refuse_idle(OF_A_TRAINED_BACKBONE, settings, "the network reads columns, and not pictures")
    return recipes.TABLE


def _for_backbone(profile: str, method: str, settings: dict[str, Any]) -> Preset:
    if settings.get("frozen"):
        refuse_idle(OF_A_TRAINED_BACKBONE, settings, "a frozen backbone is not trained")
    if profile == "paper":
        return recipes.PAPER
    if settings.get("frozen"):
        return recipes.FROZEN
    if settings.get("backbone", COMPACT) != COMPACT:
        return recipes.LARGE_BACKBONE
    return recipes.JOINT if method == "joint" else recipes.SCENES


def _for_files(profile: str, settings: dict[str, Any]) -> Preset:
    """By default, pretrained weights are frozen."""
    reason = "the default method reads picture files one by one, and not case by case"
    refuse_idle({"control_weight", "context", "skip"}, settings, reason)
    backbone = settings.get("backbone", recipes.PHOTOGRAPHS["backbone"])
    if settings.get("frozen", _is_pretrained(backbone) and profile != "paper"):
        if profile == "paper":
            raise ChoiceError(
                'With the default method on picture files, `profile="paper"` trains its backbone. '
                "Omit it, or omit `frozen`."
            )
        return recipes.PHOTOGRAPHS
    if _is_local(backbone) or "resolution" in settings:
        raise ChoiceError("`resolution` and a folder of weights are for a frozen backbone.")
    return _for_backbone(profile, "orthogonal", settings)


def _is_local(backbone: str) -> bool:
    return is_folder(backbone) or Path(backbone).name != backbone


def _is_pretrained(backbone: str) -> bool:
    return _is_local(backbone) or "." in backbone  # timm's tag, as in `resnet18.a1_in1k`
