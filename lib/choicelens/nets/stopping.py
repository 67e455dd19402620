"""The parts of early stopping: a steady copy of a network, its best state, and its progress."""

from copy import deepcopy

import numpy as np
from torch import Tensor, nn
from torch.optim.swa_utils import get_ema_multi_avg_fn


class RunningAverage[Module: nn.Module]:
    """A copy of a module whose weights are a running average of the module's.

    It is far steadier than the weights themselves, so that a plateau in its score is a real one.
    torch's AveragedModel would average the buffers of integers too, and round them down.
    """

    def __init__(self, module: Module) -> None:
        self.module = deepcopy(module)
        self._current = _floating_state(module)
        self._averaged = _floating_state(self.module)

    def update(self, share: float) -> None:
        """Move the average this share of the way to the current weights."""
        get_ema_multi_avg_fn(1 - share)(self._averaged, self._current, None)


def _floating_state(module: nn.Module) -> list[Tensor]:
    return [tensor for tensor in module.state_dict().values() if tensor.is_floating_point()]


class Best[Module: nn.Module]:
    """A copy of a module as it was when its loss was lowest."""

    def __init__(self, module: Module) -> None:
        self.module, self.loss = module, np.inf

    def offer(self, module: Module, loss: float) -> None:
        """Keep a copy of this module if its loss is the lowest so far."""
        if loss < self.loss:
            self.module, self.loss = deepcopy(module), loss


class Target:
    """For one loss or several, the value that each must fall below to count as progress."""

    def __init__(self) -> None:
        self._to_beat = np.array(np.inf)

    def beaten_by(self, losses: np.ndarray | float, next_gain: float) -> bool:
        """Whether some loss has fallen that far. It must then fall `next_gain` further."""
        beaten = losses < self._to_beat
        self._to_beat = np.where(beaten, losses - next_gain, self._to_beat)
        return bool(beaten.any())
