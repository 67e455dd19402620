"""The default backbone: small enough for a laptop, and built for counting."""

import torch
from torch import Tensor, nn

from choicelens.nets.architecture import Architecture
from choicelens.nets.devices import has_bfloat16
from choicelens.nets.pixels import colour_scale, shifted

PATCH_PIXELS = 4  # on a side
BLOCK_PIXELS = 2 * PATCH_PIXELS
PATCH_BYTES = 3 * PATCH_PIXELS**2
WIDTHS = (24, 64, 96)  # the features of a patch, of a block, and of a block again
SCENE_CELLS = 4  # on a side
BFLOAT16_FROM_BLOCKS = 4096  # with fewer in a batch, converting costs what it saves
# A bfloat16 kernel is compiled for each new shape, so the blocks are padded to a multiple of this.
BFLOAT16_MULTIPLE = 256


class CompactBackbone(nn.Module):
    """Three layers describe each block of a picture, and the descriptions are averaged.

    The layers are convolutions whose windows do not overlap. One scene for all the alternatives is
    averaged cell by cell, which keeps a sense of place, and any other picture is a single cell.

    Most blocks of a drawn scene equal those of the pictures' usual backdrop, and those are
    described only once a batch. That changes no result, and saves most of the work.

    Parameters
    ----------
    architecture : Architecture
    shape : list of int
        That of one case's views: their number, height, width and 3.
    sample : Tensor, optional
        Some training cases. It is None if weights are to be loaded.
    scene : bool
        Whether one picture serves all the alternatives.
    """

    backdrop: Tensor  # (1, views, height, width, 3)
    cells: Tensor  # (blocks,): the cell in which each block lies
    colours: Tensor  # (2, bytes): the mean and the spread of each of a patch's bytes

    def __init__(
        self, architecture: Architecture, shape: list[int], sample: Tensor | None, *, scene: bool
    ) -> None:
        super().__init__()
        self.architecture = architecture
        if sample is None:
            sample = torch.zeros(2, *shape, dtype=torch.uint8)
        self.register_buffer("backdrop", sample.median(dim=0, keepdim=True).values)
        self.register_buffer("colours", colour_scale(sample).tile(PATCH_PIXELS**2))
        side = SCENE_CELLS if scene else 1
        rows, columns = (torch.arange(0, size, BLOCK_PIXELS) * side // size for size in shape[1:3])
        self.register_buffer("cells", (rows[:, None] * side + columns).flatten())
        self.cell_count = side**2
        self.width = self.cell_count * WIDTHS[-1]
        sizes = zip((PATCH_BYTES, 4 * WIDTHS[0], WIDTHS[1]), WIDTHS, strict=True)
        self.layers = nn.ModuleList(nn.Linear(into, out) for into, out in sizes)
        for layer in self.layers:
            nn.init.kaiming_normal_(layer.get_parameter("weight"))
            nn.init.zeros_(layer.get_parameter("bias"))
        # The background adds the same to every picture, and would drown what differs between them.
        self.standardise = nn.BatchNorm1d(self.width, affine=False)

    def forward(self, pixels: Tensor) -> Tensor:
        """From (cases, views, height, width, 3) bytes to (cases, views, features)."""
        cases, views = pixels.shape[:2]
        pixels = torch.cat([self.backdrop, pixels])
        if self.training:
            pixels = shifted(pixels, self.architecture.shift)
        blocks, differs = _distinct_blocks(pixels)
        described = self._describe(blocks)
        first = views * len(self.cells)
        of_backdrop, of_others = described.split([first, len(described) - first])

        # Each cell sums the backdrop's descriptions where the picture equals it...
        in_cell = nn.functional.one_hot(self.cells, self.cell_count).T
        shared = in_cell * (1.0 - differs[:, :, None])
        totals = torch.einsum("nvcb,vbf->nvcf", shared, of_backdrop.unflatten(0, (views, -1)))
        # ...and the picture's own where it does not.
        picture, block = differs.flatten(0, 1).nonzero(as_tuple=True)
        cell = picture * self.cell_count + self.cells[block]
        own = described.new_zeros(cases * views * self.cell_count, WIDTHS[-1])
        totals = totals.flatten(0, 2) + own.index_add_(0, cell, of_others)

        means = totals.view(-1, self.width) * (self.cell_count / len(self.cells))
        return self.standardise(means).view(cases, views, -1)

    def _describe(self, blocks: Tensor) -> Tensor:
        """From (blocks, the bytes of their four patches) to (blocks, features)."""
        count = len(blocks)
        allowed = self.training and self.architecture.bfloat16 and has_bfloat16(blocks.device)
        use_bfloat16 = allowed and count > BFLOAT16_FROM_BLOCKS
        colours = self.colours
        if use_bfloat16:
            blocks = nn.functional.pad(blocks, (0, 0, 0, -count % BFLOAT16_MULTIPLE))
            colours = colours.bfloat16()
        # A block at a time: a patch is too short for vector instructions in bfloat16.
        mean, spread = colours.tile(4)
        patches = blocks.to(mean.dtype).sub_(mean).div_(spread).view(-1, PATCH_BYTES)
        with torch.autocast(blocks.device.type, torch.bfloat16, enabled=use_bfloat16):
            features = self.layers[0](patches).relu().view(len(blocks), -1)
            features = self.layers[1](features).relu_()
            features = self.layers[2](features).relu_()
        return features[:count].float() if use_bfloat16 else features


def _distinct_blocks(pixels: Tensor) -> tuple[Tensor, Tensor]:
    """Cut pictures into blocks, and keep the first case's and those that differ from them.

    Returns
    -------
    blocks : Tensor, (blocks kept, bytes)
        Each is laid out patch by patch.
    differs : Tensor, (later cases, views, blocks)
        One where a block differs from the first case's.
    """
    cases, views, height, width, _ = pixels.shape
    if height % BLOCK_PIXELS or width % BLOCK_PIXELS:
        padding = (0, 0, 0, -width % BLOCK_PIXELS, 0, -height % BLOCK_PIXELS)
        pixels = nn.functional.pad(pixels, padding)
    columns = pixels.shape[3] // BLOCK_PIXELS
    # A block's row of 24 bytes is handled as three 64-bit words, and a patch's as three of 32
    # bits. Training is about a tenth slower if the bytes are compared and moved one by one.
    words = pixels.reshape(-1).view(torch.int64).view(cases, -1, BLOCK_PIXELS, columns, 3)
    # (cases, strips of blocks, columns)
    kept = (words != words[:1]).view(torch.uint8).amax(dim=2).amax(dim=-1)
    kept[0] = 1
    strip, column = kept.flatten(0, 1).nonzero(as_tuple=True)
    # A strip consists of runs, each of them one row of a patch. Selecting those by their places is
    # two to three times as fast as indexing the blocks and then rearranging them.
    runs = words.view(torch.int32).view(-1, 3)
    in_strip = torch.arange(2 * BLOCK_PIXELS * columns, device=pixels.device)
    # (column, upper or lower patch, left or right patch, row)
    by_block = in_strip.view(2, PATCH_PIXELS, columns, 2).permute(2, 0, 3, 1)
    places = by_block.flatten(1)[column] + len(in_strip) * strip[:, None]
    blocks = runs.index_select(0, places.flatten()).view(len(strip), -1).view(torch.uint8)
    return blocks, kept[1:].view(cases - 1, views, -1)
