"""The HTML report of `choicelens fit --image`, made from the fits and pictures in memory."""

import base64
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jinja2
import numpy as np

from choicelens import plots
from choicelens.erasure.audit import Audit
from choicelens.errors import ChoiceError
from choicelens.estimation import report, storage
from choicelens.estimation.storage import REPORT_FILE, REPORT_START
from choicelens.paths import write_atomically
from choicelens.plots.figures import as_png

MOST_HEAT_MAPS = 6
TEMPLATE = Path(__file__).with_suffix(".html")


def prepare(folder: Path) -> None:
    """Make the folder for a fit and its report.

    Parameters
    ----------
    folder : pathlib.Path

    Raises
    ------
    ChoiceError
        If either would overwrite a file of the user's own.
    """
    folder.mkdir(parents=True, exist_ok=True)
    storage.earlier_weights(folder)
    page = folder / REPORT_FILE
    if page.exists() and not storage.is_report(page):
        raise ChoiceError(
            f"`{page}` is not a report of choicelens, or is edited, and would be overwritten. "
            "Move it, or choose another --out."
        )


def write(folder: Path, before: Audit, after: Audit) -> Path:
    """Write one page, which has no script and fetches nothing.

    Parameters
    ----------
    folder : pathlib.Path
    before : Audit
        Of the pictures as they came.
    after : Audit
        Of the erased pictures, or `before` itself if nothing was erased.

    Returns
    -------
    pathlib.Path
        The page.
    """
    audits = {"as given": before} if after is before else {"as given": before, "erased": after}
    template = jinja2.Template(TEMPLATE.read_text("utf-8"), trim_blocks=True)
    template.globals.update(start=REPORT_START, plots=plots, heat_maps=_heat_maps, draw=_draw)
    page = template.render(before=before, after=after, audits=audits)
    prepare(folder)
    write_atomically(folder / REPORT_FILE, storage.sealed(page.encode()))
    return folder / REPORT_FILE


def _heat_maps(audit: Audit) -> np.ndarray:
    return plots.heat_maps(audit.heat_maps(audit.unidentified[:MOST_HEAT_MAPS]))


def _draw(plot: Callable[[Any], Any], subject: object) -> tuple[str, str]:
    """A plot as a PNG in base 64, or else the reason why there is none, as HTML."""
    try:
        return base64.b64encode(as_png(plot(subject))).decode(), ""
    except ChoiceError as error:
        return "", report.prose_as_html(str(error))
