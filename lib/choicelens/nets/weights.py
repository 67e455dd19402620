"""A network's weights as named arrays, for a saved fit."""

import numpy as np
import torch


def of(key: object, module: torch.nn.Module) -> dict[str, np.ndarray]:
    """A module's weights, with names that begin with a key."""
    state = module.state_dict()
    return {f"{key}.{name}": tensor.cpu().contiguous().numpy() for name, tensor in state.items()}


def into[Module: torch.nn.Module](
    key: object, module: Module, arrays: dict[str, np.ndarray], device: torch.device
) -> Module:
    """The module with the weights that `of` gave under that key, on a device."""
    state = {name: torch.tensor(arrays[f"{key}.{name}"]) for name in module.state_dict()}
    module.load_state_dict(state)
    return module.to(device)
