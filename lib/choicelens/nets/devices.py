"""Where a network runs, and what keeps its run repeatable."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple

import torch

from choicelens.data.arguments import random_seed
from choicelens.errors import ChoiceError, require_one_of


class Run(NamedTuple):
    """The circumstances of some training, which are no part of the model."""

    device: torch.device
    seed: int
    progress: bool

    def title(self, text: str) -> str | None:
        """The title of a progress bar, or None if there is to be no bar."""
        return text if self.progress else None


def choose_device(name: str | None = None) -> torch.device:
    """The named device or, by default, a CUDA GPU if there is one that works."""
    if name is None:
        if torch.cuda.is_available():
            with suppress(ChoiceError):
                return choose_device("cuda")
        return torch.device("cpu")
    # Not Apple's GPUs: they lack the float64 that the orthogonal estimator needs.
    require_one_of("supported device", str(name).partition(":")[0], ["cpu", "cuda"])
    try:
        # torch lists a GPU that it has no kernels for, and fails only when it computes there.
        return (torch.ones(1, device=name) + 1).device
    except (RuntimeError, AssertionError) as error:
        raise ChoiceError(f"The device `{name}` cannot be used: {error}") from error


def has_bfloat16(device: torch.device) -> bool:
    """Whether the hardware computes in bfloat16. Where it is emulated, it is slower."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    # An older torch cannot say what the CPU has, and then float32 is the safe choice.
    capabilities: dict[str, bool] = getattr(torch.cpu, "get_capabilities", dict)()
    return capabilities.get("avx512_bf16", False)


@contextmanager
def seeded(seed: int, device: torch.device) -> Iterator[None]:
    """Make initial weights, batches and dropout repeatable, and restore the caller's streams."""
    seed = random_seed(seed)
    gpus = [device] if device.type == "cuda" else []
    with torch.random.fork_rng(gpus):
        # Not `torch.manual_seed`, which would also seed the GPUs that are not restored.
        torch.default_generator.manual_seed(seed)
        for gpu in gpus:
            with torch.cuda.device(gpu):
                torch.cuda.manual_seed(seed)
        yield
