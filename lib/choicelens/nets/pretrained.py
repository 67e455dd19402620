"""A pretrained backbone as a fixed map from picture files to features."""

import hashlib
import json
import math
from collections import defaultdict
from copy import deepcopy
from functools import cached_property
from itertools import batched
from typing import Any, Self

import numpy as np
import torch
from joblib import Parallel, delayed
from torch import Tensor, nn
from tqdm import tqdm

from choicelens.data.decoding import DECODING_VERSION
from choicelens.data.images import ImageFiles
from choicelens.errors import ChoiceError
from choicelens.nets import devices, training
from choicelens.nets.architecture import Architecture
from choicelens.nets.feature_cache import FeatureCache
from choicelens.nets.timm_models import architecture_of, timm_model

# A transformer's picture has about this many patches. Half as many left a third more of a room's
# kind unread, and twice as many took twice as long for an eighth less.
PATCHES = 108
CONVOLUTION_STRIDE = 32
WIDEST_ASPECT = 3.0
ASPECTS_AN_OCTAVE = 5  # so that pictures of nearly one shape share a batch
PICTURES_A_ROUND = 512
BATCH = 16  # on a CPU, a quarter faster than 32, whose activations no longer fit in the cache


class Pretrained(nn.Module):
    """A timm model without its classifier, which reads each picture in about its own shape.

    Parameters
    ----------
    model : torch.nn.Module
    settings : dict
        Its `architecture`, the `mean` and `std` of its colours, the `side` of a square with the
        pictures' area, the `step` of their width and height (zero if they must be that square),
        and whether `bfloat16` may be used.
    """

    def __init__(self, model: nn.Module, settings: dict[str, Any]) -> None:
        super().__init__()
        self.model: Any = model.eval().requires_grad_(False)
        self.settings = settings

    @classmethod
    def load(cls, architecture: Architecture) -> Self:
        """The backbone that an architecture names, from the model hub or from a folder."""
        name = str(architecture.backbone)
        model = timm_model(name, pretrained=True, any_size=True)
        config = model.pretrained_cfg
        if getattr(model, "dynamic_img_size", False):
            step = model.patch_embed.patch_size[0]
            side = round(step * math.sqrt(PATCHES))
        else:
            step = 0 if config.get("fixed_input_size") else CONVOLUTION_STRIDE
            side = config["input_size"][-1]
        if architecture.resolution and not step:
            raise ChoiceError(f"`{name}` reads only {side} pixels square, so omit `resolution`.")
        settings = {"architecture": architecture_of(name), "bfloat16": architecture.bfloat16}
        colours = {"mean": config["mean"], "std": config["std"]}
        sizes = {"side": architecture.resolution or side, "step": step}
        return cls(model, settings | colours | sizes)

    @classmethod
    def blank(cls, settings: dict[str, Any]) -> Self:
        """A backbone into which saved weights can be loaded."""
        return cls(timm_model(settings["architecture"], pretrained=False, any_size=True), settings)

    @property
    def device(self) -> torch.device:
        """Where the weights are."""
        return next(self.parameters()).device

    @property
    def uses_bfloat16(self) -> bool:
        """Whether it is allowed, and the hardware has it."""
        return self.settings["bfloat16"] and devices.has_bfloat16(self.device)

    @cached_property
    def _working_model(self) -> Any:
        """The model with its weights cast once, where autocast would cast them for every batch."""
        if not self.uses_bfloat16:
            return self.model
        model = deepcopy(self.model)  # the original is what a fit saves
        for layer in model.modules():
            if isinstance(layer, nn.Linear | nn.Conv2d):
                layer.bfloat16()
        return model

    @cached_property
    def cache(self) -> FeatureCache:
        """The features that these very weights and settings have given before."""
        settings = self.settings | {"bfloat16": self.uses_bfloat16, "device": self.device.type}
        settings["decoding"] = DECODING_VERSION
        digest = hashlib.sha256(json.dumps(settings, sort_keys=True).encode())
        for tensor in self.state_dict().values():
            digest.update(tensor.cpu().contiguous().numpy())
        return FeatureCache(digest.hexdigest()[:16])

    def shape_for(self, width: int, height: int) -> tuple[int, int]:
        """The width and height at which a picture is read."""
        side, step = self.settings["side"], self.settings["step"]
        if not step:
            return side, side
        octaves = math.log2(np.clip(width / height, 1 / WIDEST_ASPECT, WIDEST_ASPECT))
        stretch = 2 ** (round(octaves * ASPECTS_AN_OCTAVE) / ASPECTS_AN_OCTAVE / 2)
        across, down = (max(1, round(side * factor / step)) for factor in (stretch, 1 / stretch))
        return step * across, step * down

    @torch.inference_mode()
    def forward(self, pixels: Tensor) -> Tensor:
        """From (pictures, height, width, 3) bytes to (pictures, features)."""
        pixels = pixels.to(self.device)
        mean, std = torch.tensor([self.settings["mean"], self.settings["std"]], device=self.device)
        pictures = ((pixels / 255 - mean) / std).permute(0, 3, 1, 2)
        with torch.autocast(self.device.type, torch.bfloat16, enabled=self.uses_bfloat16):
            if not getattr(self.model, "dynamic_img_size", False):
                return self._working_model(pictures).float()
            tokens = self._working_model.forward_features(pictures).float()
        # The class token says what a picture is of, and the mean patch what it is made of.
        patches = tokens[:, self.model.num_prefix_tokens :]
        return torch.cat([tokens[:, 0], patches.mean(dim=1)], dim=1)

    def features(self, images: ImageFiles, positions: np.ndarray, *, progress: bool) -> np.ndarray:
        """(pictures, features) for some positions among the files, computed only if not cached."""
        contents = [images.content(position) for position in positions]
        found = self.cache.read(contents)
        missing = [at for at in positions if images.content(at) not in found]
        options = {"unit": "picture", "leave": False, "disable": not (progress and missing)}
        with tqdm(desc="Reading pictures", total=len(missing), **options) as bar:
            for some in batched(missing, PICTURES_A_ROUND):
                computed = self._computed(images, some)
                self.cache.write(computed)  # round by round, so that an interruption loses little
                found |= computed
                bar.update(len(computed))
        return np.array([found[content] for content in contents])

    def _computed(self, images: ImageFiles, positions: tuple[int, ...]) -> dict[int, np.ndarray]:
        training.keep_freed_memory()
        decode, side = delayed(images.at_size), self.settings["side"]
        pictures = Parallel(-1, "threading")(decode(at, side, self.shape_for) for at in positions)
        by_shape = defaultdict(list)
        for position, picture in zip(positions, pictures, strict=True):
            by_shape[picture.shape].append((images.content(position), picture))
        computed: dict[int, np.ndarray] = {}
        for alike in by_shape.values():
            for some in batched(alike, BATCH):
                contents, batch = zip(*some, strict=True)
                features = self(torch.from_numpy(np.stack(batch))).cpu().numpy()
                computed |= zip(contents, features, strict=True)
        return computed
