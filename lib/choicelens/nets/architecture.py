"""The shape of a network, which is all that a saved fit needs to build it again."""

from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, Self

COMPACT = "compact"  # the name of the one backbone that is built here


@dataclass(frozen=True, kw_only=True)
class Architecture:
    """The settings that shape a network. The docstring of `cl.lmnl` describes each of them."""

    backbone: str | None = COMPACT  # None where the network reads no pixels
    frozen: bool = False
    resolution: int | None = None
    whole_scene: bool = False
    hidden: tuple[int, ...] = (64,)
    skip: bool = True
    context: bool = False
    smooth: bool = False
    dropout: float = 0.0
    shift: int = 3
    bfloat16: bool = True
    monotone_by: str = "construction"

    @classmethod
    def among(cls, settings: dict[str, Any]) -> Self:
        """Pick it out of a larger set of settings, such as those that format 1 saved."""
        own = settings.keys() & {field.name for field in fields(cls)}
        return cls(**{name: settings[name] for name in own})


def is_folder(backbone: str) -> bool:
    """Whether a backbone's name is that of a local folder of weights."""
    return backbone != COMPACT and Path(backbone).is_dir()
