"""The saved form of a fit: JSON, and safetensors for a network. Nothing in it is code."""

import hashlib
import json
import os
from dataclasses import asdict
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import safetensors.numpy

from choicelens.data import names
from choicelens.data.layout import Layout
from choicelens.errors import ChoiceError
from choicelens.estimation.sample import Sample
from choicelens.formula.specification import Specification
from choicelens.paths import write_atomically

FORMAT_VERSION = 2
FIT_FILE = "fit.json"
CHECKSUM = "sha256"
REPORT_FILE = "report.html"
# Every release has begun its report so, which tells it from a user's own page.
REPORT_START = '<!doctype html><html lang="en"><meta charset="utf-8"><title>choicelens report'
SEAL_START = b"\n<!-- sha256 "
SCALARS = ("cov_type", "llf", "llnull", "nobs", "label")
# Format 1 named a model by its title, and not by its key in the registry.
KEYS_OF_TITLES = {"Multinomial logit": "mnl", "Nested logit": "nested", "Learning MNL": "lmnl"}


class Stored(NamedTuple):
    """A fit taken apart, as it is written and read."""

    model: str  # its key in the registry
    fields: dict[str, Any]  # those that every Fit has
    extra: dict[str, Any]  # the model's own values
    arrays: dict[str, np.ndarray]


def write(folder: str | os.PathLike[str], stored: Stored) -> None:
    """Save a fit. A save that fails midway leaves an earlier fit in the folder whole."""
    folder = Path(folder)
    model, fields, extra, arrays = stored
    weights = safetensors.numpy.save(arrays) if arrays else None
    digest = hashlib.sha256(weights).hexdigest() if weights else None
    document = {
        "format_version": FORMAT_VERSION,
        "model": model,
        "coefficients": fields["params"].index.tolist(),
        "params": _nullable(fields["params"].to_numpy()),
        "covariance": _nullable(fields["covariance"].to_numpy()),
        "freedom": _nullable(fields["freedom"].replace(np.inf, np.nan).to_numpy()),
        "fixed": fields["fixed"],
        "sample": asdict(fields["_saved_sample"]) if fields["_saved_sample"] else None,
        **{name: fields[name] for name in SCALARS},
        "specification": asdict(fields["specification"]),
        "layout": asdict(fields["layout"]),
        "extra": extra,
        "weights_sha256": digest,
    }
    document = json.loads(json.dumps(document, default=_plain, allow_nan=False))
    content = json.dumps(document | {CHECKSUM: _checksum(document)}, indent=1).encode()
    earlier_digest = earlier_weights(folder)
    replaces_another = (folder / FIT_FILE).exists() and (folder / FIT_FILE).read_bytes() != content
    folder.mkdir(parents=True, exist_ok=True)
    # The weights are named by their content and the JSON is replaced last, in one step.
    if weights:
        write_atomically(folder / _weights_file(str(digest)), weights)
    write_atomically(folder / FIT_FILE, content)
    if replaces_another and is_report(folder / REPORT_FILE):  # it describes that one
        (folder / REPORT_FILE).unlink()
    if earlier_digest and earlier_digest != digest:
        (folder / _weights_file(earlier_digest)).unlink(missing_ok=True)


def read(folder: Path) -> tuple[Stored, bool]:
    """A saved fit with its version, formula and weights checked, and whether it was edited."""
    content = (folder / FIT_FILE).read_bytes()
    document = json.loads(content, object_hook=_integer_keys)
    if document["format_version"] > FORMAT_VERSION:
        raise ChoiceError(
            f"`{folder}` has format version {document['format_version']}, and this choicelens "
            f"reads up to {FORMAT_VERSION}. Upgrade choicelens."
        )
    specification = Specification(**document["specification"])
    specification.check(document["coefficients"])  # format 1 has no checksum
    edited = document["format_version"] > 1 and document[CHECKSUM] != _checksum(json.loads(content))
    arrays = {}
    if digest := document["weights_sha256"]:
        weights = (folder / _weights_file(digest)).read_bytes()
        if hashlib.sha256(weights).hexdigest() != digest:
            raise ValueError("its weights do not match their checksum")
        arrays = safetensors.numpy.load(weights)
    index = pd.Index(document["coefficients"], dtype=str)
    variance = np.array(document["covariance"], float).reshape(len(index), len(index))
    fields = {
        "params": pd.Series(document["params"], index=index, dtype=float),
        "covariance": pd.DataFrame(variance, index=index, columns=index),
        **{name: document[name] for name in SCALARS},
        "freedom": pd.Series(document.get("freedom"), index, float, "freedom").fillna(np.inf),
        "fixed": document.get("fixed", []),
        "_saved_sample": Sample.restored(document["sample"]) if document.get("sample") else None,
        "specification": specification,
        "layout": Layout(**document["layout"]),
        "data": None,
    }
    model = KEYS_OF_TITLES.get(document["model"], document["model"])
    return Stored(model, fields, document["extra"], arrays), edited


def _plain(value: Any) -> Any:
    """What JSON can hold of an array, or of a label such as a date."""
    if isinstance(value, np.ndarray | np.number | np.bool_):
        return value.tolist()
    return names.plain(value)


def _checksum(document: dict[str, Any]) -> str:
    """Of the values, whatever the file's spacing and line ends."""
    values = {key: value for key, value in document.items() if key != CHECKSUM}
    return hashlib.sha256(json.dumps(values).encode()).hexdigest()


def _weights_file(digest: str) -> str:
    return f"weights-{digest[:16]}.safetensors"


def earlier_weights(folder: Path) -> str | None:
    """The digest of the weights of a fit that is here. Somebody else's `fit.json` is refused."""
    path = folder / FIT_FILE
    if not path.exists():
        return None
    try:
        return json.loads(path.read_bytes())["weights_sha256"]
    except (KeyError, TypeError, ValueError) as error:
        raise ChoiceError(
            f"`{path}` is not a saved fit, and would be overwritten. Move it, or save to another "
            "folder."
        ) from error


def is_report(path: Path) -> bool:
    """Whether this file is a report that choicelens wrote, and that nobody has added to."""
    content = path.read_bytes() if path.is_file() else b""
    page, seal, _ = content.partition(SEAL_START)
    whole = content == sealed(page) if seal else page.endswith(b"</html>")  # 0.1.0 set no seal
    return whole and page.startswith(REPORT_START.encode())


def sealed(page: bytes) -> bytes:
    """A report with its digest at the end, so that an edit shows."""
    return page + SEAL_START + hashlib.sha256(page).hexdigest().encode() + b" -->"


def _nullable(values: np.ndarray) -> list[Any]:
    """JSON has no NaN, so a withheld number is null."""
    return np.where(np.isnan(values), np.array(None), values).tolist()


def _integer_keys(mapping: dict[str, Any]) -> dict[Any, Any]:
    """Undo JSON's quoting of the integer keys in a polynomial's state."""
    numbered = all(key.isdecimal() and isinstance(x, float) for key, x in mapping.items())
    return {int(key): x for key, x in mapping.items()} if numbered else mapping
