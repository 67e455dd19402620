"""The HTML report of `choicelens fit --image`, made from the fits and pictures in memory."""

import base64
import io
from collections.abc import Callable
from pathlib import Path

import matplotlib.pyplot as plt

from choicelens import plots
from choicelens.erasure.audit import Audit
from choicelens.errors import ChoiceError
from choicelens.estimation import storage
from choicelens.estimation.report import prose_as_html
from choicelens.estimation.storage import REPORT_FILE, REPORT_START
from choicelens.paths import write_atomically

MOST_HEAT_MAPS = 6
HEAD = """</title>
<meta name="viewport" content="width=device-width, initial-scale=1">
<style>
body { max-width: 62rem; margin: 2rem auto; padding: 0 1rem; font-family: system-ui, sans-serif; }
img { max-width: 100%; }
table { border-collapse: collapse; display: block; overflow-x: auto; }
th, td { padding: 0.25rem 0.8rem; text-align: right; border-bottom: 1px solid #ddd; }
small { font-size: 0.9rem; line-height: 1.5; }
</style>
<h1>Choices with images</h1>
<p>Utility is a linear part, from the table, plus a term that is read from the pictures.</p>"""
COEFFICIENTS = """<h2>Coefficients</h2>
<p>The first column comes from a logit that ignores the pictures. Each interval covers the sampling
error, and is extended on one side by an allowance for what was missed in the pictures.</p>"""
AUDIT = """<h2>Audit</h2>
<p>If the pictures show a variable, the data cannot tell its coefficient from the pictures' term.
<em>Revealed</em> is the share of its variance that was read from the pictures, and
<em>widening</em> is what that does to its standard error.</p>"""
ERASED = """<h2>What was erased</h2>
<p>The coefficients assume that the removed pixels affect utility only through the table's
variables. Check that nothing else of value has gone.</p>"""
FAVOURITES = """<h2>The pictures that the model likes most and least</h2>
<p>These are ranked by the pictures' term, with the table's variables held fixed. It includes the
effect of any variable that is not identified.</p>"""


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
    if (page := folder / REPORT_FILE).exists() and not storage.is_report(page):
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
    audits = {"as given": before} | ({} if after is before else {"erased": after})
    parts = [
        REPORT_START + HEAD,
        COEFFICIENTS,
        after.fit.summary().as_html(),
        AUDIT,
        before.summary().as_html(),
    ]
    parts.append(_figure(lambda: plots.audit(audits), "The share revealed of each variable"))
    if leaking := before.unidentified[:MOST_HEAT_MAPS]:
        where = "Where each withheld variable shows"
        parts.append(_figure(lambda: plots.heat_maps(before.heat_maps(leaking)), where))
    if after is not before:
        erased = "Pictures before and after erasing"
        parts += [ERASED, _figure(lambda: plots.erased(after.fit.as_seen()), erased)]
    liked = "The pictures with the highest utility, and the lowest"
    parts += [FAVOURITES, _figure(lambda: plots.favourites(after.fit), liked), "</html>"]
    prepare(folder)
    write_atomically(folder / REPORT_FILE, storage.sealed("\n".join(parts).encode()))
    return folder / REPORT_FILE


def _figure(draw: Callable[[], None], description: str) -> str:
    """A plot as an embedded picture, or the reason why there is none."""
    try:
        draw()
    except ChoiceError as error:
        return f"<p>{prose_as_html(str(error))}</p>"
    picture = io.BytesIO()
    plt.savefig(picture, format="png")
    plt.close()
    source = f"data:image/png;base64,{base64.b64encode(picture.getvalue()).decode()}"
    return f'<p><img alt="{description}" src="{source}"></p>'
