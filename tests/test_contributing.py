"""The model and the reader of docs/contributing.md work as it says."""

import re
import sys
from importlib import import_module
from pathlib import Path

import choicelens as cl
import numpy as np
import pandas as pd
import pytest
from choicelens.estimation import registry

PAGE = (Path(__file__).parents[1] / "docs/contributing.md").read_text("utf-8")
MODEL, READER = re.findall(r"(?s)```python\n(.*?)```", PAGE)


@pytest.fixture
def as_module(tmp_path, monkeypatch):
    def imported(code):
        (tmp_path / "contributed.py").write_text(code, encoding="utf-8")
        return import_module("contributed")

    monkeypatch.setattr(registry, "CLASSES", dict(registry.CLASSES))
    monkeypatch.syspath_prepend(tmp_path)
    yield imported
    del sys.modules["contributed"]


def test_the_model_recovers_a_known_scale(as_module, tmp_path):
    rng, n = np.random.default_rng(0), 3000
    price, offered = rng.normal(size=(n, 5)), np.arange(5) < rng.integers(2, 6, (n, 1))
    utility = -price * np.exp(-0.2 * offered.sum(axis=1))[:, None] * 2 + rng.gumbel(size=(n, 5))
    best = np.where(offered, utility, -np.inf).argmax(axis=1)
    cases, alts = offered.nonzero()
    table = pd.DataFrame({"id": cases, "mode": alts, "price": price[offered]})
    data = cl.ChoiceData.from_long(table.assign(chosen=alts == best[cases]))
    fit = as_module(MODEL).scaled("price | 0", data)
    assert (abs(fit.params - [-2, -0.2]) < 3 * fit.bse).all() and fit.bse["gamma"] < 0.04
    assert fit.score()["llf"] == pytest.approx(fit.llf)
    assert (np.diag(fit.marginal_effects("price")) < 0).all()
    fit.save(tmp_path / "fit")
    pd.testing.assert_frame_equal(cl.load(tmp_path / "fit").predict(table), fit.predict())


def test_the_reader_removes_a_bias(as_module, tmp_path):
    data = cl.simulate.confounded(4000)
    fit = as_module(READER).power_lmnl("price + quality", data, ["style", "age:style"])
    assert (
        abs(fit.params["price"] + 1) < abs(cl.mnl("price + quality", data).params["price"] + 1) / 4
    )
    assert fit.score()["llf"] == pytest.approx(fit.llf, abs=0.1)
    fit.save(tmp_path / "fit")
    pd.testing.assert_frame_equal(cl.load(tmp_path / "fit").predict(data.table), fit.predict())
