"""What a network is shown of each case: one view of it, or one view for each alternative."""

import re
from collections import defaultdict
from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass, field
from typing import Self

import numpy as np
import torch
from torch import Tensor

from choicelens.data.arguments import name_list
from choicelens.data.choice_data import ChoiceData
from choicelens.data.columns import Columns, per_case, varying_cases
from choicelens.data.images import ImageFiles, from_files
from choicelens.errors import ChoiceError, listing
from choicelens.formula.evaluation import Evaluator, State
from choicelens.formula.specification import check_state
from choicelens.formula.terms import Formula
from choicelens.formula.variables import Expander

CACHE_BYTES = 1_500_000_000
BATCH_BYTES = 4_000_000

# From the positions of some cases to their views, (cases, views, ...).
Views = Callable[[Tensor], Tensor]


@dataclass(frozen=True)
class Inputs:
    """How to read a network's inputs from data. It is saved with the fit."""

    learn: list[str] | None  # terms of a formula; None for images
    whole_scene: bool
    state: State
    shape: list[int]  # of one case's views
    features: int = 0  # of a view, if a frozen backbone comes before the network
    # For each monotone column: its place in a view, its direction, and its knots.
    monotone: list[tuple[int, int, list[float]]] = field(default_factory=list)

    @classmethod
    def prepare(
        cls, data: ChoiceData, learn: list[str] | None, whole_scene: bool
    ) -> tuple[Self, Views]:
        """The inputs and the views of the data to be fitted."""
        state: State = {} if data.layout.opt_out is None else {"opt_out": data.layout.opt_out}
        if learn is None:
            views = _image_views(data, whole_scene)
        else:
            views = _table_views(learn, Evaluator(Columns(data), state, learning=True))
        return cls(learn, whole_scene, state, list(views(torch.arange(1)).shape[1:])), views

    def views(self, data: ChoiceData) -> Views:
        """The views of new data."""
        if self.learn is not None:
            evaluator = Evaluator(Columns(data), deepcopy(self.state), learning=False)
            return _table_views(self.learn, evaluator)
        views = _image_views(data, self.whole_scene)
        shape = list(views(torch.arange(1)).shape[1:])
        # New cases may each happen to show one picture throughout, which then serves every slot.
        if shape != self.shape and not (from_files(data.images) and shape == [1, *self.shape[1:]]):
            raise ChoiceError(
                f"The network was trained on pictures of shape {self.shape} (views, height, width, "
                f"colours), and these have {shape}. Make them in the same way."
            )
        return views

    @property
    def formula(self) -> Formula | None:
        """The terms of `learn`, if the network reads a table."""
        return learned_formula(self.learn) if self.learn else None

    @property
    def columns(self) -> list[str]:
        """The table's columns that the network reads."""
        return self.formula.columns if self.formula else []

    def check(self) -> None:
        """Raise ValueError unless a saved state holds all that the network was trained with."""
        if self.formula is not None:
            check_state(self.formula, self.state, [*self.state["scaling"]])
            if len(self.state["scaling"]) != self.shape[-1] or "a view each" not in self.state:
                raise ValueError("it lacks the scaling of its network's inputs")

    @property
    def free_terms(self) -> list[list[int]]:
        """The places in a view that are not monotone, with a category's indicators together."""
        monotone, terms = {place for place, *_ in self.monotone}, defaultdict(list)
        for place, name in enumerate(self.state["scaling"]):
            if place not in monotone:
                terms[re.sub(r"\[.*?\]", "", name)].append(place)
        return [*terms.values()]


def as_terms(learn: str | list[str], data: ChoiceData) -> list[str]:
    """The entries of `learn` as formula terms, so that a column may have any name."""
    entries = name_list("learn", learn)
    if not entries:
        raise ChoiceError("`learn` is empty. List some columns, or fit `cl.mnl`.")
    terms = [f"`{entry}`" if entry in data.table else entry for entry in entries]
    for term in terms:
        formula = Formula.vetted(term, data)
        if formula.chooser or formula.specific or not formula.constants or not formula.generic:
            raise ChoiceError(
                f"`{term}` in `learn` must be a column or a term, with no bar. The network tells "
                "a chooser's columns from the alternatives' itself, so list each of them."
            )
    return terms


def learned_formula(terms: list[str]) -> Formula:
    """The terms of `learn` as one formula."""
    return Formula.parse(" + ".join(terms))


def _table_views(learn: list[str], evaluator: Evaluator) -> Views:
    columns, state, grids = evaluator.columns, evaluator.state, {}
    terms = learned_formula(learn).generic
    for name, grid in Expander(evaluator).variables(terms, has_constant=False):
        values = grid[columns.read_at]
        # Indicators stay as they are: scaling a rare one up would invite the network to memorise.
        indicator = np.isin(values, (0, 1)).all()
        scaling = [values.mean(), 1.0 if indicator else values.std() or 1.0]
        mean, spread = state.setdefault("scaling", {}).setdefault(name, scaling)
        grids[name] = columns.grid((values - mean) / spread)
    attributes = columns.besides(state.get("opt_out"))
    varying = any(varying_cases(grid, attributes.read_at).any() for grid in grids.values())
    if not state.setdefault("a view each", varying):
        remedy = "The network was trained on it as the chooser's."
        grids = {name: per_case(x, attributes, name, remedy)[None] for name, x in grids.items()}
    views = torch.tensor(np.stack([*grids.values()]).T, dtype=torch.float32).contiguous()
    return lambda cases: views.index_select(0, cases)


def cropper(data: ChoiceData, whole_scene: bool) -> Callable[[np.ndarray], Tensor]:
    """From pixels to views: the alternatives' regions, if a scene declares them."""
    regions = None if whole_scene or data.images is None else data.images.regions
    if regions is None:
        return torch.from_numpy
    boxes = [regions[alt] for alt in data.alts]
    return lambda pixels: torch.from_numpy(np.stack([box.crop(pixels[:, 0]) for box in boxes], 1))


def _image_views(data: ChoiceData, whole_scene: bool) -> Views:
    images = data.images
    if images is None:
        raise ChoiceError(
            "The network has nothing to look at. Give it images, or list columns in `learn`."
        )
    if len(columns := data.layout.image_columns) > 1:
        raise ChoiceError(
            f"These data have several pictures for an alternative ({listing(columns)}), which only "
            "the default estimator reads. Joint training, heat maps and erasing take one. If a "
            "picture gives a variable away, leave its column out of `image`."
        )
    crop = cropper(data, whole_scene)

    def paint(cases: Tensor) -> Tensor:
        return crop(images.pixels(cases.numpy()))

    first = paint(torch.arange(1))
    ready = isinstance(images, ImageFiles) and images.regions is None
    if ready or len(data) * first.numel() > CACHE_BYTES:
        return paint
    cache = first.new_empty((len(data), *first.shape[1:]))
    for cases in torch.arange(len(data)).split(max(1, BATCH_BYTES // first.numel())):
        cache[cases[0] : cases[-1] + 1] = paint(cases)
    return lambda cases: cache.index_select(0, cases)
