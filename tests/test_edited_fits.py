"""A saved fit comes back as it was, or not at all."""

import json
import shutil
from pathlib import Path

import choicelens as cl
import numpy as np
import pandas as pd
import pytest

RELEASED = sorted((Path(__file__).parent / "released").glob("*/*/fit.json"))
EDITS = {
    "state": lambda document: document["specification"]["state"].clear(),
    "nests": lambda document: document["extra"]["nests"].clear(),
    "a member": lambda document: document["extra"]["nests"]["public"].reverse(),
    "an estimate": lambda document: document["params"].reverse(),
    "the base": lambda document: document["specification"].update(base="car"),
    "the checksum": lambda document: document.pop("sha256"),
}


def edit(folder, change):
    document = json.loads((folder / "fit.json").read_text())
    change(document)
    (folder / "fit.json").write_text(json.dumps(document))


@pytest.mark.parametrize("part", EDITS)
def test_an_edited_fit_is_refused(trips, tmp_path, part):
    data = cl.ChoiceData.from_long(trips)
    fit = cl.nested("poly(cost, 2) + scale(time) | zone", data, {"public": ["bus", "rail"]})
    fit.save(tmp_path)
    edit(tmp_path, lambda document: None)  # other spacing does no harm
    np.testing.assert_allclose(cl.load(tmp_path).predict(trips), fit.predict())
    edit(tmp_path, EDITS[part])
    with pytest.raises(cl.ChoiceError, match="damaged"):
        cl.load(tmp_path)


def test_a_fit_of_format_one_is_checked_without_a_checksum(tmp_path):
    parts = [
        lambda document: (
            document["specification"]["state"].get("levels") and document["specification"]["state"]
        ),
        lambda document: document["extra"].get("nests"),
        lambda document: document["extra"].get("utility", {}).get("inputs", {}).get("state"),
    ]
    for number, part in enumerate(parts):
        having = [path for path in RELEASED if part(json.loads(path.read_text()))]
        assert having
        for path in having:
            folder = shutil.copytree(path.parent, tmp_path / f"{number} {path.parent.name}")
            edit(folder, lambda document, part=part: part(document).clear())
            with pytest.raises(cl.ChoiceError, match="damaged"):
                cl.load(folder)


def test_dates_may_be_alternatives_and_categories(trips, tmp_path):
    def as_dates(column):
        return pd.Timestamp("2026-03-01") + pd.to_timedelta(pd.factorize(column)[0], "D")

    table = trips.assign(mode=as_dates(trips["mode"]), zone=as_dates(trips["zone"]))
    nests = {"early": table["mode"][:2]}
    fit = cl.nested("cost + time | C(zone)", cl.ChoiceData.from_long(table), nests)
    fit.save(tmp_path)
    np.testing.assert_allclose(cl.load(tmp_path).predict(table), fit.predict())
