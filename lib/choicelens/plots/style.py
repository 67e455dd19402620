"""The one theme of the course's figures."""

from collections.abc import Mapping

import matplotlib.pyplot as plt
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import FigureBase
from matplotlib.text import Text

from choicelens.data.choice_data import ChoiceData
from choicelens.errors import bracketed
from choicelens.estimation.fit import Fit

BLUE, ORANGE, GREEN, RED, PINK, BROWN, _, GREY, _, SKY = sns.color_palette("colorblind").as_hex()
# A method keeps its colour through the course: the first of these words in a label decides.
METHOD_COLOURS = {
    "oracle": GREY,
    "point-wise": GREEN,
    "lattice": PINK,
    "boosting": BROWN,
    "erased": SKY,
    "orthogonal": GREEN,
    "post-hoc": PINK,
    "latent": PINK,
    "VAE": SKY,
    "refitted": BROWN,
    "joint": RED,
    "nested": PINK,
    "without": ORANGE,
    "probit": GREY,
    "MNL": BLUE,
    "logit": BLUE,
}
MARKERS = "osD^vP"


def theme() -> None:
    """Set the look of every later figure, the reader's own too."""
    settings = {"axes.titlelocation": "left", "axes.titleweight": "bold", "figure.dpi": 90}
    sns.set_theme(
        style="whitegrid", palette="colorblind", font="DejaVu Sans", font_scale=0.9, rc=settings
    )


def axes(title: str, xlabel: str = "", ylabel: str = "", height: float = 3.6) -> Axes:
    """A new, labelled figure."""
    theme()
    _, ax = plt.subplots(figsize=(8, height), layout="constrained")
    literal(ax.set_xlabel(xlabel), ax.set_ylabel(ylabel))
    heading(ax.figure, title)
    return ax


def heading(figure: FigureBase, title: str) -> None:
    """The title over a whole figure."""
    literal(figure.suptitle(title, x=0.01, ha="left", fontweight="bold", fontsize=11))


def legend(ax: Axes) -> None:
    """A legend below the figure, where it hides nothing."""
    columns = 2 if len(ax.get_legend_handles_labels()[1]) in (2, 4) else 3
    box = ax.figure.legend(loc="outside lower center", ncols=columns, frameon=False)
    literal(*box.get_texts())


def legend_label(name: object) -> str:
    """A user's name for a series. Matplotlib leaves one out if it starts with an underscore."""
    return f"\N{ZERO WIDTH SPACE}{name}" if str(name).startswith("_") else str(name)


def colour(label: str, otherwise: int = 0) -> str:
    """The colour of the method that a label names."""
    named = (shade for word, shade in METHOD_COLOURS.items() if word in label)
    return next(named, [BLUE, ORANGE, GREY, SKY, PINK][otherwise % 5])


def source_note(labelled: Mapping[str, Fit | ChoiceData]) -> str:
    """Where the data come from."""
    return bracketed(item.label for item in labelled.values())


def literal(*texts: Text) -> None:
    """Show texts as they are written, where two dollar signs would start mathematics."""
    for text in texts:
        text.set_parse_math(False)
