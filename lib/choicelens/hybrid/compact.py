"""The default backbone: small enough for a laptop, and built for counting."""

import torch
from torch import Tensor, nn

from choicelens.hybrid.recipes import Recipe
from choicelens.training import has_bfloat16

PATCH, BLOCK = 4, 8  # pixels on a side
WORDS = PATCH * 3 // 4  # a patch's row of bytes as 32-bit words, which are quicker to move
WIDTHS = (24, 64, 96)
SCENE_CELLS = 4  # on a side
HALVED_ABOVE = 8192  # blocks in a batch; with fewer, converting to bfloat16 costs what it saves


class CompactBackbone(nn.Module):
    """Three convolutions describe each block of a picture, and the descriptions are added up.

    One scene for all the alternatives is added up cell by cell, which keeps a sense of place.
    Blocks do not overlap, so those that equal the pictures' usual backdrop need describing only
    once a batch. That changes no result, and saves most of the work on drawn scenes.
    """

    backdrop: Tensor
    cells: Tensor
    colours: Tensor  # the mean and the spread of each of a patch's bytes

    def __init__(self, shape: list[int], sample: Tensor | None, recipe: Recipe) -> None:
        """`shape` is that of one case's views. `sample` is None if weights are to be loaded."""
        super().__init__()
        self.shift, self.may_halve = recipe.shift, recipe.bfloat16
        sample = torch.zeros(2, *shape, dtype=torch.uint8) if sample is None else sample
        self.register_buffer("backdrop", sample.median(dim=0, keepdim=True).values)
        pixels = sample.reshape(-1, 3).float()
        spread = 1.5 * pixels.std(dim=0).mean().clamp(min=8).expand(3)
        self.register_buffer("colours", torch.stack([pixels.mean(dim=0), spread]).tile(PATCH**2))
        side = SCENE_CELLS if shape[0] == 1 else 1
        rows, columns = (torch.arange(0, size, BLOCK) * side // size for size in shape[1:3])
        self.register_buffer("cells", (rows[:, None] * side + columns).flatten())
        self.count, self.width = side**2, side**2 * WIDTHS[-1]
        sizes = zip((3 * PATCH**2, 4 * WIDTHS[0], WIDTHS[1]), WIDTHS, strict=True)
        self.layers = nn.ModuleList(nn.Linear(into, out) for into, out in sizes)
        for layer in self.layers:
            nn.init.kaiming_normal_(layer.get_parameter("weight"))
            layer.get_parameter("bias").detach().zero_()
        # The background adds the same to every picture, and would drown what differs between them.
        self.standardise = nn.BatchNorm1d(self.width, affine=False)

    def describe(self, blocks: Tensor) -> Tensor:
        """From (blocks, four patches, a patch's bytes) to (blocks, features)."""
        halved = self.training and self.may_halve and len(blocks) > HALVED_ABOVE
        halved = halved and has_bfloat16(blocks.device)
        mean, spread = self.colours.bfloat16() if halved else self.colours
        patches = blocks.flatten(0, 1).to(mean.dtype).sub_(mean).div_(spread)
        with torch.autocast(blocks.device.type, torch.bfloat16, enabled=halved):
            features = self.layers[0](patches).relu().view(len(blocks), -1)
            return self.layers[2](self.layers[1](features).relu_()).relu_().float()

    def forward(self, pixels: Tensor) -> Tensor:
        """From (cases, views, height, width, 3) bytes to (cases, views, features)."""
        pixels = shifted(torch.cat([self.backdrop, pixels]), self.shift * self.training)
        cases, views, height, width, _ = pixels.shape
        if height % BLOCK or width % BLOCK:
            pixels = nn.functional.pad(pixels, (0, 0, 0, -width % BLOCK, 0, -height % BLOCK))
        columns = pixels.shape[3] // BLOCK
        strips = pixels.contiguous().view(cases, -1, BLOCK, columns * BLOCK * 3)
        long_words = strips.view(torch.int64)
        differs = (long_words != long_words[:1]).view(torch.uint8).amax(dim=2)
        own = differs.view(cases, views, -1, 3).amax(dim=-1)
        own[0] = 1
        (places,) = own.flatten().nonzero(as_tuple=True)
        words = strips.view(torch.int32).view(-1, 2, PATCH, columns, 2, WORDS)
        blocks = words.permute(0, 3, 1, 4, 2, 5)[places // columns, places % columns]
        blocks = blocks.contiguous().view(torch.uint8).view(len(places), 4, -1)
        each = len(self.cells)
        usual, unusual = self.describe(blocks).split([views * each, len(places) - views * each])
        places = places[views * each :] - views * each
        in_cell = nn.functional.one_hot(self.cells, self.count).T * (1.0 - own[1:, :, None])
        sums = torch.einsum("nvcb,vbf->nvcf", in_cell, usual.view(views, each, -1)).flatten(0, 2)
        sums = sums.index_add(0, places // each * self.count + self.cells[places % each], unusual)
        means = sums.view(-1, self.width) * (self.count / each)
        return self.standardise(means).view(cases - 1, views, -1)


def shifted(pixels: Tensor, most: int) -> Tensor:
    """Move pictures a little, or a network knows each by its pixels and memorises choices."""
    return pixels.roll(torch.randint(-most, most + 1, (2,)).tolist(), (-3, -2)) if most else pixels
