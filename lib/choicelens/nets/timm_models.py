"""Models from timm, without their classifiers."""

import json
from pathlib import Path
from typing import Any

from choicelens.errors import ChoiceError, unknown
from choicelens.nets.architecture import COMPACT, is_folder

FAMILIES_OF_ANY_SIZE = ["vision_transformer", "deit", "eva"]


def architecture_of(name: str) -> str:
    """timm's name for the layers of a model, which is given by name or as a folder."""
    if is_folder(name):
        return json.loads(Path(name, "config.json").read_bytes())["architecture"]
    return name.partition(".")[0]


def timm_model(name: str, *, pretrained: bool, any_size: bool = False) -> Any:
    """Make a model from its name or, if it is pretrained, from a folder of its weights.

    With `any_size`, a transformer is made to take pictures of other sizes than its own.
    """
    import timm  # only now, since it takes seconds

    local = pretrained and is_folder(name)
    # A name with a colon could point anywhere, and a saved fit may hold it.
    if not local and (not timm.is_model(name) or ":" in name):
        known = [COMPACT, *timm.list_models(), *timm.list_pretrained()]
        raise unknown("backbone or folder", name, known)
    try:
        resizable = timm.models.is_model_in_modules(architecture_of(name), FAMILIES_OF_ANY_SIZE)
        options: dict[str, Any] = {"dynamic_img_size": True} if any_size and resizable else {}
        source = f"local-dir:{name}" if local else name
        return timm.create_model(source, pretrained, num_classes=0, **options)
    except Exception as error:  # the hub's client raises errors of several packages
        raise ChoiceError(
            f"The weights of `{name}` could not be loaded ({error}). Without a network, give "
            "`backbone=` a local folder that holds a timm model's config.json and "
            'model.safetensors, or use `backbone="compact"`, which needs no weights but sees '
            "little of a photograph. On the command line the option is --backbone."
        ) from error
