"""The settings of a network and of its training."""

import os
from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from functools import partial
from pathlib import Path
from typing import Any, Self

from choicelens.data.arguments import flag, number, one_or_several, whole_number
from choicelens.errors import ChoiceError, require_one_of

LEAST_FOLDS, LEAST_PERSONS_A_FOLD = 2, 20


@dataclass(frozen=True)
class Recipe:
    """Any of these can be passed to `cl.lmnl` by name."""

    backbone: str | None = "compact"  # or a timm name, or a folder; None for table columns
    frozen: bool = False  # keep the backbone as it is, and compute each picture's features once
    resolution: int | None = None  # a frozen backbone reads files at about this size squared
    whole_scene: bool = False  # read a scene at once, even if it declares regions
    hidden: tuple[int, ...] = (64,)  # layers between the backbone and the heads
    skip: bool = True  # whether the heads also see what enters those layers
    context: bool = False  # whether those layers also see the mean over the case's pictures
    smooth: bool = False  # GELU units in those layers, where otherwise they are ReLU
    dropout: float = 0.0
    shift: int = 3  # training pictures are moved by up to this many pixels
    batch: int = 64
    rate: float = 3e-3
    weight_decay: float = 0.2
    bfloat16: bool = True  # where it pays and the hardware has it
    # monotone={...}
    monotone_by: str = "construction"  # or "pointwise", a penalty that guarantees nothing
    monotone_weight: float = 1.0  # of that penalty
    # method="joint"
    epochs: int = 15
    beta_rate: float = 10.0  # as a multiple of `rate`
    preload: bool = True  # start beta at the MNL's estimates, and not at zero
    anneal: bool = True
    # method="orthogonal"
    folds: int = 2
    control_weight: float = 1.0  # of the mean control loss, against the choice loss
    check_every: int = 50  # steps between looks at the validation cases, at least
    patience: int = 6  # looks without progress before training ends
    least_gain: float = 1e-2  # the rise in a variable's R² that counts as progress
    allowance: float = 0.0  # a multiple of the default bound on bias; one for picture files

    def __post_init__(self) -> None:
        require_one_of("`monotone_by`", self.monotone_by, ["construction", "pointwise"])

    def changed(self, settings: dict[str, Any]) -> Self:
        """A copy with some settings changed."""
        return replace(self, **checked(settings))


def checked(settings: dict[str, Any]) -> dict[str, Any]:
    """Settings of a `Recipe` as its own types, or a ChoiceError that names the first bad one."""
    by_type: dict[Any, Check] = {bool: flag, int: whole_number, float: number}
    checks = {field.name: by_type.get(field.type) for field in fields(Recipe)} | OWN_CHECKS
    plain = {}
    for name, value in settings.items():
        require_one_of("setting", name, checks)
        plain[name] = check(name, value) if (check := checks[name]) else value
    if plain.get("rate") == 0 or plain.get("dropout", 0) >= 1:
        raise ChoiceError("`rate` must be positive, and `dropout` from 0 to below 1.")
    return plain


def _backbone(name: str, value: Any) -> str:
    if not isinstance(value, str | os.PathLike):
        raise ChoiceError(f'`{name}` must be "compact", a timm name or a folder, and is {value!r}.')
    return os.fspath(value)


def _layers(name: str, value: Any) -> tuple[int, ...]:
    """A single number is one layer."""
    return tuple(whole_number(name, units) for units in one_or_several(value))


def _resolution(name: str, value: Any) -> int | None:
    return None if value is None else whole_number(name, value, 32, 1024)


Check = Callable[[str, Any], Any]
OWN_CHECKS: dict[str, Check] = {
    "backbone": _backbone,
    "hidden": _layers,
    "resolution": _resolution,
    "shift": partial(whole_number, least=0),
    "folds": partial(whole_number, least=LEAST_FOLDS),
}


COMPACT = Recipe(context=True, shift=1, rate=5e-3, control_weight=20.0, patience=4, least_gain=2e-2)
# As in the paper: plain Adam, with beta at twenty times the network's rate.
COMPACT_JOINT = Recipe(skip=False, weight_decay=0.0, beta_rate=20.0)
LARGE_BACKBONE = Recipe(rate=3e-4, beta_rate=100.0, control_weight=20.0)
FROZEN = replace(COMPACT, backbone="resnet18.a1_in1k", rate=1e-3, weight_decay=1.0, beta_rate=50.0)
PHOTOGRAPHS = replace(COMPACT, backbone="vit_small_patch14_dinov2.lvd142m", frozen=True)
TABLE = Recipe(
    backbone=None,
    hidden=(64, 64),
    smooth=True,
    batch=128,
    rate=2e-2,
    beta_rate=1.0,
    weight_decay=0.5,
    folds=5,
    patience=4,
    least_gain=1e-3,
)
# Sifringer and Alahi (2023), section 4.2.
PAPER = Recipe(
    backbone="resnet18.a1_in1k",
    whole_scene=True,
    hidden=(),
    shift=0,
    weight_decay=0.0,
    batch=192,
    rate=1e-4,
    beta_rate=20.0,
    anneal=False,
)


def is_folder(backbone: str) -> bool:
    """Whether a backbone's name is that of a local folder of weights."""
    return backbone != COMPACT.backbone and Path(backbone).is_dir()
