"""The part of a fitted utility that comes from networks trained case by case."""

from dataclasses import asdict, dataclass
from typing import NamedTuple, Self

import numpy as np
import torch

from choicelens.data.choice_data import ChoiceData
from choicelens.hybrid.network import Network
from choicelens.hybrid.utility import Term
from choicelens.nets import weights
from choicelens.nets.architecture import Architecture
from choicelens.nets.inputs import Inputs, Saved


class Member(NamedTuple):
    """A trained network, and what is made of its outputs."""

    network: Network
    mix: np.ndarray  # the weight of each output in the utility
    to_x: np.ndarray | None = None  # that of each but the first in the guess at its variable


@dataclass(frozen=True, eq=False)
class NetworkTerm(Term):
    """A weighted sum of the outputs of some networks of one architecture."""

    architecture: Architecture
    members: list[Member]

    def __call__(self, data: ChoiceData, inputs: Inputs) -> tuple[np.ndarray, np.ndarray]:
        views, cases = inputs.views(data), torch.arange(len(data))
        utilities, guess = np.zeros(1), np.zeros(1)
        for network, mix, to_x in self.members:
            outputs = network.evaluate(views, cases).cpu().numpy()
            utilities = utilities + outputs @ mix
            if to_x is not None:
                guess = guess + outputs[..., 1:] * to_x
        return utilities, guess

    def stored(self) -> Saved:
        members = [{"mix": mix, "to_x": to_x} for _, mix, to_x in self.members]
        arrays: dict[str, np.ndarray] = {}
        for i, member in enumerate(self.members):
            arrays |= weights.of(i, member.network)
        return {"recipe": asdict(self.architecture), "members": members}, arrays

    @classmethod
    def restored(cls, saved: Saved, inputs: Inputs, device: torch.device) -> Self:
        values, arrays = saved
        architecture = Architecture.among(values["recipe"])
        members = []
        for i, member in enumerate(values["members"]):
            blank = Network(architecture, inputs, len(values["constants"]), len(member["mix"]))
            network = weights.into(i, blank, arrays, device)
            to_x = None if member["to_x"] is None else np.array(member["to_x"])
            members.append(Member(network, np.array(member["mix"]), to_x))
        return cls(architecture, members)
