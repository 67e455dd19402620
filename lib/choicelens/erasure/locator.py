"""A detector that also says where in a picture each variable shows."""

import math
from itertools import count
from typing import Any, Literal, cast

import numpy as np
import torch
from torch import Tensor, nn

from choicelens.data.choice_data import ChoiceData
from choicelens.data.columns import Columns
from choicelens.errors import ChoiceError, listing
from choicelens.formula.evaluation import Evaluator
from choicelens.formula.terms import Formula
from choicelens.formula.variables import Expander
from choicelens.nets.devices import choose_device, has_bfloat16, seeded
from choicelens.nets.picture_inputs import PictureInputs
from choicelens.nets.training import Schedule, train

Heat = Literal["cam", "gradcam"]
HEATS: list[Heat] = ["cam", "gradcam"]
SCHEDULE = Schedule(steps=1200, batch=24, rate=5e-3, anneal=True)
STRIDE = 4
LARGEST_SIDE = 96  # of a square with the area at which pictures are looked at
# The price of heat, which keeps the background cold. Heat that lowers a variable costs more, so
# that a count is read from the things counted and not from the gaps between them.
SPARSITY = (0.03, 0.15)
# The price of its square, or the detector would settle for the most telling corner of a thing.
SPREADING = 0.5
SAMPLE_PIXELS = 12_000_000
LEAST_READ = 0.3  # the R² below which a variable's map means nothing


class Locator(nn.Module):
    """Each variable is a constant, plus one non-negative map, less another, summed over places.

    The maps are then class activation maps (Zhou et al. 2016) with nothing left to interpret.
    """

    def __init__(self, names: list[str], shrink: int) -> None:
        super().__init__()
        self.names, self.shrink = names, shrink
        self.body = nn.Sequential(
            nn.Conv2d(3, 32, STRIDE, STRIDE),
            nn.ReLU(inplace=True),
            nn.Conv2d(32, 48, 3, padding=1),
            nn.ReLU(inplace=True),
            nn.Conv2d(48, 64, 1),
            nn.ReLU(inplace=True),
        )
        self.head = nn.Linear(64, 2 * len(names))
        self.head.get_parameter("bias").detach().fill_(-5)
        # A variable's usual peak of heat, so that one threshold serves them all.
        self.peaks = nn.Parameter(torch.ones(len(HEATS), len(names)), requires_grad=False)
        cast(Any, self.body).to(memory_format=torch.channels_last)  # older torch's types lack it

    def features(self, pixels: Tensor) -> Tensor:
        """From (pictures, height, width, 3) bytes to (pictures, rows, columns, features)."""
        pictures = pixels.to(self.peaks.device).float().sub_(128).div_(48).permute(0, 3, 1, 2)
        if self.shrink > 1:
            pictures = nn.functional.avg_pool2d(pictures, self.shrink)
        return self.body(pictures).permute(0, 2, 3, 1)

    def maps(self, features: Tensor) -> Tensor:
        """(pictures, rows, columns, 2, variables): what each place adds, and what it takes away."""
        scores = self.head(features).float()
        return nn.functional.softplus(scores).unflatten(-1, (2, -1))

    @torch.no_grad()
    def heat(self, pixels: Tensor, kind: Heat) -> Tensor:
        """(pictures, rows, columns, variables) on a coarse grid, where one is a usual peak."""
        features, peaks = self.features(pixels), self.peaks[HEATS.index(kind)]
        if kind == "cam":
            return self.maps(features).sum(dim=-2) / peaks
        # Grad-CAM (Selvaraju et al. 2017): features weighted by their mean gradient, which for
        # this head is its weights times the mean slope of the softplus.
        slopes = self.head(features).sigmoid().mean(dim=(1, 2))
        weighted = torch.einsum("pk,kf,pyxf->pyxk", slopes, self.head.weight, features)
        return weighted.relu().unflatten(-1, (2, -1)).sum(dim=-2) / peaks


