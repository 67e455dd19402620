"""The one training loop, shared by every model that has a network."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import chain, count, islice
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim.lr_scheduler import LambdaLR
from tqdm import tqdm

from choicelens.errors import ConvergenceError

WARM_UP = 0.05  # the share of the steps in which an annealed rate rises
# glibc hands large blocks back to the system after every step, and pays for fresh pages in the
# next, until it has seen a larger one freed. This is about the largest that it takes note of.
ALLOCATOR_BLOCK = 33_000_000


@dataclass(frozen=True)
class Schedule:
    """How long and how fast Adam runs."""

    steps: int
    batch: int
    rate: float
    weight_decay: float = 0.0
    anneal: bool = False  # warm the rate up, then lower it to zero by the last step

    def share_of_rate(self, steps_taken: int) -> float:
        """What the rate is multiplied by for the next step."""
        done = (steps_taken + 1) / self.steps
        return min(done / WARM_UP, (1 + math.cos(math.pi * done)) / 2) if self.anneal else 1.0


def keep_freed_memory() -> None:
    """Free one `ALLOCATOR_BLOCK`, after which each batch reuses the memory of the last."""
    torch.empty(ALLOCATOR_BLOCK, dtype=torch.uint8)


def train(
    model: nn.Module,
    loss_of: Callable[[Tensor], Tensor],
    cases: Tensor,
    schedule: Schedule,
    *,
    groups: Sequence[dict[str, Any]] = (),
    finished: Callable[[int], bool] | None = None,
    progress: str | None = None,
) -> None:
    """Minimise `loss_of(batch)` over shuffled batches of `cases`, and leave the model in eval mode.

    Parameters
    ----------
    model : torch.nn.Module
    loss_of : callable
        From some of the cases to their loss.
    cases : Tensor of int
    schedule : Schedule
    groups : list of dict, optional
        Parameters that have settings of their own, as in `torch.optim`.
    finished : callable, optional
        It is given the number of each step after that is taken, and can end the run.
    progress : str, optional
        The title of a progress bar.
    """
    keep_freed_memory()
    special = {id(parameter) for group in groups for parameter in group["params"]}
    plain = {"params": [x for x in model.parameters() if id(x) not in special]}
    decay = schedule.weight_decay
    optimiser = torch.optim.AdamW([plain, *groups], schedule.rate, weight_decay=decay, fused=True)
    rates = LambdaLR(optimiser, schedule.share_of_rate)
    batches = math.ceil(len(cases) / schedule.batch)
    epochs = (cases[torch.randperm(len(cases))].tensor_split(batches) for _ in count())
    steps = islice(chain.from_iterable(epochs), schedule.steps)
    total = None if finished else schedule.steps
    model.train()
    options = {"unit": "step", "leave": False, "disable": progress is None, "mininterval": 1}
    with tqdm(steps, progress, total, **options) as bar:
        for step, batch in enumerate(bar, start=1):
            loss = loss_of(batch)
            if not math.isfinite(loss.item()):
                raise ConvergenceError(
                    f"The training loss became non-finite ({loss.item()}) at step {step}, so there "
                    f"is no result. Lower the learning `rate` from {schedule.rate:g}, and look for "
                    "extreme values in the network's inputs."
                )
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
            rates.step()
            if finished is not None and finished(step):
                break
    model.eval()
