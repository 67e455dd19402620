"""A network that reads a table's variables back from the pictures."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from choicelens.data.arguments import name_list, whole_number
from choicelens.data.choice_data import ChoiceData
from choicelens.data.columns import Columns
from choicelens.errors import ChoiceError
from choicelens.hybrid.network import Network
from choicelens.nets.architecture import Architecture
from choicelens.nets.devices import choose_device, seeded
from choicelens.nets.inputs import Inputs
from choicelens.nets.picture_inputs import PictureInputs
from choicelens.nets.training import Schedule, train

ARCHITECTURE = Architecture(hidden=(), shift=1)


@dataclass(frozen=True, eq=False, repr=False)
class Detector:
    """A trained reader of some variables, for each alternative."""

    variables: list[str]
    inputs: Inputs
    network: Network
    mean: np.ndarray
    spread: np.ndarray

    def predict(self, data: ChoiceData) -> pd.DataFrame:
        """The variables as read from the pictures, with a row for each case and alternative."""
        return pd.concat(map(data.by_row, self._read(data).T), axis=1, keys=self.variables)

    def exact(self, data: ChoiceData) -> pd.Series:
        """For each case, whether every whole-number variable of every alternative is read right."""
        right = self._read(data).round() == _values(self.variables, data)
        return pd.Series(
            (right.all(axis=2) | ~data.available.T).all(axis=1), data.cases, name="exact"
        )

    def _read(self, data: ChoiceData) -> np.ndarray:
        outputs = self.network.evaluate(self.inputs.views(data), torch.arange(len(data)))
        return outputs.cpu().numpy() * self.spread + self.mean


def detector(
    variables: Sequence[str],
    data: ChoiceData,
    *,
    steps: int = 3000,
    seed: int = 0,
    device: str | None = None,
    progress: bool = True,
) -> Detector:
    """Train the compact network to predict some columns from the pictures, by least squares."""
    variables, steps = name_list("variables", variables), whole_number("steps", steps)
    if not variables:
        raise ChoiceError("`variables` is empty. Name the columns to read from the pictures.")
    values, where = _values(variables, data), choose_device(device)
    mean, spread = values[data.available.T].mean(axis=0), values[data.available.T].std(axis=0)
    spread[spread == 0] = 1
    targets = torch.tensor((values - mean) / spread, dtype=torch.float32, device=where)
    offered = torch.tensor(data.available.T[..., None], device=where)
    inputs, views = PictureInputs.prepare(data)
    cases = torch.arange(len(data))
    with seeded(seed, where):
        sample = views(cases[:: -(-len(cases) // 64)])
        network = Network(ARCHITECTURE, inputs, values.shape[1], values.shape[2], sample).to(where)

        def loss_of(batch: Tensor) -> Tensor:
            return ((network(views(batch)) - targets[batch]) * offered[batch]).square().mean()

        schedule = Schedule(steps, 32, 1e-2, anneal=True)
        train(
            network,
            loss_of,
            cases,
            schedule,
            progress="Training the detector" if progress else None,
        )
    return Detector(list(variables), inputs, network, mean, spread)


def _values(variables: Sequence[str], data: ChoiceData) -> np.ndarray:
    """(cases, alternatives, variables)."""
    columns = Columns(data)
    return np.stack([columns.grid(columns.numbers(name)) for name in variables]).T
