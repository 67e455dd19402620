"""The default backbone: small enough for a laptop, and built for counting."""

import torch
from torch import Tensor, nn

from choicelens.nets.pixels import colour_scale, shifted
from choicelens.nets.recipes import Recipe
from choicelens.nets.training import has_bfloat16

PATCH, BLOCK = 4, 8  # pixels on a side
WORDS = PATCH * 3 // 4  # a patch's row of bytes as 32-bit words, which are quicker to move
WIDTHS = (24, 64, 96)
SCENE_CELLS = 4  # on a side
HALVED_ABOVE = 4096  # blocks in a batch; with fewer, converting to bfloat16 costs what it saves
# A bfloat16 kernel is compiled for each new shape, so the number of blocks is rounded up to this.
HALVED_MULTIPLE = 256


class CompactBackbone(nn.Module):
    """Three convolutions describe each block of a picture, and the descriptions are added up.

    One scene for all the alternatives is added up cell by cell, which keeps a sense of place.
    Blocks do not overlap, so those that equal the pictures' usual backdrop need describing only
    once a batch. That changes no result, and saves most of the work on drawn scenes.
    """

    backdrop: Tensor
    cells: Tensor
    colours: Tensor  # the mean and the spread of each of a patch's bytes

    def __init__(
        self, shape: list[int], sample: Tensor | None, recipe: Recipe, *, scene: bool
    ) -> None:
        """`shape` is that of one case's views. `sample` is None if weights are to be loaded."""
        super().__init__()
        self.shift, self.may_halve = recipe.shift, recipe.bfloat16
        sample = torch.zeros(2, *shape, dtype=torch.uint8) if sample is None else sample
        self.register_buffer("backdrop", sample.median(dim=0, keepdim=True).values)
        self.register_buffer("colours", colour_scale(sample).tile(PATCH**2))
        side = SCENE_CELLS if scene else 1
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

    def describe(self, blocks: Tensor, *, halved: bool) -> Tensor:
        """From (blocks, the bytes of their four patches) to (blocks, features)."""
        # A block at a time: a patch's row is too short for vector instructions in bfloat16.
        mean, spread = (self.colours.bfloat16() if halved else self.colours).tile(4)
        patches = blocks.to(mean.dtype).sub_(mean).div_(spread).view(-1, 3 * PATCH**2)
        with torch.autocast(blocks.device.type, torch.bfloat16, enabled=halved):
            features = self.layers[0](patches).relu().view(len(blocks), -1)
            return self.layers[2](self.layers[1](features).relu_()).relu_().float()

    def forward(self, pixels: Tensor) -> Tensor:
        """From (cases, views, height, width, 3) bytes to (cases, views, features)."""
        pixels = shifted(torch.cat([self.backdrop, pixels]), self.shift * self.training)
        cases, views, height, width, _ = pixels.shape
        if height % BLOCK or width % BLOCK:
            pixels = nn.functional.pad(pixels, (0, 0, 0, -width % BLOCK, 0, -height % BLOCK))
        strips = pixels.contiguous().view(cases, -1, BLOCK, pixels.shape[3] * 3)
        long_words = strips.view(torch.int64)
        differs = (long_words != long_words[:1]).view(torch.uint8).amax(dim=2)
        own = differs.view(cases, views, -1, 3).amax(dim=-1)
        own[0] = 1
        (places,) = own.flatten().nonzero(as_tuple=True)

        # Each description goes into a bin: one for each block of the backdrop, one for each cell
        # of each picture, and one for padding.
        each = len(self.cells)
        sizes = [views * each, (cases - 1) * views * self.count, 1]
        cells = (places // each - views) * self.count + self.cells[places % each]
        bins = torch.where(places < sizes[0], places, sizes[0] + cells)
        halved = self.training and self.may_halve and len(places) > HALVED_ABOVE
        if halved := halved and has_bfloat16(pixels.device):
            padding = (0, -len(places) % HALVED_MULTIPLE)
            places = nn.functional.pad(places, padding)
            bins = nn.functional.pad(bins, padding, value=sum(sizes) - 1)
        described = self.describe(_blocks_at(strips, places), halved=halved)
        totals = described.new_zeros(sum(sizes), WIDTHS[-1]).index_add_(0, bins, described)
        usual, unusual, _ = totals.split(sizes)

        in_cell = nn.functional.one_hot(self.cells, self.count).T * (1.0 - own[1:, :, None])
        sums = torch.einsum("nvcb,vbf->nvcf", in_cell, usual.view(views, each, -1)).flatten(0, 2)
        means = (sums + unusual).view(-1, self.width) * (self.count / each)
        return self.standardise(means).view(cases - 1, views, -1)


def _blocks_at(strips: Tensor, places: Tensor) -> Tensor:
    """(places, bytes): some blocks of pictures cut into strips, each laid out patch by patch."""
    columns = strips.shape[-1] // (3 * BLOCK)
    runs = strips.view(torch.int32).view(-1, WORDS)  # each is one row of a patch
    within = torch.arange(BLOCK, device=places.device).view(2, 1, PATCH) * 2 * columns
    within = torch.cat([within, within + 1], dim=1).flatten()
    first = 2 * (places // columns * BLOCK * columns + places % columns)
    blocks = runs.index_select(0, (first[:, None] + within).flatten())
    return blocks.view(torch.uint8).view(len(places), -1)
