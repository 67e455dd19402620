"""A trained L-MNL's utility function, as prediction and saving need it."""

from dataclasses import asdict, dataclass, field
from typing import Any, NamedTuple, Self

import numpy as np
import torch

from choicelens.data.choice_data import ChoiceData
from choicelens.erasure.eraser import Erased, Eraser
from choicelens.hybrid.embeddings import Embeddings
from choicelens.hybrid.feature_term import FeatureTerm
from choicelens.hybrid.frozen import FrozenBackbone
from choicelens.hybrid.network import Network
from choicelens.nets import weights as stored_weights
from choicelens.nets.inputs import Inputs
from choicelens.nets.recipes import Recipe


class Member(NamedTuple):
    """A trained network, with the weights of its outputs in the utility and in the guess at x."""

    network: Network
    mix: np.ndarray
    to_x: np.ndarray | None = None


@dataclass(frozen=True, eq=False)
class Utility:
    """`beta·x`, constants, a weighted sum of networks' outputs, and the feature reader's term."""

    recipe: Recipe
    inputs: Inputs
    members: list[Member]
    beta: np.ndarray = field(repr=False)  # arbitrary where a coefficient is not identified
    constants: np.ndarray
    usual_residuals: np.ndarray  # how far each variable seldom lies from the guess at it
    eraser: Eraser | None  # if the fitted pictures were erased, new ones must be too
    frozen: FrozenBackbone | None
    term: FeatureTerm | None

    def __call__(self, x: np.ndarray, data: ChoiceData) -> tuple[np.ndarray, np.ndarray]:
        """The (cases, alternatives) utilities, and the networks' guess at x."""
        utilities, guess = x @ self.beta + self.constants, np.zeros_like(x)
        data = self.as_seen(data)
        if self.term is not None:
            read, guess = self.term(data, self.inputs)
            utilities += read
        if not self.members:
            return utilities, guess
        views = self.inputs.views(data)
        if self.frozen is not None:
            views = self.frozen(data, self.inputs)
        for network, mix, to_x in self.members:
            outputs = network.evaluate(views, torch.arange(len(data))).cpu().numpy()
            utilities += outputs @ mix
            guess += 0 if to_x is None else outputs[..., 1:] * to_x
        return utilities, guess

    @property
    def columns(self) -> list[str]:
        """The table's columns that the readers are given, or that name their embeddings."""
        source = self.term and getattr(self.term.features, "source", None)
        return source.columns if isinstance(source, Embeddings) else self.inputs.columns

    def as_seen(self, data: ChoiceData) -> ChoiceData:
        """The data with their pictures erased, if the fitted ones were."""
        return data if self.eraser is None or isinstance(data.images, Erased) else self.eraser(data)

    def stored(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        """Values for JSON, and the networks' weights."""
        values = vars(self) | {
            "recipe": asdict(self.recipe),
            "inputs": asdict(self.inputs),
            "members": [{"mix": mix, "to_x": to_x} for _, mix, to_x in self.members],
            "eraser": self.eraser and self.eraser.settings(),
            "frozen": self.frozen is not None,
        }
        weights: dict[str, np.ndarray] = {}
        if self.term is not None:
            values["term"], weights = self.term.stored()
        modules = {"eraser": self.eraser, "frozen": self.frozen}
        networks = {str(i): member.network for i, member in enumerate(self.members)}
        for key, module in (networks | modules).items():
            if module is not None:
                weights |= stored_weights.of(key, module)
        return values, {name: np.asarray(array, order="C") for name, array in weights.items()}

    @classmethod
    def restored(cls, values: dict[str, Any], weights: dict[str, np.ndarray]) -> Self:
        """The inverse of `stored`."""
        recipe, inputs, members = Recipe(**values["recipe"]), Inputs(**values["inputs"]), []
        inputs.check()
        for i, member in enumerate(values["members"]):
            network = Network(recipe, inputs, len(values["constants"]), len(member["mix"]))
            to_x = None if member["to_x"] is None else np.array(member["to_x"])
            network = stored_weights.into(i, network, weights)
            members.append(Member(network, np.array(member["mix"]), to_x))
        eraser = frozen = term = None
        if values["eraser"]:
            eraser = stored_weights.into("eraser", Eraser.blank(values["eraser"]), weights)
        if values["frozen"]:
            frozen = stored_weights.into(
                "frozen", FrozenBackbone(recipe, inputs.shape, None), weights
            )
        if values.get("term"):  # format 1 has none
            term = FeatureTerm.restored(values["term"], weights, recipe)
        arrays = {name: np.array(values[name]) for name in ("beta", "constants", "usual_residuals")}
        return cls(recipe, inputs, members, **arrays, eraser=eraser, frozen=frozen, term=term)
