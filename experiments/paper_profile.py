"""The paper's own recipe, a pretrained ResNet18, on scenes that are drawn anew each epoch.

`paper_profile.py WIDTH SEED MODEL FILE` fits one; `paper_profile.py summarise FILE ...` reports.
"""

import json
import platform
import sys
from dataclasses import dataclass, replace
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple, Self

import choicelens as cl
import numpy as np
import pandas as pd
import torch
from choicelens.nets import picture_inputs
from provenance import publish

BACKBONE = "resnet18.tv_in1k"  # torchvision's weights, which the authors' code loads
LISTED = [name for name in cl.datasets.VARIABLES if name != "Man"]


class Model(NamedTuple):
    """A column of the paper's Table 1, or a row of its Table 2."""

    title: str
    variables: list[str]
    rendering: dict[str, Any]
    paper_error: float
    redrawn: bool = True


MASKED = {"hide": LISTED, "resize": True}
MODELS = {
    "whole": Model("joint L-MNL(X, I)", cl.datasets.VARIABLES, {}, 2.62),
    "partial": Model("joint L-MNL(X', I)", LISTED, {}, 2.87),
    "fixed": Model("joint L-MNL(X', I), not redrawn", LISTED, {}, np.nan, redrawn=False),
    "inpainted": Model("joint L-MNL(X', inpainted)", LISTED, MASKED, 0.18),
    "black": Model("joint L-MNL(X', black)", LISTED, MASKED | {"how": "black"}, 0.41),
}


@dataclass(frozen=True, eq=False)
class Redrawn:
    """Scenes whose characters and masks take new places each time that they are looked at."""

    scenes: cl.scenes.Scenes
    rng: np.random.Generator

    @property
    def regions(self) -> dict[str, Any]:
        return self.scenes.regions

    def take(self, cases: np.ndarray) -> Self:
        return replace(self, scenes=self.scenes.take(cases))

    def pixels(self, cases: np.ndarray) -> np.ndarray:
        keys = self.rng.integers(2**64, size=len(cases), dtype=np.uint64)
        return replace(self.scenes.take(cases), keys=keys).pixels(np.arange(len(cases)))


def fit_model(width: int, seed: int, model: Model) -> pd.DataFrame:
    picture_inputs.CACHE_BYTES = 0  # or small scenes would be painted once, and kept
    shown = cl.scenes.render(cl.datasets.moral_machine(), seed=seed, width=width, **model.rendering)
    train, test = shown.split(0.25, seed=seed)
    full = cl.mnl(" + ".join(cl.datasets.VARIABLES), train)
    if model.redrawn:
        train = replace(train, images=Redrawn(train.images, np.random.default_rng(seed)))
    recipe = {"method": "joint", "profile": "paper", "backbone": BACKBONE}
    fit = cl.lmnl(" + ".join(model.variables), train, seed=seed, progress=False, **recipe)
    score = fit.score(test)
    versions = {name: version(name) for name in ("numpy", "pandas", "timm", "torch")}
    row = {
        "model": model.title,
        "width": width,
        "seed": seed,
        "E_beta": cl.ratio_error(fit, full),
        "E_beta_refit": cl.ratio_error(fit.refitted, full),
        "paper_E_beta": model.paper_error,
        "accuracy": score["accuracy"],
        "loss": score["loss"],
        "loss_over_MNL": score["loss"] - full.score(test)["loss"],
        "training_loss": -fit.llf / fit.nobs,
        "device": torch.cuda.get_device_name() if torch.cuda.is_available() else "CPU",
        "versions": json.dumps({"python": platform.python_version(), **versions}),
    }
    return pd.DataFrame([row])


def summarise(files: list[str]) -> None:
    table = pd.concat(map(pd.read_csv, files))
    # The fits may have been made on another machine than this one.
    (versions,), (device,) = table.pop("versions").unique(), table.pop("device").unique()
    facts = {"seeds": sorted({*table["seed"].tolist()}), "versions": json.loads(versions)}
    publish("paper_profile", table, source="real", profile="paper", device=device, **facts)


if __name__ == "__main__":
    if sys.argv[1] == "summarise":
        summarise(sys.argv[2:])
    else:
        width, seed, name, file = sys.argv[1:]
        Path(file).parent.mkdir(parents=True, exist_ok=True)
        fit_model(int(width), int(seed), MODELS[name]).to_csv(file, index=False)
