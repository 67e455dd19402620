"""Networks that turn a picture into a vector of features."""

import torch
from torch import Tensor, nn

from choicelens.nets.architecture import COMPACT, Architecture
from choicelens.nets.compact import CompactBackbone
from choicelens.nets.devices import has_bfloat16
from choicelens.nets.pixels import colour_scale, shifted
from choicelens.nets.timm_models import timm_model


def encoder(
    architecture: Architecture, shape: list[int], sample: Tensor | None, *, scene: bool
) -> "CompactBackbone | LargeBackbone":
    """The backbone that an architecture names. The arguments are those of `CompactBackbone`.

    It maps (cases, views, height, width, 3) bytes to (cases, views, `width`) features.
    """
    if architecture.backbone == COMPACT:
        return CompactBackbone(architecture, shape, sample, scene=scene)
    return LargeBackbone(architecture, shape, sample)


class LargeBackbone(nn.Module):
    """A network from torchvision or timm."""

    mean: Tensor
    spread: Tensor

    def __init__(self, architecture: Architecture, shape: list[int], sample: Tensor | None) -> None:
        super().__init__()
        self.size: tuple[int, int] | None = None
        self.architecture = architecture
        name = str(architecture.backbone)
        mean, spread = colour_scale(torch.ones(2, 3) if sample is None else sample)
        if name == "resnet18":
            from torchvision.models import resnet18

            self.backbone = resnet18()
            self.backbone.fc = nn.Identity()
        else:
            # A name with a tag, `model.tag`, is pretrained. A saved fit has its own weights.
            self.backbone = timm_model(name, pretrained="." in name and sample is not None)
            config = self.backbone.pretrained_cfg
            mean, spread = 255 * torch.tensor(config["mean"]), 255 * torch.tensor(config["std"])
            self.size = config["input_size"][1:] if config.get("fixed_input_size") else None
        self.backbone.to(memory_format=torch.channels_last)
        self.register_buffer("mean", mean.clone())
        self.register_buffer("spread", spread.clone())
        with torch.no_grad():
            self.width = self.eval()(torch.zeros(1, *shape, dtype=torch.uint8)).shape[-1]

    def forward(self, pixels: Tensor) -> Tensor:
        if self.training:
            pixels = shifted(pixels, self.architecture.shift)
        # Only in training: a saved fit must predict the same on hardware without bfloat16.
        use_bfloat16 = self.training and self.architecture.bfloat16 and has_bfloat16(pixels.device)
        kind = torch.bfloat16 if use_bfloat16 else torch.float32
        # Whole rows at a time: broadcasting over three channels is several times slower.
        mean, spread = (x.repeat(pixels.shape[-2]).to(kind) for x in (self.mean, self.spread))
        rows = pixels.flatten(-2).to(kind).sub_(mean).div_(spread)
        pictures = rows.view(pixels.shape).flatten(0, 1).permute(0, 3, 1, 2)
        if self.size is not None:
            pictures = nn.functional.interpolate(pictures, self.size, mode="bilinear")
        with torch.autocast(pixels.device.type, torch.bfloat16, enabled=use_bfloat16):
            return self.backbone(pictures).float().unflatten(0, pixels.shape[:2])
