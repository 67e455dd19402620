"""Networks that turn a picture into a vector of features."""

from typing import Any

import torch
from torch import Tensor, nn

from choicelens.errors import ChoiceError, unknown
from choicelens.hybrid.recipes import Recipe
from choicelens.training import has_bfloat16

COMPACT_FEATURES = 96


class CompactBackbone(nn.Module):
    """Three convolutions, whose features are added up over the picture, as counting needs.

    A `grid` of several cells adds them up cell by cell, which keeps a rough sense of place.
    """

    def __init__(self, grid: tuple[int, int]) -> None:
        super().__init__()
        self.grid = grid
        layers = [
            nn.Conv2d(3, 32, 4, 4),
            nn.Conv2d(32, 64, 3, 2, 1),
            nn.Conv2d(64, COMPACT_FEATURES, 1),
        ]
        for layer in layers:
            nn.init.kaiming_normal_(layer.weight)
            layer.get_parameter("bias").detach().zero_()
        self.maps = nn.Sequential(
            *(part for layer in layers for part in (layer, nn.ReLU(inplace=True)))
        )
        # The background adds the same to every picture, and would drown what differs between them.
        self.standardise = nn.BatchNorm1d(COMPACT_FEATURES * grid[0] * grid[1], affine=False)

    def forward(self, pictures: Tensor) -> Tensor:
        maps = self.maps(pictures)
        if self.grid == (1, 1):  # with the channels last, or the gradient comes back transposed
            pooled = maps.permute(0, 2, 3, 1).sum(dim=(1, 2)).float() / maps[0, 0].numel()
        else:
            pooled = nn.functional.adaptive_avg_pool2d(maps, self.grid).float()
        return self.standardise(pooled.flatten(1))


class ImageEncoder(nn.Module):
    """From (cases, views, height, width, 3) bytes to (cases, views, features)."""

    mean: Tensor
    spread: Tensor

    def __init__(self, recipe: Recipe, shape: list[int], sample: Tensor | None) -> None:
        """`sample` holds some training cases. It is None when saved weights are to be loaded."""
        super().__init__()
        self.size: tuple[int, int] | None = None
        name, self.shift = str(recipe.backbone), recipe.shift
        self.may_halve = recipe.bfloat16
        pixels = torch.ones(2, 3) if sample is None else sample.reshape(-1, 3).float()
        mean, spread = pixels.mean(dim=0), 1.5 * pixels.std(dim=0).mean().clamp(min=8).expand(3)
        if name == "compact":
            self.backbone: nn.Module = CompactBackbone((4, 4) if shape[0] == 1 else (1, 1))
        elif name == "resnet18":
            from torchvision.models import resnet18

            self.backbone = resnet18()
            self.backbone.fc = nn.Identity()
        else:
            self.backbone, config = _timm_backbone(name, download=sample is not None)
            mean, spread = 255 * torch.tensor(config["mean"]), 255 * torch.tensor(config["std"])
            self.size = config["input_size"][1:] if config.get("fixed_input_size") else None
        self.backbone.to(memory_format=torch.channels_last)
        self.register_buffer("mean", mean)
        self.register_buffer("spread", spread.clone())

    def forward(self, pixels: Tensor) -> Tensor:
        if self.training and self.shift:
            # Otherwise the network knows each picture by its exact pixels, and memorises choices.
            shifts = torch.randint(-self.shift, self.shift + 1, (2,)).tolist()
            pixels = pixels.roll(shifts, (-3, -2))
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
