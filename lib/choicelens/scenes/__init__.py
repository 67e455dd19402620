"""Pictures of Moral Machine dilemmas, drawn in code."""

from choicelens.scenes.rendering import Scenes, render
from choicelens.scenes.sprites import sprite

__all__ = ["Scenes", "render", "sprite"]
