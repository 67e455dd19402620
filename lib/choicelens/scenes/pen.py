"""Drawing smooth shapes in coordinates that do not depend on the resolution."""

from PIL import Image, ImageDraw

SUPERSAMPLING = 4
LEAST_SIDE = 256  # small pictures are drawn at least this large, so thin lines keep their weight


class Pen:
    """Draws on a transparent sheet of `extent` units, which `finish` turns into `size` pixels."""

    def __init__(self, extent: tuple[float, float], size: tuple[int, int]) -> None:
        factor = max(SUPERSAMPLING, LEAST_SIDE // min(size))
        self.size = size
        self.sheet = Image.new("RGBA", (size[0] * factor, size[1] * factor))
        self.draw = ImageDraw.Draw(self.sheet)
        # Pixels to a unit, across and down.
        self.units = (self.sheet.width / extent[0], self.sheet.height / extent[1])

    def _pixels(self, *xy: float) -> list[float]:
        return [value * self.units[i % 2] for i, value in enumerate(xy)]

    def box(
        self, colour: str, x0: float, y0: float, x1: float, y1: float, round: float = 0
    ) -> None:
        """A rectangle, with corners of radius `round`."""
        radius = int(round * self.units[0])
        self.draw.rounded_rectangle(self._pixels(x0, y0, x1, y1), radius, colour)

    def oval(self, colour: str, x: float, y: float, across: float, down: float = 0) -> None:
        """An ellipse with these radii about a centre or, without `down`, a disc."""
        down = down or across
        self.draw.ellipse(self._pixels(x - across, y - down, x + across, y + down), colour)

    def dome(self, colour: str, x: float, y: float, across: float, down: float) -> None:
        """The upper half of an ellipse."""
        bounds = self._pixels(x - across, y - down, x + across, y + down)
        self.draw.pieslice(bounds, 180, 360, colour)

    def shape(self, colour: str, *xy: float) -> None:
        """A polygon."""
        self.draw.polygon(self._pixels(*xy), colour)

    def stroke(self, colour: str, width: float, *xy: float) -> None:
        """A line through some points, with round ends and joints."""
        self.draw.line(self._pixels(*xy), colour, max(1, round(width * self.units[0])))
        for x, y in zip(xy[::2], xy[1::2], strict=True):
            self.oval(colour, x, y, width / 2)

    def finish(self) -> Image.Image:
        """The drawing at its final size."""
        return self.sheet.resize(self.size, Image.Resampling.BOX)
