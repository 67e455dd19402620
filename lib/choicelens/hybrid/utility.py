"""A trained L-MNL's utility function, as prediction and saving need it."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
import torch

from choicelens.data.choice_data import ChoiceData
from choicelens.estimation import registry
from choicelens.nets import weights
from choicelens.nets.architecture import Architecture
from choicelens.nets.frozen import FrozenBackbone, FrozenInputs
from choicelens.nets.inputs import Inputs, Saved
from choicelens.nets.picture_inputs import PictureInputs, Treated, Treatment
from choicelens.nets.table_inputs import TableInputs

VECTORS = ("beta", "constants", "usual_residuals")


class Term(ABC):
    """What one reader adds to the utilities of any data. It is saved under its registry key."""

    @abstractmethod
    def __call__(self, data: ChoiceData, inputs: Inputs) -> tuple[np.ndarray, np.ndarray]:
        """The (cases, alternatives) utilities, and a (cases, alternatives, variables) guess at x.

        The guesses of all the terms are added up.
        """

    @abstractmethod
    def stored(self) -> Saved:
        """Values for JSON and arrays, under names that no other term of the fit uses."""

    @classmethod
    @abstractmethod
    def restored(cls, saved: Saved, inputs: Inputs, device: torch.device) -> Self:
        """The inverse of `stored`."""

    @property
    def columns(self) -> list[str]:
        """The table's columns that it reads, beyond those of the inputs."""
        return []


@dataclass(frozen=True, eq=False)
class Utility:
    """`beta·x`, constants, and the readers' terms."""

    inputs: Inputs
    terms: list[Term]
    beta: np.ndarray = field(repr=False)  # arbitrary where a coefficient is not identified
    constants: np.ndarray
    usual_residuals: np.ndarray  # how far each variable seldom lies from the guess at it
    treatment: Treatment | None  # if the fitted pictures were erased, new ones must be too

    def __call__(self, x: np.ndarray, data: ChoiceData) -> tuple[np.ndarray, np.ndarray]:
        """The (cases, alternatives) utilities, and the readers' guess at x."""
        data = self.as_seen(data)
        utilities = x @ self.beta + self.constants
        guess = np.zeros_like(x)
        for term in self.terms:
            added, guessed = term(data, self.inputs)
            utilities += added
            guess += guessed
        return utilities, guess

    @property
    def columns(self) -> list[str]:
        """The table's columns that the readers are given, or that name their embeddings."""
        return self.inputs.columns + [name for term in self.terms for name in term.columns]

    def as_seen(self, data: ChoiceData) -> ChoiceData:
        """The data with their pictures treated as the fitted ones were."""
        if self.treatment is None or isinstance(data.images, Treated):
            return data
        return self.treatment(data)

    def stored(self) -> Saved:
        """Values for JSON, and the networks' weights."""
        values, arrays = self.inputs.stored()
        values |= {name: getattr(self, name) for name in VECTORS}
        values["terms"] = [registry.key_of(type(term)) for term in self.terms]
        for own_values, own_arrays in (term.stored() for term in self.terms):
            values |= own_values
            arrays |= own_arrays
        if self.treatment is not None:
            values["eraser"] = self.treatment.settings()
            arrays |= weights.of("eraser", self.treatment)
        return values, {name: np.asarray(array, order="C") for name, array in arrays.items()}

    @classmethod
    def restored(cls, saved: Saved, device: torch.device) -> Self:
        """The inverse of `stored`."""
        values, arrays = saved
        inputs = _restored_inputs(saved, device)
        keys = values.get("terms", ["networks"])  # format 1 had no other kind
        terms = [registry.class_of(key).restored(saved, inputs, device) for key in keys]
        treatment = None
        if values.get("eraser"):
            blank = registry.class_of("eraser").blank(values["eraser"])
            treatment = weights.into("eraser", blank, arrays, device)
        vectors: dict[str, Any] = {name: np.array(values[name]) for name in VECTORS}
        return cls(inputs=inputs, terms=terms, treatment=treatment, **vectors)


def treatment_of(data: ChoiceData, inputs: Inputs) -> Treatment | None:
    """What was done to the pictures that a fit reads, if anything."""
    if inputs.reads_pictures and isinstance(data.images, Treated):
        return data.images.treatment
    return None


def _restored_inputs(saved: Saved, device: torch.device) -> Inputs:
    values, arrays = saved
    inputs = values["inputs"]
    if inputs.get("learn"):
        return TableInputs.restored(inputs)
    pictures = PictureInputs(shape=inputs["shape"], whole_scene=inputs["whole_scene"])
    if not values.get("frozen"):
        return pictures
    backbone = FrozenBackbone(Architecture.among(values["recipe"]), pictures.shape, None)
    return FrozenInputs.of(pictures, weights.into("frozen", backbone, arrays, device))
