"""The settings of a network and of its training."""

import os
from dataclasses import dataclass, fields, replace
from numbers import Real
from pathlib import Path
from typing import Any, Literal, Self

from choicelens.errors import ChoiceError, require_one_of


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
        least = {"batch": 1, "epochs": 1, "folds": 2, "check_every": 1, "patience": 1}
        for name, bound in least.items():
            if not isinstance(getattr(self, name), int) or getattr(self, name) < bound:
                raise ChoiceError(f"`{name}` must be a whole number, {bound} or more.")
        require_one_of("`monotone_by`", self.monotone_by, ["construction", "pointwise"])
        if not (self.rate > 0 and 0 <= self.dropout < 1):
            raise ChoiceError("`rate` must be positive, and `dropout` from 0 to below 1.")
        if not (isinstance(self.allowance, Real) and 0 <= self.allowance < float("inf")):
            raise ChoiceError("`allowance` must be a number, zero or more.")
        if self.resolution is not None and self.resolution not in range(32, 1025):
            raise ChoiceError("`resolution` must be a whole number from 32 to 1024.")

    def changed(self, settings: dict[str, Any]) -> Self:
        """A copy with some settings changed."""
        for name in settings:
            require_one_of("setting", name, [field.name for field in fields(self)])
        return replace(self, **settings)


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
ONLY_FOR = {
    "joint": {"epochs", "beta_rate", "preload", "anneal"},
    "orthogonal": {"folds", "control_weight", "check_every", "patience", "least_gain", "allowance"},
}


Kind = Literal["table", "scenes", "files", "embeddings"]


def is_folder(backbone: str) -> bool:
    """Whether a backbone's name is that of a local folder of weights."""
    return backbone != COMPACT.backbone and Path(backbone).is_dir()


def choose_recipe(profile: str, method: str, kind: Kind, settings: dict[str, Any]) -> Recipe:
    """The defaults for this kind of input and backbone, with the user's changes."""
    require_one_of("method", method, [*ONLY_FOR, "latent", "vae"])
    method = method if method in ONLY_FOR else "joint"  # the baselines are trained jointly
    require_one_of("profile", profile, ["quick", "full", "paper"])
    for other, names in ONLY_FOR.items():
        if other != method and (unused := names & settings.keys()):
            raise ChoiceError(f'`{unused.pop()}` applies only to `method="{other}"`.')
    if isinstance(settings.get("backbone"), os.PathLike):
        settings = settings | {"backbone": os.fspath(settings["backbone"])}
    if kind == "embeddings":
        if method != "orthogonal" or profile == "paper" or settings.keys() - {"allowance"}:
            raise ChoiceError(
                "`embeddings` replace the networks, so they go with the default method and with "
                "no setting but `allowance`."
            )
        return Recipe(backbone=None, allowance=1.0).changed(settings)
    if kind == "files" and method == "orthogonal":
        return _for_files(profile, settings)
    if "resolution" in settings or is_folder(str(settings.get("backbone", COMPACT.backbone))):
        raise ChoiceError(
            "`resolution` and a folder of weights are for the default method on picture files."
        )
    if kind == "table":
        if profile == "paper" or {"backbone", "frozen", "whole_scene"} & settings.keys():
            raise ChoiceError("A backbone and the `paper` profile read images, so omit `learn`.")
        return TABLE.changed(settings)
    return _for_backbone(profile, method, settings)


def _for_backbone(profile: str, method: str, settings: dict[str, Any]) -> Recipe:
    if profile == "paper":
        return PAPER.changed(settings)
    if settings.get("frozen"):
        return FROZEN.changed(settings)
    if settings.get("backbone", COMPACT.backbone) != COMPACT.backbone:
        return LARGE_BACKBONE.changed(settings)
    return (COMPACT_JOINT if method == "joint" else COMPACT).changed(settings)


def _for_files(profile: str, settings: dict[str, Any]) -> Recipe:
    """By default pretrained weights are frozen, and intervals allow for bias."""
    if unused := {"control_weight", "context", "skip", "whole_scene"} & settings.keys():
        raise ChoiceError(f"`{unused.pop()}` has no part in reading picture files by default.")
    settings = {"allowance": 1.0} | settings
    backbone = str(settings.get("backbone", PHOTOGRAPHS.backbone))
    local = is_folder(backbone) or Path(backbone).name != backbone
    pretrained = local or "." in backbone  # timm's tag, as in `resnet18.a1_in1k`
    if settings.get("frozen", pretrained and profile != "paper"):
        if not pretrained:
            raise ChoiceError(
                f"`{backbone}` has no pretrained weights to freeze. Name some, as in "
                '`backbone="resnet18.a1_in1k"`, or omit `frozen`.'
            )
        return PHOTOGRAPHS.changed(settings)
    if local or "resolution" in settings:
        raise ChoiceError("`resolution` and a folder of weights are for a frozen backbone.")
    return _for_backbone(profile, "orthogonal", settings)
