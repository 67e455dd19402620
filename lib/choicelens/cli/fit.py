"""`choicelens fit`: from a file to a printed and saved fit."""

import json
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import choicelens as cl
from choicelens.cli import models, table
from choicelens.errors import ChoiceError


def add_options(add: Callable[..., Any]) -> None:
    """Add the command's options."""
    table.add_options(add)
    models.add_options(add)
    add("--json", action="store_true", dest="as_json", help="print JSON instead of a table")
    add("--out", type=Path, metavar="DIR", help="save the fit here, and with --image a report")


def fit(formula: str, out: Path | None = None, *, as_json: bool = False, **options: Any) -> None:
    """Run the command with the options that were given."""
    if "image_size" in options and "image" not in options:
        raise ChoiceError("--image-size needs --image.")
    model = models.taken_from(options)
    data = table.read(**options)
    if "image" not in options:
        _present(models.fit_classical(formula, data, model), out, as_json=as_json)
        return
    from choicelens.batch import report

    if out:  # a folder that cannot be used should not cost the training
        report.prepare(out)
    erase = model.pop("erase", False)
    before = after = cl.audit(formula, data, **model)
    if erase:
        _, after = cl.erase_and_audit(formula, data, before)
    _present(after.fit, out, as_json=as_json)
    if out:
        print(report.write(out, before, after), file=sys.stderr)


def _present(fit: "cl.Fit", out: Path | None, *, as_json: bool) -> None:
    print(_as_json(fit) if as_json else fit.summary())
    if out:
        fit.save(out)


def _as_json(fit: "cl.Fit") -> str:
    names = ["params", "bse", "pvalues", "identified", "allowance", "design", "simulation_error"]
    columns = {name: getattr(fit, name) for name in names if hasattr(fit, name)}
    document: dict[str, Any] = {}
    for name, values in (columns | dict(fit.conf_int())).items():
        # JSON has no NaN, so a withheld number is null.
        document[name] = values.astype(object).where(values.notna(), None).to_dict()
    for name in ("llf", "nobs", "cov_type", "fixed", "draws", "collapsed"):
        if hasattr(fit, name):
            document[name] = getattr(fit, name)
    if isinstance(fit, cl.LatentClassFit):
        document["class_shares"] = fit.class_shares().to_dict()
    for name in ("persons", "effective_size", "dropped"):
        document[name] = getattr(fit.sample, name)
    return json.dumps(document | {"base": fit.specification.base}, indent=1, default=str)
