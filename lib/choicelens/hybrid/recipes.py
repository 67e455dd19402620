"""Recipes: how to build a network and train it, with a preset for each kind of input."""

from dataclasses import dataclass, fields
from typing import Any, NamedTuple

from choicelens.nets.architecture import Architecture
from choicelens.nets.training import Schedule


@dataclass(frozen=True, kw_only=True)
class Training:
    """The settings of training. The docstring of `cl.lmnl` describes each of them."""

    batch: int = 64
    rate: float = 3e-3
    weight_decay: float = 0.2
    monotone_weight: float = 1.0
    # Of the joint methods.
    epochs: int = 15
    beta_rate: float = 10.0
    preload: bool = True
    anneal: bool = True
    # Of the orthogonal method.
    folds: int = 2
    control_weight: float = 1.0
    check_every: int = 50
    patience: int = 6
    least_gain: float = 1e-2

    def check_interval(self, size: int) -> int:
        """Half an epoch of a training set of this size, and at least `check_every`."""
        return max(self.check_every, size // self.batch // 2)

    def schedule(self, steps: int, *, anneal: bool = False) -> Schedule:
        """So many steps, with this batch, rate and weight decay."""
        return Schedule(steps, self.batch, self.rate, self.weight_decay, anneal)


class Recipe(NamedTuple):
    """The settings of one fit, sorted by what uses them."""

    architecture: Architecture
    training: Training
    allowance: float

    @classmethod
    def of(cls, settings: dict[str, Any]) -> "Recipe":
        """From the settings that differ from the defaults of `Architecture` and `Training`."""
        of_training = settings.keys() & {field.name for field in fields(Training)}
        training = Training(**{name: settings[name] for name in of_training})
        return cls(Architecture.among(settings), training, settings.get("allowance", 0.0))


Preset = dict[str, Any]

SCENES: Preset = {"context": True, "shift": 1, "rate": 5e-3}
SCENES |= {"control_weight": 20.0, "patience": 4, "least_gain": 2e-2}

# As in the paper: plain Adam, with beta at twenty times the network's rate.
JOINT: Preset = {"skip": False, "weight_decay": 0.0, "beta_rate": 20.0}

LARGE_BACKBONE: Preset = {"rate": 3e-4, "beta_rate": 100.0, "control_weight": 20.0}

FROZEN = SCENES | {"backbone": "resnet18.a1_in1k"}
FROZEN |= {"rate": 1e-3, "weight_decay": 1.0, "beta_rate": 50.0}

PHOTOGRAPHS = SCENES | {"backbone": "vit_small_patch14_dinov2.lvd142m", "frozen": True}

TABLE: Preset = {"backbone": None, "hidden": (64, 64), "smooth": True}
TABLE |= {"batch": 128, "rate": 2e-2, "beta_rate": 1.0, "weight_decay": 0.5}
TABLE |= {"folds": 5, "patience": 4, "least_gain": 1e-3}

# Sifringer and Alahi (2023), section 4.2.
PAPER: Preset = {"backbone": "resnet18.a1_in1k", "whole_scene": True, "hidden": (), "shift": 0}
PAPER |= {"batch": 192, "rate": 1e-4, "beta_rate": 20.0, "weight_decay": 0.0, "anneal": False}
