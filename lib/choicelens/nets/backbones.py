"""Networks that turn a picture into a vector of features."""

from typing import Any

import torch
from torch import Tensor, nn

from choicelens.errors import ChoiceError, unknown
from choicelens.nets.compact import CompactBackbone
from choicelens.nets.pixels import colour_scale, shifted
from choicelens.nets.recipes import Recipe
from choicelens.nets.training import has_bfloat16


def encoder(
    recipe: Recipe, shape: list[int], sample: Tensor | None, *, scene: bool
) -> "CompactBackbone | LargeBackbone":
    """From (cases, views, height, width, 3) bytes to (cases, views, `width`).

    `sample` holds some training cases. It is None when saved weights are to be loaded.
    `scene` says that one picture serves all the alternatives.
    """
    if recipe.backbone == "compact":
        return CompactBackbone(shape, sample, recipe, scene=scene)
    return LargeBackbone(recipe, shape, sample)


class LargeBackbone(nn.Module):
    """A network from torchvision or timm."""

    mean: Tensor
    spread: Tensor

    def __init__(self, recipe: Recipe, shape: list[int], sample: Tensor | None) -> None:
        super().__init__()
        self.size: tuple[int, int] | None = None
        name, self.shift = str(recipe.backbone), recipe.shift
        self.may_halve = recipe.bfloat16
        mean, spread = colour_scale(torch.ones(2, 3) if sample is None else sample)
        if name == "resnet18":
            from torchvision.models import resnet18

            self.backbone = resnet18()
            self.backbone.fc = nn.Identity()
        else:
            self.backbone, config = _timm_backbone(name, download=sample is not None)
            mean, spread = 255 * torch.tensor(config["mean"]), 255 * torch.tensor(config["std"])
            self.size = config["input_size"][1:] if config.get("fixed_input_size") else None
        self.backbone.to(memory_format=torch.channels_last)
        self.register_buffer("mean", mean.clone())
        self.register_buffer("spread", spread.clone())
        with torch.no_grad():
            self.width = self.eval()(torch.zeros(1, *shape, dtype=torch.uint8)).shape[-1]

    def forward(self, pixels: Tensor) -> Tensor:
        pixels = shifted(pixels, self.shift * self.training)
        # Only in training: a saved fit must predict the same on hardware without bfloat16.
        halved = self.training and self.may_halve and has_bfloat16(pixels.device)
        kind = torch.bfloat16 if halved else torch.float32
        # Whole rows at a time: broadcasting over three channels is several times slower.
        mean, spread = (x.repeat(pixels.shape[-2]).to(kind) for x in (self.mean, self.spread))
        rows = pixels.flatten(-2).to(kind).sub_(mean).div_(spread)
        pictures = rows.view(pixels.shape).flatten(0, 1).permute(0, 3, 1, 2)
        if self.size is not None:
            pictures = nn.functional.interpolate(pictures, self.size, mode="bilinear")
        with torch.autocast(pixels.device.type, torch.bfloat16, enabled=halved):
            return self.backbone(pictures).float().unflatten(0, pixels.shape[:2])


def _timm_backbone(name: str, *, download: bool) -> tuple[nn.Module, dict[str, Any]]:
    """A timm model without its classifier. A name with a tag, `model.tag`, is pretrained."""
    import timm

    if not timm.is_model(name) or ":" in name:
        raise unknown("backbone", name, ["compact", *timm.list_models()])
    try:
        model: Any = timm.create_model(name, pretrained=download and "." in name, num_classes=0)
    except (OSError, RuntimeError) as error:
        raise ChoiceError(f"The weights of `{name}` could not be fetched: {error}") from error
    return model, model.pretrained_cfg
