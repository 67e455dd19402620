"""The one theme of the course's figures, their colours, and their labels."""

from collections.abc import Mapping

import seaborn as sns
from matplotlib.rcsetup import cycler
from matplotlib.text import Text

from choicelens.data.choice_data import ChoiceData
from choicelens.errors import bracketed
from choicelens.estimation.fit import Fit

PALETTE = sns.color_palette("colorblind")
BLUE, ORANGE, GREEN, RED, PINK, BROWN, _, GREY, _, SKY = PALETTE.as_hex()
# A method keeps its colour through the course: the first of these words in a label decides.
METHOD_COLOURS = {
    "oracle": GREY,
    "point-wise": GREEN, "lattice": PINK, "boosting": BROWN,
    "erased": SKY, "orthogonal": GREEN, "post-hoc": PINK,
    "latent": PINK, "VAE": SKY, "refitted": BROWN, "joint": RED,
    "nested": PINK, "without": ORANGE, "probit": GREY, "MNL": BLUE, "logit": BLUE,
}  # fmt: skip
MARKERS = "osD^vP"
THEME = {
    **sns.plotting_context("notebook", font_scale=0.9),
    **sns.axes_style("whitegrid"),
    "axes.prop_cycle": cycler(color=PALETTE),
    "axes.titlelocation": "left",
    "axes.titleweight": "bold",
    "figure.dpi": 90,
    "font.family": "DejaVu Sans",
}


def theme() -> None:
    """Give every later figure the course's look, your own too.

    This changes matplotlib's settings, as no other function here does. The plots of `cl.plots`
    have that look without it.

    Examples
    --------
    >>> import choicelens as cl
    >>> import matplotlib.pyplot as plt
    >>> with plt.rc_context():  # so that the settings are put back afterwards
    ...     cl.plots.theme()
    ...     plt.rcParams["axes.grid"]
    True
    """
    sns.set_theme(palette="colorblind", rc=THEME)


def colour(label: str, otherwise: int = 0) -> str:
    """The colour of the method that a label names, which is the same throughout the course.

    Parameters
    ----------
    label : str
        Any text, in which a word such as "MNL", "joint" or "orthogonal" is looked for.
    otherwise : int, default 0
        Which of five spare colours to give if the label names no method.

    Returns
    -------
    str
        A hexadecimal colour code.

    Examples
    --------
    >>> import choicelens as cl
    >>> cl.plots.colour("joint L-MNL") == cl.plots.RED
    True
    >>> cl.plots.colour("my model", 1) == cl.plots.ORANGE
    True
    """
    for word, shade in METHOD_COLOURS.items():
        if word in label:
            return shade
    spare = [BLUE, ORANGE, GREY, SKY, PINK]
    return spare[otherwise % len(spare)]


def legend_label(name: object) -> str:
    """A user's name for a series. Matplotlib leaves one out if it starts with an underscore."""
    return f"\N{ZERO WIDTH SPACE}{name}" if str(name).startswith("_") else str(name)


def source_note(labelled: Mapping[str, Fit | ChoiceData]) -> str:
    """Say where the data come from, in brackets, so that a simulation is labelled as one."""
    return bracketed(item.label for item in labelled.values())


def literal(*texts: Text) -> None:
    """Show texts as they are written, where two dollar signs would start mathematics."""
    for text in texts:
        text.set_parse_math(False)