def table_variables(formula: str, data: ChoiceData) -> dict[str, np.ndarray]:
    """Each variable of a formula as (cases, alternatives), whichever part it stands in."""
    parsed, state = Formula.parse(formula), {"opt_out": data.layout.opt_out}
    expander = Expander(Evaluator(Columns(data), state, learning=True))
    grids = dict(
        expander.variables(
            parsed.generic, has_constant=True, given=parsed.chooser, has_alt=parsed.constants
        )
    )
    for part in (parsed.chooser, parsed.specific):
        grids |= dict(expander.variables(part, has_constant=True))
    return {name: grid.T for name, grid in grids.items()}


def locate(
    targets: dict[str, np.ndarray],
    data: ChoiceData,
    *,
    seed: int = 0,
    device: str | None = None,
    progress: bool = True,
) -> Locator:
    """Train a locator from the pictures and the table alone."""
    where, available = choose_device(device), data.available.T
    values = np.stack([*targets.values()], axis=-1)
    values = (values - values[available].mean(axis=0)) / values[available].std(axis=0).clip(1e-9)
    wanted = torch.tensor(values, dtype=torch.float32, device=where)
    offered = torch.tensor(available[..., None], device=where)
    inputs, views = PictureInputs.prepare(data)
    cases = torch.arange(len(data))
    with seeded(seed, where):
        shrink = math.ceil(math.sqrt(inputs.shape[1] * inputs.shape[2]) / LARGEST_SIDE)
        locator = Locator(list(targets), shrink).to(where)
        grid = locator.features(views(cases[:1])[0]).shape[1:3]
        # In one scene for all the alternatives, whose a thing is depends on where it is.
        places = nn.Parameter(torch.ones(len(data.rows), *grid, device=where))
        prices, steps = torch.tensor(SPARSITY, device=where)[:, None], count(1)

        def errors(batch: Tensor) -> tuple[Tensor, Tensor]:
            with torch.autocast(where.type, torch.bfloat16, enabled=has_bfloat16(where)):
                maps = locator.maps(locator.features(views(batch).flatten(0, 1)))
            signed = (maps[..., 0, :] - maps[..., 1, :]).unflatten(0, (len(batch), -1))
            if inputs.shape[0] == 1:
                read = torch.einsum("cyxv,ayx->cav", signed[:, 0], places)
            else:
                read = signed.sum(dim=(2, 3))
            missed = (read - wanted[batch]) * offered[batch]
            constants = missed.sum(dim=(0, 1)) / offered[batch].sum()
            return missed - constants * offered[batch], maps

        def loss_of(batch: Tensor) -> Tensor:
            missed, maps = errors(batch)
            penalty = (maps * (prices + SPREADING * maps)).sum() / len(maps) / len(targets)
            # Brought in slowly, or it would put the maps out before they have learned anything.
            return missed.square().mean() + penalty * min(1, 2 * next(steps) / SCHEDULE.steps) ** 2

        title = "Locating the variables" if progress else None
        own = [{"params": [places]}]
        train(locator, loss_of, cases, SCHEDULE, groups=own, progress=title)
        sample = cases[
            torch.randperm(len(cases))[: 3 * SAMPLE_PIXELS // math.prod(inputs.shape) + 8]
        ]
    with torch.no_grad():
        missed = torch.cat([errors(part)[0] for part in sample.split(64)]).square().sum(dim=(0, 1))
        read = 1 - missed / (wanted * offered)[sample].square().sum(dim=(0, 1))
        if unread := [name for name, r2 in zip(targets, read, strict=True) if not r2 > LEAST_READ]:
            raise ChoiceError(
                f"The detector finds no place in the pictures that shows {listing(unread)}. Either "
                "they do not show it, or they do in a way that is not local, such as by repeating "
                "a picture with its values. Then no mask can help."
            )
        for usual, kind in zip(locator.peaks, HEATS, strict=True):
            heats = (locator.heat(views(part).flatten(0, 1), kind) for part in sample.split(64))
            peaks = torch.cat([heat.amax(dim=(1, 2)) for heat in heats])
            # Weighted by themselves, so that the many pictures without a rare thing do not count.
            usual.copy_((peaks.square().sum(dim=0) + 1e-12) / (peaks.sum(dim=0) + 1e-12))
    return locator
