"""The classes that a saved fit may name, and where each one lives.

A file holds only a key of this table, so opening it never runs code of the file's choosing. The
classes are imported when they are needed, so that opening a logit does not import torch.
"""

from pkgutil import resolve_name
from typing import Any

from choicelens.errors import ChoiceError

CLASSES = {
    "mnl": "choicelens.estimation.fit:Fit",
    "nested": "choicelens.logit.nested:NestedFit",
    "mixed": "choicelens.logit.mixed.fit:MixedFit",
    "latent class": "choicelens.logit.latent.fit:LatentClassFit",
    "mixed lmnl": "choicelens.hybrid.mixed_fit:MixedHybridFit",
    "lmnl": "choicelens.hybrid.fit:HybridFit",
    # The parts of an L-MNL's utility.
    "networks": "choicelens.hybrid.network_term:NetworkTerm",
    "features": "choicelens.hybrid.feature_term:FeatureTerm",
    "eraser": "choicelens.erasure.eraser:Eraser",
}


def register(key: str, kind: type) -> None:
    """Let a class from outside the library be saved under a key, and opened again."""
    if CLASSES.setdefault(key, _address(kind)) != _address(kind):
        raise ChoiceError(f"The key `{key}` belongs to `{CLASSES[key]}`. Choose another.")


def key_of(kind: type) -> str:
    """The key under which a class is saved."""
    keys = {address: key for key, address in CLASSES.items()}
    if _address(kind) not in keys:
        raise ChoiceError(
            f"`{kind.__name__}` could not be opened again, so it is not saved. Give it a key with "
            "`choicelens.estimation.registry.register`."
        )
    return keys[_address(kind)]


def class_of(key: str) -> Any:
    """The class that was saved under a key."""
    if key not in CLASSES:
        raise ChoiceError(
            f"The saved fit is of the unknown kind `{key}`. Import the code that registers that "
            "kind, or upgrade choicelens."
        )
    return resolve_name(CLASSES[key])


def _address(kind: type) -> str:
    return f"{kind.__module__}:{kind.__qualname__}"
