"""The one training loop, shared by every model that has a network."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain, count, islice
from typing import Any

import torch
from torch import Tensor, nn
from tqdm import tqdm

from choicelens.data.arguments import random_seed
from choicelens.errors import ChoiceError, ConvergenceError, require_one_of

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


def choose_device(name: str | None = None) -> torch.device:
    """The named device or, by default, a CUDA GPU if there is one."""
    if name is None:
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    # Not Apple's GPUs: they lack the float64 that the orthogonal estimator needs.
    require_one_of("supported device", str(name).partition(":")[0], ["cpu", "cuda"])
    try:
        return torch.empty(0, device=name).device
    except (RuntimeError, AssertionError) as error:
        raise ChoiceError(f"The device `{name}` cannot be used: {error}") from error


def has_bfloat16(device: torch.device) -> bool:
    """Whether the hardware computes in bfloat16. Where it is emulated, it is slower."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.cpu._is_avx512_bf16_supported()


def keep_freed_memory() -> None:
    """Free one `ALLOCATOR_BLOCK`, after which each batch reuses the memory of the last."""
    torch.empty(ALLOCATOR_BLOCK, dtype=torch.uint8)


@contextmanager
def seeded(seed: int, device: torch.device) -> Iterator[None]:
    """Make initial weights, batches and dropout repeatable; the caller's own stream is restored."""
    with torch.random.fork_rng([] if device.type == "cpu" else [device], device_type=device.type):
        torch.manual_seed(random_seed(seed))
        yield


def train(
    model: nn.Module,
    loss_of: Callable[[Tensor], Tensor],
    cases: Tensor,
    schedule: Schedule,
    *,
    groups: list[dict[str, Any]] | None = None,
    finished: Callable[[int], bool] | None = None,
    progress: str | None = None,
) -> None:
    """Minimise `loss_of(batch)` over shuffled batches of `cases`, and leave the model in eval mode.

    `groups` gives some parameters their own settings, as in `torch.optim`. `finished(step)` is
    asked after each step and can end the run. `progress` titles a progress bar.
    """
    keep_freed_memory()
    special = {id(parameter) for group in groups or [] for parameter in group["params"]}
    plain = [parameter for parameter in model.parameters() if id(parameter) not in special]
    optimiser = torch.optim.AdamW(
        [{"params": plain}, *(groups or [])],
        schedule.rate,
        weight_decay=schedule.weight_decay,
        fused=True,
    )
    rates = [group["lr"] for group in optimiser.param_groups]
    batches = math.ceil(len(cases) / schedule.batch)
    epochs = (cases[torch.randperm(len(cases))].tensor_split(batches) for _ in count())
    steps = islice(chain.from_iterable(epochs), schedule.steps)
    total = None if finished else schedule.steps
    model.train()
    with tqdm(
        steps, progress, total, unit="step", leave=False, disable=progress is None, mininterval=1
    ) as bar:
        for step, batch in enumerate(bar, start=1):
            if schedule.anneal:
                done = step / schedule.steps
                for group, rate in zip(optimiser.param_groups, rates, strict=True):
                    group["lr"] = rate * min(done / 0.05, (1 + math.cos(math.pi * done)) / 2)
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
            if finished is not None and finished(step):
                break
    model.eval()
