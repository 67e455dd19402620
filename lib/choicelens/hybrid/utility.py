"""A trained L-MNL's utility function, as prediction and saving need it."""

from dataclasses import asdict, dataclass, field
from typing import Any, NamedTuple, Self

import numpy as np
import torch

from choicelens.data.choice_data import ChoiceData
from choicelens.hybrid.inputs import Inputs
from choicelens.hybrid.network import Network
from choicelens.hybrid.recipes import Recipe
from choicelens.training import choose_device


class Member(NamedTuple):
    """A trained network, with the weights of its outputs in the utility and in the guess at x."""

    network: Network
    mix: np.ndarray
    to_x: np.ndarray | None = None


@dataclass(frozen=True, eq=False)
class Utility:
    """`beta·x`, constants, and a weighted sum of networks' outputs."""

    recipe: Recipe
    inputs: Inputs
    members: list[Member]
    beta: np.ndarray = field(repr=False)  # arbitrary where a coefficient is not identified
    constants: np.ndarray
    usual_residuals: np.ndarray  # how far each variable seldom lies from the guess at it

    def __call__(self, x: np.ndarray, data: ChoiceData) -> tuple[np.ndarray, np.ndarray]:
        """The (cases, alternatives) utilities, and the networks' guess at x."""
        utilities, guess = x @ self.beta + self.constants, np.zeros_like(x)
        views = self.inputs.views(data)
        for network, mix, to_x in self.members:
            outputs = network.evaluate(views, torch.arange(len(data))).cpu().numpy()
            utilities += outputs @ mix
            guess += 0 if to_x is None else outputs[..., 1:] * to_x
        return utilities, guess

    def stored(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        """Values for JSON, and the networks' weights."""
        values = vars(self) | {
            "recipe": asdict(self.recipe),
            "inputs": asdict(self.inputs),
            "members": [{"mix": mix, "to_x": to_x} for _, mix, to_x in self.members],
        }
        weights = {
            f"{i}.{name}": tensor.cpu().contiguous().numpy()
            for i, member in enumerate(self.members)
            for name, tensor in member.network.state_dict().items()
        }
        return values, weights

    @classmethod
    def restored(cls, values: dict[str, Any], weights: dict[str, np.ndarray]) -> Self:
        """The inverse of `stored`."""
        recipe, inputs, members = Recipe(**values["recipe"]), Inputs(**values["inputs"]), []
        for i, member in enumerate(values["members"]):
            network = Network(recipe, inputs, len(values["constants"]), len(member["mix"]))
            state = {name: torch.tensor(weights[f"{i}.{name}"]) for name in network.state_dict()}
            network.load_state_dict(state)
            to_x = None if member["to_x"] is None else np.array(member["to_x"])
            members.append(Member(network.to(choose_device()), np.array(member["mix"]), to_x))
        arrays = (np.array(values[name]) for name in ("beta", "constants", "usual_residuals"))
        return cls(recipe, inputs, members, *arrays)
